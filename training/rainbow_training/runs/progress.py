"""Showing how runs are going: a bar for each on a terminal, and a line now and then in a log."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, Self

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from rainbow_agents.evaluation.figures import truncation_mark

if TYPE_CHECKING:
    from rainbow_training.runs.trainer import Trainer

_LINES = 10


class Status(NamedTuple):
    progress: float
    text: str

    @classmethod
    def of(cls, trainer: "Trainer") -> Self:
        text = f"{trainer.state.steps:,} steps"
        if recent := trainer.model.episodes.means():
            text += f", {trainer.config.spec.score_name} {recent['score']:.2f}"
            text += truncation_mark(recent["truncated"])
        return cls(trainer.progress, text)


#: Takes a run's name, which is empty if it is the only one, and `None` once it has ended.
Show = Callable[[str, Status | None], None]


@contextmanager
def progress_display(enabled: bool) -> Iterator[Show]:
    console = Console(stderr=True, quiet=not enabled, highlight=False)
    columns = (
        BarColumn(20),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}"),
    )
    bars: dict[str, TaskID] = {}
    lines_shown: Counter[str] = Counter()
    with Progress(*columns, console=console, disable=not (enabled and console.is_terminal)) as view:

        def show(name: str, status: Status | None) -> None:
            if status is None:
                if name in bars:
                    view.remove_task(bars.pop(name))
                return
            text = f"{name}: {status.text}" if name else status.text
            if name not in bars:
                bars[name] = view.add_task(text, total=1)
            view.update(bars[name], completed=status.progress, description=text)
            if not console.is_terminal and int(status.progress * _LINES) > lines_shown[name]:
                lines_shown[name] = int(status.progress * _LINES)
                console.print(f"{status.progress:4.0%} {text}")

        yield show
        for bar in bars.values():
            view.remove_task(bar)
