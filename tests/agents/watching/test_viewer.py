"""The HTML viewer, in a real browser."""

import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers.browser import SCREENS
from helpers.envs import BUNNY, CELESTIAL, bunny
from helpers.samples import HOSTILE, eager_replay, labels
from rainbow_agents.commands.replay import replay
from rainbow_agents.watching.timeline import Timeline
from rainbow_envs import Replay
from rainbow_envs.core.catalog import GAME_IDS
from rainbow_envs.core.game import picture_of
from rainbow_envs.render.painting import pixels
from rainbow_envs.render.theme import Look

pytestmark = pytest.mark.usefixtures("no_display")

on_every_screen = pytest.mark.parametrize("tab", SCREENS, indirect=True)


def open_viewer(tab, recorded, **settings):
    recorded.save("game.jsonl")
    replay(Path("game.jsonl"), html=Path("game.html"), **settings)
    tab.page.goto("about:blank")  # or an address that only loses its hash would not load anew
    tab.open("game.html")


def assert_shows(tab, recorded, move, seat=None):
    """The picture, the menu, the counter, the caption and the list all agree."""
    timeline = Timeline.of(recorded, move, move)
    look = Look(narrow=min(tab.page.viewport_size.values()) < 500)
    assert tab.texts("svg text") == list(
        labels(picture_of(timeline.games[0], seat, (), look).parts)
    )
    assert tab.texts("option:checked") == [
        "whole table" if seat is None else f"player {seat}'s view"
    ]
    assert tab.texts("#counter")[0].startswith(f"{move} / ")
    assert tab.page.input_value("#scrubber") == str(move)
    assert tab.texts("#caption") == tab.texts("[aria-current]") == timeline.captions


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_stepping_through_a_game(tab, game_id):
    recorded = eager_replay(game_id, 2)
    last = len(recorded.moves)
    open_viewer(tab, recorded)
    assert_shows(tab, recorded, 0)
    tab.press("ArrowLeft", "ArrowRight", "ArrowRight")
    assert_shows(tab, recorded, 2)
    tab.press("ArrowDown", "ArrowLeft", "v", "v")
    assert_shows(tab, recorded, 11, seat=1)
    tab.press("v", "End", "ArrowRight")
    assert_shows(tab, recorded, last)
    tab.press("Home")
    tab.page.click("#moves li:nth-child(6)")
    tab.page.click("#next")
    assert_shows(tab, recorded, 6)
    tab.page.click("#scrubber")
    middle = int(tab.page.input_value("#scrubber"))
    assert abs(middle - last / 2) <= 1
    assert_shows(tab, recorded, middle)
    assert tab.requests == ["game.html"]


def test_it_plays_by_itself_to_the_end_of_the_chosen_part(tab):
    recorded = eager_replay(BUNNY, 2)
    open_viewer(tab, recorded, first=10, last=14, pace=0.02, seat=1)
    assert_shows(tab, recorded, 10, seat=1)
    tab.press("Space")
    tab.page.wait_for_selector("#play:text-is('Play')")
    assert_shows(tab, recorded, 14, seat=1)
    assert tab.page.inner_text("#news").strip() == tab.page.inner_text("#caption")  # no result


@on_every_screen
def test_coming_back_to_the_page_keeps_the_seats_view_and_the_move(tab):
    recorded = eager_replay(CELESTIAL, 2)
    open_viewer(tab, recorded, first=5, last=9)
    tab.page.select_option("#view", index=2)
    tab.page.click("#next")
    Path("elsewhere.html").write_bytes(b"<title>elsewhere</title>")
    tab.open("elsewhere.html")
    tab.page.go_back()
    assert_shows(tab, recorded, 6, seat=1)
    tab.page.reload()
    assert_shows(tab, recorded, 6, seat=1)


@on_every_screen
def test_the_keys_do_what_the_footer_says_wherever_the_focus_is(tab):
    recorded = eager_replay(CELESTIAL, 2)
    open_viewer(tab, recorded, first=5, last=30, pace=60)
    tab.press("Tab", "Tab", "Tab", "Tab", "Space", "Enter")  # the next move, twice
    assert_shows(tab, recorded, 7)
    tab.press("Shift+Tab", "Space")
    assert tab.texts("#play") == ["Pause"]
    tab.press("Shift+Tab", "Space")  # the previous move
    assert_shows(tab, recorded, 6)
    tab.press("Tab", "Tab", "Tab", "Tab", "ArrowDown", "ArrowRight")  # on the scrubber
    assert_shows(tab, recorded, 17)
    tab.press("Shift+Tab")
    tab.page.select_option("#view", index=1)
    for key, move in ("ArrowUp", 7), ("End", 30), ("Home", 5), ("ArrowDown", 15):
        tab.press(key)
        assert_shows(tab, recorded, move, seat=0)


def test_a_seats_view_names_no_move_that_is_still_to_come(tab):
    recorded = eager_replay(CELESTIAL, 2)
    captions = Timeline.of(recorded).captions
    open_viewer(tab, recorded, seat=0)
    tab.press("ArrowRight", "ArrowRight", "ArrowRight")
    assert tab.page.inner_text("#moves").strip().splitlines() == captions[:4]
    tab.page.select_option("#view", index=0)
    assert tab.page.inner_text("#moves").splitlines() == captions


@pytest.mark.parametrize("tab", ["phone"], indirect=True)
@pytest.mark.parametrize(("game_id", "players"), [(CELESTIAL, 4), (BUNNY, 8)])
def test_small_screens_have_readable_names_and_all_the_controls(tab, game_id, players):
    recorded = eager_replay(game_id, players)
    recorded.notes = {"players": ["champion"] * players}
    open_viewer(tab, recorded, first=30, last=32)
    pixels_high = """(all) => all.map((text) =>
        text.getAttribute("font-size") * text.getScreenCTM().a)"""
    for width, height, smallest in (390, 844, 11), (844, 390, 11), (568, 320, 9):
        tab.page.set_viewport_size({"width": width, "height": height})
        assert min(tab.page.locator("svg text").evaluate_all(pixels_high)) >= smallest
        assert tab.is_on_screen("#pane, nav > *, #caption")
        assert not tab.scrolls_sideways()


def test_the_notes_are_written_in_words(tab):
    recorded = eager_replay(CELESTIAL, 2)
    recorded.notes = {"players": ["you", "expert"], "run": {"seeds": [1, 2], "done": True}}
    open_viewer(tab, recorded, last=0)
    assert tab.texts(".note") == ["players: you, expert", "run: seeds (1, 2), done yes"]


@on_every_screen
@pytest.mark.parametrize(("game_id", "players"), [(CELESTIAL, 2), (BUNNY, 8)])
def test_the_last_move_and_the_result_can_be_read_without_scrolling(tab, game_id, players):
    recorded = eager_replay(game_id, players)
    recorded.notes = {"players": ["runs/" + "w" * 200] * players}
    open_viewer(tab, recorded, first=-25, seat=1)
    assert not tab.page.is_visible("#ending")
    tab.press("End")
    assert tab.page.inner_text("#ending") == recorded.final().verdict
    for part in ("#pane", "nav > *", "#caption", "#ending", "[aria-current]"):
        assert tab.is_on_screen(part), part
    assert all(box["height"] >= 15 for box in tab.boxes("#caption > *, #ending"))
    assert all(min(box["width"], box["height"]) >= 40 for box in tab.boxes("button, select"))
    assert not tab.scrolls_sideways()


def test_a_game_that_did_not_finish_says_so(tab):
    recorded = eager_replay(CELESTIAL, 2, max_cycles=2)
    open_viewer(tab, recorded, first=len(recorded.moves))
    assert tab.page.inner_text("#ending").startswith("Truncated by max_cycles.")
    recorded.moves.pop()
    open_viewer(tab, recorded, first=len(recorded.moves))
    assert "unfinished" in tab.page.inner_text("#ending")


@on_every_screen
@pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY])
def test_the_rows_of_a_part_are_those_of_the_whole(tab, game_id):
    recorded = eager_replay(game_id, 4)
    open_viewer(tab, recorded, first=40, last=42)
    assert tab.page.get_attribute("#moves", "start") == "40"
    assert tab.texts("#moves li") == Timeline.of(recorded).captions[40:43]
    assert tab.texts("#moves li")[0].startswith("player")


@on_every_screen
def test_the_move_list_says_who_moved_and_who_won_a_race(tab):
    start = bunny("orange / red", "orange / red", "blue / red", "blue / red", stacks=[1, 0, 0])
    recorded = Replay(start, [["stack0", "stack0", "flip", "flip"]])
    open_viewer(tab, recorded)
    first, second = ("won", "lost") if recorded.final().landed == [0] else ("lost", "won")
    race = f"player 0: {first} stack0; player 1: {second} stack0; players 2, 3: flip"
    assert tab.texts("#moves li") == ["start", race]


def test_each_caption_of_a_race_agrees_with_its_picture():
    timeline, seen = Timeline.of(eager_replay(BUNNY, 8)), set()
    for game, caption in zip(timeline.games[1:], timeline.captions[1:], strict=True):
        written = list(labels(game.to_picture().parts))
        for seats, outcome in re.findall(r"players? ([\d, ]+): ([^;]+)", caption):
            seen.add(outcome.split()[0])
            for seat in seats.split(", "):
                _name, drawn = written[written.index(f"player {seat}") + 1 :][:2]
                assert drawn == ("winner!" if int(seat) == game.winner else outcome)
    assert {"won", "lost", "too", "flip", "start"} <= seen


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_the_browser_paints_what_pygame_paints(tab, game_id):
    recorded = eager_replay(game_id, 4)
    open_viewer(tab, recorded, first=30, last=30)
    expected = pixels(list(recorded.games())[30].to_picture())
    table = tab.page.locator("#table").bounding_box()
    shot = Image.open(io.BytesIO(tab.page.screenshot(clip=table)))
    differs = np.abs(np.array(shot.convert("RGB"), int) - expected).max(axis=2) > 40
    assert differs.mean() < 0.06  # each system has its own fonts
    for box in tab.boxes("svg text"):
        left, top = int(box["left"] - table["x"]), int(box["top"] - table["y"])
        differs[top : top + int(box["height"]) + 2, left : left + int(box["width"]) + 2] = False
    assert differs.mean() < 0.015


def test_replaced_powers_are_named(tab, monkeypatch):
    # Replacing one in earnest would compile the game twice more.
    monkeypatch.setattr(
        "rainbow_agents.watching.timeline.house_rules", lambda *_: {"prism": "mine"}
    )
    open_viewer(tab, eager_replay(CELESTIAL, 2), last=0)
    assert tab.texts(".note") == ["house rule: prism replaced by mine"]


def test_notes_and_names_stay_text(tab):
    recorded = eager_replay(CELESTIAL, 2)
    recorded.notes = {"players": ["</script><b>", "<!--<script>"], "<i>": HOSTILE, "λ": "\ud800"}
    open_viewer(tab, recorded, last=1)
    assert {"</script><b>", "<!--<script>"} <= set(tab.texts("svg text"))
    assert tab.texts("option")[1] == "player 0's view: </script><b>"
    assert tab.texts(".note")[1:] == ["<i>: " + HOSTILE.replace("\x1b", "?"), "λ: ?"]
    assert tab.texts("img, b, i") == []
