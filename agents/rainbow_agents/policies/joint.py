"""Networks of a pool that read the same arrays, asked in one call."""

from collections.abc import Hashable, Sequence

import numpy as np

from rainbow_agents.networks.inputs import checked_memory
from rainbow_agents.policies.choices import Choices
from rainbow_agents.policies.scoring import LogitsPolicy
from rainbow_envs.core.record import Array
from rainbow_envs.seating.policy import MAX_MEMORY_SIZE


class JointPolicy:
    """Each member scores its own rows and draws its own noise. All else is done once."""

    def __init__(self, members: Sequence[LogitsPolicy]) -> None:
        self._members, self.memory_size = members, members[0].memory_size + 1

    @staticmethod
    def kind_of(policy: LogitsPolicy) -> Hashable:
        """All that `prepare` depends on."""
        label = policy.label
        if label is None or policy.held_out_as or policy.memory_size >= MAX_MEMORY_SIZE:
            return None
        if label.restless and not label.temperature:
            return None  # it draws only in the calls in which a row of its own is warm
        own, layout = label.options, str(label.encoding.observation.describe())
        arrays = label.spec.id, layout, own.memory, own.pad_to, own.pad_to or own.num_players
        return *arrays, label.temperature, label.restless, policy.memory_size

    def __call__(self, observations: Array, masks: Array, memory: Array | None = None) -> Array:
        memory = checked_memory(memory, len(masks), self.memory_size)
        members = memory[:, -1].astype(np.int32)
        seen, state, temperatures = self._members[0].prepare(observations, memory[:, :-1])
        choices = Choices(masks, scores_all=bool(state.size))
        rows = choices.rows = choices.rows[members[choices.rows].argsort(kind="stable")]
        seen, own_masks, own_state = seen.take(rows, 0), masks.take(rows, 0), state[rows]
        logits, first = np.empty(own_masks.shape, np.float32), 0
        for member, count in self._counts(members[rows]):
            own = slice(first, first := first + count)
            logits[own] = member.scorer(seen[own], own_masks[own], own_state[own])
        state[rows] = own_state
        if not temperatures.any():
            return choices.best(logits)

        drawers, noise = members.repeat(choices.counts), np.empty(choices.edges[-1])
        draws = [member.noise(count) for member, count in self._counts(drawers)]
        noise[drawers.argsort(kind="stable")] = np.concatenate(draws or [noise])
        return choices.best(logits, noise * temperatures.repeat(choices.counts))

    def _counts(self, members: Array) -> list[tuple[LogitsPolicy, int]]:
        counts = zip(self._members, np.bincount(members).tolist(), strict=False)
        return [(member, count) for member, count in counts if count]
