"""Whole games by clicks, taps and keys, in a real browser."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from helpers.browser import LOOPBACK_FLAGS, SCREENS, browser_for_tests
from helpers.envs import BUNNY_V1, CELESTIAL
from helpers.samples import HOSTILE
from helpers.web import PATIENCE, rematches, serving, study
from rainbow_envs import Replay, celestial_rainbows_v0
from rainbow_envs.celestial_rainbows.state import POWERS
from rainbow_envs.seating.policy import Pool, RandomPolicy

pytestmark = pytest.mark.usefixtures("no_display")

SHORT = {
    CELESTIAL: {"cards_per_color": 3, "num_powers": 2},
    BUNNY_V1: {"cards_per_color": 1, "seed": 5},
}
_KEEP_THE_SOCKET = """WebSocket = class extends WebSocket {
    constructor(address) { super(address); window.latestSocket = this; }
}"""
#: Once the page has left `step`: how the person stands, and the middle of all that can be clicked.
_LOOK = """([step, mustMove]) => {
    const middle = (node) => {
        const { left, top, width, height } = node.getBoundingClientRect();
        return [left + width / 2, top + height / 2];
    };
    const all = (selector, name) => Object.fromEntries(
        [...document.querySelectorAll(selector)].map((node) => [name(node), middle(node)]));
    const seen = {
        step: document.body.dataset.step,
        isOver: document.querySelector("#headline").textContent !== "",
        isToMove: document.querySelector(".my-move") !== null,
        usable: all(".usable", (node) => node.dataset.spot),
        targets: all(".target", (node) => node.dataset.spot),
        buttons: all("#buttons :enabled", (node) => node.textContent),
    };
    return seen.step !== step && (seen.isOver || seen.isToMove || !mustMove) && seen;
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = browser_for_tests(playwright.chromium.executable_path)
        expect.set_options(timeout=1000 * PATIENCE)
        yield playwright.chromium.launch(executable_path=program, args=LOOPBACK_FLAGS)


class Person:
    def __init__(self, context, link):
        self.page, self.errors, self.requests = context.new_page(), [], []
        self.page.set_default_timeout(1000 * PATIENCE)
        self.page.on("pageerror", lambda error: self.errors.append(error.message))
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.page.on("request", lambda request: self.requests.append(request.url))
        # Each click seems to come a second after the last, so that none is taken for a double one.
        self.page.add_init_script("let now = 0; Date.now = () => now += 1000")
        self.page.add_init_script(_KEEP_THE_SOCKET)
        self.page.goto(link)

    def look(self, after=None, must_move=True):
        return self.page.wait_for_function(_LOOK, arg=[after, must_move], polling=5).json_value()

    def click(self, point):
        """Where a finger would: whatever covers the spot, or puts it off the screen, fails."""
        is_phone = self.page.viewport_size["width"] < 1000
        (self.page.touchscreen.tap if is_phone else self.page.mouse.click)(*point)

    def move(self, seen):
        """Play a card by choosing it and then its place, or else flip or end the turn."""
        if piles := [spot for spot in seen["usable"] if spot.startswith("pile")]:
            self.click(seen["usable"][piles[0]])
        elif "rainbow" in seen["usable"]:
            self.click(seen["usable"]["rainbow"])
        else:
            self.click(seen["buttons"].get("End turn") or seen["buttons"]["Flip"])
            return
        self.click(next(iter(self.look()["targets"].values())))

    def play_out(self):
        seen = self.look()
        while not seen["isOver"]:
            self.move(seen)
            seen = self.look(after=seen["step"])


@pytest.fixture
def person(browser):
    contexts, people = [], []

    def seated(link, screen="desktop", motion="reduce"):
        contexts.append(browser.new_context(**SCREENS[screen], reduced_motion=motion))
        people.append(Person(contexts[-1], link))
        return people[-1]

    yield seated
    for context in contexts:
        context.close()
    # A page tries to connect again once the test has stopped its server.
    assert [e for each in people for e in each.errors if "WebSocket connection" not in e] == []


def replays():
    return [Replay.load(path) for path in sorted(Path("replays").iterdir())]


@pytest.mark.parametrize("screen", ["desktop", "phone"])
@pytest.mark.parametrize("game_id", SHORT)
def test_a_whole_game_its_review_and_a_rematch(person, game_id, screen):
    with serving(rematches(game_id, "greedy", hint="random", **SHORT[game_id])) as server:
        you = person(server.links["Player 1"], screen)
        expect(you.page.locator("dialog")).to_contain_text("not\n    affiliated with the publisher")
        you.page.click("#start")
        you.play_out()
        (played,) = replays()
        end = played.final()
        assert end.is_over
        assert not end.is_truncated
        headline = you.page.inner_text("#headline")
        if game_id == CELESTIAL:
            assert end.verdict.startswith(headline)
        else:
            assert headline == ("You win!", "Player 2 wins")[end.winner]
        assert you.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        you.page.click("text=Review my game")
        expect(you.page.locator("#news")).to_contain_text(
            re.compile(r"random would .* Difference 1 of")
        )
        you.page.click("button:text-is('Next')")
        expect(you.page.locator("#news")).to_contain_text("Difference 2 of")
        assert you.page.inner_text("#log [aria-current=true]") == you.page.inner_text("#prompt")
        you.page.click("text=Done")
        you.page.click("text=Play again")
        expect(you.page.locator("#headline")).to_be_empty()
        assert all(url.startswith(server.address.base) for url in you.requests)
    assert len({replay.start.seed for replay in replays()}) == 2
    assert not any(any(timing.hinted) for timing in played.timings.values())


@pytest.mark.parametrize("game_id", SHORT)
def test_two_people_play_a_whole_game_through_a_reload_and_a_dropped_line(person, game_id):
    with serving(rematches(game_id, people=(0, 1), **SHORT[game_id])) as server:
        people = [*map(person, server.links.values(), ("desktop", "phone"))]
        people[0].page.click("#start")
        expect(people[0].page.locator("#prompt")).to_have_text("Waiting for Player 2.")
        people[1].page.click("#start")
        people[0].look()
        step = None
        while not (views := [each.look(step, must_move=False) for each in people])[0]["isOver"]:
            if (step := views[0]["step"]) == "1.3":
                picture = people[1].page.inner_html("#picture")
                people[1].page.reload()
                people[1].page.wait_for_selector("body[data-step='1.3']")
                assert people[1].page.inner_html("#picture") == picture
            if step == "1.5":
                people[0].page.evaluate("latestSocket.close()")
                people[0].page.wait_for_function("() => latestSocket.readyState === WebSocket.OPEN")
                expect(people[0].page.locator("#prompt")).not_to_contain_text("connection")
            for seat in server.tables[None].game.actors:
                people[seat].move(people[seat].look())
    assert replays()[0].final().is_over


def test_by_keyboard_alone_with_a_swap_and_a_hint(person):
    with serving(rematches(CELESTIAL, "greedy", seed=3, max_cycles=1)) as server:
        you = person(server.links["Player 1"])
        press = you.page.keyboard.press
        you.page.wait_for_selector("dialog[open]")
        press("Escape")
        you.look()
        press("ArrowRight")
        press("Enter")
        expect(you.page.locator("#prompt")).to_contain_text("You picked your face-up")
        press("Escape")
        press("Space")
        while not you.page.locator(".target:focus[data-spot^=up1]").count():
            press("Tab")
        press("Enter")
        seen = you.look(after="1.0")
        while not seen["isOver"]:
            press("h")
            expect(you.page.locator("#prompt")).to_contain_text("Hint: ")
            press("y")
            seen = you.look(after=seen["step"])
    (played,) = replays()
    assert re.fullmatch(r"swap up0:\w+ up1:\w+", played.moves[0])
    assert [played.timings[index].hinted for index in range(3)] == [(False,), (True,), (False,)]


def test_a_refusal_gives_its_reason_a_double_click_moves_once_and_cards_fly(person):
    with serving(rematches(CELESTIAL, "random", seed=3, pace=0)) as server:
        you = person(server.links["Player 1"], motion="no-preference")
        you.page.click("#start")
        you.look()
        you.page.click("#spots [data-spot='down1:hidden']")
        expect(you.page.locator("#refusal")).to_have_text(
            "Only their owner can use face-down cards."
        )
        you.page.evaluate("""new MutationObserver(() => { window.hasFlown = true; })
            .observe(document.querySelector("#flights"), { childList: true })""")
        you.page.evaluate("Date.now = () => 0")
        end_turn = you.look()["buttons"]["End turn"]
        you.page.mouse.click(*end_turn)
        step = you.look(after="1.0")["step"]
        you.page.mouse.down(click_count=2)
        you.page.mouse.up(click_count=2)
        you.page.select_option("#pace", "3")  # which the server hears after any click
        expect(you.page.locator("#log li").last).to_contain_text("You ended the turn.")
        while server.tables[None].pace != 3:
            you.page.wait_for_timeout(5)
        assert (server.tables[None].step, server.tables[None].live.chosen) == (step, {})
        assert you.page.evaluate("window.hasFlown")


def test_a_participant_joins_and_plays_against_the_clock(person):
    with serving(study(Path("s"), BUNNY_V1, "greedy", pace=0.01, **SHORT[BUNNY_V1])) as server:
        you = person(server.links["Invitation"], "phone")
        you.page.dblclick("text=Begin")
        you.page.wait_for_selector("#start")
        you.page.go_back()
        you.page.click("text=Begin")
        you.page.click("#start")
        expect(you.page.locator("#prompt")).to_contain_text("Thank you! Your code is")
        (path,) = Path("s/participants").iterdir()
        assert path.stem in you.page.inner_text("#prompt")
        assert not re.search("greedy|Hint|Review|a tick", you.page.inner_text("body"))
    assert Replay.load(*Path("s/games").iterdir()).final().is_over


def test_a_choice_waits_for_its_tick_and_the_rules_stop_the_clock(person):
    with serving(rematches(BUNNY_V1, "greedy", pace=60)) as server:
        you = person(server.links["Player 1"])
        you.page.click("#start")
        buttons = you.look()["buttons"]
        you.click(buttons["Wait"])
        you.click(buttons["Flip"])
        expect(you.page.locator("#prompt")).to_have_text("Your move: Flip.")
        you.page.click("#open-rules")
        expect(you.page.locator("#prompt")).to_have_text("The game waits for you.")
        you.page.click("#start")
        assert you.look()["step"] == "1.0"
        you.page.select_option("#pace", "0")
        assert you.look(after="1.0")["buttons"]["Flip"] == buttons["Flip"]
    assert replays()[0].moves == [["flip", "flip"]]


def test_a_phone_shows_all_five_rows_above_the_news_of_them(person, monkeypatch):
    hands = [{"up": ["green"] * 2, "down": ["blue"] * 2}] * 2
    position = {"game": CELESTIAL, "options": {"num_players": 2}, "hands": hands}
    position |= {"rows": [{"power": POWERS[0], "cards": ["red"]}]}
    position |= {"deck": [*POWERS[1:], *["violet", "indigo"] * 7]}
    start = celestial_rainbows_v0.Game.from_dict(position)
    monkeypatch.setattr("rainbow_agents.watching.lineup.dealt_game", lambda *_: start)
    with serving(rematches(CELESTIAL, "greedy", pace=60)) as server:
        you = person(server.links["Player 1"], "phone")
        you.page.click("#start")
        you.page.click("text=End turn")
        expect(you.page.locator("#news")).to_contain_text("New rows")
        table, panel = (you.page.locator(part).bounding_box() for part in ("#table", "#panel"))
        assert table["y"] >= 0
        assert table["y"] + table["height"] <= panel["y"]


def test_a_policys_name_stays_text(person, monkeypatch):
    named = Pool("named", {HOSTILE[:24]: RandomPolicy()})
    monkeypatch.setattr("rainbow_agents.watching.lineup.load_policy", lambda *_, **__: named)
    with serving(rematches(CELESTIAL, "named")) as server:
        you = person(server.links["Player 1"])
        expect(you.page.locator("#picture")).to_contain_text(HOSTILE[:24])
        assert you.page.locator("main img").count() == 0
