"""Single machine instructions that Numba has no name for, each with its plain Python meaning."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core.cgutils import create_struct_proxy
from numba.extending import lower_builtin, type_callable

from rainbow_envs.jit.compiling import Function, inlined
from rainbow_envs.jit.fingerprint import CPU_FEATURES
from rainbow_envs.jit.shortcuts import widened

_WORD, _BYTE = ir.IntType(64), ir.IntType(8)
_IS_NATIVE = not (numba.config.CPU_NAME or numba.config.CPU_FEATURES)
_HAS_PDEP, _HAS_PSHUFB = (_IS_NATIVE and name in CPU_FEATURES for name in ("+bmi2", "+ssse3"))
_HAS_PDEP &= binding.get_host_cpu_name() not in ("bdver4", "znver1", "znver2")  # a slow loop there
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.int8)
_SEVEN_BYTES = (1 << 56) - 1


def _instruction(
    emit: Any, returns: Any = numba.int64, *, on_gpu: bool = True
) -> Callable[[Function], Function]:
    """`emit(builder, *words)` is its code. An array and an index reach it as one address.

    Where a GPU has no such instruction, it compiles the function's own text.
    """

    def register(function: Function) -> Function:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if not on_gpu and builder.module.triple.startswith("nvptx"):
                return context.compile_internal(builder, function, signature, args)
            if isinstance(first := signature.args[0], numba.types.Array):
                data = create_struct_proxy(first)(context, builder, args[0]).data
                args = builder.bitcast(builder.gep(data, [args[1]]), _WORD.as_pointer()), *args[2:]
            result = emit(builder, *args)
            return context.get_dummy_value() if returns is numba.void else result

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


def _emit_4_bytes(code: Any, address: Any, word: Any) -> Any:
    half = code.trunc(word, ir.IntType(32))
    return code.store(half, code.bitcast(address, half.type.as_pointer()), align=1)


@_instruction(_emit_4_bytes, numba.void)
def put_half_word(array: np.ndarray, offset: int, word: int) -> None:
    """Like `put_word`, for the lowest four bytes."""
    array[offset : offset + 4] = [int(word) >> 8 * index & 0xFF for index in range(4)]


def _emit_spread(code: Any, address: Any, bits: Any) -> Any:
    flags = code.bitcast(code.trunc(bits, ir.IntType(32)), ir.VectorType(ir.IntType(1), 32))
    spread = code.zext(flags, ir.VectorType(_BYTE, 32))
    return code.store(spread, code.bitcast(address, spread.type.as_pointer()), align=1)


@_instruction(_emit_spread, numba.void, on_gpu=False)
def put_32_bits(array: np.ndarray, offset: int, bits: int) -> None:
    """Store each of the lowest bits as a byte, in a contiguous byte array."""
    for index in range(32):
        array[offset + index] = bits >> index & 1


def _emit_prefetch(code: Any, address: Any, byte: Any) -> Any:
    address = code.gep(code.bitcast(address, _BYTE.as_pointer()), [byte])
    settings = [ir.IntType(32)(each) for each in (1, 3, 1)]  # to write, to keep, data
    kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *settings)])
    prefetch = code.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    return code.call(prefetch, [address, *settings])


@_instruction(_emit_prefetch, numba.void)
def prefetch(array: np.ndarray, index: int, byte: int) -> None:
    """Begin to cache what lies `byte` past a flat index. It may be beyond the array."""


def _emit_nonzero(code: Any, word: Any) -> Any:
    each = code.bitcast(word, ir.VectorType(_BYTE, 8))
    return code.zext(code.bitcast(code.icmp_unsigned("!=", each, each.type(None)), _BYTE), _WORD)


@_instruction(_emit_nonzero, on_gpu=False)
def nonzero_bytes(word: int) -> int:
    """A bit for each byte that is not zero. All are under 64."""
    present = int(word) + 0x3F3F3F3F3F3F3F3F >> 6 & 0x0101010101010101
    return wrapping_product(present, 0x0102040810204080) >> 56 & 0xFF


def _emit_nonzero_of_four(code: Any, address: Any) -> Any:
    each = code.load(code.bitcast(address, ir.VectorType(_BYTE, 32).as_pointer()), align=1)
    flags = code.icmp_unsigned("!=", each, each.type(None))
    return code.zext(code.bitcast(flags, ir.IntType(32)), _WORD)


@_instruction(_emit_nonzero_of_four, on_gpu=False)
def nonzero_bytes_of_four(words: np.ndarray, first: int) -> int:
    """`nonzero_bytes` of four words of a contiguous array, each in a byte of the result."""
    found = 0
    for index in range(4):
        found |= nonzero_bytes(words[first + index]) << 8 * index
    return found


def _emit_pshufb(code: Any, word: Any, steps: Any) -> Any:
    words, each = ir.VectorType(_WORD, 2), ir.VectorType(_BYTE, 16)
    order = _WORD(0x06050403020100)
    bits = code.shl(steps, _WORD(3))
    order = code.or_(code.lshr(order, bits), code.shl(order, code.sub(_WORD(56), bits)))
    order = code.or_(code.and_(order, _WORD(_SEVEN_BYTES)), _WORD(7 << 56))
    kind, first = ir.FunctionType(each, [each, each]), ir.IntType(32)(0)
    shuffle = code.module.declare_intrinsic("llvm.x86.ssse3.pshuf.b.128", fnty=kind)
    pair = [code.bitcast(code.insert_element(words(None), x, first), each) for x in (word, order)]
    return code.extract_element(code.bitcast(code.call(shuffle, pair), words), first)


def _emit_pdep(code: Any, bits: Any, skip: Any) -> Any:
    kind = ir.FunctionType(_WORD, [_WORD, _WORD])
    deposit = code.module.declare_intrinsic("llvm.x86.bmi.pdep.64", fnty=kind)
    return code.cttz(code.call(deposit, [code.shl(_WORD(1), skip), bits]), ir.IntType(1)(0))


def _x86(emit: Any, has_it: bool) -> Callable[[Function], Function]:
    return _instruction(emit, on_gpu=False) if has_it else inlined


@_x86(_emit_pshufb, _HAS_PSHUFB)
def rotate_seven_bytes(word: int, steps: int) -> int:
    """Byte `steps` of the low seven comes first. The top byte stays."""
    low = int(word) & _SEVEN_BYTES
    turned = low >> 8 * int(steps) | low << 8 * (7 - int(steps))
    return turned & _SEVEN_BYTES | int(word) & ~_SEVEN_BYTES


@_x86(_emit_pdep, _HAS_PDEP)
def nth_bit(bits: int, skip: int) -> int:
    """The index of the set bit that has `skip` set bits below it."""
    start = 0
    if bits >> 8:
        for halving in range(3):  # down to one byte, without a branch to mispredict
            below = count_bits(bits >> start & (1 << (32 >> halving)) - 1)
            is_above = -int(skip >= below)
            start, skip = start + (32 >> halving & is_above), skip - (below & is_above)
    return start + int(_SET_BITS[bits >> start & 0xFF, skip])
