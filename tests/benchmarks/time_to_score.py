"""Training time until four players average 3.0 rainbows: `rainbow train` against the usual recipe.

Both are measured on the same held-out deals at the same temperature. The recipe is charged only the
CPU time of its training, and ours the whole wall time.
Run: `python tests/benchmarks/time_to_score.py`.
"""

import argparse
import tempfile
import time
from pathlib import Path

import gymnasium
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.wrappers import ActionMasker

from rainbow_agents.evaluation.evaluate import matches_of, player_from, results_of
from rainbow_agents.evaluation.runners import LocalRunner
from rainbow_agents.policies.network import NetworkPolicy
from rainbow_envs import celestial_rainbows_v0
from rainbow_training import train
from rainbow_training.runs.folder import RunFolder
from rainbow_training.sb3.models import network_of

TARGET = 3.0


class WhoeverMoves(gymnasium.Env):
    """The AEC env as one agent, as PettingZoo's SB3 tutorial has it."""

    def __init__(self):
        self.aec = celestial_rainbows_v0.env(reward="cards")
        self.observation_space = self.aec.observation_space("player_0")["observation"]
        self.action_space = self.aec.action_space("player_0")

    def reset(self, seed=None, options=None):
        self.aec.reset(seed=seed)
        self.seen = self.aec.last()[0]
        return self.seen["observation"], {}

    def step(self, action):
        self.aec.step(action)
        self.seen, _, terminated, truncated, _ = self.aec.last()
        return self.seen["observation"], self.aec.rewards["player_0"], terminated, truncated, {}


def recipe(minutes, seed):
    env = ActionMasker(WhoeverMoves(), lambda env: env.seen["action_mask"])
    model = MaskablePPO("MlpPolicy", env, seed=seed, device="cpu")  # wraps it in DummyVecEnv
    spec, options, seconds = celestial_rainbows_v0.SPEC, celestial_rainbows_v0.Options(), 0
    while seconds < 60 * minutes:
        started = time.process_time()
        model.learn(20_480, reset_num_timesteps=False)
        seconds += time.process_time() - started
        player = player_from(NetworkPolicy(network_of(model, spec, options), 0.6), spec, options)
        matches = matches_of(spec, options, [player], None, 1000, "validation")
        yield seconds, model.num_timesteps, results_of(matches, LocalRunner(1), False)[0].mean


def ours(seed):
    with tempfile.TemporaryDirectory() as folder:
        train("celestial-rainbows", folder, seed=seed, evaluations=20)
        history = RunFolder(Path(folder)).read_history()
    return zip(history["seconds"], history["steps"], history["score"], strict=True)


def report(name, curve):
    for seconds, steps, score in curve:
        print(f"{name}: {seconds:.0f} s, {steps:,.0f} steps, {score:.2f} rainbows", flush=True)
        if score >= TARGET:
            print(f"{name} reached {TARGET} in {seconds:.0f} s")
            return
    print(f"{name} did not reach {TARGET}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="the recipe's time limit")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["ours", "recipe"])
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # quicker than two for the recipe's small batches
    if arguments.only != "recipe":
        report("rainbow train", ours(arguments.seed))
    if arguments.only != "ours":
        report("the recipe", recipe(arguments.minutes, arguments.seed))
