"""Playing and replaying as a person does, through a pseudo-terminal."""

import re
import signal

import pytest

from helpers.pseudo_terminal import Program
from helpers.samples import HOSTILE, eager_replay
from rainbow_envs import Replay

pytestmark = pytest.mark.usefixtures("no_display")

SETTINGS = ("--players", "2", "--seed", "1", "--hint", "heuristic", "--save", "game.jsonl")
CARD_COLOR = "48;5;"


def test_a_whole_game_of_celestial_rainbows():
    with Program("play", "celestial-rainbows", *SETTINGS) as program:
        program.expect("move> ")
        program.type("?\n")
        assert "house rules" in program.expect("move> ")
        program.type("build up1:red\n")
        assert "Not allowed: build up1:red: " in program.expect("move> ")
        hints = []
        while not hints or program.expect("move> |rainbow replay").endswith("> "):
            program.type("hint\n")
            hints += re.findall(r"Hint from heuristic: (.*)  \(", program.expect("move> "))
            program.type("y\n")
    recorded = Replay.load("game.jsonl")
    games = list(recorded.games())
    own = [(g, move) for g, move in zip(games, recorded.moves, strict=False) if g.player == 0]
    assert [move for _, move in own] == hints
    assert games[-1].is_over
    assert games[-1].verdict in program.text
    assert recorded.notes == {"players": ["you", "teammate"]}
    # Each table shown is the person's own view, and no other table is shown.
    for game in [*(game for game, _ in own), games[-1]]:
        assert game.to_text(0, names=["you", "teammate"]) in program.text
    assert program.text.count("Celestial Rainbows: ") == len(own) + 1
    assert CARD_COLOR in program.raw
    assert max(map(len, program.text.splitlines())) <= 80


def test_a_whole_game_of_bunny_bop_tick_by_tick():
    with Program("play", "bunny-bop", "random", "--pace", "0", *SETTINGS, NO_COLOR="1") as program:
        program.expect("Press any key")
        program.type(" 1")
        program.expect("Not allowed: .*your pile is empty")
        program.type("h")
        program.expect("Hint from heuristic: flip")
        program.type("y")
        program.expect("tick 1,")
        while not (screen := program.expect(r"q quit *\n.{80}|rainbow replay")).endswith("replay"):
            program.type("f" if "no card that fits" in screen else "p")
    recorded = Replay.load("game.jsonl")
    assert recorded.final().winner == 0
    assert "Player 0 wins." in screen
    assert "whole table" not in program.text
    assert CARD_COLOR not in program.raw


def test_bunny_bop_in_real_time_waits_for_nobody():
    with Program("play", "bunny-bop", "--pace", "0.005", *SETTINGS) as program:
        program.expect("Press any key")
        program.type(" ")
        program.expect("rainbow replay")
    recorded = Replay.load("game.jsonl")
    assert recorded.final().is_over
    assert {moves[0] for moves in recorded.moves} == {"wait"}


def test_a_tick_with_no_key_plays_what_the_rules_demand():
    arguments = "bunny-bop-v1", "--pace=0.005", "--option=patience=0", "--option=max_cycles=5"
    with Program("play", *arguments, *SETTINGS) as program:
        program.expect("Press any key")
        program.type(" ")
        program.expect("rainbow replay")
    assert len(Replay.load("game.jsonl").moves) == 5


def test_a_key_is_held_until_the_tick_ends_and_ctrl_c_keeps_the_game():
    with Program("play", "bunny-bop", "--pace", "1.5", *SETTINGS) as program:
        program.expect("Press any key")
        program.type(" wf")
        assert "tick 1," not in program.expect("Your move: flip")
        program.expect("tick 1,")
        program.process.send_signal(signal.SIGINT)
        program.expect("left unfinished")
    assert Replay.load("game.jsonl").moves == [["flip", "flip"]]


@pytest.mark.parametrize("ending", ["closed", "terminated", "killed"])
def test_the_game_is_saved_however_the_program_ends(ending):
    with Program("play", "bunny-bop", "--pace", "0", *SETTINGS) as program:
        program.expect("Press any key")
        program.type(" f" if ending == "killed" else " fwf")
        program.expect("tick 1," if ending == "killed" else "tick 3,")
        if ending == "terminated":
            program.status = 128 + signal.SIGTERM
            program.process.terminate()
        else:
            if ending == "killed":  # with no notice, as Windows closes a console
                program.process.kill()
            assert program.close_terminal() != 0
    own_moves = [moves[0] for moves in Replay.load("game.jsonl").moves]
    assert own_moves == (["flip"] if ending == "killed" else ["flip", "wait", "flip"])


def test_stepping_through_a_replay():
    recorded = eager_replay("celestial_rainbows_v0", 8)
    recorded.notes = {"players": ["[red]\x1b[2J"], "why": HOSTILE}
    recorded.save("game.jsonl")
    games, last = list(recorded.games()), len(recorded.moves)
    with Program("replay", "game.jsonl") as program:
        program.expect("Move 0 of")
        for keys, index, seat in [
            ("\x1b[C", 1, None),
            ("\x1b[B", 11, None),
            ("v", 11, 0),
            ("\x1b[D", 10, 0),
            ("\x1b[6~", 20, 0),
            ("\x1b[5~", 10, 0),
            ("\x1b[H", 0, 0),
            ("\r", 1, 0),
            ("\t", 1, 1),
            ("\x1b[F", last, 1),
            ("N", last, 1),
        ]:
            program.type(keys)
            program.expect(f"Move {index} of {last}")
            screen = [line.rstrip() for line in program.expect("q quit").splitlines()[1:-1]]
            assert screen == games[index].to_text(seat, names=["[red]?[2J"]).splitlines()
        program.type("q")
    assert "[red]?[2J{{7*7}}" in program.text
    assert "\x1b[2J" not in program.raw
