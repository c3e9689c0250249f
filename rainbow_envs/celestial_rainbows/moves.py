"""The kinds of move, and a move as one number."""

from rainbow_envs.jit.compiling import inlined

NO_MOVE, BUILD, SWAP, KARMA, LAST_RESORT, POWER, END = range(7)


@inlined
def move_of(kind: int, first: int, second: int) -> int:
    """`first` and `second` are cards; a power's `first` is the power."""
    return int(kind) << 16 | int(first) << 8 | int(second)


@inlined
def parts_of(move: int) -> tuple[int, int, int]:
    return int(move) >> 16, int(move) >> 8 & 0xFF, int(move) & 0xFF
