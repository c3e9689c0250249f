"""Learning curves."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike, write_atomically
from rainbow_training.runs.folder import RunFolder


def plot_curves(runs: Sequence[PathLike], out: PathLike) -> None:
    """Plot held-out scores as a PNG. Runs that differ only in their seed share a line and a band.

    A folder of runs stands for the runs in it.
    """
    groups: dict[str, list[RunFolder]] = {}
    titles = set()
    for folder in (folder for run in runs for folder in _runs_in(Path(run))):
        config = folder.read_config()
        groups.setdefault(repr(config.to_dict() | {"seed": 0}), []).append(folder)
        titles.add((config.spec.title, config.spec.score_name))
    if len(titles) != 1:
        raise InputError("name one or more runs, all of the same game")
    ((title, score_name),) = titles

    figure = Figure(figsize=(7, 4.2), dpi=120, layout="constrained")
    axes = figure.subplots()
    lines, labels = [], []
    for folders in groups.values():
        histories = [folder.read_history() for folder in folders]
        steps, score, low, high = (
            np.array(histories[0][k]) for k in ("steps", "score", "low", "high")
        )
        label = f"{folders[0].path.name} (band: 95% over deals)"
        if len(folders) > 1:
            steps = np.array(min((history["steps"] for history in histories), key=max))
            scores = np.array([np.interp(steps, h["steps"], h["score"]) for h in histories])
            reach = stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores)
            score = scores.mean(axis=0)
            low, high = score - reach, score + reach
            label = f"{folders[0].path.resolve().parent.name} (band: 95% over {len(scores)} seeds)"
        lines += axes.plot(steps / 1e6, score, marker=".")
        labels.append(label.replace("$", r"\$"))  # a folder's name is text, not TeX
        axes.fill_between(steps / 1e6, low, high, alpha=0.2)
    axes.set(title=title, xlabel="million steps", ylabel=f"{score_name} on held-out deals")
    axes.grid(alpha=0.3)
    axes.legend(lines, labels)
    image = io.BytesIO()
    figure.savefig(image, format="png")
    write_atomically(out, image.getvalue())


def _runs_in(path: Path) -> list[RunFolder]:
    inner = [RunFolder(config.parent) for config in sorted(path.glob("*/config.toml"))]
    return inner if inner and not RunFolder(path).config.exists() else [RunFolder(path)]
