"""Training steps a second of whichever rainbow-envs is installed, so that two can be compared.

    python tests/benchmarks/training_speed.py [--limit] [CASE...] [KEY=VALUE...]

Each case trains Celestial Rainbows with the quick preset, and any settings that are given, as JSON.
The clock runs from the first evaluation to the last, which are one game each. `--limit` also gives
the speed of one core that did nothing but the network's matrix products.
"""

import csv
import json
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.utils.flop_counter import FlopCounterMode

from rainbow_training import export_policy, load_model, train

GAME, POOL = "celestial_rainbows_v0", 20
BRIEF = {"minutes": 0.15, "evaluations": 4, "evaluation_games": 1}
TWO = {"options": {"num_players": 2}}


def pool(folder):
    """Networks of the preset's shape, each with weights of its own."""
    run = train(GAME, folder / "seed", steps=1, evaluations=1, evaluation_games=1, **TWO)
    model = load_model(run.path)
    for index in range(POOL):
        for weight in model.policy.parameters():
            weight.data += 0.01 * torch.randn_like(weight)
        export_policy(model, path := folder / f"{index}.safetensors", GAME)
        yield str(path)


CASES = {
    "self-play": lambda folder: {},
    "expert": lambda folder: TWO | {"others": ["expert"]},
    "pool": lambda folder: TWO | {"others": [*pool(folder)]},
}


def steps_a_second(run):
    first, *_, last = csv.DictReader((run / "evaluations.csv").read_text("utf-8").split())
    steps, seconds = (float(last[name]) - float(first[name]) for name in ("steps", "seconds"))
    return steps / seconds


def limit(run):
    """One pass to act, and for each epoch one forward and one back, at NumPy's best rate."""
    model = load_model(run)
    seen = torch.as_tensor(model.env.reset())
    with FlopCounterMode(display=False) as forward:
        logits, values = model.policy.outputs(seen)
    with FlopCounterMode(display=False) as backward:
        (logits.sum() + values.sum()).backward()
    there, back = (each.get_total_flops() / len(seen) for each in (forward, backward))
    square = np.ones((1024, 1024), np.float32)
    with threadpool_limits(1):
        rate = 2 * 1024**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=20))
    return there + model.n_epochs * (there + back), rate


def main():
    arguments = sys.argv[1:]
    changes = {k: json.loads(v) for k, v in (a.split("=") for a in arguments if "=" in a)}
    for name in [name for name in CASES if name in arguments] or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            run = train(GAME, folder / "run", **BRIEF | CASES[name](folder) | changes).path
            print(f"{name}: {steps_a_second(run):,.0f} steps a second", flush=True)
            if "--limit" in arguments:
                work, rate = limit(run)
                print(f"  {work:,.0f} FLOP a step, {rate / 1e9:.0f} GFLOP/s: {rate / work:,.0f}")


if __name__ == "__main__":
    main()
