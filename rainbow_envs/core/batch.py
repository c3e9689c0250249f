"""Thousands of games stepped in one compiled call."""

import copy
import functools
import threading
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeAlias, cast

import numpy as np

from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.game import BaseGame, checked_action, game_at
from rainbow_envs.core.house_rules import check_house_rules, house_rules
from rainbow_envs.core.kernels import legal_bits_for
from rainbow_envs.core.outputs import Outputs
from rainbow_envs.core.outputs import Step as Step
from rainbow_envs.core.record import PLAYING, Array
from rainbow_envs.core.rng import MAX_SEED, checked_seed, derive_seed, mix, next_seed
from rainbow_envs.core.stepping import stepper_for
from rainbow_envs.jit.compiling import Function
from rainbow_envs.jit.threads import Team
from rainbow_envs.support.checks import (
    as_array,
    described,
    flag,
    format_version,
    items,
    whole_number,
)
from rainbow_envs.support.errors import IllegalMoveError, InputError, ResetNeededError

MAX_ENVS = 1 << 20
MAX_THREADS = 256
PICKLE_VERSION = 2

Seeds: TypeAlias = int | Sequence[int] | None


def _locked(method: Function) -> Function:
    """Kernels release the GIL, so two threads in one batch would tear its records."""

    @functools.wraps(method)
    def call(self: "Batch", *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            return method(self, *args, **kwargs)

    return cast(Function, call)


class BaseBatch:
    """The settings and the checks of a batch, on whichever device it plays."""

    def __init__(
        self,
        game: str,
        num_envs: int,
        seed: Seeds,
        threads: int,
        auto_reset: bool,
        options: dict[str, Any],
    ) -> None:
        self.spec = find_game(game)
        self.options = self.spec.options_type.from_dict(options)
        self.encoding = self.spec.encoding(self.options)
        self.num_envs = whole_number(num_envs, "num_envs", 1, MAX_ENVS)
        self.threads = whole_number(threads, "threads", 1, MAX_THREADS)
        self.auto_reset = flag(auto_reset, "auto_reset")
        self._first_seed: Seeds = checked_seeds(seed, self.num_envs)  # until the first reset
        self._slots = (self.num_envs, self.spec.num_actors(self.options))
        #: The shape of `step`'s actions.
        self.action_shape = self._slots if self.spec.simultaneous else (self.num_envs,)

    def _require_reset(self) -> None:
        if self._first_seed is not None:
            raise ResetNeededError("call reset() before using the batch")

    def _require_action_shape(self, actions: Any) -> None:
        if actions.dtype.kind not in "iu" or actions.shape != self.action_shape:
            wanted = f"actions must be whole numbers of shape {self.action_shape}"
            raise IllegalMoveError(f"{wanted}, not {described(actions)}")

    def _checked_seats(self, games: Any, seats: Any) -> tuple[Array, Array]:
        games = checked_indices(games, "games", self.num_envs)
        seats = checked_indices(seats, "seats", self.options.num_players)
        if len(games) != len(seats):
            raise InputError(f"give one seat a game, not {len(seats)} for {len(games)}")
        return games, seats

    def _why_illegal(self, game: BaseGame[Any, Any], actions: Iterable[int]) -> str:
        try:
            game.step([checked_action(action, self.encoding.num_actions) for action in actions])
        except IllegalMoveError as error:
            return str(error)
        raise AssertionError("the batch and the game disagree about a move")


class Batch(BaseBatch):
    """Many games that are stepped together on the CPU. Make one with `make_batch`.

    Game `i` plays what an env plays after `reset(seed=seed + i)`.

    Args:
        seed: The seed of the first `reset`, or a list with one for each game. `None` draws one.

    Attributes:
        num_envs: The number of games.
        options: The games' options.
        encoding: The `Encoding`, which names the entries of the observations and the actions.
        action_shape: The shape of `step`'s actions: `(num_envs,)`, or `(num_envs, num_players)`
            where all seats move at once.
    """

    def __init__(
        self,
        game: str,
        num_envs: int = 1024,
        *,
        seed: Seeds = None,
        threads: int = 1,
        auto_reset: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(game, num_envs, seed, threads, auto_reset, options)
        self._lock = threading.RLock()
        self._kernels = self.spec.kernels
        self._blank = self.spec.blank_state(self.options)
        self._states = np.repeat(self._blank, self.num_envs)
        self._stepper = stepper_for(self.spec, self.options, self._blank.dtype)
        self._legal = legal_bits_for(self.encoding.num_actions, *self._slots)
        self._everywhere = np.ones(self.num_envs, bool)
        self._sampler_key = np.zeros(1, np.uint64)
        self._sampled: Array | None = None  # drawn during the last step, on every thread
        self._is_sampling = False
        self._outputs = Outputs(self.encoding, *self._slots, self.spec.simultaneous)
        self._team = Team(self.num_envs)

    # Starting games

    @_locked
    def reset(self, seed: Seeds = None, *, positions: Any = None) -> Step:
        """Start a new game in every row, and return the first `Step`.

        Args:
            seed: One seed, from which game `i` gets `seed + i`, or a list with one for each game.
                With `None`, each game goes on to its next deal.
            positions: A `Game` or a position to start from, for each game or one for all. They keep
                their own generators, so use `resample` to make copies differ.
        """
        if positions is None:
            seed = self._first_seed if seed is None else seed
            seeds = None if seed is None else seed_array(seed, self.num_envs)
            self._deal(np.arange(self.num_envs), seeds)
        elif seed is not None:
            raise InputError("give a seed or positions, not both: resample(player, seed) reseeds")
        else:
            self._load(positions)
        return self._begin()

    @_locked
    def restart(self, where: Array) -> Step:
        """Deal the next game in some rows, as is needed with `auto_reset=False`.

        Args:
            where: A boolean for each game, which is true to deal it again.
        """
        self._require_reset()
        self._deal(np.flatnonzero(checked_where(where, self.num_envs)), None)
        return self.observe()

    @_locked
    def resample(self, player: int, seed: Seeds = None) -> Step:
        """Deal again, in every game, the cards that one seat cannot see.

        Args:
            seed: Game `i` becomes its own `resample(player, seed + i)`. A list has one seed for
                each game, and `None` draws one.
        """
        self._require_reset()
        seat = whole_number(player, "player", 0, self.options.num_players - 1)
        self._kernels.resample(self._states, seat, seed_array(seed, self.num_envs))
        return self._begin()

    def _deal(self, games: Array, seeds: Array | None) -> None:
        if seeds is None:
            seeds = np.array([next_seed(s) for s in self._states["seed"][games]], np.uint64)
        self._kernels.deal_games(self._states, games, seeds, self._blank)

    def _load(self, positions: Any) -> None:
        is_one = isinstance(positions, BaseGame | Mapping)
        positions = [positions] if is_one else items(positions, "positions", 1, MAX_ENVS)
        if len(positions) not in (1, self.num_envs):
            raise InputError(f"give 1 or {self.num_envs} positions, not {len(positions)}")
        games = [game_at(each, self.spec, self.options, n) for n, each in enumerate(positions)]
        for index, game in enumerate(games):
            copy_records(game._states, self._states[index : None if len(games) == 1 else index + 1])
        self._states["logs_moves"] = self._blank["logs_moves"]

    def _begin(self) -> Step:
        self._first_seed = None
        self._sampler_key[0] = derive_seed("sampler", int(self._states["seed"][0]))
        return self.observe()

    # Playing

    @_locked
    def step(self, actions: Any, *, where: Array | None = None, out: Step | None = None) -> Step:
        """Play one step of every game. If any action is illegal, no game changes.

        Args:
            actions: Integers of shape `action_shape`. A game that is over ignores its own.
            where: A boolean for each game, which is false to leave it as it is. `None` steps all.
            out: An earlier `Step` to write over. Without it, no array that you hold is written to.
        """
        self._require_reset()
        stepped = self._everywhere if where is None else checked_where(where, self.num_envs)
        if not self.auto_reset:
            stepped = stepped & (self._states["status"] == PLAYING)
        return self._run(self._checked_actions(actions), stepped, out)

    @_locked
    def observe(self) -> Step:
        """The `Step` of the games as they stand, with no reward."""
        self._require_reset()
        return self._run(np.zeros(self._slots, np.int64), ~self._everywhere, None)

    @_locked
    def sample_actions(self) -> Array:
        """Uniformly random legal actions, drawn without touching the games' own generators."""
        self._require_reset()
        actions, self._sampled, self._is_sampling = self._sampled, None, True
        if actions is None:
            actions = np.empty(self._slots, np.int64)
            self._kernels.sample(self._legal, self._sampler_key, actions)
        self._sampler_key[0] = mix(self._sampler_key[0])
        return actions.reshape(self.action_shape)

    def synchronize(self) -> None:
        """Wait for the GPU. On the CPU it does nothing, so that one loop serves both devices."""

    def _run(self, actions: Array, stepped: Array, out: Step | None) -> Step:
        step, arrays = self._outputs.new() if out is None else self._outputs.given(out)
        # A caller who just sampled will sample again, and that is cheapest while stepping.
        sampled = np.empty(self._slots if self._is_sampling else (0, 0), np.int64)
        self._sampled, self._is_sampling = None, False
        copied = np.empty_like(actions)
        games = self._states, self._blank, self._legal, actions, copied, stepped
        rest = self.auto_reset, self._sampler_key, sampled, *arrays
        if not self._team.run(self._stepper.kernel_for(self.num_envs), self.threads, *games, *rest):
            raise self._refusal(copied, stepped)
        self._sampled = sampled if len(sampled) else None
        return step

    def _refusal(self, actions: Array, stepped: Array) -> IllegalMoveError:
        masks = np.unpackbits(self._legal, axis=2, bitorder="little")
        is_in_space = (actions >= 0) & (actions < self.encoding.num_actions)
        chosen = np.take_along_axis(masks, (actions * is_in_space)[..., None], 2)[..., 0]
        game = int(np.argmax(stepped & ~(is_in_space & chosen).all(axis=1)))
        reason = self._why_illegal(self.game(game), actions[game])
        return IllegalMoveError(f"game {game}: {reason}")

    # Looking

    @_locked
    def game(self, index: int) -> BaseGame[Any, Any]:
        """A copy of one game, as a `Game`.

        Args:
            index: Its row in the batch.
        """
        self._require_reset()
        index = whole_number(index, "the game's index", 0, self.num_envs - 1)
        states = self._states[index : index + 1].copy()
        return cast(BaseGame[Any, Any], self.spec.game_type._over(self.options, states))

    @_locked
    def observe_seats(self, games: Any, seats: Any) -> Array:
        """The observations of some seats, whether or not it is their turn.

        Args:
            games: A list of rows of the batch.
            seats: The seat to observe in each of those games.
        """
        self._require_reset()
        games, seats = self._checked_seats(games, seats)
        out = np.empty((len(games), self.encoding.observation.size), np.int8)
        self._kernels.observe_seats(self._states, games, seats, out)
        return out

    @_locked
    def state(self) -> Array:
        """Each game's whole table, hidden cards included, for a centralized critic."""
        self._require_reset()
        out = np.empty((self.num_envs, self.encoding.state.size), np.int8)
        self._kernels.write_states(self._states, out)
        return out

    @property
    @_locked
    def scores(self) -> Array:
        """The true score of each seat in each game."""
        self._require_reset()
        out = np.empty((self.num_envs, self.options.num_players), np.int8)
        self._kernels.write_scores(self._states, out)
        return out

    # Checks: compiled code trusts whatever gets past these

    def _checked_actions(self, actions: Any) -> Array:
        actions = as_array(actions)
        self._require_action_shape(actions)
        table = np.ascontiguousarray(actions, np.int64).reshape(self._slots)
        return table if table.flags.carray else table.copy()  # or it would compile anew

    # Copies

    def clone(self) -> Self:
        """An independent copy that goes on identically."""
        return copy.deepcopy(self)

    __copy__ = clone

    @_locked
    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": PICKLE_VERSION,
            "game": self.spec.id,
            "options": self.options.to_dict(),
            "threads": self.threads,
            "auto_reset": self.auto_reset,
            "first_seed": self._first_seed,
            "sampler_key": int(self._sampler_key[0]),
            "states": self._states.copy(),
            "checksum": _checksum(self._states),
            "house_rules": house_rules(self.spec, self.options),
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        format_version(saved["version"], "the pickled batch", PICKLE_VERSION)
        settings = {name: saved[name] for name in ("threads", "auto_reset")} | saved["options"]
        Batch.__init__(self, saved["game"], len(saved["states"]), **settings)
        check_house_rules(saved.get("house_rules"), self.spec, self.options, "the pickled batch")
        if saved["version"] > 1 and saved["checksum"] != _checksum(saved["states"]):
            raise InputError("the pickled batch is damaged: its games do not match their checksum")
        if saved["version"] > 1 and saved["states"]["logs_moves"].any():
            keep_history(self)
        copy_records(saved["states"], self._states)
        self._first_seed = saved["first_seed"]
        self._sampler_key[0] = saved["sampler_key"]
        if self._first_seed is None:
            self.observe()  # finds the legal actions again


def records_of(batch: Batch) -> Array:
    """The unchecked way into a batch, for searches and trainers. Keep to the batch's options."""
    return batch._states


def keep_history(batch: Batch) -> None:
    """Log the moves from here on, for `view_with_history`. Observations stay as they are."""
    if not batch._blank["logs_moves"][0]:
        batch._blank = batch.spec.blank_state(replace(batch.options, history=1))
        batch._blank["history"] = 0
        before, batch._states = batch._states, np.repeat(batch._blank, batch.num_envs)
        copy_records(before, batch._states)
        batch._states["logs_moves"] = True
        batch._stepper = stepper_for(batch.spec, batch.options, batch._blank.dtype)


def copy_records(source: Array, target: Array) -> None:
    """Copy records. A field that the source lacks, as an older one may, stays as it is."""
    if source.dtype == target.dtype:
        target[:] = source
        return
    for name in source.dtype.names or ():
        if source.dtype[name].shape == target.dtype[name].shape:
            target[name] = source[name]
        else:  # it has grown, or is a `past` that the target has no room for
            target[name] = 0
            if source.dtype[name].shape < target.dtype[name].shape:
                target[name][:, : source[name].shape[1]] = source[name]


def _checksum(states: Array) -> list[int]:
    return [zlib.crc32(states[name].tobytes()) for name in states.dtype.names or ()]


def checked_where(given: Any, num_envs: int) -> Array:
    where = as_array(given).copy()
    if where.dtype != bool or where.shape != (num_envs,):
        raise InputError(f"where must be {num_envs} booleans, not {described(where)}")
    return where


def checked_indices(values: Any, name: str, limit: int) -> Array:
    array = as_array(values)
    is_list = array.ndim == 1 and (array.dtype.kind in "iu" or not array.size)
    if not is_list or not np.all((array >= 0) & (array < limit)):
        raise InputError(f"{name} must be a list of whole numbers from 0 to {limit - 1}")
    return array.astype(np.int64)


def checked_seeds(seed: Any, num_envs: int) -> int | list[int]:
    if not isinstance(seed, Sequence) and np.ndim(seed) == 0:
        return checked_seed(seed)
    seeds = items(seed, "seed (one a game)", num_envs, num_envs)
    return [whole_number(one, "each seed", 0, MAX_SEED) for one in seeds]


def play_with(batch: Batch, kernel: Any, *args: Any) -> None:
    """Have another kernel than `step_many` play the games. It keeps their legal bits current."""
    with batch._lock:
        games, batch._sampled = (batch._states, batch._blank, batch._legal), None
        batch._team.run(kernel, batch.threads, *games, *args)


def seed_array(seed: Seeds, num_envs: int) -> Array:
    seeds = np.array(checked_seeds(seed, num_envs), np.uint64)
    return seeds if seeds.ndim else seeds + np.arange(num_envs, dtype=np.uint64)
