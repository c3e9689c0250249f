"""The commands on a real head and a second node, neither of which can see the driver's files."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import optuna
import pytest

import rainbow_envs
from helpers.docs import DOCS, shell_lines, shrunk
from helpers.ray_nodes import BIN, Nodes, wait_until
from rainbow_agents import evaluate
from rainbow_agents.cluster import Cluster, ClusterError, RayRunner
from rainbow_agents.networks.weights import Network
from rainbow_envs import InputError, Replay
from rainbow_training import train, tune
from rainbow_training.runs.configuring import make_config
from rainbow_training.tuning.search import open_study

POLICIES = """
import os, pathlib, signal, time
import numpy as np

HERE = pathlib.Path(__file__)
FLAGS = pathlib.Path({flags!r})

def last_legal(observations, masks):
    return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)

def is_first_on_a_node(name):
    if HERE.exists():  # only the driver can see this file
        return False
    try:
        (FLAGS / name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True

def dies_once(observations, masks):
    if is_first_on_a_node("died"):
        os.kill(os.getpid(), signal.SIGKILL)
    return last_legal(observations, masks)

def stalls_once(observations, masks):
    if is_first_on_a_node("stalled"):
        time.sleep(3600)
    return last_legal(observations, masks)

def always_dies(observations, masks):
    os.kill(os.getpid(), signal.SIGKILL)

def chatty(observations, masks):
    print("thinking")
    return last_legal(observations, masks)

def quitter(observations, masks):
    raise SystemExit(0)

class Unseeded:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __call__(self, observations, masks):
        return (masks * (1 + self.rng.random(masks.shape))).argmax(axis=1)

def cheat(observations, masks):
    return masks.argmin(axis=1)
"""
TINY = {"steps": 2048, "num_envs": 16, "n_steps": 16, "evaluations": 2, "evaluation_games": 50}
TINY_FLAGS = [f"--set={name}={value}" for name, value in TINY.items()]


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    return tmp_path_factory.mktemp("flags")


@pytest.fixture(scope="module")
def desk(tmp_path_factory, flags):
    """The driver's folder."""
    folder = tmp_path_factory.mktemp("desk")
    (folder / "mine.py").write_text(POLICIES.format(flags=str(flags)))
    return folder


@pytest.fixture(scope="module")
def nodes(desk):
    with Nodes(hidden=desk) as nodes:
        nodes.second = nodes.add(cpus=2)
        yield nodes


@pytest.fixture
def rainbow(desk):
    def run(words, *more, status=0):
        command = [BIN / "rainbow", *words.split(), *more]
        done = subprocess.run(command, cwd=desk, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stderr[-3000:]
        return done

    return run


def figures(done):
    results = json.loads(done.stdout)["results"]
    return [{**result, "seconds_per_move": None} for result in results]


@pytest.mark.parametrize(
    "words",
    [
        "evaluate celestial-rainbows random ppo mine:last_legal --games 1100 --seed 3 --json",
        "evaluate celestial-rainbows champion --players 2 --games 20 --json",
        "evaluate bunny-bop greedy random --round-robin --games 600 --json",
    ],
)
def test_evaluation_gives_the_local_numbers(rainbow, nodes, words):
    local = rainbow(words, "--workers=1")
    assert figures(rainbow(words, "--ray-address", nodes.address)) == figures(local)


def test_a_driver_outside_the_cluster_gets_them_too(rainbow, nodes):
    words = "evaluate bunny-bop mine:last_legal --games 1100 --json"
    assert figures(rainbow(words, "--ray-address", nodes.client_address)) == figures(rainbow(words))


def test_the_docs_commands_run(rainbow, nodes):
    addresses = {"auto": nodes.address, "ray://HEAD:10001": nodes.client_address}
    commands = shell_lines(DOCS / "scaling.md")
    assert commands
    for words in commands:
        rainbow("", *(addresses.get(word, word) for word in shrunk(words)))


def test_auto_finds_the_cluster_that_the_environment_names(rainbow, nodes, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", nodes.address)
    words = "evaluate bunny-bop greedy --games 8 --json"
    assert figures(rainbow(words, "--ray-address=auto")) == figures(rainbow(words))


def test_a_killed_worker_changes_no_number(rainbow, nodes, flags):
    words = "evaluate bunny-bop mine:dies_once --games 2000 --json"
    local = rainbow(words, "--workers=1")
    assert not (flags / "died").exists()
    assert figures(rainbow(words, "--ray-address", nodes.address)) == figures(local)
    assert (flags / "died").exists()


def test_a_lost_node_changes_no_number(rainbow, nodes, flags):
    words = "evaluate bunny-bop mine:stalls_once --games 2000 --json"
    local = rainbow(words, "--workers=1")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(rainbow, words, "--ray-address", nodes.address)
        wait_until(lambda: (flags / "stalled").exists() or running.done())
        nodes.kill(nodes.second)
        nodes.second = nodes.add(cpus=2)
    assert figures(running.result()) == figures(local)
    assert (flags / "stalled").exists()


def test_a_policy_that_always_kills_its_worker_is_given_up(rainbow, nodes):
    words = "evaluate bunny-bop mine:always_dies --games 4 --ray-address"
    assert "worker died 4 times" in rainbow(words, nodes.address, status=1).stderr


def test_a_failing_policys_game_comes_back(rainbow, nodes, desk):
    words = "evaluate celestial-rainbows mine:cheat --games 4 --replays failed --ray-address"
    assert "chose an illegal move" in rainbow(words, nodes.address, status=1).stderr
    assert not Replay.load(desk / "failed" / "failure.jsonl").final().is_over


def test_a_policy_that_exits_or_keeps_state_is_named(rainbow, nodes):
    words = f"evaluate bunny-bop --option max_cycles=9 --ray-address {nodes.address}"
    assert "called sys.exit(0)" in rainbow(words, "mine:quitter", "--games=4", status=1).stderr
    done = rainbow(words, "mine:chatty", "mine:Unseeded", "--games=1000", "--json")
    assert len(figures(done)) == 2
    assert "mine:Unseeded against greedy may differ from a local run's" in done.stderr
    assert "mine:chatty" not in done.stderr


HOUSE_RULE = """
from rainbow_envs import celestial_rainbows_v0

def free_rainbow(state):
    state.built += 7 * (state.built < 42)

for power in ("second_wind", "prism", "revelation", "stillness", "twilight"):
    celestial_rainbows_v0.replace_power(power, free_rainbow)
"""
WITH_AND_WITHOUT_IT = """
import sys, house
from rainbow_agents import evaluate
from rainbow_agents.cluster import Cluster, RayRunner
from rainbow_envs.core.house_rules import adopt

def measured(**where):
    (result,) = evaluate("celestial-rainbows", "random", num_players=2, games=3000, **where)
    return result.histogram, len(result.house_rules)

with Cluster(sys.argv[1]) as cluster:
    replaced = measured(runner=RayRunner(cluster))
    assert replaced == measured(workers=1) and replaced[1] == 5
    adopt({})
    standard = measured(runner=RayRunner(cluster))
    assert standard == measured(workers=1) and standard[0] != replaced[0]
"""


def test_replaced_powers_reach_the_nodes_and_do_not_stay_there(nodes, desk):
    (desk / "house.py").write_text(HOUSE_RULE)
    command = [BIN / "python", "-c", WITH_AND_WITHOUT_IT, nodes.address]
    done = subprocess.run(command, cwd=desk, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]


def test_benchmark_gives_the_local_table(rainbow, nodes, desk):
    def means(folder, *more):
        rainbow("benchmark bunny-bop mine:last_legal --players 2 --deals 8 --out", folder, *more)
        lines = next((desk / folder).glob("*.csv")).read_text().splitlines()
        timed = lines[0].split(",").index("seconds_per_move")
        return [line.split(",")[:timed] for line in lines]

    assert means("there", "--ray-address", nodes.address) == means("here", "--workers=1")


def test_seeds_come_back_with_the_local_weights(rainbow, nodes, desk, monkeypatch):
    words = "train bunny-bop --players 2 --seeds 2 --set others=mine:last_legal --out seeds"
    rainbow(words, *TINY_FLAGS, "--ray-address", nodes.address)
    monkeypatch.chdir(desk)
    monkeypatch.syspath_prepend(desk)
    others, options = ["mine:last_legal"], {"num_players": 2}
    # A seed on Ray has one thread, and on some processors two round differently.
    train("bunny-bop", "alone", seed=1, threads=1, others=others, options=options, **TINY)

    first, second, alone = (
        Network.load(f"{run}/policy.safetensors").layers[0][0]
        for run in ("seeds/seed-0", "seeds/seed-1", "alone")
    )
    assert np.array_equal(second, alone)
    assert not np.array_equal(first, second)
    there, here = (
        {path.name for path in (desk / run).iterdir()} for run in ("seeds/seed-1", "alone")
    )
    assert there == here
    assert "--ray-address" in json.loads((desk / "seeds/seed-0/run.json").read_text())["command"]
    assert (desk / "seeds/curves.png").exists()
    again = rainbow(words, *TINY_FLAGS, "--ray-address", nodes.address, status=2)
    assert "already holds a run" in again.stderr


def test_trials_run_together_and_are_pruned_by_earlier_ones(rainbow, nodes, desk):
    settings = TINY | {"evaluations": 4}
    flags = [f"--set={name}={value}" for name, value in settings.items()]
    rainbow("tune bunny-bop --trials 2 --out study", *flags, "--ray-address", nodes.address)
    assert (desk / "study/best.toml").exists()
    study = open_study(make_config("bunny-bop", "quick", None, settings), desk / "study")
    first, second = study.trials
    assert second.datetime_start < first.datetime_complete
    assert first.value == max(first.intermediate_values.values())

    flawless = {"value": 1.0, "intermediate_values": dict.fromkeys(range(1, 5), 1.0)}
    flawless |= {"params": first.params, "distributions": first.distributions}
    study.add_trials([optuna.trial.create_trial(**flawless) for _ in range(4)])
    with Cluster(nodes.address) as cluster:
        study = tune("bunny-bop", desk / "study", trials=7, cluster=cluster, **settings)
    assert [trial.state.name for trial in study.trials[5:]] == ["COMPLETE", "PRUNED"]


def test_what_cannot_run_there_is_named(nodes, monkeypatch):
    class HoldsAFile:
        def __init__(self, file):
            self.file = file

        def __call__(self, observations, masks):
            return masks.argmax(axis=1)

    with Cluster(nodes.address) as cluster, open("/dev/null", "w") as file:  # noqa: PTH123
        runner = RayRunner(cluster)
        with pytest.raises(InputError, match="cannot be sent to the cluster"):
            evaluate("bunny-bop", HoldsAFile(file), games=4, runner=runner)
        monkeypatch.setattr(rainbow_envs, "__version__", "0.0.0")
        with pytest.raises(ClusterError, match="install the same version"):
            evaluate("bunny-bop", "random", games=4, runner=runner)


OWN_PARTS = """
from torch import nn

class Mine(nn.Module):
    def __init__(self, encoding):
        super().__init__()
        self.head = nn.Linear(encoding.observation.size, encoding.num_actions + 1)

    def forward(self, observation):
        outputs = self.head(observation / 8)
        return outputs[:, 1:], outputs[:, 0]

def pay(steps):
    return 0.1 * steps.events["landed"]
"""


def test_a_users_network_trains_and_plays_on_nodes_that_lack_its_code(nodes, desk, rainbow):
    (desk / "parts.py").write_text(OWN_PARTS)
    own = "--set network=parts:Mine --set shaping=parts:pay --set keep_checkpoints=2"
    table, on_ray = "--option max_cycles=20", f"--ray-address {nodes.address}"
    rainbow(f"train bunny-bop-v1 {own} {table} {on_ray} --out own", *TINY_FLAGS)
    assert json.loads((desk / "own/run.json").read_bytes())["code"].keys() == {"network", "shaping"}
    (desk / "parts.py").unlink()
    command = f"evaluate bunny-bop-v1 own/checkpoints --against {{own=1,greedy=2}} {table} --json"
    here, there = (rainbow(f"{command} --games 600 {way}") for way in ("--workers 1", on_ray))
    assert figures(here) == figures(there)
    assert len(figures(here)) == 2
