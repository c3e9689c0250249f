"""A study's trials on a cluster, one task each."""

from collections.abc import Callable, Iterator, Sequence

import optuna
from optuna.trial import FrozenTrial, TrialState

from rainbow_agents.cluster.tasks import Cluster, Reference
from rainbow_training.runs.cargo import Cargo
from rainbow_training.runs.cluster import ship
from rainbow_training.runs.config import Config
from rainbow_training.runs.participants import Participants
from rainbow_training.tuning.trials import Outcome, run_against


def _run_trial(
    cargo: Cargo, config: Config, pruner: optuna.pruners.BasePruner, earlier: list[FrozenTrial]
) -> Outcome:
    return run_against(pruner, earlier, cargo.session(config))


def run_trials(
    cluster: Cluster,
    study: optuna.Study,
    base: Config,
    count: int,
    config_for: Callable[[optuna.Trial], Config],
) -> Iterator[tuple[optuna.Trial, Outcome]]:
    """Yield `count` trials as they end, with as many running as the cluster has room for."""
    cargo, size = ship(cluster, base, Participants.of(base))
    pending: dict[Reference, optuna.Trial] = {}
    try:
        for left in range(count, 0, -1):
            earlier: Sequence[FrozenTrial] = study.get_trials(states=(TrialState.COMPLETE,))
            while len(pending) < min(left, cluster.places(**size) or 1):
                trial = study.ask()
                arguments = config_for(trial), study.pruner, earlier
                pending[cluster.submit(_run_trial, cargo, *arguments, **size)] = trial
            trial = pending.pop(task := cluster.first_done(list(pending)))
            yield trial, cluster.result(task)
    finally:
        cluster.cancel(pending)
