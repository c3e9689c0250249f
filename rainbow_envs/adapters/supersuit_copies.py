"""Telling SuperSuit's copies of an environment from a user's. Only the call stack differs."""

import inspect
import traceback


def is_being_vectorized() -> bool:
    """Whether SuperSuit is unpickling an environment, as one of a vector's many.

    PettingZoo's own environments lose their seed in a pickle, and SuperSuit counts on that: its
    vectors for Stable-Baselines3 pass none. Ours keep theirs, as a checkpoint must, so each copy
    would deal the same games for good.
    """
    calls = traceback.walk_stack(inspect.currentframe())
    return any(str(call.f_globals.get("__name__")).startswith("supersuit.") for call, _ in calls)
