"""Rewrite the tutorial's notebook from its page: `python docs/make_notebook.py`."""

import re
from collections.abc import Iterator
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

PAGE = Path(__file__).with_name("tutorial.md")
NOTEBOOK = PAGE.with_suffix(".ipynb")
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
#: The commands inherit the kernel's backend for plots, which their own environment may lack.
BACKEND = "%env MPLBACKEND=agg"
#: Installing stays text, since the notebook is opened once that is done.
RUNNABLE = re.compile(r"^```(py|sh)\n(?!pip install)(.*?)\n```$", re.DOTALL | re.MULTILINE)


def as_code(language: str, block: str) -> str:
    """A block of Python is a file, which its first line names."""
    return f"%%writefile {block.removeprefix('# ')}" if language == "py" else f"!{block}"


def cells_of(page: str) -> Iterator[nbformat.NotebookNode]:
    page = page.replace(f"This page is also [a notebook]({NOTEBOOK.name}).\n\n", "")
    start = 0
    for block in RUNNABLE.finditer(page):
        yield new_markdown_cell(page[start : block.start()].strip())
        yield new_code_cell(as_code(block[1], block[2]))
        start = block.end()
    yield new_markdown_cell(page[start:].strip())


def notebook_of(page: str) -> nbformat.NotebookNode:
    cells = [cell for cell in cells_of(page) if cell.source]
    cells.insert(1, new_code_cell(BACKEND))
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"  # instead of a random one, so that the file is reproducible
    return new_notebook(cells=cells, metadata={"kernelspec": KERNEL})


if __name__ == "__main__":
    nbformat.write(notebook_of(PAGE.read_text("utf-8")), NOTEBOOK)
