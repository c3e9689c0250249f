"""Searching PPO's settings with Optuna."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import tomli_w
from optuna.trial import TrialState

from rainbow_agents.cluster import Cluster
from rainbow_envs.support.checks import whole_number
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_envs.support.outputs import write_atomically
from rainbow_training.runs.config import Config
from rainbow_training.runs.configuring import given_keys, make_config
from rainbow_training.runs.folder import RunFolder, unless_held_open
from rainbow_training.runs.jobs import Job, run_jobs
from rainbow_training.runs.limits import check_size
from rainbow_training.runs.participants import Participants
from rainbow_training.runs.room import checked_workers
from rainbow_training.runs.starting import Session
from rainbow_training.tuning.cluster import run_trials
from rainbow_training.tuning.study import (
    BEST,
    finish_trial,
    open_study,
    quiet_optuna,
    released_settings,
)
from rainbow_training.tuning.trials import Outcome, run_against

_DONE = (TrialState.COMPLETE, TrialState.PRUNED)
_N_STEPS, _BATCH_SIZES = (16, 32), (512, 1024, 2048)


_SEARCHED: dict[str, Callable[[optuna.Trial, str], Any]] = {
    "learning_rate": lambda trial, name: trial.suggest_float(name, 5e-4, 8e-3, log=True),
    "ent_coef": lambda trial, name: trial.suggest_float(name, 2e-3, 5e-2, log=True),
    "gamma": lambda trial, name: trial.suggest_categorical(name, [0.97, 0.99, 0.995, 1.0]),
    "gae_lambda": lambda trial, name: trial.suggest_float(name, 0.5, 0.95, step=0.05),
    "n_steps": lambda trial, name: trial.suggest_categorical(name, _N_STEPS),
    "batch_size": lambda trial, name: trial.suggest_categorical(name, _BATCH_SIZES),
    "n_epochs": lambda trial, name: trial.suggest_int(name, 1, 3),
}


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
    workers: int | None = None,
    **settings: Any,
) -> optuna.Study:
    """Search PPO's hyperparameters with Optuna, and write the best to `out/best.toml`.

    Args:
        out: The study's folder. Name it again to resume the study.
        trials: The number of trials in all, counting those that are already done.
        report: A function that is called with each line of progress, such as `print`.
        cluster: A `Cluster` to run the trials on. `None` runs them on this machine.
        workers: How many trials run at once, each in a process of its own. `None` is as many as
            there are idle cores and memory for, if that saves time. A study of `steps` repeats for
            a given number of workers.
        **settings: Training settings, which are held at these values and are not searched.
            `minutes` or `steps` is the budget of each trial.
    """
    return search(game, Path(out), trials, preset, config, settings, report, cluster, workers)


def search(
    game: str,
    folder: Path,
    trials: int,
    preset: str,
    config: PathLike | None,
    settings: dict[str, Any],
    report: Callable[[str], None],
    cluster: Cluster | None,
    workers: int | None,
) -> optuna.Study:
    workers = checked_workers(workers, has_cluster=cluster is not None)
    base = make_config(game, preset, config, settings)
    if saved := released_settings(base, folder):
        base = make_config(game, preset, config, settings, saved)
    trials = whole_number(trials, "trials", 1, 100_000)
    given = given_keys(config, settings)
    if not (searched := {name: each for name, each in _SEARCHED.items() if name not in given}):
        raise InputError(f"nothing is left to search; leave out some of {', '.join(_SEARCHED)}")
    # Checked first, since a mistake would bind the study to the wrong settings.
    largest = {"n_steps": max(_N_STEPS), "batch_size": max(_BATCH_SIZES)}
    costliest = replace(base, **{key: largest[key] for key in largest.keys() & searched})  # type: ignore[arg-type]
    check_size(costliest)
    if cluster is None:
        Session.of(base, False, lambda _: False)

    def config_for(trial: optuna.Trial) -> Config:
        suggested = {name: suggest(trial, name) for name, suggest in searched.items()}
        # A trial keeps no files. The best settings still have `keep_checkpoints`.
        return Config.from_layers(game, base.to_dict(), suggested, {"keep_checkpoints": 0})

    def record(trial: optuna.Trial, outcome: Outcome) -> None:
        verdict, curve = outcome
        for evaluation, score in curve.items():
            trial.report(score, evaluation)
        trial.set_user_attr("verdict", verdict.text)
        finish_trial(study, trial, verdict.score)
        _keep_best(study, base, folder / BEST)
        values = ", ".join(f"{name} {value:.4g}" for name, value in trial.params.items())
        report(f"trial {trial.number}: {verdict.text}; {values}")

    def next_job() -> Job[Outcome]:
        work = partial(run_against, study.pruner, study.get_trials(states=(TrialState.COMPLETE,)))
        own = config_for(trial := study.ask())
        return Job(f"trial {trial.number}", own, Participants.of(own), work, partial(record, trial))

    with RunFolder(folder).locked(), quiet_optuna():
        study = open_study(base, folder)
        _keep_best(study, base, folder / BEST)
        count = trials - len(study.get_trials(deepcopy=False, states=_DONE))
        if cluster and count > 0:
            for trial, outcome in run_trials(cluster, study, base, count, config_for):
                record(trial, outcome)
        else:
            jobs = (next_job() for _ in range(count))
            run_jobs(jobs, costliest, count, workers, report, are_rivals=True)
    return study
