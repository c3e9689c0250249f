"""Telling a copy that should go on identically from one that should deal games of its own."""

import traceback


def is_being_vectorized() -> bool:
    """Whether SuperSuit is unpickling an environment, as one of a vector's many.

    PettingZoo's own environments lose their seed in a pickle, and SuperSuit counts on that: its
    vectors for Stable-Baselines3 pass none. Ours keep theirs, so each copy would deal the same
    games for good. Nothing but the caller tells that pickle from a checkpoint.
    """
    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    return any(str(name).startswith("supersuit.") for name in callers)
