"""Following the tutorial as a reader does."""

import csv
import json
import re

from helpers.docs import DOCS, blocks, shell_lines

PAGE, NOTEBOOK = DOCS / "tutorial.md", DOCS / "tutorial.ipynb"
INSTALL, *COMMANDS = shell_lines(PAGE)
EXTRAS = re.fullmatch(r"pip install \.\[(.+)\]", " ".join(INSTALL))[1].split(",")


def save_files(folder):
    """Each block of code names its file on its first line."""
    for code in map(str.lstrip, blocks(PAGE, "py")):
        (folder / code.partition("\n")[0].removeprefix("# ")).write_text(code, "utf-8")


def results_in(folder):
    """Each method's score, once all that the tutorial promises is there."""
    report = json.loads((folder / "report/results.json").read_text("utf-8"))
    assert [table["track"] for table in report["tables"]] == ["self-play", "teamwork"]
    assert "mine" in (folder / "report/report.html").read_text("utf-8")
    assert "REINFORCE" in (folder / "paper/curves.csv").read_text("utf-8")
    with (folder / "paper/methods.csv").open(encoding="utf-8") as file:
        return {row["method"]: float(row["iqm"]) for row in csv.DictReader(file)}
