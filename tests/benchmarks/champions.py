"""The Celestial Rainbows rows of docs/champions.md: `python tests/benchmarks/champions.py`.

With `--device cuda` the same search runs with its network on a GPU, which is far quicker.
"""

import argparse
from pathlib import Path

import numpy as np

from rainbow_agents import evaluate, load_policy
from rainbow_agents.evaluation import matches
from rainbow_agents.reports.cells import interval, style_of
from rainbow_envs.celestial_rainbows_v0 import SPEC


def moved_to(device, champion):
    from rainbow_training.champions.celestial_rainbows_v0.champion import ValueNet

    net = ValueNet(champion.layout)
    net.start_from(champion._network)
    net.to(device)
    champion._worth_of = lambda choices: choices.banked + net.value_of(choices)
    matches.SEARCH_CHUNK_GAMES = matches.CHUNK_GAMES
    return champion


def print_row(name, players, powers, arguments):
    options = {"num_players": players, "magic_powers": powers}
    policy = load_policy(name, SPEC.id, **options)
    settings = {"games": arguments.games, "keep_replays": arguments.replays is not None}
    if arguments.device:
        policy, settings["workers"] = moved_to(arguments.device, policy), 1
    (result,) = evaluate(SPEC.id, {name: policy}, **settings, **options)
    shares = " | ".join(f"{np.mean(result.scores >= least):.1%}" for least in (4, 6, 7))
    mean = interval(result.mean, result.ci95, style_of(SPEC))
    print(f"| {result.policy} | {players} | {powers} | {mean} | {shares} | {result.truncations} |")
    if arguments.replays and not result.cheating:
        result.best.save(arguments.replays / f"{result.scores.max()}-{players}-{powers}.jsonl")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policies", nargs="+", default=["champion", "oracle"])
    parser.add_argument("--players", nargs="+", type=int, default=[2, 4, 8])
    parser.add_argument("--powers", nargs="+", default=["inert", "house"])
    parser.add_argument("--games", type=int, default=2000)
    parser.add_argument("--device")
    parser.add_argument("--replays", type=Path, help="a folder for each row's best game")
    arguments = parser.parse_args()
    for name in arguments.policies:
        for players in arguments.players:
            for powers in arguments.powers:
                print_row(name, players, powers, arguments)
