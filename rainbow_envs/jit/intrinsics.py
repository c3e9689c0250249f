"""Single machine instructions that Numba has no name for, each with its plain Python meaning."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.cgutils import create_struct_proxy
from numba.extending import lower_builtin, type_callable

from rainbow_envs.jit.compiling import Function, inlined
from rainbow_envs.jit.fingerprint import CPU_FEATURES
from rainbow_envs.jit.shortcuts import widened

_WORD = ir.IntType(64)
_HAS_PDEP = "+bmi2" in CPU_FEATURES and not (numba.config.CPU_NAME or numba.config.CPU_FEATURES)


def _instruction(emit: Any, returns: Any = numba.int64) -> Callable[[Function], Function]:
    """`emit(builder, *words)` is its code. An array and an index reach it as one address."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(first := signature.args[0], numba.types.Array):
            data = create_struct_proxy(first)(context, builder, args[0]).data
            args = builder.bitcast(builder.gep(data, [args[1]]), _WORD.as_pointer()), *args[2:]
        result = emit(builder, *args)
        return context.get_dummy_value() if returns is numba.void else result

    def register(function: Function) -> Function:
        @functools.wraps(function)
        def typer(*kinds: Any) -> Any:
            return (returns or widened(kinds[0]))(*map(widened, kinds))

        type_callable(function)(lambda context: typer)
        lower_builtin(function, numba.types.VarArg(numba.types.Any))(lower)
        return function

    return register


@_instruction(lambda code, address, amount: code.atomic_rmw("add", address, amount, "seq_cst"))
def fetch_add(counters: np.ndarray, index: int, amount: int) -> int:
    """Add to an int64 that threads share, in one step, and return what it was before."""
    counters[index] += amount
    return int(counters[index]) - amount


@_instruction(lambda code, address: code.load_atomic(address, "acquire", 8))
def peek(counters: np.ndarray, index: int) -> int:
    """Read an int64 that another thread writes."""
    return int(counters[index])


@_instruction(lambda code, address, word: code.store(word, address, align=1), numba.void)
def put_word(array: np.ndarray, offset: int, word: int) -> None:
    """Store eight bytes at once in a contiguous byte array, lowest first."""
    array[offset : offset + 8] = np.frombuffer(int(word).to_bytes(8, "little"), array.dtype)


@_instruction(lambda code, address: code.load(address, align=1))
def get_word(array: np.ndarray, offset: int) -> int:
    """Load eight bytes at once from a contiguous byte array, lowest first."""
    return int.from_bytes(array[offset : offset + 8].tobytes(), "little")


@_instruction(lambda code, left, right: code.mul(left, right), returns=None)
def wrapping_product(left: int, right: int) -> int:
    """The low 64 bits, signed as `left` is. Numba assumes that `*` on signed numbers fits."""
    return int(left) * int(right) % (1 << 64)


@_instruction(lambda code, bits: code.ctpop(bits))
def count_bits(bits: int) -> int:
    """How many bits are set."""
    return int(bits).bit_count()


@_instruction(lambda code, bits: code.cttz(bits, ir.IntType(1)(0)))
def lowest_bit(bits: int) -> int:
    """The index of the lowest set bit. `bits` is not zero."""
    return (int(bits) & -int(bits)).bit_length() - 1


def _emit_pdep(code: Any, bits: Any, skip: Any) -> Any:
    kind = ir.FunctionType(_WORD, [_WORD, _WORD])
    deposit = code.module.declare_intrinsic("llvm.x86.bmi.pdep.64", fnty=kind)
    return code.call(deposit, [code.shl(_WORD(1), skip), bits])


@_instruction(_emit_pdep)
def _only_nth_bit(bits: int, skip: int) -> int:
    return [1 << index for index in range(64) if int(bits) >> index & 1][skip]


@inlined
def nth_bit_by_counting(bits: int, skip: int) -> int:
    for _ in range(skip):
        bits &= bits - 1
    return lowest_bit(bits)


@inlined
def nth_bit(bits: int, skip: int) -> int:
    """The index of the set bit that has `skip` set bits below it."""
    if _HAS_PDEP:
        return lowest_bit(_only_nth_bit(bits, skip))
    return nth_bit_by_counting(bits, skip)
