"""Paying for an event makes it more frequent, and fining it less: the figures in docs/events.md.

`python tests/benchmarks/events.py [EVENT...]`. It fails if an event that a learner chooses does not
respond. Each figure is one short run, and all share a seed.
"""

import argparse
import sys
import tempfile
from collections import Counter

from rainbow_envs.core.catalog import find_game
from rainbow_training import train
from rainbow_training.events import events_of

NOT_CHOSEN = {"forced_build", "idle", "lost_race", "won_race"}
#: Small games, in which even the rare events happen by chance.
OPTIONS = {
    "celestial_rainbows_v0": {"num_players": 2, "cards_per_color": 4, "hand_size": 3},
    "bunny_bop_v1": {"num_players": 3, "cards_per_color": 1, "wild_cards": True},
}
SETTINGS = {"network": "mlp", "hidden": [32], "optimizer": "adam", "learning_rate": 0.01}
SETTINGS |= {"num_envs": 128, "n_steps": 16, "batch_size": 512, "n_epochs": 1, "threads": 1}
SETTINGS |= {"gamma": 0.9, "evaluations": 1, "evaluation_games": 1, "idle_cost": 0}


def rates(game, bonuses, arguments):
    """How often each event happened in a run, in a thousand steps."""

    def count(steps):
        counts.update({name: int(where.sum()) for name, where in steps.events.items()})
        counts[None] += steps.reward.numel()
        return 0 * steps.reward

    counts, own = Counter(), {"steps": arguments.steps, "seed": arguments.seed}
    bonuses = dict.fromkeys(events_of(find_game(game)), 0) | bonuses  # not the preset's
    with tempfile.TemporaryDirectory() as out:
        train(game, out, bonuses=bonuses, shaping=count, options=OPTIONS[game], **own, **SETTINGS)
    return {name: 1000 * times / counts[None] for name, times in counts.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", nargs="*", help="all of them unless told")
    parser.add_argument("--steps", type=int, default=2**16)
    parser.add_argument("--amount", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    arguments, failures = parser.parse_args(), []
    if unknown := set(arguments.events).difference(*(events_of(find_game(g)) for g in OPTIONS)):
        parser.error(f"no game has the event {min(unknown)}")
    for game in OPTIONS:
        own = events_of(find_game(game))
        wanted = arguments.events or own.keys() - NOT_CHOSEN
        if not (names := [name for name in own if name in wanted]):
            continue
        print(f"\n| {game} | fined | unpaid | paid |\n|---|---|---|---|")
        unpaid, amounts = rates(game, {}, arguments), (-arguments.amount, arguments.amount)
        for name in names:
            fined, paid = (rates(game, {name: amount}, arguments)[name] for amount in amounts)
            print(f"| `{name}` | {fined:.2f} | {unpaid[name]:.2f} | {paid:.2f} |", flush=True)
            if not fined < unpaid[name] < paid:
                failures.append(f"{name} in {game}")
    sys.exit(f"no response: {', '.join(failures)}" if failures else 0)
