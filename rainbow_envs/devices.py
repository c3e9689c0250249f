"""Making a batch, on the CPU or on a GPU."""

import re
from typing import TYPE_CHECKING, Any, Literal, overload

from rainbow_envs.core.batch import Batch, Seeds
from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError

if TYPE_CHECKING:
    from rainbow_envs.cuda.batch import CudaBatch


@overload
def make_batch(
    game: str,
    num_envs: int = ...,
    *,
    seed: Seeds = ...,
    threads: int = ...,
    auto_reset: bool = ...,
    device: Literal["cpu"] = ...,
    **options: Any,
) -> Batch: ...


@overload
def make_batch(
    game: str,
    num_envs: int = ...,
    *,
    seed: Seeds = ...,
    threads: int = ...,
    auto_reset: bool = ...,
    device: Any,
    **options: Any,
) -> Any: ...


def make_batch(
    game: str,
    num_envs: int = 1024,
    *,
    seed: Seeds = None,
    threads: int = 1,
    auto_reset: bool = True,
    device: Any = "cpu",
    **options: Any,
) -> "Batch | CudaBatch":
    """Make many games with the same options, which one call steps together.

    The results depend on neither `threads` nor `device`.

    Args:
        seed: One seed, from which game `i` gets `seed + i`, or a list with one for each game.
            Batches seeded 0 and 1 therefore share all but one deal: use `independent_seeds` for
            unrelated ones. `None` draws a fresh seed.
        device: `"cpu"`, `"cuda"`, `"cuda:N"`, or torch's object for one of them. On a GPU, the
            games and a `Step`'s arrays stay there.

    Returns:
        A `Batch`, or on a GPU its counterpart with the same methods. Call `reset` first.
    """
    settings = {"seed": seed, "threads": threads, "auto_reset": auto_reset, **options}
    if str(device) == "cpu":
        return Batch(game, num_envs, **settings)
    if not (named := re.fullmatch(r"cuda(?::([0-9]{1,4}))?", str(device))):
        raise InputError(f'device must be "cpu", "cuda" or "cuda:N", not {shown(device)}')
    from rainbow_envs.cuda.batch import CudaBatch  # needs the extra

    return CudaBatch(game, num_envs, int(named[1]) if named[1] else None, **settings)
