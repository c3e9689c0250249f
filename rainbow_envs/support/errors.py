"""The errors that a user can cause. Each message names the cause and the fix."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager


class RainbowError(Exception):
    """The base of every error that this library raises on purpose."""


class InputError(RainbowError, ValueError):
    """An option, position, file or argument is not valid."""


class IllegalMoveError(RainbowError, ValueError):
    """A move or action breaks a rule. The game is left as it was."""


class ResetNeededError(RainbowError, RuntimeError):
    """An environment was used before `reset`, or stepped after its game ended."""


class PolicyError(RainbowError, RuntimeError):
    """A policy crashed, or returned something other than one legal action a row.

    Args:
        message: What went wrong.
        game: The row of the batch in which it happened, if that is known.
    """

    def __init__(self, message: str, game: int | None = None) -> None:
        super().__init__(message)
        self.game = game


class DeviceError(RainbowError, RuntimeError):
    """There is no usable GPU, it is out of memory, or its driver refused a call."""


class MissingExtraError(RainbowError, ImportError):
    """A feature needs an optional dependency that is not installed."""


@contextmanager
def prefix_errors(prefix: str) -> Iterator[None]:
    """Start the message of any `InputError` from the block with what it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}: {error}") from None


def require_extra(extra: str, *modules: str) -> None:
    """Raise a one-line error with the install command unless all `modules` are installed."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise MissingExtraError(
                f'this needs {module}: run pip install ".[{extra}]" in your clone of rainbow-envs'
            )
