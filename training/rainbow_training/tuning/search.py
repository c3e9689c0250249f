"""Searching PPO's settings with Optuna."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import optuna
import tomli_w
from optuna.trial import TrialState

from rainbow_agents.cluster import Cluster
from rainbow_envs.support.checks import whole_number
from rainbow_envs.support.files import PathLike
from rainbow_envs.support.outputs import write_atomically
from rainbow_envs.support.signals import deferring_signals
from rainbow_training.runs.cluster import run_trials
from rainbow_training.runs.config import Config, make_config
from rainbow_training.runs.folder import RunFolder, unless_held_open
from rainbow_training.runs.limits import check_size
from rainbow_training.runs.starting import Session
from rainbow_training.tuning.study import (
    BEST,
    finish_trial,
    open_study,
    quiet_optuna,
    released_settings,
)
from rainbow_training.tuning.trials import Verdict, run_trial

_DONE = (TrialState.COMPLETE, TrialState.PRUNED)
_N_STEPS, _BATCH_SIZES = (16, 32), (512, 1024, 2048)


def suggest_settings(trial: optuna.Trial) -> dict[str, Any]:
    return {
        "learning_rate": trial.suggest_float("learning_rate", 5e-4, 8e-3, log=True),
        "ent_coef": trial.suggest_float("ent_coef", 2e-3, 5e-2, log=True),
        "gamma": trial.suggest_categorical("gamma", [0.97, 0.99, 0.995, 1.0]),
        "gae_lambda": trial.suggest_float("gae_lambda", 0.5, 0.95, step=0.05),
        "n_steps": trial.suggest_categorical("n_steps", _N_STEPS),
        "batch_size": trial.suggest_categorical("batch_size", _BATCH_SIZES),
        "n_epochs": trial.suggest_int("n_epochs", 1, 3),
    }


def _one_by_one(
    study: optuna.Study, count: int, config_for: Callable[[optuna.Trial], Config]
) -> Iterator[tuple[optuna.Trial, Verdict]]:
    for _ in range(count):
        trial = study.ask()

        def should_prune(evaluation: int, score: float, trial: optuna.Trial = trial) -> bool:
            trial.report(score, evaluation)
            return trial.should_prune()

        with deferring_signals() as interrupted:
            session = Session.of(config_for(trial), False, lambda _: interrupted.is_set())
            verdict = run_trial(session, should_prune)
        yield trial, verdict
        if interrupted.is_set():  # as that trial ended
            raise KeyboardInterrupt


def _keep_best(study: optuna.Study, base: Config, path: Path) -> None:
    if study.get_trials(deepcopy=False, states=(TrialState.COMPLETE,)):
        best = Config.from_layers(base.spec.id, base.to_dict(), study.best_params)
        with unless_held_open(path):
            write_atomically(path, tomli_w.dumps(best.to_dict()))


def tune(
    game: str,
    out: PathLike,
    *,
    trials: int = 20,
    preset: str = "quick",
    config: PathLike | None = None,
    report: Callable[[str], None] = lambda line: None,
    cluster: Cluster | None = None,
    **settings: Any,
) -> optuna.Study:
    """Run trials until the study in `out` has `trials`, and keep the best in `out/best.toml`."""
    base, folder = make_config(game, preset, config, settings), Path(out)
    if saved := released_settings(base, folder):
        base = make_config(game, preset, config, settings, saved)
    trials = whole_number(trials, "trials", 1, 100_000)
    # Checked first, since a mistake would bind the study to the wrong settings.
    check_size(replace(base, n_steps=max(_N_STEPS), batch_size=max(_BATCH_SIZES)))
    if cluster is None:
        Session.of(base, False, lambda _: False)

    def config_for(trial: optuna.Trial) -> Config:
        return Config.from_layers(game, base.to_dict(), suggest_settings(trial))

    with RunFolder(folder).locked(), quiet_optuna():
        study = open_study(base, folder)
        _keep_best(study, base, folder / BEST)
        count = trials - len(study.get_trials(deepcopy=False, states=_DONE))
        for trial, verdict in (
            run_trials(cluster, study, base, count, config_for)
            if cluster and count > 0
            else _one_by_one(study, count, config_for)
        ):
            trial.set_user_attr("verdict", verdict.text)
            finish_trial(study, trial, verdict.score)
            _keep_best(study, base, folder / BEST)
            values = ", ".join(f"{name} {value:.4g}" for name, value in trial.params.items())
            report(f"trial {trial.number}: {verdict.text}; {values}")
    return study
