"""The error that only training raises."""

from rainbow_envs.support.errors import RainbowError


class DivergedError(RainbowError, RuntimeError):
    """A network's weights or outputs are no longer finite."""


def in_brief(error: Exception) -> str:
    """Another library's error, as part of one line of ours."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]
