"""What the tests of `rainbow_envs` share: written positions, and seeded random play."""

import os
import random
import subprocess
import sys

import numpy as np

from rainbow_envs import bunny_bop_v0, bunny_bop_v1, celestial_rainbows_v0

CELESTIAL, BUNNY, BUNNY_V1 = "celestial_rainbows_v0", "bunny_bop_v0", "bunny_bop_v1"
MODULES = {CELESTIAL: celestial_rainbows_v0, BUNNY: bunny_bop_v0, BUNNY_V1: bunny_bop_v1}
GYMNASIUM_IDS = {
    CELESTIAL: "rainbow/CelestialRainbows-v0",
    BUNNY: "rainbow/BunnyBop-v0",
    BUNNY_V1: "rainbow/BunnyBop-v1",
}
RAINBOW = ["red", "orange", "yellow", "green", "blue", "indigo", "violet"]

#: `golden/batches.txt` pins exactly these.
FIRST_VARIANTS = [
    (CELESTIAL, {"num_players": 2}),
    (CELESTIAL, {"num_players": 2, "hand_size": 3, "reward": "cards"}),
    (CELESTIAL, {"num_players": 3, "first_player": "random", "memory": False}),
    (CELESTIAL, {"num_players": 4}),
    (CELESTIAL, {"num_players": 5, "magic_powers": "inert", "first_player": 4}),
    (CELESTIAL, {"num_players": 6, "max_cycles": 2}),
    (CELESTIAL, {"num_players": 7}),
    (CELESTIAL, {"num_players": 8, "hand_size": 3}),
    (BUNNY, {"num_players": 2, "wild_cards": True, "cards_per_color": 1}),
    (BUNNY, {"num_players": 3, "speeds": [1, 2, 4], "reward": "cards", "cards_per_color": 2}),
    (BUNNY, {"num_players": 4}),
    (BUNNY, {"num_players": 5, "reshuffle": True, "cards_per_color": 1, "memory": False}),
    (BUNNY, {"num_players": 6, "cards_per_color": 10, "wild_cards": True, "max_cycles": 90}),
    (BUNNY, {"num_players": 7, "cards_per_color": 1}),
    (BUNNY, {"num_players": 8, "cards_per_color": 1, "wild_cards": True, "reshuffle": True}),
]
LATER_VARIANTS = [
    (CELESTIAL, {"num_players": 2, "cards_per_color": 3, "num_powers": 2, "row_limit": 3}),
    (CELESTIAL, {"num_players": 3, "open_hands": True, "memory": False, "history": 32}),
    (CELESTIAL, {"num_players": 6, "hand_size": 3, "cards_per_color": 5, "num_powers": 0}),
    (CELESTIAL, {"num_players": 3, "history": 5, "pad_to": 8}),
    (BUNNY, {"num_players": 3, "cards_per_color": 1, "patience": 0, "pad_to": 4}),
    (BUNNY_V1, {"num_players": 4, "cards_per_color": 1}),
    (BUNNY_V1, {"num_players": 2, "cards_per_color": 1, "patience": 2, "history": 1}),
    (BUNNY_V1, {"num_players": 5, "cards_per_color": 1, "patience": 1, "history": 5, "pad_to": 7}),
    (BUNNY_V1, {"num_players": 8, "cards_per_color": 1, "patience": None, "history": 32}),
]
_FORESIGHT = {"num_players": 3, "cards_per_color": 1, "foresight": 3, "history": 2, "pad_to": 5}
#: Between them, these reach every option and player count.
VARIANTS = [*FIRST_VARIANTS, *LATER_VARIANTS, (BUNNY_V1, _FORESIGHT)]


def variant_id(value):
    return ",".join(f"{k}={v}" for k, v in value.items()) if isinstance(value, dict) else value


def celestial_position(*hands, deck="indigo " * 4 + "violet " * 4, rows=(), powers=(), **keys):
    """A hand is `"UP / DOWN / KNOWN"`, and a row `"POWER / CARDS / BENEATH"`."""

    def parts(text):
        return [part.split() for part in f"{text}//".split("/")[:3]]

    return {
        "game": CELESTIAL,
        "options": {"num_players": len(hands), **keys.pop("options", {})},
        "hands": [dict(zip(("up", "down", "known"), parts(hand), strict=True)) for hand in hands],
        "rows": [
            {"power": power, "cards": cards, "beneath": beneath}
            for (power,), cards, beneath in map(parts, rows)
        ],
        "powers": [{"power": power, "owner": 1} for power in powers],
        "deck": deck.split(),
        **keys,
    }


def celestial(*hands, **keys):
    return celestial_rainbows_v0.Game.from_dict(celestial_position(*hands, **keys))


def bunny_position(*players, stacks=None, seed=0, tick=0, **options):
    """A player is `"PILE / DECK"`, each top first."""
    return {
        "game": BUNNY,
        "options": {"num_players": len(players), **options},
        "players": [
            {"pile": pile.split(), "deck": deck.split()}
            for pile, deck in (player.split("/") for player in players)
        ],
        "stacks": stacks or [0] * max(3, len(players) - 1),
        "tick": tick,
        "seed": seed,
    }


def bunny(*players, **keys):
    return bunny_bop_v0.Game.from_dict(bunny_position(*players, **keys))


def _plays(moves):
    return [move for move in moves if move not in ("flip", "wait")]


def eager_move(game, rng):
    """A random legal move that leans to rare events: powers, long games and races."""
    if game.spec.simultaneous:
        options = [game.legal_moves(seat) for seat in range(game.num_players)]
        return [
            rng.choice(_plays(moves) or ["flip"] if rng.random() < 0.85 else moves)
            for moves in options
        ]
    moves = game.legal_moves()
    weights = {"karma": 12, "build": 6, "swap": 2, "last-resort": 1, "power": 1, "end": 0.5}
    kinds = sorted({move.kind for move in moves})
    (kind,) = rng.choices(kinds, [weights[kind] for kind in kinds])
    return str(rng.choice([move for move in moves if move.kind == kind]))


def playthrough(game_id, seed, **options):
    """One game object, yielded at the deal and after each action, halfway through moves too."""
    game, rng = MODULES[game_id].Game(seed=seed, **options), random.Random(seed)
    yield game
    while not game.is_over:
        for actions in game.actions_for(eager_move(game, rng)):
            game.step(actions)
            yield game


def snapshot(game):
    """All that can be read from a game, in a form that `==` compares."""
    seats = range(game.num_players)
    seen = [array.tobytes() for seat in seats for array in game.observe(seat).values()]
    return game.to_dict(), game.state().tobytes(), seen, game.is_over, game.scores


def any_legal(mask, rng):
    return int(rng.choice(np.flatnonzero(mask)))


def run_python(*args, cwd=None, **environment):
    """Run a fresh interpreter, which must succeed."""
    done = subprocess.run(
        [sys.executable, *map(str, args)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done
