"""Play each game for 100 million steps, over its options, and check its invariants throughout.

    python tests/benchmarks/soak.py [--steps N] [--seed S] [--game ID]

A step is one action in Celestial Rainbows, and one tick of every seat in Rainbow Bunny Bop.
The checks read the state records, so they do not depend on the encoders that they also check.
"""

import argparse
import itertools
import random
import time

import numpy as np

from rainbow_envs import InputError, make_batch
from rainbow_envs.celestial_rainbows.state import DOWN, ROW, UP
from rainbow_envs.core.batch import records_of
from rainbow_envs.core.catalog import find_game

COMMON = {
    "num_players": range(2, 9),
    "memory": (True, False),
    "history": (0, 1, 8, 32),
    "pad_to": (None, 8),
}
BUNNY = {
    "wild_cards": (False, True),
    "cards_per_color": (1, 3, 10),
    "reshuffle": (False, True),
    "speeds": (None, "uneven"),
    "reward": ("win", "cards"),
    "foresight": (0, 8),
}
CHOICES = {
    "celestial_rainbows_v0": {
        "hand_size": (2, 3),
        "first_player": (0, "random"),
        "magic_powers": ("house", "inert"),
        "reward": ("rainbows", "cards"),
        "max_cycles": (3, 100),
        "cards_per_color": (3, 5, 7),
        "num_powers": (0, 2, 5),
        "row_limit": (3, 5, 7),
        "open_hands": (False, True),
    },
    "bunny_bop_v0": BUNNY | {"max_cycles": (40, 1000), "patience": (None, 3)},
    "bunny_bop_v1": BUNNY | {"patience": (0, 1, 10, 100)},
}
TABLES = 300  # sets of options for each game, drawn from all the combinations
ONE_CARD = np.array([1 << 8 * color if color < 8 else 0 for color in range(16)])
STEPS_A_TABLE = 1100  # past Bunny Bop v0's `max_cycles`, to the next deal


def require(holds, invariant):
    if not np.all(holds):
        raise AssertionError(f"broken: {invariant}")


def by_color(cards):
    return np.ascontiguousarray(cards)[..., None].view(np.int8)


def counted(colors, is_real):
    """The cards along the last axis, in the record's form: a byte for each color."""
    return ONE_CARD.take(np.where(is_real, colors, -1)).sum(axis=-1)


def check_celestial(states, step, options):
    cards, known, beneath = (by_color(states[name]) for name in ("cards", "known", "beneath"))
    in_deck = np.arange(states["deck"].shape[1]) < states["deck_size"][:, None]
    require(counted(states["deck"], in_deck) == states["deck_cards"], "the deck's tally")
    require(min(cards.min(), known.min(), beneath.min()) >= 0, "no pile is negative")
    present = by_color(states["cards"].sum(1) + states["beneath"].sum(1) + states["deck_cards"])
    require(present <= [options.cards_per_color] * 7 + [1], "no card is duplicated")
    most = 7 * options.cards_per_color + 2
    require(present.sum(1) + states["built"] <= most, "a color built costs a card, or the prism")
    require(known <= cards[:, DOWN:UP], "known cards are held")
    require(not options.open_hands or known == cards[:, DOWN:UP], "open hands are known")

    sizes, players = cards.sum(2), options.num_players
    has_deck = states["deck_size"][:, None] > 0
    is_full = has_deck & (np.arange(players) != states["player"][:, None])
    for half in (sizes[:, DOWN : DOWN + players], sizes[:, UP : UP + players]):
        require((half == options.hand_size) | (~is_full & (half < options.hand_size)), "hand sizes")
    rows, is_row = sizes[:, ROW:], np.arange(5) < states["num_rows"][:, None]
    require((is_row | (rows == 0)) & ((rows > 0) | ~is_row | ~has_deck), "row sizes")
    require(rows < options.row_limit, "a full row leaves")
    in_rows = (is_row.astype(np.int64) << states["row_power"]).sum(1)
    places = in_rows, states["earned"], states["deck_powers"]
    require(sum(places) == places[0] | places[1] | places[2], "each power is in one place")
    require(sum(places) < 1 << options.num_powers, "only the first powers are in play")
    require((states["final_turns"] == -1) | ~has_deck[:, 0], "final turns need an empty deck")
    require(states["turn"] < options.max_cycles * players, "every game ends")
    require((step.reward >= 0) & (step.reward <= 1), "rewards")


def check_bunny(states, step, options):
    players = options.num_players
    total, held = states["total"][:, :players], states["held"][:, :players]
    line = states["line"][:, :players, : options.deck_size]
    require(counted(line, np.arange(options.deck_size) < total[..., None]) == held, "the tallies")
    require(by_color(held) <= [options.cards_per_color] * 7 + [options.wild_cards], "deck contents")
    require((total > 0) & (states["pile_size"][:, :players] <= total), "pile sizes")
    require((states["height"] >= 0) & (states["height"] < 7), "a finished stack leaves")
    finished = players * options.deck_size - total.sum(1) - states["height"].sum(1)
    require((finished >= 0) & (finished % 7 == 0), "every card shed is in a stack")
    require(states["tick"] < options.max_cycles, "every game ends")
    require(np.abs(step.reward.sum(1)) < 1e-5, "rewards sum to zero")
    if options.patience is not None:
        is_forced = (states["idle"] >= options.patience)[:, None]
        flip, wait, plays = (step.action_mask[..., at].any(-1) for at in ([0], [1], np.s_[2:]))
        require((wait == ~is_forced) & (flip == ~(is_forced & plays)), "patience forces a move")
    wins = step.score.sum(1)
    require(wins <= step.terminated, "at most one winner, at the end")
    require(options.wild_cards or wins == step.terminated, "only wilds can kill a game")


CHECKS = {"celestial_rainbows": check_celestial, "bunny_bop": check_bunny}


def all_options(game):
    choices = COMMON | CHOICES[game]
    for values in itertools.product(*choices.values()):
        options = dict(zip(choices, values, strict=True))
        if options.get("speeds"):
            options["speeds"] = list(range(1, options["num_players"] + 1))
        try:
            find_game(game).options_type.from_dict(options)
        except InputError:  # too few cards to deal
            continue
        yield options


def soak_table(game, options, num_envs, seed, steps=STEPS_A_TABLE):
    """Return how many games ended."""
    batch, ended = make_batch(game, num_envs, seed=seed, **options), 0
    step, high = batch.reset(), batch.encoding.observation.high.view(np.uint8)
    for _ in range(steps):
        step = batch.step(batch.sample_actions(), out=step)
        require(step.observation.view(np.uint8) <= high, "observations stay in their space")
        require(step.action_mask.any(axis=-1), "whoever acts has a move")
        CHECKS[batch.spec.name](records_of(batch), step, batch.options)
        ended += np.count_nonzero(step.terminated | step.truncated)
    return ended


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=100_000_000, help="for each game")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--game", choices=CHOICES, help="all, unless told")
    args = parser.parse_args()
    for game in [args.game] if args.game else CHOICES:
        tables, started, ended = (
            random.Random(args.seed).sample(list(all_options(game)), TABLES),
            time.perf_counter(),
            0,
        )
        num_envs = -(-args.steps // (len(tables) * STEPS_A_TABLE))
        for index, options in enumerate(tables):
            seed = args.seed + index * num_envs
            try:
                ended += soak_table(game, options, num_envs, seed)
            except AssertionError as error:
                raise SystemExit(f"{game}, seed {seed}, {options}: {error}") from None
        print(
            f"{game}: {len(tables) * num_envs * STEPS_A_TABLE:,} steps, {ended:,} games, "
            f"{len(tables)} sets of options, no fault, {time.perf_counter() - started:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
