"""Games worth drawing."""

import random
from collections.abc import Iterator

from rainbow_envs import Replay, celestial_rainbows_v0
from rainbow_envs.core.cards import COLORS
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.game import BaseGame
from rainbow_envs.render.shapes import Group, Label

POWERS = ("second_wind", "prism", "revelation", "stillness", "twilight")
HOSTILE = "</script><img src=x onerror=alert(1)>[red]\x1b[2J{{7*7}}"


def labels(shapes) -> Iterator[str]:
    """All that is written on a picture."""
    for shape in shapes:
        if isinstance(shape, Group):
            yield from labels(shape.parts)
        elif isinstance(shape, Label):
            yield shape.text


def eager_replay(game_id: str, players: int, seed: int = 0, **options) -> Replay:
    """A whole game in which every seat builds or plays when it can, and is otherwise random."""
    game = find_game(game_id).game_type(players, seed=seed, **options)
    replay, rng = Replay(game.clone()), random.Random(seed)
    while not game.is_over:
        if game.spec.simultaneous:
            legal = map(game.legal_moves, range(players))
            game.play([next((m for m in own if m.startswith("st")), "flip") for own in legal])
        else:
            moves = game.legal_moves()
            game.play(rng.choice([m for m in moves if m.kind in ("build", "karma")] or moves))
        replay.moves.append(game.last_move)
    return replay


def crowded_tables() -> Iterator[BaseGame]:
    """The most that Celestial Rainbows can put in each part of the table."""
    yield _table(players=8, hand=1, row=6, deck=3)
    yield _table(players=2, hand=3, row=6, deck=3, still=True, built=3)
    yield _table(players=8, hand=3, row=0, deck=0, final_turns=16)


def _table(players: int, hand: int, row: int, deck: int, **more) -> BaseGame:
    supply = iter(["wild", *COLORS[:7] * 7])

    def take(count: int) -> list[str]:
        return [next(supply) for _ in range(count)]

    hands = [{"up": take(hand), "down": take(hand)} for _ in range(players)]
    position = {"game": "celestial_rainbows_v0", "built": 0} | more
    position["options"] = {"num_players": players, "hand_size": 3}
    position["hands"] = [cards | {"known": cards["down"]} for cards in hands]
    if row:
        position["rows"] = [{"power": power, "cards": take(row)} for power in POWERS]
    else:
        position["powers"] = [{"power": power, "owner": 7} for power in POWERS]
    position["deck"] = take(deck)
    if hand < 3:  # hands are this short only once the deck is gone
        position |= {"deck": [], "final_turns": 2 * players}
    return celestial_rainbows_v0.Game.from_dict(position)
