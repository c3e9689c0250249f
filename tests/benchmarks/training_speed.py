"""Training steps a second of whichever rainbow-envs is installed, so that two can be compared.

    python tests/benchmarks/training_speed.py [KEY=VALUE...]

It trains Celestial Rainbows with two networks of 128 by 128, under the settings below and any that
are given. The clock runs from the first evaluation to the last, which are one game each.
"""

import csv
import json
import sys
import tempfile
from pathlib import Path

from rainbow_training import train

#: With `version`, `game` and the like, this is a whole config, which takes nothing from a preset.
CONFIG = """
version = 1
game = "celestial_rainbows_v0"
seed = 0
minutes = 0.5
evaluations = 6
evaluation_games = 1
checkpoint_seconds = 30
hidden = [128, 128]
num_envs = 512
n_steps = 32
batch_size = 512
n_epochs = 3
learning_rate = 0.004
ent_coef = 0.03
final_ent_coef = 0.003
gamma = 0.97
gae_lambda = 0.65
clip_range = 0.2
max_grad_norm = 0.5
temperature = 0.6

[options]
reward = "cards"
"""


def main():
    changes = {key: json.loads(value) for key, value in (a.split("=") for a in sys.argv[1:])}
    with tempfile.TemporaryDirectory() as scratch:
        (config := Path(scratch, "config.toml")).write_text(CONFIG, "utf-8")
        run = train("celestial-rainbows", Path(scratch, "run"), config=config, **changes)
        first, *_, last = csv.DictReader((run.path / "evaluations.csv").read_text("utf-8").split())
    steps, seconds = (float(last[name]) - float(first[name]) for name in ("steps", "seconds"))
    print(f"{steps / seconds:,.0f} steps a second")


if __name__ == "__main__":
    main()
