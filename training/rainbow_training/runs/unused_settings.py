"""Settings that were given, and that would do nothing beside the rest."""

import warnings
from collections.abc import Collection

from rainbow_envs.support.errors import InputError
from rainbow_training.runs.config import Config

_LONGEST_FADE = 2  # budgets; more is likely meant as a percentage


def check_all_used(config: Config, given: Collection[str]) -> None:
    """Without its teacher or its shape, a run is not the one that was meant, and is refused.

    The rest only warn, since a released program may give them to every run of a sweep.
    """
    for name in sorted({"teacher_share", "teacher_coef", "teacher_until"} & {*given}):
        if not config.teacher:
            raise InputError(f"{name} needs a teacher; name one, or leave out {name}")
    for name in sorted({"hidden", "activation"} & {*given}):
        if config.has_own_network:
            raise InputError(f"{name} is for our networks, and {config.network} has its own layers")

    can_be_geometric = config.ent_coef and config.final_ent_coef
    needs = {
        "state_size": ("recurrent = true", config.recurrent),
        "skip_forced": ("recurrent = false", not config.skip_forced or not config.recurrent),
        "muon_ratio": ('optimizer = "muon"', config.optimizer == "muon"),
        "snapshot_steps": ("snapshots", config.snapshots),
        "mixed_share": ("mixed_options", config.mixed_options),
        "karma_bonus_until": ("karma_bonus", "karma" in config.bonuses),
        "cleared_row_bonus_until": ("cleared_row_bonus", "cleared_row" in config.bonuses),
        "ent_schedule": (
            "an ent_coef and a final_ent_coef above 0",
            config.ent_schedule == "straight" or can_be_geometric,
        ),
    }
    for name, (need, is_met) in needs.items():
        if name in given and not is_met:
            warnings.warn(f"{name} does nothing without {need}; leave it out", stacklevel=1)

    fades = {f"the bonus for {event}": bonus.until for event, bonus in config.bonuses.items()}
    for name, until in (fades | {"teacher_until": config.teacher_until}).items():
        if until and until > _LONGEST_FADE:
            warnings.warn(
                f"{name} hardly fades: {until:g} is a share of the budget, where 1 is all of it",
                stacklevel=1,
            )
