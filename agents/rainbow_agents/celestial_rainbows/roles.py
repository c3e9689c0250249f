"""Partners who play as `expert` does, but keep to one role in clearing rows."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from rainbow_agents.celestial_rainbows.valuation import expert_network
from rainbow_agents.policies.label import Label
from rainbow_agents.policies.network import NetworkScorer
from rainbow_agents.policies.scoring import LogitsPolicy
from rainbow_envs.celestial_rainbows.legality import OWN_SLOTS, matches
from rainbow_envs.celestial_rainbows.state import FULL_DECK, NUM_POWERS
from rainbow_envs.core.cards import WILD, bit
from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import MAX_PLAYERS, Array
from rainbow_envs.core.spec import GameSpec

ANY = FULL_DECK  # as a limit that is never reached
FACE_DOWN, FACE_UP, PARTNERS, ROWS = "face-down", "face-up", "partners", "rows"
#: The kind of each place in the arrays of a network for every table.
_PLACES = [FACE_DOWN, FACE_UP, *[PARTNERS] * (MAX_PLAYERS - 1), *[ROWS] * NUM_POWERS]
_COLORS = range(WILD + 1)
_MATCHES = np.array(
    [[matches(bit(one)) & bit(other) for other in _COLORS] for one in _COLORS], bool
)
_FOR_SWAP, _FOR_KARMA = range(2)


class Role(NamedTuple):
    """The moves that a partner allows itself. A pair is the least and the most."""

    swaps: tuple[str, ...] = (FACE_DOWN, FACE_UP, PARTNERS, ROWS)  # the places of both cards
    karma_from: tuple[str, ...] = (FACE_DOWN, FACE_UP)
    karma_row_sizes: tuple[int, int] = 1, ANY
    karma_deck_sizes: tuple[int, int] = 0, ANY
    karma_rows: int = ANY  # the most that may be on the table
    holds_back: bool = True  # whether it may put off a build from its face-down cards
    discards: bool = True

    def allowed(self, encoding: Encoding, observations: Array, masks: Array) -> Array:
        """The legal actions that keep to it. Each first pick has a second that does too."""
        seen, allowed = encoding.decode(observations), masks != 0
        actions = encoding.actions.decode(allowed)  # views, through which `allowed` is edited
        self._limit_swaps(seen, actions)
        self._limit_karma(seen, actions)
        actions["last_resort"] &= self.discards
        if not self.holds_back:
            builds = np.flatnonzero(actions["build"][..., 0].any(1))
            for kind in actions.keys() - {"build", "power"}:
                actions[kind][builds] = False
        return np.asarray(np.where(allowed.any(1, keepdims=True), allowed, masks != 0))

    def _limit_swaps(self, seen: dict[str, Array], actions: dict[str, Array]) -> None:
        is_allowed = np.isin(_PLACES, self.swaps)[:, None]
        cards = actions["swap"] & is_allowed
        # A card needs another color in another place.
        elsewhere = cards.sum(1, keepdims=True, dtype=np.int8) > cards
        actions["swap"][:] = cards & (elsewhere.sum(2, keepdims=True, dtype=np.int8) > elsewhere)
        actions["partner"][seen["picked_for"][:, _FOR_SWAP] > 0] &= is_allowed

    def _limit_karma(self, seen: dict[str, Array], actions: dict[str, Array]) -> None:
        is_time = _within(seen["deck_size"], *self.karma_deck_sizes)
        is_time &= (seen["row_sizes"] > 0).sum(1) <= self.karma_rows
        rows = (_within(seen["row_sizes"], *self.karma_row_sizes) & is_time[:, None])[..., None]
        matching = ((seen["rows"] > 0) & rows).any(1) @ _MATCHES
        halves = np.isin(_PLACES[:OWN_SLOTS], self.karma_from)
        actions["karma"] &= matching[:, None] & halves[:, None]
        has_picked = seen["picked_for"][:, _FOR_KARMA] > 0
        actions["partner"][has_picked, -NUM_POWERS:] &= rows[has_picked]


def _within(values: Array, least: int, most: int) -> Array:
    return (least <= values) & (values <= most)


@dataclass
class _RoleScorer(NetworkScorer):
    role: Role
    encoding: Encoding

    def __call__(self, observations: Array, masks: Array, memory: Array) -> Array:
        return self.with_critic(observations, masks, memory)[0]

    def with_critic(
        self, observations: Array, masks: Array, memory: Array
    ) -> tuple[Array, Array | None]:
        logits, values = super().with_critic(observations, masks, memory)
        allowed = self.role.allowed(self.encoding, observations, masks)
        return np.where(allowed, logits, -np.inf), values


class Specialist(LogitsPolicy):
    """A subclass gives its `role`."""

    role: ClassVar[Role]

    def __init__(self, spec: GameSpec, options: BaseOptions) -> None:
        network = expert_network(spec)
        label = Label.of(network, f"the {type(self).__name__.lower()} partner")
        super().__init__(_RoleScorer(network, self.role, label.encoding), label)
