"""The compiled rules on an NVIDIA GPU: the driver, arrays, blocks of threads, and compiling."""

from rainbow_envs.support.errors import require_extra

require_extra("cuda", "numba_cuda")
