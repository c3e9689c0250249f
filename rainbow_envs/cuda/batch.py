"""A batch whose games live on a GPU. It plays exactly what `Batch` plays."""

import copy
import functools
import weakref
from itertools import combinations
from typing import Any, Self, cast

import numpy as np

from rainbow_envs.core.batch import (
    BaseBatch,
    Batch,
    Seeds,
    Step,
    records_of,
    seed_array,
)
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.kernels import legal_bits_for
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.cuda import kernels as cuda_kernels
from rainbow_envs.jit.compiling import Function
from rainbow_envs.jit.cuda import arrays
from rainbow_envs.jit.cuda.arrays import DeviceArray
from rainbow_envs.jit.cuda.driver import stream_number
from rainbow_envs.jit.cuda.launching import as_table, open_gpu
from rainbow_envs.support.checks import as_array, described, shown, whole_number
from rainbow_envs.support.errors import IllegalMoveError, InputError


def _on_gpu(method: Function) -> Function:
    @functools.wraps(method)
    def call(self: "CudaBatch", *args: Any, **kwargs: Any) -> Any:
        with self._gpu:
            return method(self, *args, **kwargs)

    return cast(Function, call)


class CudaBatch(BaseBatch):
    """Made by `make_batch(device="cuda")`. It has the methods of `Batch`, on device arrays."""

    def __init__(
        self,
        game: str,
        num_envs: int,
        index: int | None,
        /,
        *,
        seed: Seeds = None,
        threads: int = 1,
        auto_reset: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(game, num_envs, seed, threads, auto_reset, options)
        games = self.num_envs
        self._kernels = cuda_kernels.kernels_for(self.spec.title, self.spec.rules)
        blank = self.spec.blank_state(self.options)
        self._host_record, self._record = blank.dtype, cuda_kernels.padded(blank.dtype)
        legal = legal_bits_for(self.encoding.num_actions)
        # These never move, so a captured graph stays good through every reset.
        with open_gpu(index) as gpu:
            self._gpu, self.device = gpu, f"cuda:{gpu.index}"
            self._blank = arrays.to_device(gpu, _as_records(blank, self._record))
            self._states = arrays.zeros(gpu, (games,), self._record)
            self._legal = arrays.zeros(gpu, (*self._slots, len(legal)), legal.dtype)
            self._sampler_keys = arrays.zeros(gpu, (games,), np.uint64)
            self._no_seeds = arrays.empty(gpu, (0,), np.uint64)
            self._no_actions = arrays.zeros(gpu, self._slots, np.int64)
            self._everywhere = as_table(gpu, np.ones(games, bool), bool)
            self._nowhere = arrays.zeros(gpu, (games, 1), bool)
            self._refusals = arrays.zeros(gpu, (cuda_kernels.REFUSALS_SIZE,), np.int64)
            self._refused = arrays.zeros(gpu, (1,), self._record)
            gpu.wait()  # so that the first call may come on any stream
        gpu.watcher = weakref.WeakMethod(self._raise_if_refused)
        self._last_out: tuple[Step, tuple[DeviceArray, ...]] | None = None

    @property
    def stream(self) -> Any:
        """The stream to work on. `None` follows the current stream of torch or CuPy."""
        return self._gpu.chosen_stream

    @stream.setter
    def stream(self, stream: Any) -> None:
        if stream is not None:
            stream_number(stream)
        self._gpu.chosen_stream = stream

    @_on_gpu
    def synchronize(self) -> None:
        """Wait for the device, and raise if an action was illegal since the last wait."""
        self._gpu.wait()

    # Starting games

    @_on_gpu
    def reset(self, seed: Seeds = None, *, positions: Any = None) -> Step:
        """As `Batch.reset`. It waits for the device."""
        self.synchronize()
        if positions is None:
            seed = self._first_seed if seed is None else seed
            self._deal(self._everywhere, self._no_seeds if seed is None else self._seeds(seed))
        else:
            host = self._host_batch()
            host.reset(seed, positions=positions)
            arrays.upload(_as_records(records_of(host), self._record), self._states)
        return self._begin()

    @_on_gpu
    def restart(self, where: Any) -> Step:
        """Deal the next game wherever `where` is true."""
        self._require_reset()
        self._deal(self._checked_where(where), self._no_seeds)
        return self.observe()

    @_on_gpu
    def resample(self, player: int, seed: Seeds = None) -> Step:
        """Replace game `i` with its own `Game.resample(player, seed + i)`. It waits."""
        self._require_reset()
        seat = whole_number(player, "player", 0, self.options.num_players - 1)
        self.synchronize()
        self._kernels.resample(self._gpu, self.num_envs, self._states, seat, self._seeds(seed))
        return self._begin()

    def _seeds(self, seed: Seeds) -> DeviceArray:
        return arrays.to_device(self._gpu, seed_array(seed, self.num_envs))

    def _deal(self, where: DeviceArray, seeds: DeviceArray) -> None:
        self._kernels.deal_games(self._gpu, self.num_envs, self._states, self._blank, where, seeds)

    def _begin(self) -> Step:
        self._first_seed = None
        self.synchronize()
        self._set_sampler(derive_seed("sampler", int(arrays.download(self._states, 0)["seed"][0])))
        return self.observe()

    def _set_sampler(self, key: int) -> None:
        arrays.upload(np.full(self.num_envs, key, np.uint64), self._sampler_keys)

    # Playing

    @_on_gpu
    def step(self, actions: Any, *, where: Any = None, out: Step | None = None) -> Step:
        """As `Batch.step`, without waiting for the device.

        A game with an illegal action stands still while the others play, and the next call that
        waits raises the error.
        """
        self._require_reset()
        stepped = self._everywhere if where is None else self._checked_where(where)
        return self._run(self._checked_actions(actions), stepped, out)

    @_on_gpu
    def observe(self) -> Step:
        """The games as they stand, with no reward."""
        self._require_reset()
        return self._run(self._no_actions, self._nowhere, None)

    @_on_gpu
    def sample_actions(self) -> DeviceArray:
        """Uniform legal actions, from a generator apart from the games' own."""
        self._require_reset()
        actions = arrays.empty(self._gpu, self.action_shape, np.int64)
        table = as_table(self._gpu, actions, np.int64)
        cuda_kernels.sample(self._gpu, self.num_envs, self._legal, self._sampler_keys, table)
        return actions

    def _run(self, actions: DeviceArray, where: DeviceArray, out: Step | None) -> Step:
        step, outputs = self._new_step() if out is None else self._checked_out(out)
        games = self._states, self._blank, self._legal, self._refusals, self._refused
        staged = self._states.nbytes + self._legal.nbytes + max(a.nbytes for a in outputs[:2])
        self._kernels.step_many(
            self._gpu,
            self.num_envs,
            *(*games, int(self.auto_reset), actions, where, *outputs),
            shared_per_row=staged // self.num_envs,
        )
        return step

    @functools.cached_property
    def _step_layout(self) -> list[tuple[tuple[int, ...], np.dtype[Any], bool]]:
        """Of each array of a `Step`: its shape, its dtype, and whether it has one row an actor."""
        seen, actions = self.encoding.observation.size, self.encoding.num_actions
        by_actor, by_game = self.action_shape, (self.num_envs,)
        return [
            ((*by_actor, seen), np.dtype(np.int8), True),
            ((*by_actor, actions), np.dtype(np.int8), True),
            (by_actor, np.dtype(np.float32), True),
            (by_game, np.dtype(bool), False),
            (by_game, np.dtype(bool), False),
            (by_game, np.dtype(np.int8), False),
            (by_actor, np.dtype(np.int8), True),
            ((*by_actor, seen), np.dtype(np.int8), True),
        ]

    def _new_step(self) -> tuple[Step, tuple[DeviceArray, ...]]:
        fields = [arrays.empty(self._gpu, shape, dtype) for shape, dtype, _ in self._step_layout]
        arrays.clear(fields[-1])
        return Step._make(fields), self._with_actor_axes(fields)

    def _with_actor_axes(self, fields: list[DeviceArray]) -> tuple[DeviceArray, ...]:
        return tuple(
            arrays.with_axis(field, 1) if by_actor and not self.spec.simultaneous else field
            for field, (_, _, by_actor) in zip(fields, self._step_layout, strict=True)
        )

    # Looking

    @_on_gpu
    def game(self, index: int) -> BaseGame[Any, Any]:
        """A copy of one game, on the host. It waits for the device."""
        self._require_reset()
        index = whole_number(index, "the game's index", 0, self.num_envs - 1)
        self.synchronize()
        return self._game_in(arrays.download(self._states, index))

    def _game_in(self, record: Array) -> BaseGame[Any, Any]:
        states = _as_records(record, self._host_record)
        return cast(BaseGame[Any, Any], self.spec.game_type._over(self.options, states))

    @_on_gpu
    def observe_seats(self, games: Any, seats: Any) -> DeviceArray:
        """The observation of `seats[i]` in `games[i]`. Both lists are checked on the host."""
        self._require_reset()
        given = self._on_host(games, "games"), self._on_host(seats, "seats")
        games, seats = self._checked_seats(*given)
        out = arrays.empty(self._gpu, (len(games), self.encoding.observation.size), np.int8)
        lists = (arrays.to_device(self._gpu, each) for each in (games, seats))
        self._kernels.observe_seats(self._gpu, len(out), self._states, *lists, out)
        return out

    @_on_gpu
    def state(self) -> DeviceArray:
        """Each game's whole table, hidden cards included, for a centralized critic."""
        self._require_reset()
        size = self.encoding.state.size
        out = arrays.empty(self._gpu, (self.num_envs, size), np.int8)
        self._kernels.write_states(self._gpu, len(out), self._states, out, shared_per_row=size)
        return out

    @property
    @_on_gpu
    def scores(self) -> DeviceArray:
        """The true score of each seat in each game."""
        self._require_reset()
        out = arrays.empty(self._gpu, (self.num_envs, self.options.num_players), np.int8)
        self._kernels.write_scores(self._gpu, len(out), self._states, out)
        return out

    # Checks: compiled code trusts whatever gets past these

    def _array(self, given: Any, name: str) -> DeviceArray | Array:
        on_device = arrays.borrowed(self._gpu, given, name)
        return as_array(given) if on_device is None else on_device

    def _on_host(self, given: Any, name: str) -> Array:
        array = self._array(given, name)
        if isinstance(array, DeviceArray) and array.ndim == 1 and array.dtype.kind in "iu":
            return np.asarray(as_table(self._gpu, array, np.int64))[:, 0]
        return as_array(None if isinstance(array, DeviceArray) else array)

    def _checked_actions(self, given: Any) -> DeviceArray:
        actions = self._array(given, "actions")
        self._require_action_shape(actions)
        return as_table(self._gpu, actions, np.int64)

    def _checked_where(self, given: Any) -> DeviceArray:
        where = self._array(given, "where")
        if where.dtype != bool or where.shape != (self.num_envs,):
            wanted = f"where must be {self.num_envs} booleans"
            raise InputError(f"{wanted}, not {described(where)}")
        return as_table(self._gpu, where, bool)

    def _checked_out(self, out: Step) -> tuple[Step, tuple[DeviceArray, ...]]:
        if self._last_out is None or self._last_out[0] is not out:
            if not isinstance(out, Step):
                raise InputError(f"out must be a Step of this batch, not {shown(out)}")
            fields = {}
            for name, given, (shape, dtype, _) in zip(
                out._fields, out, self._step_layout, strict=True
            ):
                field = arrays.borrowed(self._gpu, given, f"out.{name}", to_write=True)
                is_packed = field is not None and arrays.is_packed(field)
                if field is None or (field.shape, field.dtype, is_packed) != (shape, dtype, True):
                    wanted = f"contiguous {dtype} of shape {shape} on {self.device}"
                    raise InputError(f"out.{name} must be writable, {wanted}")
                fields[name] = field
            for (name, one), (other_name, other) in combinations(fields.items(), 2):
                if arrays.overlap(one, other):
                    raise InputError(
                        f"out.{name} and out.{other_name} share memory; use two arrays"
                    )
            self._last_out = out, self._with_actor_axes(list(fields.values()))
        return self._last_out

    def _raise_if_refused(self) -> None:
        refusals = arrays.download(self._refusals).tolist()
        if not (count := refusals[cuda_kernels.COUNT]):
            return
        game = self._game_in(arrays.download(self._refused))
        arrays.clear(self._refusals)
        self._gpu.wait()  # so that the next step may come on any stream
        actions = refusals[cuda_kernels.ACTIONS :][: self._slots[1]]
        reason = self._why_illegal(game, actions)
        more = f" ({count:,} steps were refused in all)" if count > 1 else ""
        raise IllegalMoveError(f"game {refusals[cuda_kernels.GAME]}: {reason}{more}")

    # Copies, in the format of `Batch`

    def clone(self) -> Self:
        """An independent copy that goes on identically. It waits for the device."""
        twin = copy.deepcopy(self)
        twin.stream = self.stream
        return twin

    __copy__ = clone

    def _host_batch(self) -> Batch:
        settings: dict[str, Any] = {"threads": self.threads, "auto_reset": self.auto_reset}
        return Batch(self.spec.id, self.num_envs, **settings, **self.options.to_dict())

    @_on_gpu
    def __getstate__(self) -> dict[str, Any]:
        self.synchronize()
        host = self._host_batch()
        records_of(host)[:] = arrays.download(self._states)
        return host.__getstate__() | {
            "first_seed": self._first_seed,
            "sampler_key": int(arrays.download(self._sampler_keys, 0)[0]),
            "gpu": self._gpu.index,
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        host = Batch.__new__(Batch)
        host.__setstate__(saved | {"first_seed": 0})  # checks it all, and plays nothing
        settings = {name: saved[name] for name in ("threads", "auto_reset")} | saved["options"]
        CudaBatch.__init__(self, saved["game"], host.num_envs, saved["gpu"], **settings)
        self._first_seed = saved["first_seed"]
        with self._gpu:
            arrays.upload(_as_records(records_of(host), self._record), self._states)
            self._set_sampler(saved["sampler_key"])
            if self._first_seed is None:
                self.observe()  # finds the legal actions again
            self.synchronize()


def _as_records(records: Array, dtype: np.dtype[Any]) -> Array:
    """With more padding, or less."""
    converted = np.zeros(len(records), dtype)
    converted[:] = records
    return converted
