"""A comparison as one picture: scores, probabilities and learning curves, side by side."""

import math
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

from matplotlib.axes import Axes

from rainbow_agents.evaluation.figures import Figure, marks
from rainbow_envs.render.lettering import printable
from rainbow_training.comparing.comparison import Comparison
from rainbow_training.runs.curves import draw_curves, picture

_NAME_WIDTH = 24
_TITLE_WIDTH = 55  # over each panel


def plot_comparisons(comparisons: Sequence[Comparison], path: Path) -> None:
    """Each has a row of the picture."""
    methods = [method for each in comparisons for method in each.methods]
    panels = max(len(_panels(each)) for each in comparisons)
    most = max(len(each.methods) for each in comparisons)
    height = max(3.2, 1.2 + 0.45 * max(most, math.comb(most, 2)))
    caveats = [caveat for m in methods for each in (m, *m["beats"]) for caveat in each["caveats"]]
    with picture(path, (4.6 * panels, height * len(comparisons)), caveats) as canvas:
        rows = canvas.subfigures(len(comparisons), squeeze=False)
        for [row], comparison in zip(rows, comparisons, strict=True):
            title = textwrap.fill(printable(comparison.setting), _TITLE_WIDTH * panels)
            row.suptitle(title, fontsize="medium")
            for index, draw in enumerate(_panels(comparison), 1):
                axes = row.add_subplot(1, panels, index)
                axes.spines[["top", "right"]].set_visible(False)
                draw(axes, comparison)


def _panels(comparison: Comparison) -> list[Callable[[Axes, Comparison], None]]:
    chances = [_probabilities] if len(comparison.methods) > 1 else []
    return [_scores, *chances, *([_curves] if any(comparison.curves.values()) else [])]


def _scores(axes: Axes, comparison: Comparison) -> None:
    methods = comparison.methods
    _intervals(axes, [(_wrapped(each["policy"] + marks(each)), each) for each in methods])
    for row, method in enumerate(methods):
        means = [run["mean"] for run in method["runs"]]
        axes.plot(means, [row + 0.3] * len(means), ".", color=f"C{row}")
    average = "mean" if comparison.track else "interquartile mean"
    axes.set_xlabel(f"{comparison.spec.score_name}: {average}, 95%\n(a dot is a run)")


def _probabilities(axes: Axes, comparison: Comparison) -> None:
    chances = [
        (f"{_wrapped(method['policy'])}\n> {_wrapped(each['policy'])}", each)
        for method in comparison.methods
        for each in method["beats"]
    ]
    _intervals(axes, chances, "gray")
    axes.axvline(0.5, color="gray", linestyle=":")
    axes.set(xlim=(-0.03, 1.03), xlabel="probability of a higher score, 95%")


def _intervals(axes: Axes, named: Sequence[tuple[str, Figure]], color: str = "") -> None:
    for row, (_, figure) in enumerate(named):
        edges = row - 0.2, row + 0.2
        axes.fill_between(figure["ci95"], *edges, color=color or f"C{row}", alpha=0.5, linewidth=0)
        axes.vlines(figure["mean"], *edges, color="black")
    axes.set_yticks(range(len(named)), [name for name, _ in named])
    axes.set_ylim(len(named) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.3)


def _curves(axes: Axes, comparison: Comparison) -> None:
    curves = [(_wrapped(name), curve) for name, curve in comparison.curves.items()]
    draw_curves(axes, curves, f"{comparison.spec.score_name}\nin the runs' own evaluations")


def _wrapped(name: str) -> str:
    return textwrap.fill(printable(name), _NAME_WIDTH)
