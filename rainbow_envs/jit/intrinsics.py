"""Single machine instructions that Numba has no name for, each with its plain Python meaning."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from rainbow_envs.jit.compiling import Function

_WORD = ir.IntType(64)


def _primitive(result: Any, *accepts: Any, emitter: Any) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        typer = (lambda a: result, lambda a, b: result, lambda a, b, c: result)[len(accepts) - 1]
        type_callable(function)(lambda context: typer)
        lower_builtin(function, *accepts)(emitter)
        function.emitter = emitter  # type: ignore[attr-defined]
        return function

    return register


def _emit_put_word(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.int64)
    word = context.cast(builder, args[2], signature.args[2], types.int64)
    builder.store(word, builder.bitcast(builder.gep(data, [offset]), _WORD.as_pointer()), align=1)
    return context.get_dummy_value()


def _emit_get_word(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.int64)
    address = builder.bitcast(builder.gep(data, [offset]), _WORD.as_pointer())
    return builder.load(address, align=1)


def _emit_count_bits(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.ctpop(context.cast(builder, args[0], signature.args[0], types.int64))


def _emit_lowest_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    bits = context.cast(builder, args[0], signature.args[0], types.int64)
    return builder.cttz(bits, ir.Constant(ir.IntType(1), 0))


def _emit_nth_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    bits, skip = (context.cast(builder, args[n], signature.args[n], types.int64) for n in (0, 1))
    if "+bmi2" in context.codegen().magic_tuple()[2]:
        kind = ir.FunctionType(_WORD, [_WORD, _WORD])
        deposit = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.bmi.pdep.64")
        bits = builder.call(deposit, [builder.shl(_WORD(1), skip), bits])
    else:
        rest = cgutils.alloca_once_value(builder, bits)
        with cgutils.for_range(builder, skip):
            bits = builder.load(rest)
            builder.store(builder.and_(bits, builder.sub(bits, _WORD(1))), rest)
        bits = builder.load(rest)
    return builder.cttz(bits, ir.Constant(ir.IntType(1), 0))


def _emit_fetch_add(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index, amount = (context.cast(builder, args[n], signature.args[n], types.int64) for n in (1, 2))
    return builder.atomic_rmw("add", builder.gep(data, [index]), amount, "seq_cst")


def _emit_peek(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    return builder.load_atomic(builder.gep(data, [index]), "acquire", 8)


@_primitive(types.int64, types.Array, types.Integer, types.Integer, emitter=_emit_fetch_add)
def fetch_add(counters: np.ndarray, index: int, amount: int) -> int:
    """Add to an int64 that threads share, in one step, and return what it was before."""
    counters[index] += amount
    return int(counters[index]) - amount


@_primitive(types.int64, types.Array, types.Integer, emitter=_emit_peek)
def peek(counters: np.ndarray, index: int) -> int:
    """Read an int64 that another thread writes."""
    return int(counters[index])


@_primitive(types.void, types.Array, types.Integer, types.Integer, emitter=_emit_put_word)
def put_word(array: np.ndarray, offset: int, word: int) -> None:
    """Store eight bytes at once in a contiguous byte array, lowest first."""
    array[offset : offset + 8] = np.frombuffer(int(word).to_bytes(8, "little"), array.dtype)


@_primitive(types.int64, types.Array, types.Integer, emitter=_emit_get_word)
def get_word(array: np.ndarray, offset: int) -> int:
    """Load eight bytes at once from a contiguous byte array, lowest first."""
    return int.from_bytes(array[offset : offset + 8].tobytes(), "little")


@_primitive(types.int64, types.Integer, emitter=_emit_count_bits)
def count_bits(bits: int) -> int:
    """How many bits are set."""
    return int(bits).bit_count()


@_primitive(types.int64, types.Integer, emitter=_emit_lowest_bit)
def lowest_bit(bits: int) -> int:
    """The index of the lowest set bit. `bits` is not zero."""
    return (int(bits) & -int(bits)).bit_length() - 1


@_primitive(types.int64, types.Integer, types.Integer, emitter=_emit_nth_bit)
def nth_bit(bits: int, skip: int) -> int:
    """The index of the set bit that has `skip` set bits below it."""
    return [index for index in range(64) if int(bits) >> index & 1][skip]
