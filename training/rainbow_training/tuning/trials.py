"""One trial of a search: a run in a scratch folder, which a pruner may end."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import optuna
from optuna.trial import FrozenTrial

from rainbow_agents.evaluation.figures import truncation_mark
from rainbow_training.errors import DivergedError
from rainbow_training.runs.evaluation_log import read_rows
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.starting import Session
from rainbow_training.tuning.study import quiet_optuna

if TYPE_CHECKING:
    from rainbow_training.runs.trainer import Trainer


class Verdict(NamedTuple):
    score: float | None  # the best on held-out deals, if the trial ran to its end
    text: str


#: A verdict, and the score at each evaluation.
Outcome = tuple[Verdict, dict[int, float]]


def run_against(
    pruner: optuna.pruners.BasePruner, earlier: Sequence[FrozenTrial], session: Session
) -> Outcome:
    """A copy of the study does the pruning, so that the trial can run in any process."""
    with quiet_optuna():
        study = optuna.create_study(direction="maximize", pruner=pruner)
    study.add_trials(earlier)
    trial, curve = study.ask(), {}

    def should_prune(evaluation: int, score: float) -> bool:
        curve[evaluation] = score
        trial.report(score, evaluation)
        return trial.should_prune()

    return run_trial(session, should_prune), curve


def run_trial(session: Session, should_prune: Callable[[int, float], bool]) -> Verdict:
    """`should_prune(evaluation, score)` is asked after each evaluation."""
    reported, is_pruned = 0, False

    def should_stop(trainer: "Trainer") -> bool:
        nonlocal reported, is_pruned
        if trainer.state.evaluations_due > reported:
            reported = trainer.state.evaluations_due
            is_pruned = should_prune(reported, trainer.state.history[-1]["score"])
        return is_pruned or session.should_stop(trainer)

    with tempfile.TemporaryDirectory(prefix="rainbow-trial-") as scratch:
        folder = RunFolder(Path(scratch))
        try:
            run = replace(session, should_stop=should_stop).begin(folder, overwrite=False)
        except DivergedError:
            return Verdict(None, "diverged")
        rows = read_rows(folder.history)
    if is_pruned:
        return Verdict(None, "pruned")
    if not run.finished:
        raise KeyboardInterrupt
    should_prune(session.config.evaluations, rows[-1]["score"])  # too late, but part of its curve
    best = max(reversed(rows), key=lambda row: row["score"])
    remark = truncation_mark(best["truncated"])
    return Verdict(run.best_score, f"{session.config.spec.score_name} {run.best_score:.3f}{remark}")
