"""Tables of text on a terminal of any width, or in a file of any encoding."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rainbow_agents.reports.cells import TextTable
from rainbow_envs.render.lettering import printable

_WIDTH_OF_A_FILE = 10_000  # so that no row is folded
_GAP = 3  # between columns


def print_tables(tables: Sequence[TextTable]) -> None:
    """A caveat is printed once, under the first table that it applies to."""
    console = Console()
    console.width = console.width if console.is_terminal else _WIDTH_OF_A_FILE

    def text(words: str) -> Text:
        encodable = printable(words).encode(console.encoding, "backslashreplace")
        return Text(encodable.decode(console.encoding))

    told: set[str] = set()
    for table in tables:
        lines = [[text(cell) for cell in line] for line in (table.header, *table.rows)]
        console.print(text(table.title), style="bold")
        console.print(_grid(lines) if _narrowest(lines) <= console.width else _list(lines))
        for note in filter(None, [table.legend, *(c for c in table.caveats if c not in told)]):
            console.print(text(note))
        told.update(table.caveats)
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
