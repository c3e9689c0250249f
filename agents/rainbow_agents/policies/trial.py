"""Trying a user's network before it plays, so that a mistake is refused, and not misplayed."""

import warnings
from dataclasses import dataclass

import numpy as np

from rainbow_agents.policies.label import Label
from rainbow_agents.policies.scoring import Scorer
from rainbow_envs.core.batch import Batch
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import failure
from rainbow_envs.support.checks import described
from rainbow_envs.support.errors import InputError

_TRIAL_GAMES, _TRIAL_STEPS = 8, 6
_ROUNDING = 0.1  # as a share of the logits' range: wide, since 8-bit networks round by the batch
_MASKED = -1e4  # a logit at or below this has been masked out


def trial_inputs(spec: GameSpec, options: BaseOptions) -> tuple[Array, Array]:
    """A few observations and masks from random play."""
    batch = Batch(spec.id, _TRIAL_GAMES, seed=0, **options.to_dict())
    step = batch.reset()
    for _ in range(_TRIAL_STEPS):
        step = batch.step(batch.sample_actions())
    observations, masks = (a.reshape(-1, a.shape[-1]) for a in (step.observation, step.action_mask))
    return observations, masks


def checked_scorer(scorer: Scorer, label: Label) -> Scorer:
    """One that gives logits. It refuses what would fail in a game, or misplay without failing."""
    observations, masks = trial_inputs(label.spec, label.options)
    legal, blank = masks != 0, np.zeros((len(masks), scorer.memory_size), np.float32)

    def scores(before: Array, rows: slice = slice(None)) -> tuple[Array, Array]:
        after = before[rows].copy()
        return _scores(scorer, label, observations[rows], masks[rows], after), after

    first, memory = scores(blank)
    if np.isnan(first[legal]).any() or np.isnan(memory).any():
        raise InputError("its logits or its memory hold NaN, so its training has diverged")
    if (first[legal] <= _MASKED).all() and (first[~legal] > _MASKED).any():
        raise InputError("it masks out the legal actions; in action_mask, true means legal")
    if not np.array_equal(first[legal], scores(blank)[0][legal]):
        raise InputError(
            "it gives other logits each time, so no result could be repeated; "
            "turn off its dropout with eval(), and to draw actions, give it a temperature"
        )
    # A second step shows what its memory does. Each row has its own, and no other's.
    for before in [blank, memory] if memory.size else [blank]:
        together = scores(before)[0][legal]
        apart = np.vstack([scores(before, slice(row, row + 1))[0] for row in range(len(masks))])
        spread = np.ptp(together[finite]) if (finite := np.isfinite(together)).any() else 0
        if not np.allclose(apart[legal], together, rtol=_ROUNDING**2, atol=_ROUNDING * spread):
            raise InputError(
                "its logits for one row depend on the other rows; call eval() before you export "
                "it, and keep the rows on the first axis"
            )
    if memory.size and not memory.any():
        message = f"{label.name} leaves its memory at zero; it must give the next one, not the last"
        warnings.warn(message, stacklevel=2)
    if (label.temperature or label.restless) and _are_probabilities(first, legal):
        message = f"{label.name} gives probabilities, as a softmax does; their logs are its logits"
        warnings.warn(message, stacklevel=2)
        return _Logarithms(scorer)
    return scorer


def _scores(scorer: Scorer, label: Label, seen: Array, masks: Array, memory: Array) -> Array:
    table = f"{label.spec.id} with {label.options.seats} seats and history={label.options.history}"
    try:
        scores = scorer(seen, masks, memory)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"given observations of shape {seen.shape} from {table}, "
            f"it {' '.join(failure(error).split())}"
        ) from error
    if scores.size == len(masks):
        raise InputError(
            f"it gives one number a row ({described(scores)}), such as an action or a value; "
            f"it must give the {masks.shape[1]} logits, from before any argmax or draw"
        )
    if scores.shape != masks.shape:
        raise InputError(f"it gives logits of shape {scores.shape}; {table} needs {masks.shape}")
    return np.asarray(scores, np.float64)


def _are_probabilities(scores: Array, legal: Array) -> bool:
    """Over all actions, with or without the illegal ones blanked since, or over the legal ones."""
    scores = np.where(legal | (scores > _MASKED), scores, 0)
    totals = scores.sum(axis=1)
    is_blanked = not legal.all() and not scores[~legal].any() and (totals > 0).all()
    sums_to_one = (totals < 1.01).all() and (is_blanked or (totals > 0.99).all())
    return bool((scores >= 0).all() and sums_to_one)


@dataclass
class _Logarithms:
    scorer: Scorer

    @property
    def memory_size(self) -> int:
        return self.scorer.memory_size

    def __call__(self, observations: Array, masks: Array, memory: Array) -> Array:
        probabilities = self.scorer(observations, masks, memory).astype(np.float64)
        return np.asarray(np.log(probabilities.clip(np.finfo(np.float64).tiny)))
