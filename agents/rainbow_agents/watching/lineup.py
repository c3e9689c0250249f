"""Who sits where: people in some seats, and policies by name in the others."""

import copy
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from rainbow_agents.loading import label, ladder, load_policy
from rainbow_agents.networks.weights import Network
from rainbow_agents.watching.live_game import LiveGame
from rainbow_envs import InputError, Policy
from rainbow_envs.core.game import dealt_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.mixture import Mixture
from rainbow_envs.seating.policy import Pool

DEFAULT_POLICIES = ("teammate", "heuristic")  # the first that the game has


def default_policy(spec: GameSpec, options: BaseOptions) -> str:
    return next(name for name in DEFAULT_POLICIES if name in ladder(spec, options.num_players))


class Lineup:
    """`names` is one policy or pool for all the seats that `people` leave, or one for each."""

    def __init__(
        self, spec: GameSpec, options: BaseOptions, names: Sequence[str], people: Sequence[int]
    ) -> None:
        self.spec, self.options, self.people = spec, options, list(people)
        self._seats = [seat for seat in range(options.num_players) if seat not in people]
        if len(names) > len(self._seats) or 1 < len(names) < len(self._seats):
            raise InputError(
                f"{len(names)} policies do not fit {len(self._seats)} free seat(s): "
                "give one for all, or one for each, or change --players"
            )
        names = names or [default_policy(spec, options)]
        self._names = list(names) * (len(self._seats) // len(names))
        self.policies = {
            name: load_policy(name, spec.id, **options.to_dict())
            for name in dict.fromkeys(self._names)
        }
        self._first_copies: dict[str, dict[int, object]] = {}  # as `deepcopy` records them

    def deal(self, seed: int, *, copies: bool = False) -> LiveGame:
        """A new game. With `copies` of the policies, it can be played while others are."""
        drawn, loaded = {}, dict(self.policies)
        for place, (seat, name) in enumerate(zip(self._seats, self._names, strict=True)):
            if isinstance(pool := loaded[name], Pool):
                name = list(pool.members)[derive_seed("pool", seed, place) % len(pool.members)]
                loaded[name] = pool.members[name]
            if isinstance(mixture := loaded[name], Mixture):  # drawn here, so that it can be named
                rng = np.random.default_rng(derive_seed("mixture", seed, place))
                member = str(rng.choice(list(mixture.weights), p=list(mixture.weights.values())))
                name = f"{name}/{member}"
                loaded[name] = mixture.members[member]
            drawn[seat] = name
        for name in set(drawn.values()) if copies else ():
            with suppress(Exception):  # one that holds a lock or a connection is shared
                loaded[name] = self._copy(name, loaded[name])
        policies: list[Policy | None] = [None] * self.options.num_players
        labels = ["you" if len(self.people) == 1 else "person"] * self.options.num_players
        for seat, name in drawn.items():
            policies[seat], labels[seat] = loaded[name], label(name, loaded[name])
        return LiveGame(dealt_game(self.spec, self.options, seed), policies, labels)

    def _copy(self, name: str, policy: Policy) -> Policy:
        """Play never changes a `Network`, so all copies use those of the first.

        Megabytes of weights for each game would fragment the memory of a long-lived server.
        """
        if name not in self._first_copies:
            memo: dict[int, object] = {}
            copy.deepcopy(policy, memo)
            self._first_copies[name] = memo
        first = self._first_copies[name].items()
        return copy.deepcopy(policy, {key: it for key, it in first if isinstance(it, Network)})
