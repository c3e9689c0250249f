"""Playing an ONNX file, on ONNX Runtime."""

import math
import os
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rainbow_agents.onnx.files import label_of, read_model
from rainbow_agents.policies.scoring import Label, LogitsPolicy
from rainbow_envs.core.catalog import GAME_IDS, find_game
from rainbow_envs.core.history import MAX_HISTORY
from rainbow_envs.core.options import BaseOptions, all_options
from rainbow_envs.core.record import MAX_PLAYERS, MIN_PLAYERS, Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import MAX_MEMORY_SIZE, Policy
from rainbow_envs.support.checks import shown, whole_number
from rainbow_envs.support.errors import InputError

if TYPE_CHECKING:
    from onnx import ModelProto

NEXT = "next_"  # before an input's name, the output that it is given at the seat's next action
_MAX_FIXED_ROWS = 1 << 16
_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"} | {
    f"tensor({name})": name
    for name in ("float16", "bool", "int8", "uint8", "int16", "int32", "int64")
}


class _Input(NamedTuple):
    dtype: str
    shape: tuple[int, ...]  # of one row


class OnnxScorer:
    """Its memory holds the recurrent inputs, end to end."""

    def __init__(self, model: "ModelProto") -> None:
        self._data: bytes = model.SerializeToString()
        self._session = _session_for(self._data)
        inputs = {each.name: each for each in self._session.get_inputs()}
        outputs = {each.name: each for each in self._session.get_outputs()}
        self._states = [name for name in inputs if name not in ("observation", "action_mask")]
        self._outputs = ["logits", *(NEXT + name for name in self._states)]
        if "observation" not in inputs or not outputs.keys() >= set(self._outputs):
            raise InputError(
                f"it has the inputs {shown(list(inputs))} and the outputs {shown(list(outputs))}; "
                "a policy takes observation and, if it likes, action_mask, and gives logits, "
                f"and {NEXT}X for any other input X"
            )
        rows = next(iter(inputs["observation"].shape), None)
        self._rows = whole_number(rows, "rows", 1, _MAX_FIXED_ROWS) if type(rows) is int else None
        self._inputs = {name: self._checked(each) for name, each in inputs.items()}
        self._edges = np.cumsum([0, *(math.prod(self._inputs[n].shape) for n in self._states)])
        self.memory_size = whole_number(self._edges[-1], "its memory's size", 0, MAX_MEMORY_SIZE)
        #: Of an observation, and of the logits. `None` where the file leaves one open.
        self.sizes = _width(inputs["observation"].shape), _width(outputs["logits"].shape)

    def _checked(self, given: Any) -> _Input:
        name, (rows, *row) = shown(given.name), given.shape or [None]
        if given.type not in _TYPES:
            raise InputError(f"its input {name} is a {given.type}; export it as float32")
        is_state = given.name in self._states
        fits = all(type(size) is int for size in row) if is_state else len(row) == 1
        if not fits or self._rows != (rows if type(rows) is int else None):
            raise InputError(
                f"its input {name} has the shape {shown(given.shape)}; every input needs the same "
                "first axis, for the rows, and then the fixed size of a row"
            )
        return _Input(_TYPES[given.type], tuple(row) if is_state else (-1,))

    def __call__(self, observations: Array, masks: Array, memory: Array) -> Array:
        if self._rows is None:
            return self._run(observations, masks, memory)
        # Exported with no dynamic axis, it takes just so many rows. A last piece repeats some.
        pieces = []
        for first in range(0, len(masks), self._rows):
            count = min(self._rows, len(masks) - first)
            rows = first + np.arange(self._rows) % count
            state = memory[rows]
            pieces.append(self._run(observations[rows], masks[rows], state)[:count])
            memory[first : first + count] = state[:count]
        return np.concatenate(pieces)

    def _run(self, observations: Array, masks: Array, memory: Array) -> Array:
        states = [memory[:, start:stop] for start, stop in pairwise(self._edges)]
        given = {"observation": observations, "action_mask": masks}
        given |= dict(zip(self._states, states, strict=True))
        feed = {
            name: np.ascontiguousarray(given[name], dtype).reshape(len(masks), *shape)
            for name, (dtype, shape) in self._inputs.items()
        }
        logits, *after = self._session.run(self._outputs, feed)
        for name, state, values in zip(self._states, states, after, strict=True):
            if values.shape != feed[name].shape:
                raise InputError(
                    f"{NEXT}{name} has the shape {values.shape}, not {feed[name].shape}"
                )
            state[:] = values.reshape(state.shape)
        return np.asarray(logits)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_session": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _session=_session_for(state["_data"]))


def _width(shape: list[Any]) -> int | None:
    return shape[-1] if shape and type(shape[-1]) is int else None


def _session_for(data: bytes) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports its use over the network
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1  # which keeps the rounding the same in every process
    settings.log_severity_level = 4  # its errors are raised as well
    settings.add_session_config_entry("session.load_model_format", "ONNX")
    try:
        return onnxruntime.InferenceSession(data, settings, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors have no common base
        raise InputError(f"ONNX Runtime refuses it: {' '.join(str(error).split())}") from None


def load_onnx(path: Path, spec: GameSpec, options: BaseOptions) -> Policy:
    model = read_model(path)
    try:
        scorer = OnnxScorer(model)
        policy = policy_of(str(path), scorer, label_of(model) or _guessed(scorer, spec, options))
    except InputError as error:
        raise InputError(f"cannot use {path}: {error}") from None
    return policy.check_table(spec, options)


def policy_of(name: str, scorer: OnnxScorer, label: Label) -> LogitsPolicy:
    if not _fits(scorer, label.spec, label.options):
        raise InputError(_misfit(scorer, label.spec, label.options))
    return LogitsPolicy(name, scorer, label)


def _guessed(scorer: OnnxScorer, spec: GameSpec, table: BaseOptions) -> Label:
    """A file with no label reads the table's arrays, with or without their additions.

    Its sizes cannot tell a padded table from a larger one, so it is never given more padding.
    """
    tables = table, replace(table, history=0), replace(table, history=0, pad_to=None)
    return Label(spec, all_options(next((t for t in tables if _fits(scorer, spec, t)), table)))


def _sizes(spec: GameSpec, options: BaseOptions) -> tuple[int, int]:
    encoding = spec.encoding(options)
    return encoding.observation.size, encoding.num_actions


def _fits(scorer: OnnxScorer, spec: GameSpec, options: BaseOptions) -> bool:
    pairs = zip(scorer.sizes, _sizes(spec, options), strict=True)
    return all(own in (None, needed) for own, needed in pairs)


def _misfit(scorer: OnnxScorer, spec: GameSpec, options: BaseOptions) -> str:
    own, needed = scorer.sizes, _sizes(spec, options)
    likeness, fix = "", "give the game and options that it was trained with"
    specs = dict.fromkeys([spec, *map(find_game, GAME_IDS)])
    for moves, other, seats in product(
        range(MAX_HISTORY + 1), specs, range(MIN_PLAYERS, MAX_PLAYERS + 1)
    ):
        if _sizes(other, table := other.options_type(num_players=seats, history=moves)) == own:
            likeness = f", as for {_table_name(other, table)}"
            if other is not spec:
                fix = "give it that game"
            elif not moves:
                fix = (
                    f"give --players {seats}, or label it by rainbow export --option pad_to={seats}"
                )
            else:
                fix = f"label it by rainbow export --option history={moves}, and any pad_to"
            break
    return (
        f"it reads {own[0] or 'any number of'} values and gives {own[1] or 'some'} logits"
        f"{likeness}, and {_table_name(spec, options)} needs {needed[0]} and {needed[1]}; {fix}"
    )


def _table_name(spec: GameSpec, options: BaseOptions) -> str:
    additions = [f"{name}={n}" for name in ("pad_to", "history") if (n := getattr(options, name))]
    return " and ".join([f"{spec.id} with {options.num_players} players", *additions])
