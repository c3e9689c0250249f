"""Asking several policies in one call. In a large pool, the calls cost more than the answers."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

from rainbow_envs.seating.policy import Policy


class Joinable(ABC):
    """It is a class and not an attribute, which a wrapper's `__getattr__` would pass on."""

    @abstractmethod
    def kind(self) -> Hashable:
        """Equal for policies that can be joined, or `None` if this one cannot."""

    @abstractmethod
    def joined(self, members: Sequence[Any]) -> Policy:
        """One that chooses just as each of these, of its own kind, would for its own rows.

        Its memory is theirs, and then one float: the place of that row's member among them.
        """


def kind_of(policy: object) -> Hashable:
    return policy.kind() if isinstance(policy, Joinable) else None


def groups_of(policies: Sequence[Policy]) -> list[list[int]]:
    """The indices of the policies of each kind."""
    groups: dict[Hashable, list[int]] = {}
    for index, policy in enumerate(policies):
        groups.setdefault(kind_of(policy) or index, []).append(index)
    return list(groups.values())
