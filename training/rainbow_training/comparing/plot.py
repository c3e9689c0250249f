"""A comparison as one figure: scores, probabilities and learning curves, side by side."""

import io
import textwrap
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rainbow_agents.evaluation.statistics import Estimate
from rainbow_envs.render.lettering import printable
from rainbow_training.comparing.comparison import Comparison
from rainbow_training.comparing.tables import remark, setting

_NAMES_ARE_TEXT = {"text.parse_math": False, "text.usetex": False}
_NAME_WIDTH = 24


def as_png(comparison: Comparison) -> bytes:
    image = io.BytesIO()
    with matplotlib.rc_context(_NAMES_ARE_TEXT):  # type: ignore[arg-type,unused-ignore]
        drawn(comparison).savefig(image, format="png")
    return image.getvalue()


def drawn(comparison: Comparison) -> Figure:
    panels = [_scores]
    panels += [_probabilities] if comparison.contests else []
    panels += [_curves] if any(method.curve for method in comparison.methods) else []
    height = max(3.2, 1.2 + 0.45 * max(len(comparison.methods), len(comparison.contests)))
    figure = Figure(figsize=(4.6 * len(panels), min(height, 60)), dpi=200, layout="constrained")
    figure.suptitle(setting(comparison), fontsize="medium", wrap=True)
    for index, draw in enumerate(panels):
        axes = figure.add_subplot(1, len(panels), index + 1)
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes, comparison)
    return figure


def _scores(axes: Axes, comparison: Comparison) -> None:
    methods = comparison.methods
    names = [_wrapped(method.name + remark(method)) for method in methods]
    _intervals(axes, names, [method.score for method in methods], is_colored=True)
    for row, method in enumerate(methods):
        means = [run.mean for run in method.runs]
        axes.plot(means, [row + 0.3] * len(means), ".", color=f"C{row}")
    axes.set_xlabel(f"{comparison.spec.score_name}: interquartile mean, 95%\n(a dot is a run)")


def _probabilities(axes: Axes, comparison: Comparison) -> None:
    names = [f"{_wrapped(one)}\n> {_wrapped(other)}" for one, other, _ in comparison.contests]
    _intervals(axes, names, [each.probability for each in comparison.contests], is_colored=False)
    axes.axvline(0.5, color="gray", linestyle=":")
    axes.set(xlim=(-0.03, 1.03), xlabel="probability of a higher score, 95%")


def _intervals(
    axes: Axes, names: list[str], estimates: Sequence[Estimate], is_colored: bool
) -> None:
    for row, (middle, (low, high)) in enumerate(estimates):
        color = f"C{row}" if is_colored else "gray"
        axes.fill_between([low, high], row - 0.2, row + 0.2, color=color, alpha=0.5, linewidth=0)
        axes.vlines(middle, row - 0.2, row + 0.2, color="black")
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.3)


def _curves(axes: Axes, comparison: Comparison) -> None:
    for index, method in enumerate(comparison.methods):
        if method.curve:
            rows = [(steps, middle, *ci95) for steps, (middle, ci95) in method.curve]
            steps, middle, low, high = np.array(rows).T
            label = f" {_wrapped(method.name)}"  # a legend drops a label that starts with _
            axes.plot(steps, middle, ".-" if len(rows) < 30 else "-", c=f"C{index}", label=label)
            axes.fill_between(steps, low, high, color=f"C{index}", alpha=0.2, linewidth=0)
    axes.set(xlabel="steps", ylabel=f"{comparison.spec.score_name}\nin the runs' own evaluations")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)


def _wrapped(name: str) -> str:
    return textwrap.fill(printable(name), _NAME_WIDTH)
