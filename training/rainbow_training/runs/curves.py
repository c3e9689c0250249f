"""Learning curves."""

import io
import os
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Picture
from matplotlib.ticker import EngFormatter

from rainbow_agents.evaluation.figures import truncation_mark
from rainbow_agents.evaluation.results import house_rules_caveat
from rainbow_agents.evaluation.statistics import Curve, Estimate, mean_estimate
from rainbow_agents.policies.names import exists, paths_in, unfinished
from rainbow_envs.core.options import all_options
from rainbow_envs.core.record import Array
from rainbow_envs.render.lettering import printable
from rainbow_envs.support.checks import one_or_more
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_envs.support.outputs import write_atomically
from rainbow_training.runs.config import Config
from rainbow_training.runs.evaluation_log import Row, read_rows
from rainbow_training.runs.folder import RunFolder

_NAMES_ARE_TEXT = {"text.parse_math": False, "text.usetex": False}
_LETTERS_AN_INCH = 14  # of a note
_INCHES_A_LINE = 0.16


class RunCurve(NamedTuple):
    path: Path
    config: Config
    house_rules: dict[str, str]
    rows: list[Row]

    @property
    def points(self) -> Array:
        return np.array([(row["steps"], row["score"]) for row in self.rows])


def plot_curves(runs: Sequence[PathLike], out: PathLike) -> None:
    """Plot learning curves. Runs that differ only in their seed share a line and a 95% band.

    Args:
        runs: The runs' folders. A pattern or a folder of runs stands for those runs.
        out: The picture to write: a PNG, unless its name ends in `.pdf` or `.svg`.
    """
    paths = {path.resolve(): path for run in one_or_more(runs) for path in _runs_in(run)}
    curves = [curve_of(RunFolder(path)) for path in paths.values()]
    if len({curve.config.spec for curve in curves}) != 1:
        raise InputError("name one or more runs, all of the same game")
    if not any(curve.rows for curve in curves):
        raise InputError(f"{curves[0].path} has no evaluation yet; plot it later")
    groups: dict[str, list[RunCurve]] = {}
    for curve in curves:
        if curve.rows:
            kind = repr([curve.config.to_dict() | {"seed": 0}, curve.house_rules])
            groups.setdefault(kind, []).append(curve)
        else:
            warnings.warn(f"{curve.path} has no evaluation yet, and is left out", stacklevel=2)

    spec = curves[0].config.spec
    caveats = [house_rules_caveat(curve.house_rules) for curve in curves if curve.house_rules]
    caveats += [f"{path} {phrase}." for path in paths.values() for phrase in unfinished(path)]
    with picture(Path(out), (7, 4.2), caveats) as canvas:
        lines = [(_label(group, curves), _mean(group)) for group in groups.values()]
        draw_curves(
            canvas.add_subplot(title=spec.title), lines, f"{spec.score_name} on held-out deals"
        )


def _runs_in(name: PathLike) -> list[Path]:
    if not exists(text := os.fspath(name)):
        return list(map(Path, paths_in(text) or [text]))
    path = Path(text).expanduser()  # unlike a pool, a plot takes a run that has only its config
    inner = [config.parent for config in sorted(path.glob("[!.]*/config.toml"))]
    return inner if inner and not RunFolder(path).config.exists() else [path]


def curve_of(folder: RunFolder) -> RunCurve:
    """The checkpoint has a checksum, so it is believed over the CSV."""
    config = folder.read_config()
    rows = read_rows(folder.history) if folder.history.exists() else []
    if (checkpoint := folder.read_checkpoint(config)) is None:
        return RunCurve(folder.path, config, {}, rows)
    if rows != checkpoint.state.history:
        message = f"{folder.history} is damaged or out of date; the plot is from the checkpoint"
        warnings.warn(message, stacklevel=1)
    return RunCurve(folder.path, config, checkpoint.house_rules or {}, checkpoint.state.history)


def _mean(group: list[RunCurve]) -> Curve:
    """One run with its intervals over deals, or the mean of several with Student's over them."""
    rows = min((curve.rows for curve in group), key=lambda rows: rows[-1]["steps"])
    steps, top = [int(row["steps"]) for row in rows], group[0].config.spec.max_score
    estimates = [Estimate(row["score"], (row["low"], row["high"])) for row in rows]
    if len(group) > 1:
        scores = np.array([np.interp(steps, *curve.points.T) for curve in group])
        estimates = [mean_estimate(column, 1, 0, top) for column in scores.T]
    return list(zip(steps, estimates, strict=True))


def _label(group: list[RunCurve], everyone: list[RunCurve]) -> str:
    path = group[0].path.resolve()
    lines = [f"{path.name} (band: 95% over deals)"]
    if len(group) > 1:
        lines = [f"{path.parent.name} (band: 95% over {len(group)} seeds)"]
    for name, value in all_options(group[0].config.options).items():
        if any(all_options(curve.config.options)[name] != value for curve in everyone):
            lines.append(f"{name} = {value}")
    if group[0].house_rules:
        lines.append(f"house rules for {', '.join(group[0].house_rules)}")
    if most := max(row.get("truncated", 0) for curve in group for row in curve.rows):
        lines.append(f"at its worst evaluation{truncation_mark(most)}")
    return "\n".join(map(printable, lines))


@contextmanager
def picture(path: Path, inches: tuple[float, float], caveats: Iterable[str]) -> Iterator[Picture]:
    """A canvas with the caveats at its foot, which is saved as the block ends."""
    width, height = inches
    foot = textwrap.wrap(printable(" ".join(dict.fromkeys(caveats))), int(width * _LETTERS_AN_INCH))
    size = width, min(height + _INCHES_A_LINE * len(foot), 100)
    with matplotlib.rc_context(_NAMES_ARE_TEXT):  # type: ignore[arg-type,unused-ignore]
        canvas = Picture(figsize=size, dpi=200, layout="constrained")
        canvas.supxlabel("\n".join(foot), fontsize="small")
        yield canvas
        suffix = path.suffix[1:].lower()
        kind = suffix if suffix in canvas.canvas.get_supported_filetypes() else "png"
        canvas.savefig(image := io.BytesIO(), format=kind)
    write_atomically(path, image.getvalue())


def draw_curves(axes: Axes, curves: Sequence[tuple[str, Curve]], meaning: str) -> None:
    """Each has the color of its place in the list, even if one before it is empty."""
    for index, (name, curve) in enumerate(curves):
        if curve:
            steps, mean, low, high = np.array([(n, at.mean, *at.ci95) for n, at in curve]).T
            label = f" {name}"  # a legend drops a label that starts with _
            axes.plot(steps, mean, ".-" if len(curve) < 30 else "-", c=f"C{index}", label=label)
            axes.fill_between(steps, low, high, color=f"C{index}", alpha=0.2, linewidth=0)
    axes.set(xlabel="steps", ylabel=meaning)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
