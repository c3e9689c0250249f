"""Where released programs and pickles find the errors."""

from rainbow_envs.support.errors import *  # noqa: F403
