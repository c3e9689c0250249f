"""`rainbow plot`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from rainbow_training.extra import require_training


def plot(
    runs: Annotated[list[Path], typer.Argument(help="The runs' folders, or folders of runs.")],
    out: Annotated[Path, Option(help="The PNG, PDF or SVG file to write.")] = Path("curves.png"),
) -> None:
    """Plot learning curves. Seeds of one config share a line and an interval band."""
    require_training()
    from rainbow_training.runs.curves import plot_curves

    plot_curves(runs, out)
    typer.echo(f"Wrote {out}")
