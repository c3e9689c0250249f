"""`table_network`'s forward pass for play, which works only on the cards that are there.

It finds the logits of the legal actions alone. A test holds it to the original.
"""

from typing import Any

import numpy as np

from rainbow_agents.celestial_rainbows.table_network import COLORS, LARGEST_PRICE, PARTNERS, Shape
from rainbow_agents.networks.architectures import KERNELS, Parts, Remember
from rainbow_agents.networks.sparse import (
    LINEAR,
    RELU,
    Layer,
    heads,
    list_nonzero,
    product,
    trunk_of,
    weight_and_bias,
)
from rainbow_envs.core.cards import ABSENT
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import compiled, inlined, kernel
from rainbow_envs.jit.intrinsics import get_word, lowest_bit, nonzero_bytes
from rainbow_envs.jit.vectors import GROUP
from rainbow_envs.support.errors import InputError

_EVERY_COLOR = (1 << COLORS) - 1


class SparseTable:
    def __init__(self, parts: Parts) -> None:
        self._shape = shape = Shape.of(len(parts["logits.bias"]))
        scale = parts["scale"][:, None]
        self._sizes = (len(scale),), (len(parts["logits.bias"]),)

        weight, bias = weight_and_bias(parts, "columns")
        self._columns = Layer(weight.repeat(COLORS, 0) * scale[: shape.seen_rows * COLORS])
        self._colors = self._columns.padded(np.zeros((COLORS, 1)) + parts["colors"][:, 0] + bias)

        # The trunk's inputs are the columns' sum, a flag for each absent seat, and the observation.
        (weight, bias), *rest = trunk_of(parts)
        seen, summed = weight[: len(scale)] * scale, weight[len(scale) :] / 4
        absent = seen[: shape.places * COLORS].reshape(shape.places, COLORS, -1).sum(1)
        weight = np.vstack([self._columns.padded(summed.T).T, absent, seen])
        self._trunk = [Layer(*each, RELU) for each in [(weight, bias), *rest]]

        weight, bias = weight_and_bias(parts, "columns_again")
        self._again = Layer(self._columns.padded(weight.T).T)
        weight, own_bias = weight_and_bias(parts, "context")
        context = np.zeros((1, len(bias))) + weight, own_bias + bias
        logits = weight_and_bias(parts, "logits")
        self._heads = heads(parts, [tuple(map(self._again.padded, context)), logits])
        weight, bias = weight_and_bias(parts, "column_logits")
        weight = self._again.padded(weight.T).T
        self._last = Layer(np.zeros(shape.action_rows) + weight, bias)

    def __call__(self, seen: Array, masks: Array, remember: Remember) -> tuple[Array, Array]:
        if (seen.shape[1:], masks.shape[1:]) != self._sizes or len(seen) != len(masks):
            raise InputError(
                f"expected observations and masks with rows of {self._sizes}, "
                f"not {seen.shape} and {masks.shape}"
            )
        seen, masks = np.ascontiguousarray(seen), np.ascontiguousarray(masks, np.int8)
        shape, again, last = self._shape, self._again, self._last
        columns = np.empty((len(seen), COLORS, self._columns.width), np.float32)
        values = np.empty((len(seen), self._trunk[0].inputs), np.float32)
        listed = np.empty(shape.seen_rows + again.inputs + last.inputs + GROUP, np.int32)
        _read(seen, shape.places, self._columns.weights, self._colors, listed, columns, values)
        for layer in self._trunk:
            values = layer(values)
        outputs = self._heads.all_lanes(remember(values))

        logits = np.zeros(masks.shape, np.float32)
        units = np.empty((2, max(again.width, last.width)), np.float32)
        powers = np.empty((shape.places + COLORS, COLORS), np.float32)
        weights, room = (again.weights, last.weights, last.bias), (listed, units, powers)
        _price(seen, masks, *shape, columns, outputs, *weights, *room, logits)
        return logits, outputs[:, self._heads.outputs - 1]


@compiled
def _convert(seen: Array, out: Array) -> None:
    for entry in range(len(seen) // GROUP * GROUP):  # whole groups become vector instructions
        out[entry] = seen[entry]
    for entry in range(len(seen) - GROUP, len(seen)):
        out[entry] = seen[entry]


@compiled
def _sum_colors(columns: Array, out: Array) -> None:
    for unit in range(columns.shape[1] // GROUP * GROUP):
        total = columns[0, unit] + columns[1, unit] + columns[2, unit] + columns[3, unit]
        out[unit] = (
            total + columns[4, unit] + columns[5, unit] + columns[6, unit] + columns[7, unit]
        )


@kernel(KERNELS)
def _read(
    observations: Array,
    places: int,
    weights: Array,
    colors: Array,
    listed: Array,
    columns: Array,
    inputs: Array,
) -> None:
    """Fill `columns[row, color, unit]`, and the trunk's `inputs`."""
    width = columns.shape[2]
    for row in range(len(observations)):
        seen, flags, values = observations[row], inputs[row][width:], inputs[row][width + places :]
        _convert(seen, values)
        filled = 0
        for first in range(0, weights.shape[1], COLORS):
            listed[filled] = first
            filled += get_word(seen, first) != 0
        for color in range(COLORS):
            product(values, listed[:filled], weights, colors[color], RELU, columns[row, color])
            for index in range(filled):
                listed[index] += 1
        _sum_colors(columns[row], inputs[row])
        for place in range(places):
            flags[place] = get_word(seen, COLORS * place) == ABSENT
            if flags[place]:
                for color in range(COLORS):
                    values[COLORS * place + color] = 0


@inlined
def _colors_at(array: Array, place: int) -> int:
    """A bit for each entry that is not zero, in this row of eight."""
    return nonzero_bytes(get_word(array, COLORS * place))


@inlined
def _power(price: float) -> Any:
    return np.exp(np.float32(min(max(price, -LARGEST_PRICE), LARGEST_PRICE)))


@compiled
def _price_picks(seen: Array, mask: Array, prices: Array, powers: Array, logits: Array) -> None:
    """Each is the log-sum-exp of its swaps. Every array starts at the first place."""
    places = len(powers) - COLORS
    for color in range(COLORS):
        for other in range(COLORS):
            powers[places + color, other] = 0  # the exchanges: [color that comes, that leaves]
    for place in range(places):
        held = _colors_at(seen, place) % _EVERY_COLOR  # an absent seat shows every color
        if held or _colors_at(mask, place):
            for color in range(COLORS):
                powers[place, color] = _power(prices[COLORS * (places + place) + color])
        while held:
            color, held = lowest_bit(held), held & held - 1
            taken = _power(prices[COLORS * place + color])
            for other in range(COLORS):
                powers[places + other, color] += taken * powers[place, other]
    for place in range(places):
        legal = _colors_at(mask, place)
        while legal:
            color, legal = lowest_bit(legal), legal & legal - 1
            total = np.float32(1e-30)
            for other in range(COLORS):
                total += powers[place, other] * powers[places + color, other]
            logits[COLORS * place + color] = (
                prices[COLORS * place + color] + np.log(total) - PARTNERS
            )


@kernel(KERNELS)
def _price(
    observations: Array,
    masks: Array,
    seen_rows: int,
    action_rows: int,
    places: int,
    first_swap: int,
    columns: Array,
    outputs: Array,
    again: Array,
    last: Array,
    last_bias: Array,
    listed: Array,
    units: Array,
    powers: Array,
    all_logits: Array,
) -> None:
    """`outputs` holds each row's context and then the trunk's logits, which become the prices."""
    own, first_partner = first_swap // COLORS, first_swap + COLORS * places
    for row in range(len(masks)):
        seen, mask, logits = observations[row], masks[row], all_logits[row]
        context, prices = outputs[row], outputs[row][last.shape[1] :]
        picked, played, picks, partners = _colors_at(seen, seen_rows - 1), 0, 0, 0
        for place in range(own):
            played |= _colors_at(mask, place)
        for place in range(places):
            picks |= _colors_at(mask, own + place)
            partners |= _colors_at(mask, own + places + place)

        needed = _EVERY_COLOR if picks else played | partners | (picked if partners else 0)
        while needed:
            color, needed = lowest_bit(needed), needed & needed - 1
            found = list_nonzero(columns[row, color], listed)
            product(columns[row, color], listed[:found], again, context, RELU, units[0])
            found = list_nonzero(units[0][: last.shape[1]], listed)
            product(units[0], listed[:found], last, last_bias, LINEAR, units[1])
            for place in range(action_rows):
                prices[COLORS * place + color] += units[1, place]

        for action in range(first_swap):
            logits[action] = prices[action]
        for action in range(COLORS * action_rows, len(mask)):
            logits[action] = prices[action]
        if picks:
            _price_picks(seen, mask[first_swap:], prices[first_swap:], powers, logits[first_swap:])
        if partners:
            taking, putting = prices[first_swap:], prices[first_partner:]
            picked, origin = lowest_bit(picked | 1 << COLORS - 1), 0
            for place in range(places):
                origin = place if seen[COLORS * seen_rows + place] else origin
            for place in range(places):
                legal = _colors_at(mask, own + places + place)
                while legal:
                    color, legal = lowest_bit(legal), legal & legal - 1
                    puts = putting[COLORS * origin + color] + putting[COLORS * place + picked]
                    card = COLORS * place + color
                    logits[first_partner + card] = taking[card] + puts
