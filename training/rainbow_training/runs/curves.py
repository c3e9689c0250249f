"""Learning curves."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import stats

from rainbow_envs.core.options import all_options
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_envs.support.outputs import write_atomically
from rainbow_training.runs.config import Config
from rainbow_training.runs.evaluation_log import Row, read_rows
from rainbow_training.runs.folder import RunFolder


class _Curve(NamedTuple):
    path: Path
    config: Config
    house_rules: dict[str, str]
    rows: list[Row]

    def column(self, name: str) -> list[float]:
        return [row.get(name, 0.0) for row in self.rows]


def plot_curves(runs: Sequence[PathLike], out: PathLike) -> None:
    """Plot held-out scores as a PNG. Runs that differ only in their seed share a line and a band.

    A folder of runs stands for the runs in it.
    """
    named = [runs] if isinstance(runs, str | Path) else runs
    paths = {path.resolve(): path for run in named for path in runs_in(Path(run))}
    curves = [curve_of(RunFolder(path)) for path in paths.values()]
    if len({curve.config.spec for curve in curves}) != 1:
        raise InputError("name one or more runs, all of the same game")
    if not any(curve.rows for curve in curves):
        raise InputError(f"{curves[0].path} has no evaluation yet; plot it later")
    groups: dict[str, list[_Curve]] = {}
    for curve in curves:
        if curve.rows:
            kind = repr([curve.config.to_dict() | {"seed": 0}, curve.house_rules])
            groups.setdefault(kind, []).append(curve)
        else:
            warnings.warn(f"{curve.path} has no evaluation yet, and is left out", stacklevel=2)

    figure = Figure(figsize=(7, 4.2), dpi=120, layout="constrained")
    axes, spec = figure.subplots(), curves[0].config.spec
    lines = [_draw(axes, group) for group in groups.values()]
    axes.set(
        title=spec.title, xlabel="million steps", ylabel=f"{spec.score_name} on held-out deals"
    )
    axes.grid(alpha=0.3)
    axes.legend(lines, [_label(group, curves) for group in groups.values()])
    image = io.BytesIO()
    figure.savefig(image, format="png")
    write_atomically(out, image.getvalue())


def runs_in(path: Path) -> list[Path]:
    inner = [config.parent for config in sorted(path.glob("[!.]*/config.toml"))]
    return inner if inner and not RunFolder(path).config.exists() else [path]


def curve_of(folder: RunFolder) -> _Curve:
    """The checkpoint has a checksum, so it is believed over the CSV."""
    config = folder.read_config()
    rows = read_rows(folder.history) if folder.history.exists() else []
    if (checkpoint := folder.read_checkpoint(config)) is None:
        return _Curve(folder.path, config, {}, rows)
    if rows != checkpoint.state.history:
        message = f"{folder.history} is damaged or out of date; the plot is from the checkpoint"
        warnings.warn(message, stacklevel=1)
    return _Curve(folder.path, config, checkpoint.house_rules or {}, checkpoint.state.history)


def _draw(axes: Axes, group: list[_Curve]) -> Line2D:
    steps = np.array(min((curve.column("steps") for curve in group), key=max))
    score, low, high = (np.array(group[0].column(name)) for name in ("score", "low", "high"))
    if len(group) > 1:
        scores = np.array([np.interp(steps, c.column("steps"), c.column("score")) for c in group])
        reach = stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores)
        score = scores.mean(axis=0)
        low, high = score - reach, score + reach
    (line,) = axes.plot(steps / 1e6, score, marker=".")
    axes.fill_between(steps / 1e6, low, high, alpha=0.2)
    return line


def _label(group: list[_Curve], everyone: list[_Curve]) -> str:
    path = group[0].path.resolve()
    label = f"{path.name} (band: 95% over deals)"
    if len(group) > 1:
        label = f"{path.parent.name} (band: 95% over {len(group)} seeds)"
    for name, value in all_options(group[0].config.options).items():
        if any(all_options(curve.config.options)[name] != value for curve in everyone):
            label += f"\n{name} = {value}"
    if group[0].house_rules:
        label += f"\nhouse rules for {', '.join(group[0].house_rules)}"
    if most := max(share for curve in group for share in curve.column("truncated")):
        label += f"\nup to {max(most, 0.001):.1%} of games truncated"
    return label.replace("$", r"\$")  # a folder's name is text, not TeX
