"""Recording, saving, verifying and exporting replays."""

import json
import random

import numpy as np
import pytest

from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL, MODULES, any_legal, celestial, snapshot
from helpers.paths import ROOT
from rainbow_envs import IllegalMoveWarning, InputError, Replay, record

TIMED = ROOT / "tests/formats/fixtures/timed/bunny_bop_v1.jsonl"
every_game = pytest.mark.parametrize("game_id", MODULES)
SHORT = {
    CELESTIAL: {"reward": "cards"},
    BUNNY: {"reward": "cards", "cards_per_color": 1},
    BUNNY_V1: {"reward": "cards", "cards_per_color": 1},
}


def play_aec(env, seed):
    """Each action with what its seat saw, and what it had received at its next turn."""
    env.reset(seed=seed)
    rng, rows, latest = random.Random(seed), [], {}
    for agent in env.agent_iter():
        seen, reward, terminated, truncated, _ = env.last()
        row = latest.get(agent, {})
        row |= {"reward": reward, "terminated": terminated, "truncated": truncated}
        action = None if terminated or truncated else any_legal(seen["action_mask"], rng)
        if action is not None:
            latest[agent] = seen | {"action": action, "player": int(agent[-1])}
            latest[agent]["owed"] = 0 if "action" in row else reward
            rows.append(latest[agent])
        env.step(action)
    return rows


@every_game
def test_each_recorded_game_is_saved_and_plays_back(game_id, tmp_path):
    env, twin = (
        record(MODULES[game_id].raw_env(3, **SHORT[game_id]), tmp_path / "games") for _ in range(2)
    )
    for number, recorder in enumerate([env, twin, env]):
        play_aec(recorder, seed=number)
        replay = Replay.load(tmp_path / "games" / f"game-{number:06}.jsonl")
        assert replay.moves == recorder.replay.moves
        assert snapshot(replay.final()) == snapshot(recorder.unwrapped.game)
        assert [game.last_move for game in replay.games()] == [None, *replay.moves]
    assert len(list((tmp_path / "games").iterdir())) == 3


def test_a_parallel_game_is_saved_as_played_when_closed_early(tmp_path):
    env = record(MODULES[BUNNY].parallel_env(2), tmp_path)
    env.reset(seed=0)
    with pytest.warns(IllegalMoveWarning):
        env.step({"player_0": 0, "player_1": 2})
    env.step({"player_0": 1, "player_1": 1})
    env.close()
    assert Replay.load(tmp_path / "game-000000.jsonl").moves == [["flip", "wait"], ["wait", "wait"]]


@every_game
@pytest.mark.parametrize("max_cycles", [3, 1000])
def test_arrays_hold_what_each_seat_met(game_id, max_cycles):
    env = record(MODULES[game_id].raw_env(3, max_cycles=max_cycles, **SHORT[game_id]))
    rows = play_aec(env, seed=1)
    arrays = env.replay.to_arrays()
    for seat in range(3):
        total = sum(row["reward"] + row["owed"] for row in rows if row["player"] == seat)
        assert arrays["reward"][arrays["player"] == seat].sum() == pytest.approx(total, abs=1e-5)
    for name in ("player", "terminated", "truncated"):
        assert arrays[name].tolist() == [row[name] for row in rows]
    assert arrays["action_mask"][np.arange(len(rows)), arrays["action"]].all()
    # A replay does not keep which card of a swap was picked first.
    game = env.replay.start.clone()
    for seat, action, observation in zip(
        arrays["player"], arrays["action"], arrays["observation"], strict=True
    ):
        np.testing.assert_array_equal(observation, game.observe(seat)["observation"])
        if seat == game.actors[0]:
            pending = []
        pending.append(action)
        if seat == game.actors[-1]:
            game.step(pending)
    assert snapshot(game) == snapshot(env.unwrapped.game)


def test_an_empty_replay_has_empty_arrays():
    game = MODULES[BUNNY].Game(seed=0)
    assert Replay(game).to_arrays()["observation"].shape == (0, game.encoding.observation.size)


@pytest.fixture
def saved(tmp_path):
    start = celestial("red green / blue blue", "green green / red red")
    moves = [start.legal_moves()[0], "END", "swap up0:green down:red"]
    Replay(start, moves, notes={"by": "Zoë"}).save(path := tmp_path / "game.jsonl")
    return path


def test_the_file_is_one_line_a_move(saved):
    header, *lines = map(json.loads, saved.read_text().splitlines())
    assert (header["format"], header["version"], header["notes"]) == (
        "rainbow-replay",
        1,
        {"by": "Zoë"},
    )
    assert lines == [
        {"move": "build up0:red"},
        {"move": "end"},
        {"move": "swap down:red up0:green"},
        {"result": {"moves": 3, "ending": "unfinished", "scores": [0, 0]}},
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_as_people_save_them(saved, encoding):
    clean, text = Replay.load(saved), saved.read_text().replace("\\u00eb", "ë")
    for word in ("red", "move", "unfinished", "options"):
        text = text.replace(f'"{word}"', f'"{word.title()}"')
    saved.write_bytes(text.replace("\n", "\r\n \r\n").encode(encoding))
    replay = Replay.load(saved)
    assert (replay.moves, replay.notes) == (clean.moves, clean.notes)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "line 1: the header is not valid JSON"),
        (lambda text: text[: text.index('{"result')], "line 4: the replay is cut short"),
        (lambda text: text[:-9], "line 5: it is not valid JSON"),
        (
            lambda text: text.replace("build up0:red", "end"),
            "line 2: .*must build your face-up red",
        ),
        (lambda text: text.replace('{"move": "end"}\n', ""), "line 3: .*no red card in down"),
        (lambda text: text.replace("[0, 0]", "[7, 7]"), r"line 5: result.scores is \[7, 7\]"),
        (lambda text: text + '{"move": "end"}', "line 5: the result must be the last line"),
        (lambda text: text.replace('"version": 1', '"version": 99', 1), "line 1: .*upgrade"),
        (lambda text: text.replace("violet", "purple", 1), r"line 1: deck\[4\]"),
    ],
)
def test_a_damaged_replay_is_refused_with_its_line(saved, damage, cause):
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(InputError, match=f"game.jsonl, {cause}"):
        Replay.load(saved)


def test_a_stored_replay_keeps_its_times_and_hints(tmp_path):
    replay = Replay.load(TIMED)
    assert [timing.hinted[0] for timing in replay.timings.values()] == [False, True, False]
    assert [timing.seconds[0] for timing in replay.timings.values()] == [0.412, 3.25, None]
    replay.save(tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == TIMED.read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[0.412, 0.001]", "[0.412]", "line 2: seconds must have 2 entries"),
        ("3.25", "-1", "line 3: seconds must be a number"),
        ("[true, false]", "[1, 0]", "line 3: hinted must be true or false"),
        (', "hinted": [true, false]', "", "line 3: a timed move needs the key 'hinted'"),
    ],
)
def test_damaged_times_are_refused(old, new, cause, tmp_path):
    (path := tmp_path / "game.jsonl").write_text(TIMED.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        Replay.load(path)


def test_a_failed_save_keeps_the_old_file(saved):
    before, replay = saved.read_text(), Replay.load(saved)
    replay.notes["by"] = object()
    with pytest.raises(InputError, match="notes"):
        replay.save(saved)
    assert saved.read_text() == before
