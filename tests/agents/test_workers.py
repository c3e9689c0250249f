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


def test_a_process_that_may_have_no_children_plays_alone(monkeypatch):
    alone = scores("random", 1)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert scores("random", 2) == alone


# It has no `if __name__` guard, and its policy is in `__main__`.
HANGING = """
import os, socket, sys, time
from rainbow_training.main import main

def hang(observations, masks):
    if os.getpid() != HOME:
        with socket.create_connection(("127.0.0.1", PORT)):
            time.sleep(3600)
    return masks.argmax(axis=1)

HOME, PORT = os.getpid(), int(sys.argv[1])
sys.argv[1:] = "evaluate bunny-bop __main__:hang --option max_cycles=2 --workers 2".split()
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
