"""Training with what Windows lacks taken away."""

import os
import subprocess
import sys

from rainbow_training import load_model

SCRIPT = """
import multiprocessing, sys
multiprocessing.set_start_method("spawn")
sys.modules.update(dict.fromkeys(["pty", "termios", "tty"]))
from rainbow_training import main
from rainbow_training.cli import train
train.FINAL_GAMES = 4
main.main()
"""


def test_seeds_train_under_a_legacy_code_page_without_posix_modules(tmp_path, tiny):
    out = tmp_path / "λ=0.9"
    flags = [f"--set={name}={value}" for name, value in tiny.items()]
    flags += ["--steps=1", "--seeds=2", "--option=max_cycles=5", f"--out={out}"]
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT, "train", "bunny-bop", *flags],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert ran.returncode == 0, ran.stderr
    assert b"seed-1: 512 steps" in ran.stdout
    assert load_model(out / "seed-1").num_timesteps == 512
