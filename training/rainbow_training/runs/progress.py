"""Showing how a run is going: a bar on a terminal, and a line now and then in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from rainbow_agents.evaluation.figures import truncation_mark

if TYPE_CHECKING:
    from rainbow_training.runs.trainer import Trainer

_LINES = 10


@contextmanager
def progress_display(enabled: bool) -> "Iterator[Callable[[Trainer], None]]":
    console = Console(stderr=True, quiet=not enabled, highlight=False)
    columns = (
        BarColumn(20),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}"),
    )
    lines_shown = 0
    with Progress(*columns, console=console, disable=not (enabled and console.is_terminal)) as bar:
        task = bar.add_task("", total=1)

        def show(trainer: "Trainer") -> None:
            nonlocal lines_shown
            status = f"{trainer.state.steps:,} steps"
            if recent := trainer.model.episodes.means():
                status += f", {trainer.config.spec.score_name} {recent['score']:.2f}"
                status += truncation_mark(recent["truncated"])
            bar.update(task, completed=trainer.progress, description=status)
            if not console.is_terminal and int(trainer.progress * _LINES) > lines_shown:
                lines_shown = int(trainer.progress * _LINES)
                console.print(f"{trainer.progress:4.0%} {status}")

        yield show
        bar.update(task, visible=False)
