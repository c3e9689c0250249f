"""Policies seated at the games of a batch."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from rainbow_envs.core.batch import Batch, Step, keep_history
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.jit.compiling import clock_without_compiling
from rainbow_envs.seating.joining import Joinable, groups_of
from rainbow_envs.seating.policy import Policy, SeatedPolicy
from rainbow_envs.seating.wanted import history_wanted

CALLER = -1  # a seat whose actions come from outside


class Turn(NamedTuple):
    """The part of a `Step` that policies choose from."""

    player: Array
    observation: Array
    action_mask: Array


class _Group(NamedTuple):
    """Policies that are asked in one call. Most are alone in theirs."""

    seated: SeatedPolicy
    is_member: Array  # for each of the policies, and last for the caller
    places: Array | None  # of each policy among the members, if there are several


class Tables:
    """`seating[game, seat]` says which of `policies` plays there."""

    def __init__(self, batch: Batch, policies: Sequence[Policy]) -> None:
        self.batch = batch
        self.seated = [SeatedPolicy(policy, batch) for policy in policies]
        self.seating = np.zeros((batch.num_envs, batch.options.num_players), np.int64)
        self.seconds = np.zeros(len(policies))  # that each policy has thought
        self.decisions = np.zeros(len(policies), np.int64)
        self._actors = np.arange(batch.spec.num_actors(batch.options))

    def join(self) -> None:
        """Before play, have policies of one kind asked in one call. They then share its seconds."""
        self._groups = []
        for indices in groups_of([seated.policy for seated in self.seated]):
            members = [self.seated[index].policy for index in indices]
            seated = self.seated[indices[0]]
            if len(members) > 1:
                seated = SeatedPolicy(cast(Joinable, members[0]).joined(members), self.batch)
            self._groups.append(self._group(seated, indices))

    @cached_property
    def _groups(self) -> list[_Group]:
        return [self._group(seated, [index]) for index, seated in enumerate(self.seated)]

    def _group(self, seated: SeatedPolicy, indices: list[int]) -> _Group:
        is_member = np.isin(np.arange(len(self.seated) + 1), indices)
        return _Group(seated, is_member, is_member.cumsum() - 1 if len(indices) > 1 else None)

    def seed(self, seed: int) -> None:
        for index, seated in enumerate(self.seated):
            seated.seed(derive_seed("policy", seed, index))

    def forget(self, games: Array) -> None:
        """Clear the policies' memories of these games."""
        for seated, _, _ in self._groups:
            if seated.memory.size:
                seated.memory[games] = 0

    def keep_only(self, games: Array) -> Step:
        """Go on in a smaller batch of the games marked in `games`."""
        old, kept = self.batch, [self.batch.game(game) for game in games.nonzero()[0].tolist()]
        self.batch = Batch(old.spec.id, len(kept), auto_reset=False, **old.options.to_dict())
        self.seating = self.seating[games]
        for seated, _, _ in self._groups:
            seated.memory = seated.memory[games]
            if history_wanted(seated.policy, old.options):
                keep_history(self.batch)
        return self.batch.reset(positions=kept)

    def acting_seats(self, step: Step | Turn) -> Array:
        """Each game's actors, as `[game, actor]`."""
        return step.player[:, None] + self._actors

    def choose(self, step: Step | Turn, where: Array, out: Array | None = None) -> Array:
        """Every seated policy's actions in the games of `where`, as `[game, actor]`."""
        seats = self.acting_seats(step)
        choosers = self.seating[np.arange(len(seats))[:, None], seats]
        choosers[~where] = CALLER
        observations = step.observation.reshape(seats.size, -1)
        masks = step.action_mask.reshape(seats.size, -1)
        actions = np.zeros(seats.shape, np.int64) if out is None else out
        for seated, is_member, places in self._groups:
            if len(rows := is_member.take(choosers.ravel()).nonzero()[0]):
                started, members = clock_without_compiling(), choosers.take(rows)
                asked = rows // seats.shape[1], seats.take(rows)
                if places is not None:
                    seated.memory[..., -1][asked] = places.take(members)
                seen = observations.take(rows, 0), masks.take(rows, 0)
                actions.put(rows, seated.act(self.batch, *asked, *seen))
                np.add.at(self.seconds, members, (clock_without_compiling() - started) / len(rows))
                np.add.at(self.decisions, members, 1)
        return actions
