"""Policies that exit, print, reseed or wait for ever, and outputs that cannot be written."""

import json
import os
import random
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from helpers.cli import rainbow, refusal
from rainbow_agents import evaluate
from rainbow_agents.evaluation import action_log
from rainbow_agents.networks.weights import SHIPPED, Network
from rainbow_agents.reports import files as report
from rainbow_envs import Batch, InputError
from rainbow_envs.seating.tables import Tables


class FirstLegal:
    def __call__(self, observations, masks):
        return masks.argmax(axis=1)


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes `unruly.py` in a new current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda text: Path("unruly.py").write_text(text, "utf-8")
    sys.modules.pop("unruly", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def bot(seen, masks): raise SystemExit", "deal 0 (seed"),
        ("raise SystemExit(0)", "cannot load unruly:bot: SystemExit"),
        ("class bot:\n def __init__(self): raise SystemExit", "cannot load unruly:bot: SystemExit"),
        ("def bot(): pass\nimport sys\nbot.seed = sys.exit", "seed() called sys.exit("),
        ("def bot(): pass\nbot.seed = lambda seed: int('x')", "seed() raised ValueError"),
    ],
)
def test_a_policy_that_exits_is_an_error(text, message, module):
    module(text)
    assert message in refusal("evaluate", "bunny-bop", "unruly:bot", "--replays", "out")


CHATTY = """
import os, sys
print("importing")

def λ(observations, masks):
    print("thinking")
    print("deeply", file=sys.__stdout__)
    os.write(1, b"in C")
    return masks.argmax(axis=1)
"""


def run_in_code_page(*words):
    command = [sys.executable, "-m", "rainbow_training.main", *words, "--option=max_cycles=2"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    return subprocess.run(command, env=environment, capture_output=True, check=True)


def test_what_a_policy_prints_stays_out_of_the_json(module):
    module(CHATTY)
    done = run_in_code_page("evaluate", "bunny-bop", "unruly:λ", "--json", "--workers=2")
    assert json.loads(done.stdout)["results"][0]["policy"] == "unruly:λ"
    for word in (b"thinking", b"deeply", b"in C"):
        assert done.stderr.count(word) == 2 * 9  # two ticks of eight chunks, one of them twice


def test_a_legacy_code_page_loses_no_result(module):
    module(CHATTY)
    done = run_in_code_page("benchmark", "bunny-bop", "unruly:λ", "--deals=2", "--out=λ=0.9")
    assert b"unruly:\\u03bb" in done.stdout
    assert done.stdout.rstrip().endswith(b"in \\u03bb=0.9")
    assert "unruly:λ" in Path("λ=0.9/results.csv").read_text("utf-8-sig")


@pytest.mark.usefixtures("two_blas_threads")
def test_a_policy_may_seed_the_global_generators_and_the_caller_never_notices():
    import torch

    class Reseeding:
        def seed(self, seed):
            for reseed in (random.seed, np.random.seed, torch.manual_seed):
                reseed(seed)

        def __call__(self, observations, masks):
            return (masks * (1 + np.random.random(masks.shape))).argmax(axis=1)

    def surroundings():
        draws = random.random(), np.random.random(), torch.rand(1).item()
        threads = torch.get_num_threads(), threadpool_info()
        return draws, threads, list(map(signal.getsignal, signal.Signals))

    outcomes = []
    for seed in (1, 2):
        Reseeding().seed(seed)
        expected = surroundings()
        Reseeding().seed(seed)
        outcomes.append(evaluate("celestial-rainbows", Reseeding(), games=20)[0].scores.tolist())
        assert surroundings() == expected
    assert outcomes[0] == outcomes[1]


def test_a_policy_that_takes_its_whole_seed_is_given_the_released_one():
    policy, seeds = FirstLegal(), []
    policy.seed = seeds.append
    evaluate("bunny-bop", policy, games=4, max_cycles=1)
    assert seeds == [1911924753570639683]


def test_memory_does_not_grow_with_the_length_of_the_games():
    def peak(ticks):
        tracemalloc.start()
        try:
            evaluate("bunny-bop", waiting, against=waiting, games=500, max_cycles=ticks)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def waiting(observations, masks):
        return np.ones(len(masks), int)

    peak(1)  # compiles
    assert peak(1000) - peak(100) < 500_000  # the actions alone take 3.6 MB


def test_replays_are_the_same_once_their_history_has_gone_to_disk(monkeypatch):
    def kept():
        (result,) = evaluate("celestial-rainbows", "random", games=600, keep_replays=True)
        finals = result.best.final(), result.worst.final()
        assert [game.score for game in finals] == [result.scores.max(), result.scores.min()]
        assert all(game.is_over for game in finals)
        return result.best.moves, result.worst.moves

    in_memory = kept()
    monkeypatch.setattr(action_log, "_BYTES_IN_MEMORY", 1)
    assert kept() == in_memory


def test_a_policys_memory_is_limited_in_bytes():
    policy = FirstLegal()
    policy.memory_size = 1 << 16
    with pytest.raises(InputError, match=r"4,096 MB.*lower memory_size or num_envs"):
        Tables(Batch("bunny-bop", 4096), [policy])


PICKY = """
import warnings
from rainbow_envs import InputError

def bot(observations, masks):
    return masks.argmax(axis=1)

def check(spec, options):
    if options.num_players == 2:
        raise InputError(f"too few for {spec.id}")
    warnings.warn("a crowd")

bot.check_table = check
"""


def test_a_policy_may_refuse_a_table_or_warn_in_one_line(module):
    module(PICKY)
    for command in ("evaluate", "play"):
        assert "too few for bunny_bop_v0" in refusal(
            command, "bunny-bop", "unruly:bot", "--players=2"
        )
    ran = rainbow("evaluate", "bunny-bop", "unruly:bot", "--games=4", "--option=max_cycles=1")
    assert "warning: a crowd" in ran.err.splitlines()


def test_a_value_network_made_under_a_replaced_power_is_refused_without_it(tmp_path):
    network = Network.load(SHIPPED / "celestial_rainbows_v0-champion.safetensors")
    network.house_rules = {"prism": "double_prism 01234567"}
    network.save(path := tmp_path / "values.safetensors")
    with pytest.raises(InputError, match="double_prism"):
        evaluate("celestial-rainbows", path, games=1)


@pytest.mark.parametrize(
    "words",
    [
        "evaluate --replays file/inside",
        "evaluate --replays taken",
        "benchmark --out file",
        "benchmark --out taken --overwrite",
        f"benchmark --out new/{'long' * 100}",
    ],
    ids=lambda words: words[:30],
)
def test_a_bad_output_path_fails_before_any_game(words, module):
    module("def bot(seen, masks): raise AssertionError('a game was played')")
    Path("file").touch()
    for name in ("1-worst.jsonl", "report.html"):
        Path("taken", name).mkdir(parents=True)
    before = sorted(Path().rglob("*"))
    assert "cannot write" in refusal(*words.split(), "bunny-bop", "unruly:bot")
    assert sorted(Path().rglob("*")) == before


def test_a_benchmark_that_fails_keeps_the_old_report_and_makes_no_folder(module):
    module("def bot(seen, masks): raise ValueError")
    Path("old").mkdir()
    Path("old/results.json").write_bytes(b"old")
    refusal("benchmark", "bunny-bop", "unruly:bot", "--out=old", "--overwrite")
    refusal("benchmark", "bunny-bop", "nobody")
    assert Path("old/results.json").read_bytes() == b"old"
    assert not Path("runs").exists()


def test_a_full_disk_does_not_cost_the_figures(module, monkeypatch):
    def fail(tables, folder):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(report, "write_report", fail)
    ran = rainbow("benchmark", "bunny-bop", "greedy", "--players=3", "--deals=2")
    assert (ran.code, "win rate" in ran.out, "No space left" in ran.err) == (2, True, True)
