"""Searching PPO's settings with Optuna."""

import tempfile
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optuna
import tomli_w
from optuna.trial import TrialState

from rainbow_agents.cluster import Cluster
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.support.checks import format_version, whole_number
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike, write_atomically
from rainbow_training.cluster import run_trials
from rainbow_training.runs.config import Config, make_config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.starting import start

if TYPE_CHECKING:
    from rainbow_training.runs.trainer import Trainer

VERSION = 1
_DONE = (TrialState.COMPLETE, TrialState.PRUNED)


def suggest_settings(trial: optuna.Trial) -> dict[str, Any]:
    return {
        "learning_rate": trial.suggest_float("learning_rate", 5e-4, 8e-3, log=True),
        "ent_coef": trial.suggest_float("ent_coef", 2e-3, 5e-2, log=True),
        "gamma": trial.suggest_categorical("gamma", [0.97, 0.99, 0.995, 1.0]),
        "gae_lambda": trial.suggest_float("gae_lambda", 0.5, 0.95, step=0.05),
        "n_steps": trial.suggest_categorical("n_steps", [16, 32]),
        "batch_size": trial.suggest_categorical("batch_size", [512, 1024, 2048]),
        "n_epochs": trial.suggest_int("n_epochs", 1, 3),
    }


def run_trial(config: Config, should_prune: Callable[[int, float], bool]) -> float | None:
    """The best held-out score, or `None` if `should_prune(evaluation, score)` ended the run."""
    reported, is_pruned = 0, False

    def should_stop(trainer: "Trainer") -> bool:
        nonlocal reported, is_pruned
        if trainer.state.evaluations_due > reported:
            reported = trainer.state.evaluations_due
            is_pruned = should_prune(reported, trainer.state.history[-1]["score"])
        return is_pruned

    with tempfile.TemporaryDirectory(prefix="rainbow-trial-") as folder:
        run = start(config, folder, should_stop=should_stop)
    if not run.finished and not is_pruned:
        raise KeyboardInterrupt
    return None if is_pruned else run.best_score


def open_study(base: Config, folder: Path) -> optuna.Study:
    """The study in `folder`, new or resumed. Trials that a kill left running count as failed."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    path = (folder / "study.sqlite3").resolve().as_posix()
    study = optuna.create_study(
        storage=f"sqlite:///{path.replace('%', '%25').replace('?', '%3F')}",
        study_name="rainbow",
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(
            n_startup_trials=4, n_warmup_steps=base.evaluations // 2
        ),
        load_if_exists=True,
    )
    described = tomli_w.dumps(base.to_dict())
    format_version(study.user_attrs.get("version", VERSION), "the study", VERSION)
    stored = tomllib.loads(study.user_attrs.get("config", described))
    if Config.from_layers(stored["game"], stored) != base:
        raise InputError(f"{folder} holds a study of other settings; repeat them, or change --out")
    study.set_user_attr("version", VERSION)
    study.set_user_attr("config", described)
    for trial in study.get_trials(states=(TrialState.RUNNING,)):
        study.tell(trial.number, state=TrialState.FAIL)
    seed = derive_seed("tuning", base.seed, len(study.trials)) % 2**32
    study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=6, constant_liar=True)
    return study


def _one_by_one(
    study: optuna.Study, count: int, config_for: Callable[[optuna.Trial], Config]
) -> Iterator[tuple[optuna.Trial, float | None]]:
    for _ in range(count):
        trial = study.ask()

        def should_prune(evaluation: int, score: float, trial: optuna.Trial = trial) -> bool:
            trial.report(score, evaluation)
            return trial.should_prune()

        yield trial, run_trial(config_for(trial), should_prune)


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
    trials = whole_number(trials, "trials", 1, 100_000)
    with RunFolder(folder).locked():
        study = open_study(base, folder)
        count = trials - len(study.get_trials(deepcopy=False, states=_DONE))

        def config_for(trial: optuna.Trial) -> Config:
            return Config.from_layers(game, base.to_dict(), suggest_settings(trial))

        for trial, score in (
            run_trials(cluster, study, base, count, config_for)
            if cluster and count > 0
            else _one_by_one(study, count, config_for)
        ):
            study.tell(trial, score, TrialState.PRUNED if score is None else TrialState.COMPLETE)
            outcome = "pruned" if score is None else f"{base.spec.score_name} {score:.3f}"
            values = ", ".join(f"{name} {value:.4g}" for name, value in trial.params.items())
            report(f"trial {trial.number}: {outcome} ({values})")
            if study.get_trials(deepcopy=False, states=(TrialState.COMPLETE,)):
                best = Config.from_layers(game, base.to_dict(), study.best_params)
                write_atomically(folder / "best.toml", tomli_w.dumps(best.to_dict()))
    return study
