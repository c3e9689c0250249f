"""The `table` network's `priced_logits` and their gradient, as loops.

torch would multiply a few 8 by 8 matrices for each row, which takes as long as all the layers. The
loops work out only the picks that could be legal: the second ones if a card has been picked, and
otherwise the first ones, of the cards that are there. The other picks' logits mean nothing.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rainbow_agents.celestial_rainbows.table_network import COLORS, LARGEST_PRICE, PARTNERS, Shape
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import inlined, kernel

_TITLE = "the table network"
_UNCLIPPED = 0.9999 * math.exp(LARGEST_PRICE)

# A card is numbered `place * COLORS + color`. `odds` are the exponentials of the prices: those of
# taking each card, and then those of putting it. `exchanges` is [color that leaves, that comes].


def priced_logits(xp: Any, shape: Shape, outputs: Tensor, columns: Tensor, seen: Tensor) -> Tensor:
    logits: Tensor = _Pricing.apply(outputs.float(), columns.float(), seen, shape)  # type: ignore[no-untyped-call]
    return logits


class _Pricing(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, outputs: Tensor, columns: Tensor, seen: Tensor, shape: Shape) -> Tensor:
        logits, size = outputs.numpy(force=True).copy(), shape.places * COLORS
        odds = np.empty((len(logits), 2 * size), np.float32)
        _add_columns(logits, columns.numpy(force=True), odds, shape.first_swap)
        room = np.empty(size, np.int64), np.empty(COLORS * COLORS, np.float32)
        picked_place = shape.seen_rows * COLORS
        ctx.given = seen.numpy(), np.exp(odds, out=odds), shape.first_swap, picked_place, *room
        ctx.columns = columns.shape
        _price(logits, *ctx.given)
        return torch.from_numpy(logits)

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor, Tensor, None, None]:
        slopes, columns = given[0].numpy().copy(), np.empty(ctx.columns, np.float32)
        room = np.empty_like(ctx.given[1][0]), np.empty_like(ctx.given[-1])
        _price_backward(slopes, columns, *room, *ctx.given)
        return torch.from_numpy(slopes), torch.from_numpy(columns), None, None


@kernel(_TITLE)
def _add_columns(logits: Array, columns: Array, prices: Array, first_swap: int) -> None:
    largest = np.float32(LARGEST_PRICE)
    for row in range(len(logits)):
        for kind in range(columns.shape[2]):
            for color in range(COLORS):
                logits[row, kind * COLORS + color] += columns[color, row, kind]
        for index in range(prices.shape[1]):
            prices[row, index] = min(max(logits[row, first_swap + index], -largest), largest)


@inlined
def _picked(seen: Array, picked_place: int, places: int) -> tuple[int, int]:
    """The place and the color of the card that has been picked. The place is -1 if none has."""
    place, color = -1, 0
    for index in range(places):
        place = index if seen[picked_place + index] else place
    for index in range(COLORS):
        color = index if seen[picked_place - COLORS + index] else color
    return place, color


@inlined
def _list_cards(seen: Array, odds: Array, cards: Array, exchanges: Array) -> int:
    """Fill in the cards that are there, and the odds of each exchange. Returns how many cards."""
    count, size = 0, len(cards)
    for first in range(0, size, COLORS):
        before = count
        for color in range(COLORS):
            cards[count] = first + color
            count += seen[first + color] > 0
        count = before if count == before + COLORS else count  # an absent seat shows every color
    for index in range(len(exchanges)):
        exchanges[index] = 0
    for index in range(count):
        card = cards[index]
        taking, leaving, puts = odds[card], card % COLORS * COLORS, size + card // COLORS * COLORS
        for color in range(COLORS):
            exchanges[leaving + color] += taking * odds[puts + color]
    return count


@inlined
def _odds_of_swaps(card: int, odds: Array, exchanges: Array) -> Any:
    total, puts = np.float32(1e-30), len(odds) // 2 + card // COLORS * COLORS
    for color in range(COLORS):
        total += odds[puts + color] * exchanges[color * COLORS + card % COLORS]
    return total


@kernel(_TITLE)
def _price(
    logits: Array,
    seen: Array,
    odds: Array,
    first_swap: int,
    picked_place: int,
    cards: Array,
    exchanges: Array,
) -> None:
    """Turn the takings and puttings in `logits` into first or second picks."""
    size, puts = len(cards), first_swap + len(cards)
    for row in range(len(logits)):
        place, color = _picked(seen[row], picked_place, size // COLORS)
        if place < 0:
            for index in range(_list_cards(seen[row], odds[row], cards, exchanges)):
                swaps = _odds_of_swaps(cards[index], odds[row], exchanges)
                logits[row, first_swap + cards[index]] += np.log(swaps) - PARTNERS
            continue
        for other in range(COLORS):  # before they are written over
            exchanges[other] = logits[row, puts + place * COLORS + other]
        for first in range(0, size, COLORS):
            putting = logits[row, puts + first + color]
            for other in range(COLORS):
                taking = logits[row, first_swap + first + other]
                logits[row, puts + first + other] = taking + exchanges[other] + putting


@kernel(_TITLE)
def _price_backward(
    slopes: Array,
    column_slopes: Array,
    changes: Array,
    exchange_slopes: Array,
    seen: Array,
    odds: Array,
    first_swap: int,
    picked_place: int,
    cards: Array,
    exchanges: Array,
) -> None:
    """Turn the slopes of the picks into those of the takings and puttings, and of the columns."""
    size = len(cards)
    for row in range(len(slopes)):
        own = slopes[row, first_swap:]
        for index in range(len(changes)):
            changes[index] = 0
        place, color = _picked(seen[row], picked_place, size // COLORS)
        if place < 0:
            count = _list_cards(seen[row], odds[row], cards, exchanges)
            _first_picks_backward(
                own, odds[row], cards[:count], exchanges, exchange_slopes, changes
            )
        else:
            for card in range(size):
                slope, own[size + card] = own[size + card], 0
                changes[card] = slope
                changes[size + place * COLORS + card % COLORS] += slope
                changes[size + card // COLORS * COLORS + color] += slope
        for index in range(len(changes)):
            own[index] += changes[index]
        for color in range(COLORS):
            for kind in range(column_slopes.shape[2]):
                column_slopes[color, row, kind] = slopes[row, kind * COLORS + color]


@inlined
def _first_picks_backward(
    slopes: Array, odds: Array, cards: Array, exchanges: Array, of_exchanges: Array, changes: Array
) -> None:
    for index in range(len(of_exchanges)):
        of_exchanges[index] = 0
    for card in cards:
        slope = slopes[card] / _odds_of_swaps(card, odds, exchanges)
        puts, coming = len(odds) // 2 + card // COLORS * COLORS, card % COLORS
        for color in range(COLORS):
            changes[puts + color] += slope * exchanges[color * COLORS + coming]
            of_exchanges[color * COLORS + coming] += slope * odds[puts + color]
    for card in cards:
        puts, leaving = len(odds) // 2 + card // COLORS * COLORS, card % COLORS * COLORS
        of_taking = np.float32(0)
        for color in range(COLORS):
            of_taking += of_exchanges[leaving + color] * odds[puts + color]
            changes[puts + color] += of_exchanges[leaving + color] * odds[card]
        changes[card] = of_taking
    for index in range(len(changes)):  # from the odds to the prices
        is_unclipped = (odds[index] < _UNCLIPPED) & (odds[index] > 1 / _UNCLIPPED)
        changes[index] *= odds[index] * is_unclipped
