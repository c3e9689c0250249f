"""Vector instructions for the products of a network, each with its plain Python meaning.

Left to itself, the compiler stores a sum of rows after each row. These keep it in registers.
Every array here is contiguous.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from rainbow_envs.jit.compiling import Function

#: The lengths of the rows that `add_rows` takes. The longest fills half of AVX2's registers.
LANES = (64, 48, 32, 16)
GROUP = 8  # values that are tested at once
_VECTOR = 16  # floats; the compiler splits it where registers are narrower

_WORD, _INT, _BYTE, _FLOAT = ir.IntType(64), ir.IntType(32), ir.IntType(8), ir.FloatType()


def _routine(emit: Any, returns: Any = numba.void) -> Callable[[Function], Function]:
    """`emit(builder, *arguments)` is its code. An array reaches it with its `data` and `shape`."""

    def register(function: Function) -> Function:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            given = [
                cgutils.create_struct_proxy(kind)(context, builder, arg)
                if isinstance(kind, numba.types.Array)
                else arg
                for kind, arg in zip(signature.args, args, strict=True)
            ]
            return emit(builder, *given) or context.get_dummy_value()

        def typer(*kinds: Any) -> Any:
            arrays = [kind for kind in kinds if isinstance(kind, numba.types.Array)]
            return returns(*kinds) if all(kind.layout == "C" for kind in arrays) else None

        typer.__wrapped__ = function  # type: ignore[attr-defined]
        type_callable(function)(lambda context: typer)
        lower_builtin(function, numba.types.VarArg(numba.types.Any))(lower)
        return function

    return register


def _vector_at(code: Any, array: Any, index: Any, lanes: int) -> Any:
    address = code.gep(array.data, [index])
    return code.bitcast(address, ir.VectorType(address.type.pointee, lanes).as_pointer())


def _repeated(code: Any, value: Any, lanes: int) -> Any:
    first = code.insert_element(ir.VectorType(value.type, lanes)(None), value, _INT(0))
    return code.shuffle_vector(first, first, ir.VectorType(_INT, lanes)(None))


def _emit_nonzero(code: Any, values: Any, first: Any) -> Any:
    group = code.load(_vector_at(code, values, first, GROUP), align=4)
    return code.zext(code.bitcast(code.fcmp_unordered("!=", group, group.type(None)), _BYTE), _WORD)


@_routine(_emit_nonzero, numba.int64)
def nonzero_floats(values: np.ndarray, first: int) -> int:
    """A bit for each float32 that is not zero, in the group that starts here."""
    return int(np.packbits(values[first : first + GROUP] != 0, bitorder="little")[0])


def _emit_sums(code: Any, out: Any, first: Any, numbers: Any, amount: Any) -> None:
    group = code.load(_vector_at(code, numbers, _WORD(0), GROUP), align=4)
    sums = code.add(group, _repeated(code, code.trunc(amount, _INT), GROUP))
    code.store(sums, _vector_at(code, out, first, GROUP), align=4)


@_routine(_emit_sums)
def put_sums(out: np.ndarray, first: int, numbers: np.ndarray, amount: int) -> None:
    """Store a group of int32, with `amount` added to each."""
    out[first : first + GROUP] = numbers + amount


def _emit_rows(
    code: Any, out: Any, start: Any, weights: Any, values: Any, rows: Any, floor: Any
) -> None:
    kind, done = ir.VectorType(_FLOAT, _VECTOR), code.append_basic_block()
    multiply_add = cgutils.get_or_insert_function(
        code.module, ir.FunctionType(kind, [kind] * 3), f"llvm.fmuladd.v{_VECTOR}f32"
    )
    least = _repeated(code, code.fptrunc(floor, _FLOAT), _VECTOR)
    by_length = code.switch(code.extract_value(weights.shape, 1), done)
    for lanes in LANES:
        by_length.add_case(lanes, block := code.append_basic_block())
        code.position_at_end(block)
        totals = [(_WORD(at), cgutils.alloca_once(code, kind)) for at in range(0, lanes, _VECTOR)]
        for lane, total in totals:
            code.store(code.load(_vector_at(code, start, lane, _VECTOR), align=4), total)
        with cgutils.for_range(code, rows.nitems) as loop:
            row = code.zext(code.load(code.gep(rows.data, [loop.index])), _WORD)
            value = _repeated(code, code.load(code.gep(values.data, [row])), _VECTOR)
            for lane, total in totals:
                first = code.add(code.mul(row, _WORD(lanes)), lane)
                term = code.load(_vector_at(code, weights, first, _VECTOR), align=4)
                code.store(code.call(multiply_add, [value, term, code.load(total)]), total)
        for lane, total in totals:
            found = code.load(total)
            found = code.select(code.fcmp_ordered("<", found, least), least, found)
            code.store(found, _vector_at(code, out, lane, _VECTOR), align=4)
        code.branch(done)
    code.position_at_end(done)


@_routine(_emit_rows)
def add_rows(
    out: np.ndarray,
    start: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    floor: float,
) -> None:
    """`start` plus these rows of `weights`, each times its value, and raised to `floor`.

    `rows` are int32, and the rest float32. Only the first lanes of `out` and `start` are used.
    """
    lanes = weights.shape[1]
    out[:lanes] = np.maximum(start[:lanes] + values[rows] @ weights[rows], floor)
