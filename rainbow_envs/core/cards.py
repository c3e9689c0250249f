"""Colors, and two compact ways to hold cards.

*Cards* are a multiset in one integer: byte `c` counts the cards of color `c`, so piles add and
subtract as numbers do. *Colors* are a set in one integer: bit `c` stands for color `c`.
"""

from collections.abc import Iterable

from rainbow_envs.jit.compiling import inlined
from rainbow_envs.jit.intrinsics import nonzero_bytes, rotate_seven_bytes, wrapping_product

COLORS = ("red", "orange", "yellow", "green", "blue", "indigo", "violet", "wild")
RED, WILD = 0, 7
RAINBOW = 7  # colors in a rainbow
NO_CARD = -1
ANY_COLOR = 0xFF
WILD_BIT = 1 << WILD
ONE_OF_EACH_COLOR = sum(1 << 8 * color for color in range(RAINBOW))

EACH_BYTE = 0x0101010101010101
ABSENT = EACH_BYTE  # what an absent seat shows: one card of every color, as no player can
_PLAIN_IN_EACH = EACH_BYTE * 0x7F


@inlined
def one(color: int) -> int:
    """A single card."""
    return 1 << 8 * int(color)


@inlined
def bit(index: int) -> int:
    """A set of one."""
    return 1 << int(index)


@inlined
def count(cards: int, color: int) -> int:
    return int(cards) >> 8 * int(color) & 0xFF


@inlined
def size(cards: int) -> int:
    return wrapping_product(cards, EACH_BYTE) >> 56 & 0xFF


@inlined
def colors_in(cards: int) -> int:
    return nonzero_bytes(cards)


@inlined
def bytes_equal(word: int, value: int) -> int:
    """A bit for each byte of `word` that holds `value`. All are under 64."""
    return ~colors_in(int(word) ^ int(value) * EACH_BYTE) & 0xFF


@inlined
def one_of_each(colors: int) -> int:
    """One card of each of these colors: the inverse of `colors_in`."""
    return (int(colors) & 0x7F) * 0x0002040810204081 & EACH_BYTE | (int(colors) & WILD_BIT) << 49


@inlined
def cards_from(first: int, cards: int) -> int:
    """Renumber cards so that color `first` comes first. The wild stays last."""
    return rotate_seven_bytes(cards, first)


@inlined
def colors_from(first: int, colors: int) -> int:
    """Renumber a set of colors so that color `first` comes first. The wild stays last."""
    plain = int(colors) & ~WILD_BIT
    return (plain | plain << RAINBOW) >> int(first) & ~WILD_BIT & 0xFF | int(colors) & WILD_BIT


@inlined
def each_colors_from(first: int, sets: int) -> int:
    """`colors_from` for the set of colors in each byte."""
    plain, lowered = sets & _PLAIN_IN_EACH, EACH_BYTE * (0x7F >> first)
    turned = plain >> first & lowered | plain << RAINBOW - first & (_PLAIN_IN_EACH ^ lowered)
    return turned | sets ^ plain


@inlined
def color_after(first: int, steps: int) -> int:
    """The color that `cards_from(first, ...)` numbers `steps`."""
    return WILD if steps == WILD else around(first, steps, RAINBOW)


@inlined
def around(start: int, steps: int, length: int) -> int:
    """`(start + steps) % length` for small arguments, without a division."""
    total = int(start) + int(steps)
    return total - int(length) if total >= length else total


def pack(colors: Iterable[int]) -> int:
    return sum(one(color) for color in colors)


def names_of(cards: int) -> tuple[str, ...]:
    """The name of each card, in rainbow order."""
    counts = int(cards).to_bytes(len(COLORS), "little")
    return tuple(name for name, times in zip(COLORS, counts, strict=True) for _ in range(times))
