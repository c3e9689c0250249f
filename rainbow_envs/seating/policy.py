"""What a policy is, and the one place that calls one."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from importlib.metadata import entry_points
from typing import Any, NamedTuple, Protocol

import numpy as np

from rainbow_envs.core.batch import Batch, keep_history
from rainbow_envs.core.game import BaseGame, view_with_history
from rainbow_envs.core.history import MAX_HISTORY
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.assessment import (
    Assessment,
    can_assess,
    checked_type,
    completed,
    only_chosen,
    renumbered,
)
from rainbow_envs.seating.mixture import READS_NO_OBSERVATION, Mixture
from rainbow_envs.seating.wanted import NOWHERE, WantedArrays, history_wanted, wanted_options
from rainbow_envs.support.checks import one_or_more, shown, whole_number
from rainbow_envs.support.errors import InputError, PolicyError

MAX_MEMORY_SIZE = 1 << 16
MAX_MEMORY_BYTES = 2 << 30  # of one policy, over all its seats
#: An exit counts, or a policy could end the program with the status of success.
POLICY_FAILURES = (Exception, SystemExit)
#: The optional attributes that change how a policy is called.
TRAITS = ("seed", "memory_size", "wants_observation", "wants_history", *READS_NO_OBSERVATION)
#: The seated policy that is choosing now, for any policy that it calls in turn.
BEING_ASKED: ContextVar[object] = ContextVar("BEING_ASKED", default=None)


class Policy(Protocol):
    """Any callable from a batch of observations and masks to one legal action a row.

    Each row is one seat in one game. A policy may also have these attributes:

    - `seed(seed)` is called before play, with a seed that says nothing about the deals. It has 63
      bits; if the policy refuses that with a `ValueError`, it is given 32.
    - `check_table(spec, options)` is called before play, and may refuse the game, warn, or
      return another policy to play at this table.
    - `memory_size = n` adds a third argument: `n` floats a row, to edit in place. They are kept
      for that seat until its game ends, and start at zero.
    - `wants_observation = {"history": 8, "pad_to": 8, "memory": False}`, or any part of that, gives
      it the observations, masks and actions of those options, whatever the table's are. In
      Bunny Bop it may also name `foresight`.
    - `wants_views = True` replaces the observations with a list of views.
    - `wants_games = True` replaces them with `(game, seat)` pairs for a search, each game
      resampled for its seat with seed 0.
    - `wants_history = k` gives its views the last `k` moves, even at a table that shows fewer.
    - `cheats = True` replaces them with the true games. Reports label such a policy.
    - `assess(...)` takes the arguments of a call, and is called in its place by an analysis, a
      dataset or a run that it teaches. It returns an `Assessment`.
    """

    def __call__(self, observations: Any, masks: Array, /) -> Any: ...


class Seated(NamedTuple):
    game: BaseGame[Any, Any]
    seat: int


class RandomPolicy:
    """Uniform over the legal actions."""

    def __init__(self) -> None:
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, observations: Array, masks: Array) -> Array:
        legal, width = (masks != 0).ravel().nonzero()[0], masks.shape[1]  # quick only if flat
        if len(masks) == 1:  # the same draw, without the cost of an array of limits
            return np.asarray(legal[self._rng.integers(len(legal)), None])
        edges = legal.searchsorted(np.arange(0, masks.size + 1, width))
        return np.asarray(legal[edges[:-1] + self._rng.integers(edges[1:] - edges[:-1])] % width)

    def assess(self, observations: Array, masks: Array) -> Assessment:
        return Assessment(self(observations, masks), masks / masks.sum(axis=1, keepdims=True))


class Pool:
    """Policies by name, from which each of the other seats is drawn."""

    def __init__(self, name: str, members: Mapping[str, Policy]) -> None:
        self.__name__, self.members = name, dict(members)

    def __call__(self, observations: Any, masks: Array) -> Any:
        raise self.refusal()

    def refusal(self) -> InputError:
        names = ", ".join(self.members)
        return InputError(f"{self.__name__} is a pool, and one policy is needed here: {names}")


def members_of(policy: Policy) -> list[Policy]:
    return list(policy.members.values()) if isinstance(policy, Pool) else [policy]


def resolve_policy(policy: object, spec: GameSpec, options: BaseOptions) -> Policy:
    """A policy, any name that `rainbow_agents.load_policy` knows, or a mixture's weights."""
    if isinstance(policy, Mapping | Mixture):
        mixture = policy if isinstance(policy, Mixture) else Mixture(policy)
        return mixture.loaded(lambda each: evenly_mixed(resolve_policy(each, spec, options)))
    if callable(policy):
        if callable(check_table := getattr(policy, "check_table", None)):
            stand_in = check_table(spec, options)
            return stand_in if callable(stand_in) else policy
        return policy
    if not isinstance(policy, str) and not hasattr(policy, "__fspath__"):
        raise InputError(f"a policy is a callable or a name, not {shown(policy)}")
    loaded: Policy = from_agents("load_policy")(policy, spec.id, **options.to_dict())
    return loaded


def from_agents(name: str) -> Callable[..., Any]:
    """What `rainbow_agents` declares as this entry point, since the envs do not import it."""
    for entry in entry_points(group="rainbow_envs", name=name):
        found: Callable[..., Any] = entry.load()
        return found
    raise InputError("policies have names only once the package is installed: pip install .")


def evenly_mixed(policy: Policy) -> Policy:
    if not isinstance(policy, Pool):
        return policy
    members = policy.members
    return Mixture(dict.fromkeys(members, 1)).loaded(members.__getitem__)


def resolve_pool(policies: object, spec: GameSpec, options: BaseOptions) -> list[Policy]:
    if not (pool := one_or_more(policies)):
        raise InputError("the list of policies for the other seats is empty; name at least one")
    return [member for each in pool for member in members_of(resolve_policy(each, spec, options))]


class SeatedPolicy:
    """A policy at a batch's tables, with its memory for every seat."""

    _arrays: WantedArrays | None = None  # unless they are the table's
    _members: Sequence["SeatedPolicy"] = ()  # of a mixture, whose memory holds theirs

    def __init__(self, policy: Policy, batch: Batch) -> None:
        if isinstance(policy, Pool):
            raise policy.refusal()
        self.policy = policy
        size = whole_number(getattr(policy, "memory_size", 0), "memory_size", 0, MAX_MEMORY_SIZE)
        shape = batch.num_envs, batch.options.num_players, size
        if (needed := math.prod(shape) * np.dtype(np.float32).itemsize) > MAX_MEMORY_BYTES:
            raise InputError(
                f"a memory_size of {size:,} in {batch.num_envs:,} games takes {needed >> 20:,} MB, "
                f"and the limit is {MAX_MEMORY_BYTES >> 20:,} MB; lower memory_size or num_envs"
            )
        self.memory = np.zeros(shape, np.float32)
        wanted = getattr(policy, "wants_history", 0)
        self.history = whole_number(wanted, "wants_history", 0, MAX_HISTORY)
        if (own := wanted_options(policy, batch.options)) != batch.options:
            if any(getattr(policy, trait, False) for trait in READS_NO_OBSERVATION):
                raise InputError(
                    "wants_observation is for a policy of observations; "
                    "one of views or games may set wants_history"
                )
            self._arrays = WantedArrays(batch, own)
        if history_wanted(policy, batch.options):
            keep_history(batch)
        if isinstance(policy, Mixture):
            self._members = [SeatedPolicy(member, batch) for member in policy.members.values()]

    def seed(self, seed: int) -> None:
        if not callable(seed_policy := getattr(self.policy, "seed", None)):
            return
        try:
            try:
                seed_policy(seed)
            except (ValueError, OverflowError):  # `np.random.seed` and its like take 32 bits
                seed_policy(seed % 2**32)
        except POLICY_FAILURES as error:
            raise PolicyError(f"the policy's seed() {failure(error)}") from error

    def act(self, batch: Batch, games: Array, seats: Array, seen: Any, masks: Array) -> Array:
        """One checked action for each `seats[i]` in `games[i]`."""
        memory = self.memory[games, seats]
        actions = self._choose(batch, games, seats, seen, masks, memory)
        self.memory[games, seats] = memory
        return actions

    def _choose(
        self, batch: Batch, games: Array, seats: Array, seen: Any, masks: Array, memory: Array
    ) -> Array:
        if isinstance(self.policy, Mixture):
            asked = games, seats, seen, masks

            def ask(index: int, rows: Array, own: Array) -> Array:
                games, seats, seen, masks = (array[rows] for array in asked)
                return self._members[index]._choose(batch, games, seats, seen, masks, own)

            return self.policy.play(memory, ask)
        seen, masks = self._inputs(batch, games, seats, seen, masks)
        try:
            answer = self._call(seen, masks, memory)
        except POLICY_FAILURES as error:
            game = int(games[self._failing_row(seen, masks, memory)])
            raise PolicyError(f"the policy {failure(error)}", game) from error
        numbers = np.arange(masks.shape[1]) if self._arrays is None else self._arrays.actions
        return _checked(answer, numbers, batch, games, seats, masks)

    def assess(
        self, batch: Batch, games: Array, seats: Array, seen: Any, masks: Array
    ) -> Assessment:
        """`act`, with all else that the policy gives. No field is `None`."""
        memory = self.memory[games, seats]
        found = self._assess(batch, games, seats, seen, masks, memory)
        self.memory[games, seats] = memory
        return found

    def _assess(
        self, batch: Batch, games: Array, seats: Array, seen: Any, masks: Array, memory: Array
    ) -> Assessment:
        asked, width = (games, seats, seen, masks), masks.shape[1]
        if isinstance(self.policy, Mixture):
            found = only_chosen(np.zeros(len(games), np.int64), width)

            def ask(index: int, rows: Array, own: Array) -> Any:
                games, seats, seen, masks = (array[rows] for array in asked)
                part = self._members[index]._assess(batch, games, seats, seen, masks, own)
                for whole, array in zip(found, part, strict=True):
                    whole[rows] = array
                return part.actions

            self.policy.play(memory, ask)
            return found
        if not can_assess(self.policy):
            return only_chosen(self._choose(batch, *asked, memory), width)
        seen, masks = self._inputs(batch, *asked)
        numbers = np.arange(width) if self._arrays is None else self._arrays.actions
        try:
            given = self._call(seen, masks, memory, assesses=True)
            actions = np.asarray(given.actions)
        except POLICY_FAILURES as error:
            raise PolicyError(f"the policy's assess() {failure(error)}", int(games[0])) from error
        _checked(actions, numbers, batch, games, seats, masks)
        try:
            found = completed(given._replace(actions=actions.astype(np.int64)), masks)
        except InputError as error:
            raise PolicyError(f"the policy's {error}", int(games[0])) from None
        return found if self._arrays is None else renumbered(found, numbers, width)

    def _inputs(
        self, batch: Batch, games: Array, seats: Array, seen: Any, masks: Array
    ) -> tuple[Any, Array]:
        """What the policy asks for, in place of the table's observations and masks."""
        cheats = getattr(self.policy, "cheats", False)
        if getattr(self.policy, "wants_games", False):
            seen = [
                Seated(batch.game(game) if cheats else batch.game(game).resample(seat, 0), seat)
                for game, seat in zip(games.tolist(), seats.tolist(), strict=True)
            ]
        elif cheats:
            seen = [batch.game(game) for game in games]
        elif getattr(self.policy, "wants_views", False):
            seen = [
                self._view(batch.game(game), seat) for game, seat in zip(games, seats, strict=True)
            ]
        elif self._arrays is not None:
            seen, masks = self._arrays.observations(batch, games, seats), self._arrays.masks(masks)
        return seen, masks

    def drop_plans(self, games: Array, seats: Array) -> None:
        """A search remembers how it would finish its move. These seats have begun another."""
        if isinstance(self.policy, Mixture):
            searches = [_keeps_plans(each.policy) for each in self._members]
            has_plan = np.array([False, *searches])[self.memory[games, seats, 0].astype(int)]
            self.memory[games[has_plan], seats[has_plan], 1:] = 0
        elif _keeps_plans(self.policy):
            self.memory[games, seats] = 0

    def _view(self, game: BaseGame[Any, Any], seat: int) -> Any:
        if self.history > game.options.history:
            return view_with_history(game, seat, self.history)
        return game.view(seat)

    def _call(self, seen: Any, masks: Array, memory: Array, assesses: bool = False) -> Any:
        before = BEING_ASKED.set(self.policy)
        try:
            # A copy, so that a policy which edits its mask cannot make an illegal action pass.
            given = seen, masks.copy(), *([memory] if memory.size else [])
            if assesses:
                return checked_type(self.policy.assess(*given))  # type: ignore[attr-defined]
            return np.asarray(self.policy(*given))
        finally:
            BEING_ASKED.reset(before)

    def _failing_row(self, seen: Any, masks: Array, memory: Array) -> int:
        """The first row that fails on its own too, or else the first row."""
        for row in range(len(masks)):
            try:
                self._call(seen[row : row + 1], masks[row : row + 1], memory[row : row + 1])
            except POLICY_FAILURES:
                return row
        return 0


def _keeps_plans(policy: Policy) -> bool:
    """A search's memory is taken for its plan, unless it says that it holds something else."""
    return bool(getattr(policy, "keeps_plans", getattr(policy, "wants_games", False)))


def failure(error: BaseException) -> str:
    """What a user's code did, as the end of a sentence."""
    if isinstance(error, SystemExit):
        return f"called sys.exit({shown(error.code)})"
    return f"raised {type(error).__name__}: {error}"


def _checked(
    actions: Array, numbers: Array, batch: Batch, games: Array, seats: Array, masks: Array
) -> Array:
    """The actions as the table numbers them."""
    if actions.dtype.kind not in "iu" or actions.shape != games.shape:
        raise PolicyError(
            f"the policy must return {len(games)} whole numbers, one a row, "
            f"not {actions.dtype} of shape {actions.shape}",
            int(games[0]),
        )
    wrapped = actions.astype(np.int64) % masks.shape[1]
    in_space = wrapped == actions
    is_legal = masks[np.arange(len(masks)), wrapped] & in_space
    if np.count_nonzero(is_legal) == len(masks):
        return np.asarray(numbers[wrapped])
    row = int(is_legal.argmin())
    game, action = int(games[row]), int(actions[row])
    reason = f"action {action} is outside 0 to {masks.shape[1] - 1}"
    if in_space[row] and numbers[action] == NOWHERE:
        reason = f"action {action} names a seat or a place that this table lacks"
    elif in_space[row]:
        reason = batch.game(game).why_illegal(int(seats[row]), int(numbers[action]))
    raise PolicyError(f"the policy in seat {seats[row]} chose an illegal move: {reason}", game)
