"""Worker processes give the results of this one, and do not outlive their evaluation."""

import importlib
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from rainbow_agents import PolicyFailedError, evaluate
from rainbow_envs import PolicyError

# Three chunks of short games.
SETTINGS = {"against": "random", "games": 1500, "num_players": 2, "cards_per_color": 1}
SETTINGS |= {"max_cycles": 40}
PATIENCE = 300  # seconds
BOT = """
import os
import numpy as np

IS_EAGER = {is_eager}

class Bot:
    def __init__(self):
        self.scratch = np.zeros((1024, 512), np.float32)  # 2 MB

    def __call__(self, observations, masks):
        import neighbour
        assert neighbour.WORD == os.environ["WORD"] == os.path.basename(os.getcwd())
        open(f"{{os.getpid()}}-{{os.environ.get('VECLIB_MAXIMUM_THREADS')}}.seen", "w").close()
        plays = self.scratch[: len(masks), :4]
        plays[:] = masks[:, 2:] * IS_EAGER
        return np.where(plays.any(axis=1), 2 + plays.argmax(axis=1), 0)
"""
CAREFUL = """
import threading

LOCK = threading.Lock()

def bot(observations, masks):
    with LOCK:
        return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)
"""


def scores(policies, workers):
    return [r.scores.tolist() for r in evaluate("bunny-bop", policies, workers=workers, **SETTINGS)]


def test_workers_play_the_code_that_this_process_holds_and_where_it_stands(
    tmp_path, monkeypatch, caplog
):
    def move_to(word, is_eager):
        (folder := tmp_path / word).mkdir()
        (folder / "bot.py").write_text(BOT.format(is_eager=is_eager), "utf-8")
        (folder / "neighbour.py").write_text(f"WORD = {word!r}", "utf-8")
        monkeypatch.chdir(folder)
        monkeypatch.setenv("WORD", word)
        importlib.invalidate_caches()
        for name in ("bot", "neighbour"):
            sys.modules.pop(name, None)

    monkeypatch.syspath_prepend("")  # as in a notebook
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    move_to("first", is_eager=False)
    (idle,) = scores("bot:Bot", 2)

    move_to("second", is_eager=False)
    importlib.import_module("bot").IS_EAGER = True
    Path("bot.py").write_text("raise RuntimeError('saved in the middle of an edit')", "utf-8")
    assert scores("bot:Bot", 2) == scores("bot:Bot", 1) != [idle]

    assert not caplog.text
    seen = {path.stem for path in Path().glob("*.seen")} - {f"{os.getpid()}-None"}
    assert {name.partition("-")[2] for name in seen} == {"1"}
    assert not multiprocessing.active_children()


def policies_that_cannot_travel():
    class OwnGenerator:
        def __init__(self):
            self.rng = np.random.default_rng(0)

        def __call__(self, observations, masks):
            return (masks * (1 + self.rng.random(masks.shape))).argmax(axis=1)

    class Unloadable(OwnGenerator):
        def __setstate__(self, state):
            raise RuntimeError("no licence here")

    def global_generator(observations, masks):
        return (masks * (1 + np.random.random(masks.shape))).argmax(axis=1)

    locked = OwnGenerator()
    locked.lock = threading.Lock()
    return {
        "own": OwnGenerator(),
        "global": global_generator,
        "locked": locked,
        "odd": Unloadable(),
    }


def test_a_policy_that_workers_cannot_copy_is_played_here_with_a_notice(caplog):
    assert scores(policies_that_cannot_travel(), 2) == scores(policies_that_cannot_travel(), 1)
    reasons = ["plays other moves", "plays other moves", "cannot be pickled", "no licence here"]
    for name, reason, notice in zip(
        policies_that_cannot_travel(), reasons, caplog.messages, strict=True
    ):
        assert notice.startswith(f"Playing {name} against random without workers")
        assert reason in notice


@pytest.mark.parametrize(
    ("leave", "kind", "message"),
    [(sys.exit, PolicyFailedError, r"sys\.exit\(0\)"), (os._exit, PolicyError, "a worker died")],
)
def test_a_policy_that_ends_its_worker_is_an_error(leave, kind, message):
    def homesick(observations, masks):
        return masks.argmax(axis=1) if os.getpid() == home else leave(0)

    home = os.getpid()
    with pytest.raises(kind, match=message):
        scores(homesick, 2)
    assert not multiprocessing.active_children()


def test_a_module_that_cannot_be_pickled_is_imported_by_the_workers(tmp_path, monkeypatch, caplog):
    (tmp_path / "careful.py").write_text(CAREFUL, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    assert scores("careful:bot", 2) == scores("careful:bot", 1)
    assert not caplog.text


def test_a_process_that_may_have_no_children_plays_alone(monkeypatch):
    alone = scores("random", 1)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert scores("random", 2) == alone


HOUSE_RULE = """
from rainbow_envs import celestial_rainbows_v0

def free_rainbow(state):
    state.built += 7 * (state.built < 42)

for power in ("second_wind", "prism", "revelation", "stillness", "twilight"):
    celestial_rainbows_v0.replace_power(power, free_rainbow)
"""
WITH_AND_WITHOUT_IT = """
import dataclasses, os, pathlib, sys
from rainbow_agents import aggregate, benchmark, evaluate
from rainbow_agents.benchmarks.definitions import SUITES
from rainbow_agents.evaluation import matches
from rainbow_envs import InputError, celestial_rainbows_v0
from rainbow_envs.core.house_rules import adopt
from rainbow_training.cli.app import app

def measured(gain):
    def checking(observations, masks):
        assert gain_of_a_prism() == gain
        pathlib.Path(f"{gain}-{os.getpid()}").touch()
        return masks.argmax(axis=1)

    (result,) = evaluate("celestial-rainbows", checking, games=3, max_cycles=1, workers=2)
    assert len(list(pathlib.Path().glob(f"{gain}-*"))) > 1
    return result

def gain_of_a_prism():
    position = celestial_rainbows_v0.Game(2, seed=0).to_dict()
    position["deck"].remove("prism")
    position["powers"] = [{"power": "prism", "owner": 0}]
    game = celestial_rainbows_v0.Game.from_dict(position)
    game.play("power prism")
    return game.view(0).built

matches.CHUNK_GAMES = 1
os.chdir(sys.argv[1])
import house
pathlib.Path("house.py").unlink()
replaced = measured(gain=7)
app("evaluate celestial-rainbows random --games=1 --players=2".split(), standalone_mode=False)

SUITES[1] = dataclasses.replace(SUITES[1], deals=1, has_ladder=False)
print([table.standard for table in benchmark("random", num_players=2, deals=1)])

adopt({})
standard = measured(gain=1)
print(len(replaced.to_dict()["house_rules"]), standard.house_rules)
try:
    aggregate([standard, replaced])
except InputError as error:
    print(error)
"""


def test_replaced_powers_hold_in_workers_and_results_name_them(tmp_path):
    (tmp_path / "house.py").write_text(HOUSE_RULE, "utf-8")
    command = [sys.executable, "-c", WITH_AND_WITHOUT_IT, tmp_path]
    uncompiled = os.environ | {"NUMBA_DISABLE_JIT": "1"}  # quicker, for so few games
    done = subprocess.run(command, env=uncompiled, capture_output=True, encoding="latin-1")
    assert done.returncode == 0, done.stderr[-3000:]
    assert "without workers" not in done.stderr
    assert "Played under house rules: second_wind replaced by free_rainbow" in done.stdout
    assert done.stdout.splitlines()[-3:] == [
        "[False, True]",  # Bunny Bop has no powers
        "5 {}",
        "these results were played under different house rules",
    ]


# It has no `if __name__` guard, and its policy is in `__main__`.
HANGING = """
import os, socket, sys, time
from rainbow_training.main import main

class Hanging:
    def seed(self, seed):
        self.first_seed = getattr(self, "first_seed", seed)
        if os.getpid() != HOME and seed != self.first_seed:  # after the first chunk
            with socket.create_connection(("127.0.0.1", PORT)):
                time.sleep(3600)

    def __call__(self, observations, masks):
        return masks.argmax(axis=1)

HOME, PORT = os.getpid(), int(sys.argv[1])
sys.argv[1:] = "evaluate bunny-bop __main__:Hanging --games 50000 --option max_cycles=2".split()
sys.argv += ["--workers", "2"]
main()
"""


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_no_process_outlives_an_evaluation_that_is_ended(ending, tmp_path):
    (script := tmp_path / "script.py").write_text(HANGING, "utf-8")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        command = [sys.executable, script, str(server.getsockname()[1])]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as program:
            try:
                worker, _ = server.accept()
            finally:
                getattr(program, ending)()
            # Every process that it started holds the pipe open for as long as it lives.
            _, errors = program.communicate(timeout=PATIENCE)
            worker.close()
    if ending == "terminate" and os.name == "posix":
        assert program.returncode == 128 + signal.SIGTERM
        assert b"leaked" not in errors
        assert b"Traceback" not in errors
