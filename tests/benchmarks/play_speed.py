"""How quickly networks play, in whichever rainbow-envs is installed, so that two can be compared.

    python tests/benchmarks/play_speed.py [PART...] [--workers N] [--scale X]

`expert` and `search` evaluate `expert` and `expert@1` at four players. `partner` and `pool` step
the quick preset's 1,024 games of two players, with `expert` or 20 networks in the other seat. Their
learner plays at random, and its time is left out. Each line ends with a result of the games, which
shows whether two versions played the same ones.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

import rainbow_agents
from rainbow_agents import evaluate

GAME = "celestial-rainbows"
#: These have the quick preset's architecture and size. The pool holds five copies of each.
POOL = "beginner", "steady", "enthusiast", "pupil"


def evaluation(policy, games, workers):
    evaluate(GAME, policy.replace("@1", "@0.01"), games=1, workers=1)  # loads the kernels
    started = time.perf_counter()
    (result,) = evaluate(GAME, policy, games=games, workers=workers)
    rate = games / (time.perf_counter() - started)
    return f"{rate:,.2f} games a second; {games:,} games scored {result.mean:.4f}"


def stepping(others, steps):
    from rainbow_training import make_vec_env

    env = make_vec_env(GAME, 1024, others=others, seed=0, num_players=2, reward="cards")
    env.reset()
    rng, seconds, rewards = np.random.default_rng(0), [], 0.0
    for _ in range(2 * steps):  # the first half spreads the games over their stages
        masks = env.action_masks()
        actions = (masks * rng.uniform(1, 2, masks.shape)).argmax(1)
        started = time.perf_counter()
        rewards += env.step(actions)[1].sum()
        seconds.append(time.perf_counter() - started)
    rate = env.num_envs / np.mean(seconds[steps:])
    return f"{rate:,.0f} steps a second; the rewards sum to {rewards:.2f}"


def stepping_in_a_pool(steps):
    weights = Path(rainbow_agents.__file__).with_name("weights")
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.safetensors") for number in range(20)]
        for file, name in zip(files, POOL * 5, strict=True):
            shutil.copy(weights / f"celestial_rainbows_v0-training-pool-{name}.safetensors", file)
        return stepping(list(map(str, files)), steps)


def main():
    parts = {
        "expert": lambda: evaluation("expert", round(4000 * args.scale), args.workers),
        "search": lambda: evaluation("expert@1", round(48 * args.scale), args.workers),
        "partner": lambda: stepping("expert", round(100 * args.scale)),
        "pool": lambda: stepping_in_a_pool(round(100 * args.scale)),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--workers", type=int, help="for evaluate; by default it decides")
    parser.add_argument("--scale", type=float, default=1, help="times the usual games and steps")
    args = parser.parse_args()
    for part in args.parts or parts:
        print(f"{part}: {parts[part]()}", flush=True)


if __name__ == "__main__":
    main()
