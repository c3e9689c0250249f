"""A network that works out the next few ticks from `foresight` before its layers see them.

Whether a card is worth waiting for depends on a chain of rivals' plays, which plain layers are slow
to learn. So a first part, with no weights, plays the rivals' known cards on, as if each played
whatever fits. The layers read when each color will be open, and treat all rivals alike.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

from rainbow_agents.networks.architectures import Body, Values
from rainbow_envs.bunny_bop.actions import action_layout
from rainbow_envs.bunny_bop.encoding import FIELDS
from rainbow_envs.core.cards import RAINBOW
from rainbow_envs.core.record import MAX_PLAYERS, MIN_PLAYERS

COLORS, CARD_SIZE = 8, 10  # with the wild, and then with the foresight's two flags
PILE_DEPTH = 3  # of the cards under a top that are read


class Shape(NamedTuple):
    seats: int
    foresight: int

    @classmethod
    def of(cls, inputs: int, actions: int) -> "Shape":
        """No two tables have the same two sizes."""
        for seats in range(MIN_PLAYERS, MAX_PLAYERS + 1):
            foresight, rest = divmod(inputs - int(FIELDS[seats].total) - 1, 2 * seats * CARD_SIZE)
            if foresight > 0 and not rest and action_layout(seats).size == actions:
                return cls(seats, foresight)
        raise ValueError(f"no table with a foresight has {inputs} inputs and {actions} actions")


class Facts(NamedTuple):
    own: Values  # [row, fact]
    table: Values  # [row, fact], which begin with the chances of `_played_on`
    rivals: Values  # [rival, row, fact]
    present: Values  # [rival, row, 1]


def forecast(body: Body, seen: Values) -> tuple[Values, Values]:
    xp, scale = body.xp, body.part("scale")
    facts = facts_in(xp, seen, scale, Shape.of(len(scale), len(body.part("logits.bias"))))
    each = body.layer("rival", facts.rivals)
    each += body.layer("context", facts.own)
    pooled = xp.sum(xp.relu_(each) * facts.present, axis=0)
    features = body.trunk(xp.concat([facts.own, facts.table, pooled], axis=1))
    return body.layer("logits", features), features


def facts_in(xp: Any, seen: Values, scale: Values, shape: Shape) -> Facts:
    """What the layers read. Nothing here is learned."""
    (seats, depth), at = shape, FIELDS[shape.seats]
    # A copy with the rows last, so that each small step below runs over long stretches of memory.
    seen = xp.reshape(xp.reshape(seen.mT, (-1,)), (len(scale), -1))
    end = int(at.total) + 1  # after `idle`
    scaled = seen[:end, :] * scale[:end][:, None]

    def field(values: Values, start: int, stop: int, *axes: int) -> Values:
        return xp.reshape(values[int(start) : int(stop), :], (*axes, -1))

    def flat(values: Values) -> Values:
        return xp.reshape(values, (math.prod(values.shape[:-1]), -1))

    wanted = field(seen, at.wanted, at.rival_tops, COLORS)
    held = field(seen, at.held, at.under, seats, COLORS)
    cards = field(seen, at.cards_left, at.pile_sizes, seats, 1)
    counts = xp.moveaxis(field(scaled, at.cards_left, at.heights, 2, seats), 0, 1)
    each = xp.concat([held / 2, counts, 3 / (1 + cards)], axis=1)
    present = xp.clip(cards[1:, ...], 0, 1)
    # An absent seat shows every color.
    tops = field(seen, at.rival_tops, at.held, seats - 1, COLORS) * present
    known, piled = field(seen, end, len(scale), 2, seats, depth, CARD_SIZE), min(depth, PILE_DEPTH)
    flips, unders = known[0, :, :, :COLORS, :], known[1, :, :piled, :COLORS, :]

    pile = [tops[:, :RAINBOW, :], *(unders[1:, card, :RAINBOW, :] for card in range(piled))]
    deck = [flips[1:, card, :RAINBOW, :] for card in range(depth)]
    chances, shown, shed = _played_on(xp, wanted[:RAINBOW, :], pile, deck)

    # For each of the seat's coming cards: when its color is open, and who holds how many of it.
    coming = xp.concat([flips[0, ...], unders[0, ...]], axis=0)
    theirs = xp.sum(held[1:, ...], axis=0) / xp.clip(xp.sum(present, axis=0), 1, MAX_PLAYERS)
    by_color = xp.stack([*chances, held[0, :RAINBOW, :] / 2, theirs[:RAINBOW, :] / 2], axis=0)
    by_card = xp.sum(coming[:, None, :RAINBOW, :] * by_color, axis=2)

    own = [scaled[: int(at.wanted), :], wanted, each[0, ...], scaled[int(at.heights) :, :]]
    table = [*chances, *shown, theirs / 2, flat(coming), flat(by_card)]
    rivals = xp.concat([each[1:, ...], tops, shed], axis=1)
    return Facts(xp.concat(own, axis=0).mT, xp.concat(table, axis=0).mT, rivals.mT, present.mT)


def _played_on(
    xp: Any, wanted: Values, pile: list[Values], deck: list[Values]
) -> tuple[list[Values], list[Values], Values]:
    """For each tick, the seat's chance to land each color, and how many rivals show it.

    Last come the cards that each rival sheds. A card is `[rival, color, row]`. After a race it is
    a blend, since each of those who raced has partly played and partly flipped.
    """
    chances, shown, shed = [], [], 0.0
    while True:
        showing = xp.sum(pile[0], axis=0)
        chances.append(xp.clip(wanted / (1 + showing), 0, 1))
        shown.append(showing)
        if not deck:
            return chances, shown, shed
        taken = xp.clip(xp.minimum(wanted, showing), 0, 1)
        landed = pile[0] * (taken / (showing + 1e-6))
        plays, shed = xp.sum(landed, axis=1)[:, None, :], shed + landed
        wanted = wanted - taken + xp.concat([taken[-1:, :], taken[:-1, :]], axis=0)
        flipped, played = [deck[0], *pile], [*pile[1:], 0 * pile[0]]
        in_reach = min(len(pile), len(deck))
        pile = [xp.lerp(flipped[card], played[card], plays) for card in range(in_reach)]
        deck = [xp.lerp(later, card, plays) for card, later in pairwise(deck)]
