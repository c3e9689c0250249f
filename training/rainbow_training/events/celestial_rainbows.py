"""The events of Celestial Rainbows.

A swap or a Good Karma takes two steps. The move's own event fires on the first, which chooses
it, and the events for what it does fire on the second.
"""

from typing import TYPE_CHECKING, NamedTuple

from rainbow_envs.celestial_rainbows.legality import OWN_SLOTS
from rainbow_envs.celestial_rainbows.powers import PRISM
from rainbow_envs.core.cards import RAINBOW, WILD
from rainbow_training.events.played import Played, entry, shared

if TYPE_CHECKING:
    from torch import Tensor

_NEXT = 0  # colors are counted from the one that the rainbow needs
_FACE_DOWN = 0  # places are the mover's face-down cards, each seat's face-up cards, then the rows
_FOR_SWAP, _FOR_KARMA = range(2)

# The moves


@shared
def build(played: Played) -> "Tensor":
    """You add a card to the rainbow."""
    return played.chose("build")


def swap(played: Played) -> "Tensor":
    """You swap two cards."""
    return played.chose("swap")


def karma(played: Played) -> "Tensor":
    """You play Good Karma."""
    return played.chose("karma")


def last_resort(played: Played) -> "Tensor":
    """You discard a card as a Last Resort."""
    return played.chose("last_resort")


def power(played: Played) -> "Tensor":
    """You use a Magic Power."""
    return played.chose("power")


def end(played: Played) -> "Tensor":
    """You end your turn with an action or a power still unused."""
    return played.chose("end")


# Building


def built_face_down(played: Played) -> "Tensor":
    """You build with one of your face-down cards."""
    return build(played) & (played.counted_from("build") >> 1 == _FACE_DOWN)


def built_wild(played: Played) -> "Tensor":
    """You build with the wild card, the Double Rainbow."""
    return build(played) & (played.counted_from("build") & 1 == 1)


def forced_build(played: Played) -> "Tensor":
    """You build because the next color is among your face-up cards."""
    return build(played) & (played.before("face_up")[..., 0, _NEXT] > 0)


def completed_rainbow(played: Played) -> "Tensor":
    """You add violet to the rainbow, with a card or with `prism`."""
    needs_violet = played.before("next_color")[..., RAINBOW - 1] == 1
    scored = played.after("rainbows") > played.before("rainbows")  # a house rule may change `prism`
    return needs_violet & scored & (build(played) | (played.counted_from("power") == PRISM))


def held_back(played: Played) -> "Tensor":
    """You could build, and you take another action or end your turn instead."""
    hand = played.before("face_down") + played.before("face_up")[..., 0, :]
    could = (hand[..., _NEXT] + hand[..., WILD] > 0) & (played.before("actions_left") > 0)
    return could & ~(build(played) | power(played) | played.chose("partner"))


# Swapping


class _Side(NamedTuple):
    """One of the two cards of a swap, before it moves. All is false where no swap is completed."""

    is_face_down: "Tensor"
    is_yours: "Tensor"
    is_partners: "Tensor"
    is_in_row: "Tensor"
    is_next_color: "Tensor"


@shared
def _sides(played: Played) -> tuple[_Side, _Side]:
    swaps, first_row = played.before("picked_for")[..., _FOR_SWAP] == 1, _first_row(played)

    def side(place: "Tensor", is_next_color: "Tensor") -> _Side:
        is_yours, is_in_row = place < OWN_SLOTS, place >= first_row
        facts = place == _FACE_DOWN, is_yours, ~is_yours & ~is_in_row, is_in_row, is_next_color
        return _Side._make(swaps & fact for fact in facts)

    second = played.counted_from("partner")
    return (
        side(
            played.before("picked_place").argmax(-1), played.before("picked_color")[..., _NEXT] > 0
        ),
        side(second >> 3, second & 7 == _NEXT),
    )


def _first_row(played: Played) -> int:
    return 1 + played.before("face_up").shape[-2]


def swapped_face_down(played: Played) -> "Tensor":
    """You swap one of your face-down cards."""
    one, other = _sides(played)
    return one.is_face_down | other.is_face_down


def swapped_with_partner(played: Played) -> "Tensor":
    """You swap one of your cards for a partner's."""
    one, other = _sides(played)
    return one.is_yours & other.is_partners | other.is_yours & one.is_partners


def took_from_row(played: Played) -> "Tensor":
    """You swap one of your cards for a card in a row."""
    one, other = _sides(played)
    return one.is_yours & other.is_in_row | other.is_yours & one.is_in_row


def gave_next_color(played: Played) -> "Tensor":
    """Your swap gives a partner the color that the rainbow needs next."""
    one, other = _sides(played)
    return one.is_next_color & other.is_partners | other.is_next_color & one.is_partners


def took_next_color(played: Played) -> "Tensor":
    """Your swap brings you the color that the rainbow needs next, from a partner or a row."""
    one, other = _sides(played)
    return (one.is_yours != other.is_yours) & (
        one.is_next_color & other.is_yours | other.is_next_color & one.is_yours
    )


# The rows, and the passing of time


def cleared_row(played: Played) -> "Tensor":
    """Your Good Karma takes the last card of a row, and earns its power."""
    row = (played.counted_from("partner") >> 3) - _first_row(played)
    is_last = entry(played.before("row_sizes"), row) == 1
    return (played.before("picked_for")[..., _FOR_KARMA] == 1) & is_last


def idle(played: Played) -> "Tensor":
    """You take a step while the deck has cards and there is no row, so passing costs nothing."""
    return (played.before("row_sizes")[..., 0] == 0) & (played.before("deck_size") > 0)


def progress(played: Played) -> "Tensor":
    """You build a card, or discard one as a Last Resort."""
    return build(played) | last_resort(played)


EVENTS = (
    *(build, swap, karma, last_resort, power, end),
    *(built_face_down, built_wild, forced_build, completed_rainbow, held_back),
    *(swapped_face_down, swapped_with_partner, took_from_row, gave_next_color, took_next_color),
    *(cleared_row, idle, progress),
)
