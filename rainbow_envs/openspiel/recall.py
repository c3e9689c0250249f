"""Perfect recall: a game's past, and each seat's account of it.

An account is made from views, public moves and the seat's own actions, so it holds nothing hidden.
It is written only when asked for, since most states of a search are passed in a rollout.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, Self

from rainbow_envs.core.game import BaseGame

_NOT_NEWS = ("options", "history")


@dataclass(frozen=True, eq=False, repr=False)
class Moment:
    """A game that nothing steps again, so that the copies of a state can share it."""

    game: BaseGame[Any, Any]
    before: "Moment | None" = None
    chosen: Mapping[int, int] = field(default_factory=dict)  # by seat, the actions that led here
    entries: dict[int, str] = field(default_factory=dict)  # by seat, what this adds to its account
    views: dict[int, Any] = field(default_factory=dict)

    def account(self, seat: int) -> str:
        entries, moment = [self._entry(seat)], self
        while moment.before is not None:
            moment = moment.before
            entries.append(moment._entry(seat))
        return "\n".join(filter(None, reversed(entries)))

    def choice(self, seat: int, chosen: Mapping[int, int]) -> list[str]:
        """What a seat knows of a step before its result."""
        return (
            [f"I chose {self.game.encoding.action_names[chosen[seat]]}"] if seat in chosen else []
        )

    def _entry(self, seat: int) -> str:
        if seat not in self.entries:
            lines, earlier = self.choice(seat, self.chosen), None
            if self.before is not None:
                earlier = self.before._view(seat)
                if not self.game.is_mid_move:
                    lines.append(f"move: {_text(self.game.last_move)}")
            if changes := "; ".join(_changes("", earlier, self._view(seat))):
                lines.append(changes)
            self.entries[seat] = "\n".join(lines)
        return self.entries[seat]

    def _view(self, seat: int) -> Any:
        if seat not in self.views:
            self.views[seat] = self.game.view(seat)
        return self.views[seat]

    def resampled(self, seat: int, seed: int) -> Self:
        """The other seats' accounts begin anew: their true ones would give their cards away."""
        return type(self)(self.game.resample(seat, seed), entries={seat: self.account(seat)})

    def __reduce__(self) -> tuple[Any, ...]:
        accounts = {seat: self.account(seat) for seat in range(self.game.num_players)}
        return type(self), (self.game, None, {}, accounts)


@dataclass(frozen=True, eq=False)
class Node:
    """All that a state holds. OpenSpiel clones a state by a deep copy, which this makes free."""

    deal: bytes = b""  # chance's first outcomes
    now: Moment | None = None  # once they have dealt
    waiting: Mapping[int, int] | None = None  # by seat, actions whose result is up to chance
    rewards: tuple[float, ...] = ()
    returns: tuple[float, ...] = ()

    def after(self, game: BaseGame[Any, Any], chosen: Mapping[int, int], paid: list[float]) -> Self:
        returns = tuple(a + b for a, b in zip(self.returns, paid, strict=True))
        now = Moment(game, self.now, chosen)
        return replace(self, now=now, waiting=None, rewards=tuple(paid), returns=returns)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def _changes(name: str, old: Any, new: Any) -> Iterator[str]:
    """The parts of a view that differ, as in `hands.1.up=red blue`."""
    if old == new:
        return
    if is_dataclass(new) and type(new).__str__ is object.__str__:  # a move has its notation
        for key, value in vars(new).items():
            if key not in _NOT_NEWS:
                yield from _changes(f"{name}.{key}", getattr(old, key, None), value)
    elif isinstance(new, tuple) and new and is_dataclass(new[0]):
        if old is None or len(old) != len(new):
            old = (None,) * len(new)
            yield f"{name[1:]}={len(new)}"
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _changes(f"{name}.{index}", *pair)
    else:
        yield f"{name[1:]}={_text(new)}"


def _text(value: Any) -> str:
    if type(value) in (tuple, list):
        return " ".join("?" if each is None else str(each) for each in value)
    return str(value)
