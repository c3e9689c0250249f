"""A network shaped like the table of Celestial Rainbows.

Good Karma is about matching colors, whichever they are, so one small network reads each color's
column of the table. And a swap is worth what its two cards gain by their new places, so the network
prices cards in places, and the logits of both steps of a swap follow from those prices.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from rainbow_agents.networks.architectures import Body, Values
from rainbow_envs.celestial_rainbows.actions import ACTIONS
from rainbow_envs.celestial_rainbows.encoding import FIELDS

COLORS = 8
_SEATS = {int(actions.total): seats for seats, actions in enumerate(ACTIONS)}
LARGEST_PRICE = 25  # so that three exponentials multiply within a float
PARTNERS = 3  # about the log of how many a card has, so that a new network does not only swap


class Shape(NamedTuple):
    """The observation begins with rows of eight colors, and so do the actions."""

    seen_rows: int
    action_rows: int
    places: int  # that a swap can reach
    first_swap: int

    @classmethod
    def of(cls, num_actions: int) -> "Shape":
        seen, actions = FIELDS[_SEATS[num_actions]], ACTIONS[_SEATS[num_actions]]
        spans = seen.picked_place, actions.build, actions.partner - actions.swap
        seen_rows, action_rows, places = (int(span) // COLORS for span in spans)
        return cls(seen_rows, action_rows, places, int(actions.swap))


def priced_logits(xp: Any, shape: Shape, outputs: Values, columns: Values, seen: Values) -> Values:
    """From the trunk's `outputs[row, action]`, and what each of `columns[color, row, :]` adds."""
    carded = shape.action_rows * COLORS
    cards = xp.reshape(outputs[:, :carded], (-1, shape.action_rows, COLORS))
    cards = cards + xp.moveaxis(columns, 0, 2)
    own = shape.first_swap // COLORS
    taking, putting = cards[:, own : own + shape.places, :], cards[:, own + shape.places :, :]
    cards = xp.concat([cards[:, :own, :], *_swap_logits(xp, shape, taking, putting, seen)], axis=1)
    return xp.concat([xp.reshape(cards, (-1, carded)), outputs[:, carded:]], axis=1)


def table(
    body: Body, seen: Values, price: Callable[..., Values] = priced_logits
) -> tuple[Values, Values]:
    xp, layer, shape = body.xp, body.layer, Shape.of(len(body.part("logits.bias")))
    scaled = seen * body.part("scale")
    rows = xp.reshape(scaled[:, : shape.seen_rows * COLORS], (-1, shape.seen_rows, COLORS))
    columns = layer("columns", xp.moveaxis(rows, 2, 0))
    columns += body.part("colors")  # a bias for each column, [color, 1, unit]
    columns = xp.relu_(columns)
    features = body.trunk(xp.concat([scaled, columns.sum(0) / 4], axis=1))
    columns = layer("columns_again", columns)
    columns += layer("context", features)
    columns = layer("column_logits", xp.relu_(columns))
    return price(xp, shape, layer("logits", features), columns, seen), features


def _swap_logits(
    xp: Any, shape: Shape, taking: Values, putting: Values, seen: Values
) -> tuple[Values, Values]:
    """From the worth of taking each color from each place, and of putting it there.

    A swap is two takings and two puttings. A first pick gets the log-sum-exp of its swaps.
    """
    cards = xp.clip(xp.reshape(seen[:, : shape.places * COLORS], (-1, shape.places, COLORS)), 0, 1)
    cards = cards - xp.amin(cards, axis=2)[:, :, None]  # an absent seat shows every color
    taken, put = (xp.exp(xp.clip(x, -LARGEST_PRICE, LARGEST_PRICE)) for x in (taking, putting))
    exchanges = xp.matmul((taken * cards).mT, put)  # [color that leaves, color that comes]
    picks = taking + xp.log(xp.matmul(put, exchanges) + 1e-30) - PARTNERS

    end = shape.seen_rows * COLORS
    color, place = seen[:, end - COLORS : end, None], seen[:, None, end : end + shape.places]
    return picks, taking + xp.matmul(place, putting) + xp.matmul(putting, color)
