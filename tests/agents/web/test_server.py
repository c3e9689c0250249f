"""What our server tells a seat, and what it refuses, through its own socket on this machine."""

import asyncio
import json
import re
import signal
import socket
import sys
import threading
from pathlib import Path

import aiohttp
import pytest

from helpers.cli import rainbow, refusal
from helpers.envs import BUNNY_V1, CELESTIAL
from helpers.web import PATIENCE, Client, in_a_session, joined, rematches, serving, study
from rainbow_agents.watching import lineup
from rainbow_agents.web import limits
from rainbow_agents.web.address import Address
from rainbow_agents.web.server import serve
from rainbow_envs import Replay
from rainbow_envs.core.cards import COLORS
from rainbow_envs.core.game import dealt_game

pytestmark = pytest.mark.usefixtures("no_display")

SEED = 8_765_432_123_456_789
is_thinking, may_answer = threading.Event(), threading.Event()


def slow(observations, masks):
    is_thinking.set()
    assert may_answer.wait(PATIENCE)
    return masks.argmax(axis=1)


def crashing(observations, masks):
    raise RuntimeError("a secret path")


@pytest.fixture(autouse=True)
def mine(monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", sys.modules[__name__])


def the_replay():
    (path,) = Path("replays").iterdir()
    return Replay.load(path)


@pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY_V1])
@in_a_session
async def test_hidden_cards_change_no_byte_that_a_seat_is_sent(session, game_id, monkeypatch):
    """The twin deal has other cards wherever seat 0 does not look in these few moves."""

    def twin_deal(*table):
        position = dealt_game(*table).to_dict() | {"seed": 5, "rng": 6}
        if game_id == CELESTIAL:
            deck, down = position["deck"], position["hands"][1]["down"]
            others = [
                n for n, card in enumerate(deck) if n > 9 and card in COLORS and card not in down
            ]
            for place, index in enumerate(others[:2]):
                down[place], deck[index] = deck[index], down[place]
            deck[10:] = deck[:9:-1]
        for player in position.get("players", ()):
            player["deck"][4:] = player["deck"][:3:-1]
        return table[0].game_type.from_dict(position)

    async def heard_by_seat_0():
        with serving(rematches(game_id, people=(0, 1), seed=SEED)) as server:
            one, other = [await Client.at(session, link) for link in server.links.values()]
            for client in one, other:
                await client.send("ready")
                await client.until(lambda state: state["is_ready"])
            await one.turn()
            await one.ask("hint")
            await one.until(lambda state: state["hint"])
            await one.ask("move", move="stack2" if game_id == BUNNY_V1 else "build up1:red")
            await one.next("refusal")
            for _ in range(3):
                game = server.tables[None].game
                step = one.state["step"]
                for seat in game.actors:
                    client = (one, other)[seat]
                    await client.until(lambda state, step=step: state["step"] == step)
                    await client.ask("move", move=plain_choice(client.state))
                    await one.next("state")
                await one.until(lambda state, step=step: state["step"] != step)
            return one.heard, server.tables[None].game.to_text()

    heard, table = await heard_by_seat_0()
    monkeypatch.setattr(lineup, "dealt_game", twin_deal)
    twin_heard, twin_table = await heard_by_seat_0()
    assert table != twin_table
    assert heard == twin_heard
    assert len(heard) > 8


def plain_choice(state):
    """One that needs no hidden card: flipping, ending the turn, or a forced build."""
    return next(move for move, _, _, _, key in state["choices"] if key in ("f", "e", "b"))


@pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY_V1])
@in_a_session
async def test_a_participant_hears_no_seed_or_name_and_gets_no_advice(session, game_id):
    plan = study(Path("s"), game_id, "heuristic", "greedy", seed=SEED, max_cycles=3)
    with serving(plan) as server:
        client = await Client.at(session, await joined(session, server.links["Invitation"]))
        await client.send("ready")
        await client.turn()
        await client.ask("hint")
        assert (await client.next("refusal"))["text"] == "Hints are off in this game."
        if game_id == BUNNY_V1:
            await client.send("pace", seconds=9)
            assert "fixed" in (await client.next("refusal"))["text"]
        await client.play_out()
        await client.ask("review")
        await client.next("refusal")
        await client.go_on()
        await client.play_out()
    seeds = [Replay.load(path).start.seed for path in Path("s/games").iterdir()]
    assert len(set(seeds)) == 2
    assert not re.search(
        "|".join(map(str, [SEED, *seeds, "heuristic", "greedy"])), str(client.heard)
    )
    assert "Thank you" in client.state["prompt"]
    if game_id == CELESTIAL:
        assert client.state["result"][1] == "The table ran out of time."  # and no rating


MALFORMED = [
    "",
    "[" * 1000,
    "[]",
    '{"do": "load", "policy": "os:system"}',
    '{"do": "ready", "seat": 1}',
    '{"do": ["move"]}',
    '{"do": "move", "move": "end"}',
    '{"do": "move", "step": "1.0", "move": 7}',
    '{"do": "move", "step": "1.0", "move": "\\ud800<b>"}',
    '{"do": "move", "step": "1.0", "move": "swap up7:red row4:blue"}',
    '{"do": "move", "step": "1.7", "move": "end"}',
    '{"do": "why", "step": "1.0", "spots": [{}]}',
    '{"do": "why", "step": "1.0", "spots": ["down1:hidden"]}',
    '{"do": "pace", "seconds": NaN}',
    '{"do": "look", "narrow": 1}',
    '{"do": "next", "step": "1.0"}',
    '{"do": "review", "step": "1.0"}',
    b"bytes",
]


@in_a_session
async def test_malformed_stale_repeated_and_misplaced_moves_change_nothing(session):
    with serving(rematches(CELESTIAL, people=(0, 1), seed=3)) as server:
        one, other = [await Client.at(session, link) for link in server.links.values()]
        await one.ask("move", move="end")
        assert (await one.next("refusal"))["text"] == "The game is paused."
        await one.send("ready")
        await other.send("ready")
        await one.turn()
        for message in MALFORMED:
            await (one.socket.send_str if isinstance(message, str) else one.socket.send_bytes)(
                message
            )
            await one.next("refusal")
        await other.ask("move", move="end")
        assert (await other.next("refusal"))["text"] == "It is not your turn yet."
        swap = next(move for move, *_ in one.state["choices"] if move.startswith("swap down"))
        for _ in range(2):
            await one.ask("move", move=swap)
        assert "Too late" in (await one.next("refusal"))["text"]
        await one.until(lambda state: state["step"] == "1.1")
    assert the_replay().moves == [swap]


@in_a_session
async def test_only_our_own_links_pages_and_names_are_answered(session):
    with serving(rematches(CELESTIAL, "greedy")) as server:
        (link,), base = server.links.values(), server.address.base
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/seat/[\w-]{24}", link)
        followed = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
        for address, headers, status in [
            (link, {}, 200),
            (link, followed, 200),
            (link, {"Host": "localhost"}, 200),
            (link, {"Host": "pages.invalid"}, 421),
            (link, {"Host": "[broken"}, 421),
            (link, followed | {"Sec-Fetch-Dest": "iframe"}, 403),
            (f"{link}/socket", {"Origin": "http://pages.invalid"}, 403),
            (f"{link}/socket", {"Origin": "null"}, 403),
            (f"{link}x", {}, 404),
            (f"{link}x/socket", {}, 404),
            (link.replace("seat", "join"), {}, 404),
            (f"{base}/static/..%2Fserver.py", {}, 404),
        ]:
            async with session.get(address, headers=headers) as response:
                assert response.status == status, (address, headers)


@pytest.mark.parametrize(
    ("host", "url", "name", "is_answered"),
    [
        (None, None, "[::1]:8765", True),
        (None, None, "192.0.2.1:8765", False),
        ("0.0.0.0", None, "192.0.2.1:8765", True),
        ("0.0.0.0", None, f"{socket.gethostname()}:8765", True),
        ("0.0.0.0", None, "pages.invalid", False),
        (None, "https://Study.invalid/", "study.invalid", True),
    ],
)
def test_the_names_that_a_server_goes_by(host, url, name, is_answered):
    assert Address.of(host, None, url).answers_to(name) == is_answered


@in_a_session
async def test_each_limit_gets_a_clear_refusal(session, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLES", 1)
    monkeypatch.setattr(limits, "MESSAGES_A_SECOND", 0)
    monkeypatch.setattr(limits, "JOINS_A_SECOND", 0)
    monkeypatch.setattr(limits, "JOINS_AT_ONCE", 2)
    with serving(study(Path("s"), CELESTIAL, "greedy")) as server:
        invitation = server.links["Invitation"]
        first, second = [await joined(session, invitation) for _ in range(2)]
        async with session.post(invitation) as response:
            assert (response.status, "Too many" in await response.text()) == (429, True)
        client = await Client.at(session, first)
        async with session.post(invitation) as response:
            assert (response.status, "tables are taken" in await response.text()) == (503, True)
        closing = await (await session.ws_connect(f"{second}/socket")).receive()
        assert "No table is free" in closing.extra
        for _ in range(limits.MESSAGES_AT_ONCE + 1):
            await client.send("pause")
        assert "Too fast" in (await client.next("refusal"))["text"]
        await client.socket.send_str(" " * (limits.MAX_MESSAGE_BYTES + 1))
        assert (await client.socket.receive()).data == aiohttp.WSCloseCode.MESSAGE_TOO_BIG


@in_a_session
async def test_a_slow_or_crashing_policy_touches_only_its_own_table(session, capsys):
    names = "mine:slow", "mine:crashing", "greedy"
    with serving(study(Path("s"), CELESTIAL, *names, max_cycles=2)) as server:
        links = [await joined(session, server.links["Invitation"]) for _ in names]
        waiting, failing, playing = [await Client.at(session, link) for link in links]
        slow_game = asyncio.create_task(waiting.play_out())
        try:
            assert await asyncio.to_thread(is_thinking.wait, PATIENCE)
            await failing.play_out()
            await playing.play_out()
            assert not slow_game.done()
        finally:
            may_answer.set()
        await slow_game
        assert failing.state["result"] == [
            "Sorry",
            "A computer player failed, so this game ends here.",
        ]
        assert "secret" not in str(failing.heard)
        assert "a secret path" in capsys.readouterr().err
        assert "rainbow" in playing.state["result"][0]
        await failing.go_on()
        assert failing.state["game"] == 2


@in_a_session
async def test_the_clock_plays_on_but_stops_for_a_dropped_line_and_for_a_hint(session):
    with serving(rematches(BUNNY_V1, "random", pace=0.01, patience=None)) as server:
        (link,) = server.links.values()
        client = await Client.at(session, link)
        await client.send("ready")
        await client.until(lambda state: state["step"] == "1.3")
        await client.socket.close()
        while server.tables[None].is_running or server.tables[None].is_advancing:
            await asyncio.sleep(0.005)
        client = await Client.at(session, link)
        assert not client.state["is_ready"]
        await client.send("pace", seconds=60)
        await client.send("ready")
        await client.until(lambda state: state["is_ticking"])
        await client.ask("hint")
        await client.send("pace", seconds=0.01)
        await client.until(lambda state: state["hint"] and state["pace"] < 1)
        assert not client.state["is_ticking"]
        hinted = int(client.state["step"].partition(".")[2])
        await client.move(client.state["hint"]["move"])
    timings = the_replay().timings
    assert [index for index, timing in timings.items() if any(timing.hinted)] == [hinted]
    assert [index for index, timing in timings.items() if timing.seconds[0] is not None] == [hinted]


@in_a_session
async def test_a_table_that_stands_still_says_whom_it_waits_for(session):
    with serving(rematches(BUNNY_V1, people=(0, 1), pace=60)) as server:
        one, other = [await Client.at(session, link) for link in server.links.values()]
        for client in one, other:
            await client.send("ready")
        await one.turn()
        await one.ask("hint")
        await other.until(lambda state: state["choices"] and not state["is_ticking"])
        assert other.state["prompt"].endswith("Waiting for Player 1. The clock stops for a hint.")
        await other.send("pace", seconds=0)
        await one.until(lambda state: not state["pace"])
        assert one.state["prompt"].endswith("With no clock, a tick waits for everyone.")
        await other.ask("move", move="flip")
        await other.until(lambda state: state["chosen"])
        assert other.state["prompt"] == "Your move: Flip.\nWaiting for Player 1."


@in_a_session
async def test_a_review_holds_only_a_persons_choices_and_says_so(session):
    with serving(rematches(BUNNY_V1, "greedy", hint="greedy", max_cycles=3)) as server:
        client = await Client.at(session, server.links["Player 1"])
        await client.send("ready")
        await client.turn()
        await client.move("wait")
        await client.send("pace", seconds=0.01)
        await client.until(lambda state: state["result"])
        await client.ask("review")
        review = await client.next("review")
    assert review["summary"] == (
        "greedy would have made 0 of your 1 choice. "
        "Forced moves and ticks that ran out are left out."
    )
    assert [move["own"]["text"] for move in review["moves"]] == ["Wait"]
    assert review["moves"][0]["regret"] is None  # a script values no move


def test_no_earlier_game_is_replaced_and_a_signal_tells_where_the_game_went(monkeypatch, capsys):
    @in_a_session
    async def move_once(session, link):
        client = await Client.at(session, link)
        await client.send("ready")
        await client.turn()
        await client.move()

    def move_and_stop(link):
        try:
            move_once(link=link)
        finally:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("webbrowser.open", move_and_stop)
    Path("g.jsonl").write_bytes(b"an older game")
    host = rematches(BUNNY_V1, "greedy", save=Path("g.jsonl"))
    serve(host, Address.of(None, 0, None), opens_browser=True)
    printed = capsys.readouterr().out
    assert "g.jsonl exists, so the first game goes to g-2.jsonl." in printed
    assert printed.endswith("To see game 1 again: rainbow replay g-2.jsonl\n")
    assert Path("g.jsonl").read_bytes() == b"an older game"
    assert len(Replay.load("g-2.jsonl").moves) == 1


@in_a_session
async def test_a_newer_page_takes_the_seat(session):
    with serving(rematches(CELESTIAL, "greedy", max_cycles=1)) as server:
        older, newer = [await Client.at(session, server.links["Player 1"]) for _ in range(2)]
        assert "another window" in (await older.socket.receive()).extra
        await newer.play_out()
    assert json.loads(newer.heard[0])["type"] == "welcome"


@pytest.mark.parametrize(
    ("flags", "base"),
    [
        ([], r"http://127\.0\.0\.1:\d+"),
        (["--host", "localhost"], r"http://localhost:\d+"),
        (["--url", "https://pages.invalid/"], r"https://pages\.invalid"),
    ],
)
def test_the_command_prints_each_link_opens_the_first_and_stops_on_a_signal(
    flags, base, monkeypatch
):
    def open_and_stop(link):
        opened.append(link)
        signal.raise_signal(signal.SIGTERM)

    opened = []
    monkeypatch.setattr("webbrowser.open", open_and_stop)
    ran = rainbow("play", BUNNY_V1, "--web", "--port=0", "--people=2", "--seat=3", *flags)
    links = re.findall(rf"^Player (\d): ({base}/seat/\S+)$", ran.out, re.MULTILINE)
    assert (ran.code, [player for player, _ in links], opened) == (0, ["4", "1"], [links[0][1]])


def test_a_port_that_is_taken_is_refused_before_any_file_is_made():
    with socket.create_server(("127.0.0.1", 0)) as ours:
        port = ours.getsockname()[1]
        said = refusal("play", "bunny-bop-v1", "--study", "s", "--port", port, "--no-open")
    assert "choose another --port" in said
    assert not list(Path().iterdir())
