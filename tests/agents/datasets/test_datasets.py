"""Datasets hold exactly the games that were played, one episode a seat."""

import inspect
import io
import json
import os
import shlex
import sys
import tracemalloc
from collections import deque
from pathlib import Path

import minari
import numpy as np
import pytest
from minari.namespace import list_local_namespaces

from helpers.cli import rainbow, refusal
from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL, MODULES, variant_id
from helpers.paths import FIXTURES
from rainbow_agents import collect, evaluate, load_policy
from rainbow_agents.datasets import collecting
from rainbow_agents.loading import pool_entries
from rainbow_agents.policies.held_out import HELD_OUT
from rainbow_envs import InputError, PolicyError
from rainbow_envs.core.catalog import find_game

TABLES = [
    (CELESTIAL, ["heuristic"], {"reward": "cards", "memory": False}),
    (CELESTIAL, ["random", "greedy", "heuristic"], {"first_player": "random", "max_cycles": 3}),
    (CELESTIAL, ["ppo", "random"], {"history": 2, "pad_to": 4, "num_powers": 2}),
    (BUNNY, ["greedy", "random"], {"cards_per_color": 1, "max_cycles": 25, "reward": "cards"}),
    (BUNNY_V1, ["greedy"], {"num_players": 3, "cards_per_color": 1, "history": 1, "pad_to": 5}),
]
ARGUMENTS = list(inspect.signature(collect).parameters)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


def load(path):
    with np.load(path) as data:
        return dict(data) | {"metadata": json.loads(data["metadata"].item())}


def replayed(metadata, seed, actions):
    """What a PettingZoo env shows each seat when it plays that seat's actions."""
    env = MODULES[metadata["game"]].env(on_illegal="raise", **metadata["options"])
    env.reset(seed=int(seed))
    left, seen = [deque(own) for own in actions], [[] for _ in actions]
    for agent in env.agent_iter():
        seat = env.possible_agents.index(agent)
        seen[seat].append(last := env.last())
        env.step(None if last[2] or last[3] else left[seat].popleft())
    assert not any(left)
    for own in seen:
        observations, rewards, terminated, truncated, infos = zip(*own, strict=True)
        yield {
            "observation": np.array([each["observation"] for each in observations]),
            "action_mask": np.array([each["action_mask"] for each in observations[:-1]]),
            "reward": [rewards[0] + rewards[1], *rewards[2:]],
            "terminated": terminated[1:],
            "truncated": truncated[1:],
            "score": infos[-1]["score"],
        }


def assert_alike(stored, wanted):
    for name, values in wanted.items():
        np.testing.assert_allclose(np.float64(stored[name]), values, atol=1e-6, err_msg=name)


def assert_replays(data):
    for number, seed in enumerate(data["seed"]):
        seats = range(data["length"].shape[1])
        rows = [(data["game"] == number) & (data["player"] == seat) for seat in seats]
        actions = [data["action"][own] for own in rows]
        assert list(map(len, actions)) == data["length"][number].tolist()
        for seat, wanted in enumerate(replayed(data["metadata"], seed, actions)):
            stored = {name: data[name][rows[seat]] for name in wanted.keys() - {"score"}}
            last = data["final_observation"][number, seat]
            stored["observation"] = np.vstack([stored["observation"], last])
            assert_alike(stored | {"score": data["score"][number, seat]}, wanted)


@pytest.mark.parametrize(("game", "policies", "options"), TABLES, ids=variant_id)
def test_replaying_the_arrays_gives_their_observations_and_rewards(game, policies, options):
    steps = collect(game, policies, games=11, out="data.npz", **options)
    data = load("data.npz")
    assert steps == len(data["action"]) == data["length"].sum()
    assert len(set(data["seed"])) == 11
    order = np.lexsort([data["step"], data["player"], data["game"]])
    assert (order == np.arange(steps)).all()
    assert data["reward"].any()
    assert data["truncated"].any() == ("max_cycles" in options)
    assert_replays(data)


@pytest.mark.parametrize(("game", "policies", "options"), TABLES[1::2], ids=variant_id)
def test_minari_opens_its_dataset_and_replaying_gives_its_rewards(game, policies, options):
    steps = collect(game, policies, games=10, minari="rainbow/test-v0", **options)
    dataset = minari.load_dataset("rainbow/test-v0")
    metadata, seats = dataset.storage.metadata["rainbow"], len(policies)
    assert (dataset.total_steps, dataset.total_episodes) == (steps, 10 * seats)
    episodes = list(dataset)
    notes = list(dataset.storage.get_episode_metadata(range(len(episodes))))
    for first in range(0, len(episodes), seats):
        table = episodes[first : first + seats]
        again = replayed(metadata, notes[first]["seed"], [episode.actions for episode in table])
        for seat, (episode, wanted) in enumerate(zip(table, again, strict=True)):
            note, seen = notes[first + seat], episode.observations
            assert (note["game"], note["player"]) == (first // seats, seat)
            assert note["policy"] == policies[seat]
            assert {name: rows[-1] for name, rows in seen.items()} in dataset.observation_space
            stored = {
                "observation": seen["observation"],
                "action_mask": seen["action_mask"][:-1],
                "reward": episode.rewards,
                "terminated": episode.terminations,
                "truncated": episode.truncations,
                "score": note["score"],
            }
            assert_alike(stored, wanted)


def test_a_stored_dataset_of_version_1_still_replays_and_is_what_its_command_makes():
    stored = load(FIXTURES / "v1/dataset.npz")
    assert_replays(stored)
    assert rainbow(*shlex.split(stored["metadata"]["command"])[1:]).code == 0
    made = load("dataset.npz")
    del stored["metadata"]["release"], made["metadata"]["release"]
    np.testing.assert_equal(made, stored)
    assert {name: np.asarray(made[name]).dtype for name in made} == {
        name: np.asarray(stored[name]).dtype for name in stored
    }


def test_each_seat_is_played_by_its_own_policy_and_a_cheat_is_labelled():
    def first_legal(games, masks):
        return masks.argmax(axis=1)

    first_legal.cheats = True
    collect(CELESTIAL, ["heuristic", first_legal], games=3, out="data.npz")
    data = load("data.npz")
    assert data["metadata"]["policies"] == ["heuristic", "first_legal (cheating)"]
    heuristic = load_policy("heuristic", CELESTIAL, num_players=2)
    choices = heuristic(data["observation"], data["action_mask"]), data["action_mask"].argmax(1)
    assert (data["action"] == np.choose(data["player"], choices)).all()


def test_a_mixture_plays_each_episode_with_one_member():
    words = "collect", "celestial-rainbows", "{greedy=1,heuristic=1}", "--games=8", "--out=a.npz"
    assert rainbow(*words).code == 0
    data = load("a.npz")
    starts, fits = data["length"].cumsum()[:-1], []
    for name in ("greedy", "heuristic"):
        choices = load_policy(name, CELESTIAL)(data["observation"], data["action_mask"])
        fits.append([each.all() for each in np.split(choices == data["action"], starts)])
    assert np.any(fits, axis=0).all()
    assert not np.all(fits, axis=1).any()


def test_the_deals_are_the_seeds_own_and_no_evaluations():
    for seed in range(2):
        collect(CELESTIAL, "random", games=5, seed=seed, out=f"{seed}.npz")
    (result,) = evaluate(CELESTIAL, "random", games=1, keep_replays=True)
    assert len({*load("0.npz")["seed"], *load("1.npz")["seed"], result.best.start.seed}) == 11


def test_memory_does_not_grow_with_the_games(monkeypatch):
    monkeypatch.setattr(collecting, "_PART_BYTES", 1 << 20)
    collect(CELESTIAL, "greedy", games=1, out="data.npz")
    tracemalloc.start()
    collect(CELESTIAL, "greedy", games=1000, out="data.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < load("data.npz")["observation"].nbytes / 2


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_failure_leaves_the_old_file_and_no_new_dataset(error):
    def tiring(observations, masks):
        if len(masks) > 8:  # after the first games have been stored
            raise error
        return masks.argmax(axis=1)

    Path("data.npz").write_text("earlier")
    for target in {"out": "data.npz"}, {"minari": "mine-v0"}:
        with pytest.raises(PolicyError if error is ZeroDivisionError else error) as raised:
            collect(CELESTIAL, tiring, games=30, **target)
        assert error is KeyboardInterrupt or str(raised.value).startswith("game 8 (seed ")
    assert sorted(path.name for path in Path().rglob("*")) == ["data.npz", "minari"]
    assert Path("data.npz").read_text() == "earlier"


def test_a_terminal_is_shown_the_progress(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    collect(CELESTIAL, "greedy", games=3, out="data.npz", progress=True)
    assert all(word in screen.getvalue() for word in ("Playing", "Compressing", "100%"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("greedy", "either --out FILE.npz or --minari NAME"),
        ("greedy --out a.npz --minari a-v0", "either --out"),
        ("greedy --out a.csv", "end its name with .npz"),
        ("greedy --out taken/a.npz", "a file stands where a folder is needed"),
        ("greedy --out a.npz --games 0", "games must be a whole number from 1"),
        ("greedy random --players 3 --out a.npz", "2 policies do not fit 3 seats"),
        ("gredy --minari a-v0", "did you mean 'greedy'"),
        ("greedy --minari mine", "named like mine-v0"),
        ("greedy --minari ../mine-v0", "named like mine-v0"),
        ("greedy --minari data/mine-v0", "cannot list a namespace called data"),
        ("greedy --minari rainbow/Data/mine-v0", "cannot list a namespace called data"),
        ("greedy --out a.npz --seed -1", "seed must be a whole number"),
        *((f"greedy --out a.npz --option {key}=1", f"no key '{key}'") for key in ARGUMENTS),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(words, message):
    Path("taken").touch()
    assert message in refusal("collect", "celestial-rainbows", *words.split())
    assert [path.name for path in Path().iterdir()] == ["taken"]


def test_a_minari_dataset_is_never_replaced():
    words = "collect", "celestial-rainbows", "greedy", "--games=1", "--minari=mine-v0"
    assert rainbow(*words).err == ""
    assert "run minari delete mine-v0" in refusal(*words)
    assert "mine-v0 is a dataset" in refusal(*words[:-1], "--minari=mine-v0/inner-v0")
    dataset = minari.load_dataset("mine-v0")
    assert len(dataset) == 4
    assert " ".join(words) in dataset.storage.metadata["description"]


def test_combined_minari_datasets_keep_their_labels(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("store").absolute()))
    names = ["ours/team/one-v0", "ours/team/two-v0"]
    with monkeypatch.context() as patch:
        patch.setenv("MINARI_DATASETS_PATH", "store")
        for seed, name in enumerate(names):
            collect(CELESTIAL, ["greedy", "random"], games=2, seed=seed, minari=name)
    assert list(minari.list_local_datasets()) == names
    assert list_local_namespaces() == ["ours", "ours/team"]
    parts = list(map(minari.load_dataset, names))
    whole = minari.combine_datasets(parts, "whole-v0")
    before = [notes for part in parts for notes in part.storage.get_episode_metadata(range(4))]
    for old, new in zip(before, whole.storage.get_episode_metadata(range(8)), strict=True):
        assert new["seed"] == old["seed"]
        assert new["options"] == {key: old[key] for key in ("game", "player", "policy", "score")}


@pytest.mark.parametrize("target", [{"out": "data.npz"}, {"minari": "mine-v0"}], ids=variant_id)
def test_a_dataset_is_unseen_and_reserved_until_it_is_whole(target):
    def intruding(observations, masks):
        if len(masks) > 8 and not seen:  # after the first games have been stored
            seen.append([*minari.list_local_datasets(), *Path().glob("*.npz")])
            with pytest.raises(InputError, match="another command is writing it"):
                collect(CELESTIAL, "greedy", games=1, **target)
        return masks.argmax(axis=1)

    seen = []
    collect(CELESTIAL, intruding, games=17, num_players=2, max_cycles=2, **target)
    assert seen == [[]]
    assert len([*minari.list_local_datasets(), *Path().glob("*.npz")]) == 1
    assert not list(Path().rglob(".*"))


@pytest.mark.parametrize("target", ["--out=data.npz", "--minari=mine-v0"])
def test_a_full_disk_gives_one_line_and_leaves_nothing(target):
    resource = pytest.importorskip("resource")
    collect(CELESTIAL, "greedy", games=1, out="data.npz")  # which may compile
    Path("data.npz").unlink()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, limits[1]))
    try:
        line = refusal("collect", "celestial-rainbows", "greedy", target)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot write" in line
    assert {path.name for path in Path().rglob("*")} <= {"minari"}


@pytest.mark.parametrize(("game", "policies", "options"), TABLES[::4], ids=variant_id)
def test_hdf5_takes_no_more_room_than_was_found_for_it(game, policies, options, monkeypatch):
    def note(path, needed):
        sizes.append(path.stat().st_size)
        allowed.append(sizes[-1] + needed)

    sizes, allowed = [], []
    monkeypatch.setattr("rainbow_agents.datasets.minari_dataset._require_room", note)
    collect(game, policies, games=10, minari="mine-v0", **options | {"history": 32})
    sizes.append(next(Path().rglob("*.hdf5")).stat().st_size)
    assert np.less(sizes[1:], allowed).all()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_a_replaced_file_keeps_its_mode_and_a_read_only_one_is_kept(monkeypatch):
    Path("data.npz").touch(0o600)
    collect(CELESTIAL, "greedy", games=1, out="data.npz")
    assert Path("data.npz").stat().st_mode & 0o777 == 0o600
    monkeypatch.setattr(os, "access", lambda *_: False)  # a mode would not stop an administrator
    with pytest.raises(InputError, match="it is read-only"):
        collect(CELESTIAL, "greedy", games=2, out="data.npz")
    assert load("data.npz")["metadata"]["games"] == 1


def test_options_are_checked_for_the_seats_that_the_policies_fill():
    words = "collect bunny-bop-v1 greedy random --option speeds=2,1 --games 1 --out a.npz"
    assert rainbow(*words.split()).code == 0
    assert load("a.npz")["metadata"]["options"]["speeds"] == [2, 1]


@pytest.mark.parametrize("name", [*ARGUMENTS, "unknown"])
def test_each_argument_is_checked_before_anything_is_written(name):
    good = {"game": CELESTIAL, "policies": "greedy", "games": 1}
    good |= {} if name == "minari" else {"out": "data.npz"}
    with pytest.raises(InputError):
        collect(**good | {name: object()})
    assert not list(Path().iterdir())


def test_no_held_out_player_is_recorded():
    name = next(iter(pool_entries(find_game(BUNNY_V1), HELD_OUT)))
    assert "held out" in refusal("collect", "bunny-bop-v1", "greedy", name, "--out=a.npz")


def test_python_callers_name_one_target():
    with pytest.raises(InputError, match="give either out"):
        collect(CELESTIAL, "greedy", games=1)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "rainbow_agents.datasets.minari_dataset", raising=False)
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert "[minari]" in refusal("collect", "celestial-rainbows", "greedy", "--minari=a-v0")
