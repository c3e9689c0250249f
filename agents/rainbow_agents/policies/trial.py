"""Trying a user's network before it plays, so that a mistake is refused, and not misplayed."""

import numpy as np

from rainbow_agents.policies.scoring import Scorer
from rainbow_envs.core.batch import Batch
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import failure
from rainbow_envs.support.errors import InputError

_TRIAL_GAMES, _TRIAL_STEPS = 8, 6
_ROUNDING = 0.1  # as a share of the logits' range: wide, since 8-bit networks round by the batch


def trial_inputs(spec: GameSpec, options: BaseOptions) -> tuple[Array, Array]:
    """A few observations and masks from random play."""
    batch = Batch(spec.id, _TRIAL_GAMES, seed=0, **options.to_dict())
    step = batch.reset()
    for _ in range(_TRIAL_STEPS):
        step = batch.step(batch.sample_actions())
    observations, masks = (a.reshape(-1, a.shape[-1]) for a in (step.observation, step.action_mask))
    return observations, masks


def try_out(scorer: Scorer, spec: GameSpec, options: BaseOptions) -> None:
    """Refuse now what would fail in the middle of a game, or misplay without failing."""
    observations, masks = trial_inputs(spec, options)
    table = f"{spec.id} with {options.seats} seats and history={options.history}"

    def legal_logits(rows: slice) -> Array:
        seen, legal = observations[rows], masks[rows]
        try:
            logits = scorer(seen, legal, np.zeros((len(seen), scorer.memory_size), np.float32))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"given observations of shape {seen.shape} from {table}, "
                f"it {' '.join(failure(error).split())}"
            ) from error
        if logits.shape != legal.shape:
            raise InputError(
                f"it gives logits of shape {logits.shape}; {table} needs {legal.shape}"
            )
        return np.asarray(logits[legal != 0], np.float64)

    together = legal_logits(slice(None))
    if np.isnan(together).any():
        raise InputError("its logits hold NaN, so its training has diverged")
    if not np.array_equal(together, legal_logits(slice(None))):
        raise InputError(
            "it gives other logits each time, so no result could be repeated; "
            "turn off its dropout with eval(), and to draw actions, give it a temperature"
        )
    apart = np.concatenate([legal_logits(slice(row, row + 1)) for row in range(len(masks))])
    spread = np.ptp(together[finite]) if (finite := np.isfinite(together)).any() else 0
    if not np.allclose(apart, together, rtol=_ROUNDING**2, atol=_ROUNDING * spread):
        raise InputError(
            "its logits for one row depend on the other rows; call eval() before you export it, "
            "and keep the rows on the first axis"
        )
