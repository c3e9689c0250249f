"""A policy from any network that gives logits."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from rainbow_agents.policies.network import check_table, warn_of_other_options
from rainbow_agents.policies.sampling import DrawingPolicy
from rainbow_agents.policies.translation import at_table
from rainbow_envs.core.batch import Batch
from rainbow_envs.core.house_rules import check_house_rules
from rainbow_envs.core.options import BaseOptions, all_options
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Policy, failure
from rainbow_envs.support.checks import with_plain_keys
from rainbow_envs.support.errors import InputError

_TRIAL_GAMES, _TRIAL_STEPS = 8, 6
_ROUNDING = 0.1  # as a share of the logits' range: wide, since 8-bit networks round by the batch


class Scorer(Protocol):
    @property
    def memory_size(self) -> int: ...

    def __call__(self, observations: Array, masks: Array, memory: Array) -> Array:
        """A logit for each action of each row. `memory` is edited in place."""


@dataclass(frozen=True)
class Label:
    """What a network was made for."""

    spec: GameSpec
    stated: dict[str, Any]  # options; the rest are taken to be the defaults
    temperature: float = 0.0
    house_rules: dict[str, str] = field(default_factory=dict)
    restless: bool = False

    @property
    def options(self) -> BaseOptions:
        stated = with_plain_keys(self.stated, "options")
        if isinstance(stated.get("pad_to"), int):
            stated.setdefault("num_players", stated["pad_to"])
        return self.spec.options_type.from_dict(stated)

    def seat(self, policy: Policy, name: str, spec: GameSpec, table: BaseOptions) -> Policy:
        """The policy with this label as it plays at a table, which is refused if it cannot."""
        own = self.options
        try:
            check_table(self.spec.id, own.to_dict(), spec, table)
            check_house_rules(self.house_rules, spec, table, "it")
        except InputError as error:
            raise InputError(f"cannot use {name}: {error}") from None
        stated = with_plain_keys(self.stated, "options").keys() | {"memory"}
        trained = {key: value for key, value in all_options(own).items() if key in stated}
        warn_of_other_options(trained, table, name)
        return at_table(policy, spec, table, own)


class LogitsPolicy(DrawingPolicy):
    """Plays as its label says."""

    def __init__(self, name: str, scorer: Scorer, label: Label) -> None:
        self.__name__, self.scorer, self.label = name, scorer, label
        spec, options = label.spec, label.options
        super().__init__(spec, options, scorer.memory_size, label.temperature, label.restless)
        _try_out(scorer, spec, options)

    def check_table(self, spec: GameSpec, options: BaseOptions) -> Policy:
        return self.label.seat(self, self.__name__, spec, options)

    def _logits(self, observations: Array, masks: Array, state: Array) -> Array:
        logits = np.where(masks, self.scorer(observations, masks, state), -np.inf)
        if not (logits.max(axis=1) > -np.inf)[masks.any(axis=1)].all():
            raise InputError("its logits for the legal actions hold NaN, or are all -inf")
        return logits


def trial_inputs(spec: GameSpec, options: BaseOptions) -> tuple[Array, Array]:
    """A few observations and masks from random play."""
    batch = Batch(spec.id, _TRIAL_GAMES, seed=0, **options.to_dict())
    step = batch.reset()
    for _ in range(_TRIAL_STEPS):
        step = batch.step(batch.sample_actions())
    observations, masks = (a.reshape(-1, a.shape[-1]) for a in (step.observation, step.action_mask))
    return observations, masks


def _try_out(scorer: Scorer, spec: GameSpec, options: BaseOptions) -> None:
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
