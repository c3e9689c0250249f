"""Tables of text on a terminal of any width, or in a file of any encoding."""

from collections.abc import Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rainbow_envs.render.lettering import printable

_WIDTH_OF_A_FILE = 10_000  # so that no row is folded
_GAP = 3  # between columns


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""  # how to read it


def print_tables(tables: Sequence[TextTable]) -> None:
    console = Console()
    console.width = console.width if console.is_terminal else _WIDTH_OF_A_FILE

    def text(words: str) -> Text:
        encodable = printable(words).encode(console.encoding, "backslashreplace")
        return Text(encodable.decode(console.encoding))

    for title, header, rows, note in tables:
        lines = [[text(cell) for cell in line] for line in (header, *rows)]
        console.print(text(title), style="bold")
        console.print(_grid(lines) if _narrowest(lines) <= console.width else _list(lines))
        if note:
            console.print(text(note))
        console.print()


def _narrowest(lines: list[list[Text]]) -> int:
    """The width of a grid that breaks no word or number."""
    return sum(_longest_word(column) + _GAP for column in zip(*lines, strict=True))


def _longest_word(cells: Sequence[Text]) -> int:
    return max(word.cell_len for cell in cells for word in cell.split(" ", allow_blank=True))


def _grid(lines: list[list[Text]]) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for index, name in enumerate(lines[0]):
        grid.add_column(name, justify="right" if index else "left", overflow="fold")
    for row in lines[1:]:
        grid.add_row(*row)
    return grid


def _list(lines: list[list[Text]]) -> Text:
    """Each row as a heading, with a line for each of its cells."""
    header, listed = lines[0], []
    for name, *cells in lines[1:]:
        listed.append(name)
        for label, cell in zip(header[1:], cells, strict=True):
            listed.append(Text.assemble("  ", label, ": ", cell))
    return Text("\n").join(listed)
