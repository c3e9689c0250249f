"""What a policy may say of its actions, beside choosing one."""

import inspect
from typing import Any, NamedTuple

import numpy as np

from rainbow_envs.core.record import Array
from rainbow_envs.seating.wanted import NOWHERE
from rainbow_envs.support.checks import as_array, described, shown
from rainbow_envs.support.errors import InputError

_BY_ACTION = "probabilities", "values", "visits"
_ROUNDING = 0.01  # of a sum of probabilities, which may be in half precision


class Assessment(NamedTuple):
    """What a policy's optional method `assess` returns. It takes the arguments of a call.

    Only `actions` is needed. The next three are shaped like the masks, and their entries for
    illegal actions are ignored.

    Attributes:
        actions: One for each row, as a call would return them.
        probabilities: A distribution over each row's legal actions. Without it, the share of
            `visits` stands in, or else all goes to the action chosen.
        values: The expected final score after each action, or NaN where it has no estimate.
        visits: How much a search looked at each action.
        critic: One number a row: the return that a value network expects from here, in the reward
            that it was trained on. An analysis calibrates it by playing the policy, and finds from
            it the values that are not given.
    """

    actions: Any
    probabilities: Any = None
    values: Any = None
    visits: Any = None
    critic: Any = None


def can_assess(policy: object) -> bool:
    """A wrapper's `__getattr__` does not count: it would speak for the policy inside."""
    return callable(inspect.getattr_static(policy, "assess", None))


def softmax(logits: Array) -> Array:
    """Along each row. An action at -inf gets 0, and so does every action of a row of them."""
    largest = np.nan_to_num(logits.max(axis=1, keepdims=True))
    odds = np.exp(np.nan_to_num(logits, neginf=-np.inf) - largest)
    return np.asarray(odds / np.maximum(odds.sum(axis=1, keepdims=True), 1))


def only_chosen(actions: Array, num_actions: int) -> Assessment:
    """For a policy that says nothing more. Like `completed`, it leaves no field `None`."""
    shape = len(actions), num_actions
    probabilities = np.zeros(shape, np.float32)
    probabilities[np.arange(len(actions)), actions] = 1
    unknown = np.full(shape, np.nan, np.float32), np.full(len(actions), np.nan, np.float32)
    return Assessment(actions, probabilities, unknown[0], np.zeros(shape, np.float32), unknown[1])


def checked_type(given: object) -> Assessment:
    if not isinstance(given, Assessment):
        raise InputError(f"assess must return a rainbow_agents.Assessment, not {shown(given)}")
    return given


def completed(given: Assessment, masks: Array) -> Assessment:
    """Checked, with NaN for values that are not given, and 0 for such visits."""
    found, legal = only_chosen(given.actions, masks.shape[1]), masks != 0
    for name in (*_BY_ACTION, "critic"):
        if getattr(given, name) is not None:
            array, kept = as_array(getattr(given, name)), getattr(found, name)
            if array.shape != kept.shape or array.dtype.kind not in "fiub":
                raise InputError(
                    f"assess must give {name} as numbers of shape {kept.shape}, "
                    f"not {described(array)}"
                )
            np.copyto(kept, array, where=name == "critic" or legal)
    if np.isinf(found.values).any() or np.isinf(found.critic).any():
        raise InputError("assess gave an infinite value; give NaN where there is no estimate")
    for name in ("probabilities", "visits"):
        if not ((getattr(found, name) >= 0) & np.isfinite(getattr(found, name))).all():
            raise InputError(f"assess gave {name} that are negative or not finite")
    if given.probabilities is None:
        visits = found.visits.sum(axis=1, keepdims=True)
        np.divide(found.visits, visits, out=found.probabilities, where=visits > 0)
    totals = found.probabilities.sum(axis=1, keepdims=True)
    if len(wrong := totals[np.abs(totals - 1) > _ROUNDING]):
        raise InputError(
            f"assess gave probabilities that sum to {wrong[0]:.3g} over a row's legal actions; "
            "mask them before the softmax"
        )
    found.probabilities[:] /= totals
    return found


def renumbered(given: Assessment, numbers: Array, num_actions: int) -> Assessment:
    """At a table that calls action `a` by `numbers[a]`."""
    arrays, is_there = {}, numbers != NOWHERE
    for name in _BY_ACTION:
        if (array := getattr(given, name)) is not None:
            blank = np.nan if name == "values" else 0
            arrays[name] = np.full((len(array), num_actions), blank, np.float32)
            arrays[name][:, numbers[is_there]] = array[:, is_there]
    return given._replace(actions=numbers[given.actions], **arrays)
