"""Tables of text. A figure enters one as a `Cell`, and so brings its caveats to every format."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from rainbow_agents.evaluation.figures import Figure, marks
from rainbow_envs.core.spec import GameSpec

PERCENT = ".1%"


def style_of(spec: GameSpec) -> str:
    """How the game's scores are written."""
    return PERCENT if spec.max_score == 1 else ".2f"


def interval(mean: float, ci95: Sequence[float], style: str) -> str:
    style = style.replace(".", "z.")  # no -0.00
    return f"{mean:{style}} [{ci95[0]:{style}}, {ci95[1]:{style}}]"


class Cell(str):
    """A figure's mean, interval and marks."""

    caveats: tuple[str, ...]

    def __new__(cls, figure: Figure, style: str, remark: str = "") -> Self:
        text = interval(figure["mean"], figure["ci95"], style) + marks(figure)
        cell = super().__new__(cls, f"{text} ({remark})" if remark else text)
        cell.caveats = figure["caveats"]
        return cell


class TextTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    legend: str = ""  # how to read it

    @property
    def caveats(self) -> list[str]:
        cells = (cell for row in self.rows for cell in row if isinstance(cell, Cell))
        return list(dict.fromkeys(caveat for cell in cells for caveat in cell.caveats))

    @property
    def note(self) -> str:
        return " ".join([self.legend, *self.caveats]).strip()
