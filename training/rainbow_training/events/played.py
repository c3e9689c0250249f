"""The steps that events are read from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from rainbow_envs.core.layout import Encoding

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Played:
    """Steps of play, as tensors `[step, env, ...]`. Make a new one when the tensors change."""

    encoding: Encoding
    observations: "Tensor"
    actions: "Tensor"
    #: What each trajectory is shown next, or its final observation where the game ended. In a
    #: game of turns this may be another seat's view, or come after other seats' moves.
    next_observations: "Tensor"
    _found: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def before(self, name: str) -> "Tensor":
        """A named field of the observations."""
        return cast("Tensor", self._fields[0][name])

    def after(self, name: str) -> "Tensor":
        """A named field of the next observations."""
        return cast("Tensor", self._fields[1][name])

    def chose(self, kind: str) -> "Tensor":
        """Where the action is of this kind, which is a field of the actions' layout."""
        own = self.encoding.actions.slices[kind]
        return self.actions.ge(own.start) & self.actions.lt(own.stop)

    def counted_from(self, kind: str) -> "Tensor":
        """The actions, numbered from the first of this kind."""
        return self.actions.sub(self.encoding.actions.slices[kind].start)

    @cached_property
    def _fields(self) -> list[dict[str, Any]]:
        return [self.encoding.decode(each) for each in (self.observations, self.next_observations)]


#: Where something happened, as booleans `[step, env]`. Its docstring describes it to users.
Event = Callable[[Played], "Tensor"]


def shared(find: Callable[[Played], T]) -> Callable[[Played], T]:
    """Work this out once for each `Played`, however many events ask for it."""

    @wraps(find)
    def once(played: Played) -> T:
        if find not in played._found:
            played._found[find] = find(played)
        return cast(T, played._found[find])

    return once


def entry(values: "Tensor", index: "Tensor") -> "Tensor":
    """Each step's `values[index]`. Where the index is out of range, the nearest entry."""
    return values.gather(-1, index.clamp(0, values.shape[-1] - 1)[..., None])[..., 0]
