"""`rainbow play` and `rainbow replay` with piped input, their exports, and their refusals."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from helpers.samples import eager_replay
from rainbow_agents.watching import autosave
from rainbow_envs import InputError, PolicyError, Replay
from rainbow_envs.core.catalog import GAME_IDS
from rainbow_envs.render.painting import pixels
from rainbow_envs.support import shell
from rainbow_training.main import app

pytestmark = pytest.mark.usefixtures("no_display")


def rainbow(command: str, typed: str | bytes = "") -> str:
    return CliRunner().invoke(app, command.split(), typed, catch_exceptions=False).stdout


class Peeker:
    cheats = True

    def __call__(self, games, masks):
        return masks.argmax(axis=1)


def tiring(observations, masks):
    assert not masks[:, 2:].any(), "it can only flip"
    return masks.argmax(axis=1)


def test_piped_lines_play_until_they_run_out():
    typed = b"\xef\xbb\xbfflip\r\nstack9\n\xff\x1b[2J\n F \nwait\n"
    output = rainbow("play Bunny_Bop random greedy --players 3 --seat 1", typed)
    (path,) = Path("replays").iterdir()
    recorded = Replay.load(path)
    assert [moves[1] for moves in recorded.moves] == ["flip", "flip", "wait"]
    assert recorded.notes["players"] == ["random", "you", "greedy"]
    assert output.count("Not allowed") == 2
    assert "\x1b" not in output
    assert output.endswith(
        f"--seed {recorded.start.seed}. To see this game again:\nrainbow replay {path}\n"
    )
    rainbow("play bunny-bop", "quit\nflip\n")
    assert sorted(len(Replay.load(each).moves) for each in Path("replays").iterdir()) == [0, 3]


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_watching_plays_the_same_whole_game_from_the_same_seed(game_id):
    for name in "ab":
        output = rainbow(f"play {game_id} random --watch --seed 5 --save {name}")
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert Replay.load("a").final().verdict in output
    assert "whole table" in output


def test_a_cheater_is_labelled_everywhere(monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", sys.modules[__name__])
    output = rainbow("play bunny-bop mine:Peeker --hint mine:Peeker --save game", "h\ny\n")
    assert "Hint from mine:Peeker (cheating): flip" in output
    for text in (output, " ".join(rainbow("replay game").split())):
        assert text.count("mine:Peeker") == text.count("mine:Peeker (cheating)") > 3


def test_each_move_is_saved_with_its_time_and_whether_it_was_hinted():
    rainbow("play bunny-bop --players 2 --hint greedy --save game", "flip\nh\nwait\nflip\n")
    timings = Replay.load("game").timings.values()
    assert [timing.hinted for timing in timings] == [(False, False), (True, False), (False, False)]
    assert all(seconds is not None for timing in timings for seconds in timing.seconds)
    headings = [line for line in rainbow("replay game --first 1").splitlines() if "Move " in line]
    assert headings == ["Move 1 of 3", "Move 2 of 3 (after a hint)", "Move 3 of 3"]
    assert "Hints are off" in rainbow("play bunny-bop --no-hints --save game", "h\nflip\n")
    assert not any(Replay.load("game").timings[0].hinted)


@pytest.mark.parametrize(
    ("command", "typed"),
    [
        ("play bunny-bop --option max_cycles=2", "flip\nflip\n"),
        ("play bunny-bop --option max_cycles=2 --watch", ""),
        ("play celestial-rainbows greedy --seat 3 --seed 0", ""),
        ("replay game --last 2", ""),
    ],
)
def test_a_pace_that_is_given_holds_for_piped_lines_too(command, typed, monkeypatch):
    eager_replay("bunny_bop_v0", 2).save("game")
    monkeypatch.setattr("time.sleep", (pauses := []).append)
    rainbow(command, typed)
    assert 7 not in pauses
    rainbow(f"{command} --pace 7", typed)
    assert pauses.count(7) >= 2


@pytest.mark.parametrize("name", ["training-pool", "{greedy=1,random=1}"])
def test_a_pool_or_a_mixture_fills_the_other_seats(name):
    rainbow(f"play bunny-bop-v1 {name} --save game", "flip\n")
    assert all(each.startswith(name) for each in Replay.load("game").notes["players"][1:])


def test_a_replay_names_the_member_of_a_mixture_that_played_each_seat(monkeypatch):
    members = SimpleNamespace(
        first=lambda observations, masks: masks.argmax(axis=1),
        second=lambda observations, masks: masks.argmax(axis=1) + 1,
    )
    monkeypatch.setitem(sys.modules, "mine", members)
    rainbow("play bunny-bop {mine:first=1,mine:second=1} --players 8 --seed 0 --save g", "flip\n")
    recorded = Replay.load("g")
    drawn = [name.partition("/")[2] for name in recorded.notes["players"][1:]]
    played = set(zip(drawn, recorded.moves[0][1:], strict=True))
    assert played == {("mine:first", "flip"), ("mine:second", "wait")}


def test_a_hint_that_fails_does_not_end_the_game():
    output = rainbow("play bunny-bop --hint math:sqrt --save game", "h\nflip\n")
    assert "No hint: the policy raised TypeError" in output
    assert len(Replay.load("game").moves) == 1


def test_the_game_is_saved_when_a_policy_crashes(monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", sys.modules[__name__])
    with pytest.raises(PolicyError):
        rainbow("play bunny-bop mine:tiring --watch --seed 0 --save game")
    assert Replay.load("game").moves


def test_a_person_can_play_on_when_nobody_may_wait():
    output = rainbow("play bunny-bop-v1 --option patience=0 --save game", "wait\nflip\n")
    assert output.count("Not allowed") == 1
    assert Replay.load("game").moves == [["flip"] * 4]


def test_an_older_file_stays_until_a_move_has_been_played_and_is_then_kept_beside_it():
    Path("game").write_bytes(b"an older game")
    assert "game is as it was" in rainbow("play bunny-bop --save game", "q\n")
    with pytest.raises(PolicyError):
        rainbow("play bunny-bop math:sqrt --watch --save game")
    assert Path("game").read_bytes() == b"an older game"
    assert "game.1" in rainbow("play bunny-bop --save game", "flip\n")
    rainbow("play bunny-bop --save game", "flip\nflip\n")
    assert Path("game.1").read_bytes() == b"an older game"
    assert [len(Replay.load(name).moves) for name in ("game", "game.2")] == [2, 1]
    assert len(list(Path().iterdir())) == 3


def test_an_export_never_replaces_the_replay_under_another_name():
    eager_replay("bunny_bop_v0", 2).save("game")
    os.link("game", "GAME.html")
    with pytest.raises(InputError, match="must be different files"):
        rainbow("replay game --html GAME.html")


@pytest.mark.parametrize(
    ("platform", "name", "printed"),
    [
        ("linux", "Ann's game", """'Ann'"'"'s game'"""),
        ("win32", "Ann's game", "'Ann''s game'"),
        ("linux", "-1", "-- -1"),
    ],
)
def test_the_printed_command_suits_the_systems_shell(platform, name, printed, monkeypatch):
    monkeypatch.setattr(shell, "sys", SimpleNamespace(platform=platform))
    output = CliRunner().invoke(app, ["play", "bunny-bop", f"--save={name}"], "").stdout
    assert output.endswith(f"rainbow replay {printed}\n")


def test_a_signal_in_the_middle_of_the_last_save_loses_no_move(monkeypatch):
    def save(replay, path):
        if len(replay.moves) == 2 and callable(signal.getsignal(signal.SIGTERM)):
            signal.raise_signal(signal.SIGTERM)
        real_save(replay, path)

    real_save = Replay.save
    monkeypatch.setattr(Replay, "save", save)
    monkeypatch.setattr(autosave, "_REST", 1e12)  # no second save in passing
    ran = CliRunner().invoke(app, ["play", "bunny-bop", "--save=game"], "flip\nwait\n")
    assert ran.exit_code == 128 + signal.SIGTERM
    assert len(Replay.load("game").moves) == 2


def test_playing_leaves_the_signal_handlers_as_they_were():
    before = list(map(signal.getsignal, signal.Signals))
    rainbow("play bunny-bop", "flip\n")
    assert list(map(signal.getsignal, signal.Signals)) == before


def test_a_piped_replay_prints_each_position_from_one_seat():
    recorded = eager_replay("celestial_rainbows_v0", 2)
    recorded.notes = {"players": [1, None]}
    recorded.save("game")
    games = list(recorded.games())
    tables = [f"Move {index} of 5\n{games[index].to_text(1)}" for index in (3, 4, 5)]
    output = rainbow("replay game --seat 1 --first 3 --last 5")
    assert output.strip() == "players: 1, none\n" + "\n\n".join(tables)
    assert rainbow("replay game --first -2").count("Move ") == 3
    assert rainbow("replay game --first -9999 --last 1").count("Move ") == 2


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_a_gif_has_a_true_frame_for_each_position(game_id):
    recorded = eager_replay(game_id, 2)
    recorded.save("game")
    rainbow("replay game --gif out/game.gif --seat 1 --first 20 --last 32 --pace 0.25")
    with Image.open("out/game.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (13, 250)
        for index, game in enumerate(list(recorded.games())[20:33]):
            gif.seek(index)
            error = np.abs(np.array(gif.convert("RGB"), int) - pixels(game.to_picture(1)))
            assert (error > 48).mean() < 0.001


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("play bunny-hop", "did you mean 'bunny-bop'"),
        ("play bunny-bop random greedy", "2 policies do not fit 3 free seat"),
        ("play bunny-bop --hint nobody", "'nobody' is not a built-in policy"),
        ("play bunny-bop --seat 4", "--seat must be a whole number from 0 to 3"),
        ("play bunny-bop --pace nan", "--pace must be a number"),
        ("play bunny-bop --seed -1", "seed must be"),
        ("play bunny-bop --save game/inside", "cannot write game.inside.*another --save"),
        ("play bunny-bop --save .", "cannot write .*another --save"),
        ("play bunny-bop --port 0", "--port needs --web"),
        ("play bunny-bop --host localhost", "--host needs --web"),
        ("play bunny-bop --url http://localhost", "--url needs --web"),
        ("play bunny-bop --people 2", "--people needs --web"),
        ("play bunny-bop --no-open", "--no-open needs --web"),
        ("play bunny-bop --web --games 2", "--games needs --study"),
        ("play bunny-bop --web --watch", "--web is for a person"),
        ("play bunny-bop --watch --hint greedy", "--hint is for a person"),
        ("play bunny-bop --watch --no-hints", "--no-hints is for a person"),
        ("play bunny-bop --no-hints --hint greedy", "--hint and --no-hints disagree"),
        ("play bunny-bop-v1 --hint held-out", "held-out is a pool"),
        ("play bunny-bop --web --people 5", "--people must be a whole number from 1 to 4"),
        ("play bunny-bop greedy --web --people 4", "do not fit 0 free seat"),
        ("play bunny-bop --web --port 70000", "--port must be"),
        ("play bunny-bop --web --url localhost/game", "--url must be like"),
        ("play bunny-bop --web --port 0 --save game/inside", "cannot write.*another --save"),
        ("play bunny-bop --study s --hint greedy", "--hint is not for a --study"),
        ("play bunny-bop --study s --save x", "--save is not for a --study"),
        ("play bunny-bop --study s --people 2", "--people is not for a --study"),
        ("play bunny-bop --study s --games 0", "--games must be"),
        ("play bunny-bop greedy greedy --study s", "names each policy once"),
        ("play bunny-bop --study game --port 0", "cannot write game.*another --study"),
        ("replay missing", "cannot read missing"),
        ("replay game --seat 2", "--seat must be a whole number from 0 to 1"),
        ("replay game --first 5 --last 4", "--last must be a whole number from 5"),
        ("replay game --html game", "must be different files"),
        ("replay game --gif ok.gif --html game/page", "cannot write game.page.*another --html"),
        ("replay game --gif .", "it is a folder; choose another --gif"),
        ("replay game --gif new/out.gif", "up to 1,000 moves, not 1,001; .*--first and --last"),
    ],
)
def test_mistakes_are_named_and_leave_no_file(command, message):
    start = eager_replay("bunny_bop_v0", 2, max_cycles=2000).start
    Replay(start, [["wait", "wait"]] * (1001 if "--gif" in command else 9)).save("game")
    with pytest.raises(InputError, match=message):
        rainbow(command)
    assert [path.name for path in Path().iterdir()] == ["game"]


WITHOUT_THE_EXTRA = """
import sys
sys.modules["pygame"] = sys.modules["PIL"] = None
sys.modules["termios"] = sys.modules["tty"] = sys.modules["pty"] = None
from rainbow_envs import MissingExtraError, bunny_bop_v0
from rainbow_training.main import app

env = bunny_bop_v0.env(render_mode="ansi")
env.reset()
print(env.render())
app("play bunny-bop --save game".split(), standalone_mode=False)
app("replay game --html game.html".split(), standalone_mode=False)
for attempt in (
    lambda: bunny_bop_v0.env(render_mode="rgb_array"),
    lambda: bunny_bop_v0.env(render_mode="human"),
    lambda: app("replay game --gif game.gif".split(), standalone_mode=False),
):
    try:
        attempt()
    except MissingExtraError as error:
        print(error)
"""


def test_without_the_render_extra_and_termios_only_pixels_are_missing():
    output = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_THE_EXTRA], input="flip\n", encoding="utf-8"
    )
    assert "tick 0, whole table" in output
    assert "tick 1, player 0's view" in output
    assert "Wrote game.html" in output
    assert output.count('pip install ".[render]"') == 3
