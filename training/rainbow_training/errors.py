"""The error that only training raises."""

from rainbow_envs.support.errors import RainbowError


class DivergedError(RainbowError, RuntimeError):
    """A network's weights or outputs are no longer finite."""
