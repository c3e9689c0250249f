"""The events of Rainbow Bunny Bop. A trajectory is one seat's, and a step is one tick."""

from typing import TYPE_CHECKING

from rainbow_envs.core.cards import RAINBOW, RED, WILD
from rainbow_training.events.played import Played, entry, shared

if TYPE_CHECKING:
    from torch import Tensor

# The moves


def flip(played: Played) -> "Tensor":
    """You turn up your next card."""
    return played.chose("flip")


def wait(played: Played) -> "Tensor":
    """You do nothing for a tick."""
    return played.chose("wait")


@shared
def start(played: Played) -> "Tensor":
    """You try to start a stack with your top card."""
    return played.chose("start")


@shared
def stack(played: Played) -> "Tensor":
    """You try to play your top card on a stack."""
    return played.chose("stack")


# Your cards


@shared
def landed(played: Played) -> "Tensor":
    """Your card reaches the table, on a stack or as the start of one."""
    return _shed(played)[..., 0]


def landed_wild(played: Played) -> "Tensor":
    """Your wild card reaches the table."""
    return landed(played) & (played.before("top")[..., WILD] == 1)


def completed_rainbow(played: Played) -> "Tensor":
    """Your card is the seventh of its stack."""
    return landed(played) & (_color_played(played) == RAINBOW - 1)


@shared
def held_back(played: Played) -> "Tensor":
    """Your top card fits, and you flip or wait instead of playing it."""
    is_wanted = (played.before("pile_sizes")[..., 0] > 0) & (played.before("wanted")[..., 0] > 0)
    fits = is_wanted | (played.before("top")[..., WILD] == 1)
    return fits & ~(start(played) | stack(played))


def turned_pile(played: Played) -> "Tensor":
    """You flip with an empty deck, so your pile becomes your deck again."""
    return flip(played) & (played.before("pile_sizes") == played.before("cards_left"))[..., 0]


# Your rivals


def lost_race(played: Played) -> "Tensor":
    """You play your top card, and it stays on your pile because a rival's card arrived first."""
    return (start(played) | stack(played)) & ~landed(played)


def won_race(played: Played) -> "Tensor":
    """Your card lands, and shuts out a rival whose top card fitted the same place."""
    rival_stays = _rivals_showing(played, _color_played(played)) & ~_shed(played)[..., 1:]
    free = entry(played.before("wanted"), _as_observed(played, RED))
    started = ((played.before("heights") == 0) & (played.after("heights") > 0)).sum(-1)
    return landed(played) & rival_stays.any(-1) & (stack(played) | (started == free))


def gave_next_color(played: Played) -> "Tensor":
    """Your card lands, and its place now takes the card that a rival was showing."""
    next_color = (_color_played(played) + 1) % RAINBOW
    rival_stays = _rivals_showing(played, next_color) & ~_shed(played)[..., 1:]
    return landed(played) & rival_stays.any(-1)


@shared
def _shed(played: Played) -> "Tensor":
    """Whether each seat's card landed."""
    return played.after("cards_left") < played.before("cards_left")


@shared
def _color_played(played: Played) -> "Tensor":
    """The color that the chosen place takes, which is its height. It is red for a start."""
    return entry(played.before("heights"), played.counted_from("stack")).long() * stack(played)


@shared
def _first_color(played: Played) -> "Tensor":
    """The one that the observation counts from: the top card's, or else red."""
    return played.before("top")[..., :WILD].argmax(-1)


def _as_observed(played: Played, color: "Tensor | int") -> "Tensor":
    return (color - _first_color(played)) % RAINBOW


def _rivals_showing(played: Played, color: "Tensor") -> "Tensor":
    """Whether each rival's top card is this color or wild. An absent seat has no cards left."""
    tops = played.before("rival_tops")
    index = _as_observed(played, color)[..., None].expand(tops.shape[:-1])
    return (entry(tops, index) + tops[..., WILD] > 0) & (played.before("cards_left")[..., 1:] > 0)


EVENTS = (
    *(flip, wait, start, stack),
    *(landed, landed_wild, completed_rainbow, held_back, turned_pile),
    *(lost_race, won_race, gave_next_color),
)
