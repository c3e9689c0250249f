"""The generated reference describes every public name, argument, flag, setting and option."""

import re
import runpy
from dataclasses import fields
from pathlib import Path

import pytest

from helpers.docs import DOCS
from rainbow_envs.core.catalog import GAME_IDS, find_game
from rainbow_training.runs.config import SETTINGS

SURFACE = Path(__file__).parents[1].joinpath("public_surface.txt").read_text().splitlines()
SENTENCE = r"\S.*\.\)?"
#: Where an entry leaves some of its members to another.
POINTER = r"(?:works like|also has the members of|Its fields are the) \[.+?\]\([\w.-]+#([\w.]+)\)"


@pytest.fixture(scope="module")
def pages():
    return runpy.run_path(str(DOCS / "make_reference.py"))["pages"]()


@pytest.fixture(scope="module")
def sections(pages):
    """The text under each heading, by the heading's id, or else by its words."""
    found = {}
    for page in pages.values():
        for heading, text in re.findall(r"^#+ (.+)\n((?:(?!#).*\n?)*)", page, re.MULTILINE):
            found[re.sub(r".*\{#(.+)\}", r"\1", heading)] = text.strip()
    return found


def rows_in(text):
    """The last cell of each row of its tables, by each name in the first."""
    rows = re.findall(r"^\| (`.*?) \|(?:.*\|)? (.*) \|$", text, re.MULTILINE)
    return {name: meaning for names, meaning in rows for name in re.findall(r"`([^` ]+)", names)}


def prose_in(text):
    """Its first paragraph, if that is its own and not only a pointer."""
    paragraphs = re.sub(r"```.*?```", "", text, flags=re.DOTALL).strip().split("\n\n")
    first = re.sub(r"(It also has|It derives|Its fields|In the manual:) .*", "", paragraphs[0])
    return " ".join(first.split())


def meaning_of(name, member, argument, sections):
    """Of `name.member(argument)`, where the last two may be empty."""
    text = sections.get(name, "")
    if member and f"{name}.{member}" in sections:
        return meaning_of(f"{name}.{member}", "", argument, sections)
    if not member and not argument:
        return prose_in(text)
    pointed = (meaning_of(each, member, argument, sections) for each in re.findall(POINTER, text))
    return rows_in(text).get(member or argument) or next(filter(None, pointed), "")


def is_described(line, sections):
    """`line` is like `rainbow_envs.Batch.step(1: actions)`."""
    path, argument = re.fullmatch(r"([\w.]+)(?:\((?:\d+: )?([*\w]+).*)?", line).groups("")
    path = path.removesuffix(".__init__")
    if argument == "self" or argument.startswith("_"):
        return True
    name, _, member = (path, "", "") if path in sections else path.rpartition(".")
    # A function that passes its settings on may list them all, which end with the options.
    arguments = [argument, "**options"] if argument == "**settings" else [argument]
    return any(re.fullmatch(SENTENCE, meaning_of(name, member, a, sections)) for a in arguments)


def test_every_public_name_argument_and_field_is_described(sections):
    lines = [line for line in SURFACE if line.split()[0] != "rainbow"]
    assert len(lines) > 900
    assert [line for line in lines if not is_described(line, sections)] == []


@pytest.mark.parametrize("line", ["make_batch(speed=1)", "Batch.speed", "Batch.step(speed)", "go"])
def test_what_has_no_description_is_noticed(line, sections):
    assert not is_described(f"rainbow_envs.{line}", sections)


def test_every_command_and_flag_is_described(sections):
    lacking = []
    for line in (line for line in SURFACE if line.startswith("rainbow ")):
        if line in sections:
            meanings = [prose_in(sections[line]), *rows_in(sections[line]).values()]
        else:
            command, _, flag = line.rpartition(" ")
            rows = rows_in(sections[command])
            meanings = [rows.get(flag, "")] if flag.startswith("--") else []
        lacking += [line for meaning in meanings if not re.fullmatch(SENTENCE, meaning)]
    assert lacking == []


def test_every_setting_is_described(pages):
    rows = rows_in(pages["settings.md"].partition("\n## Presets")[0])
    assert [name for name in SETTINGS if not re.fullmatch(SENTENCE, rows[name])] == []


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_every_option_is_described(game_id, sections):
    rows, options = rows_in(sections[game_id]), fields(find_game(game_id).options_type)
    assert [each.name for each in options if not re.fullmatch(SENTENCE, rows[each.name])] == []


def test_defaults_and_presets_come_from_the_code(sections):
    assert "| `num_envs` | `1024` |" in sections["rainbow_envs.make_batch"]
    assert "| `retries` | `1` |" in sections["rainbow_agents.TextPolicy"]  # a constant's value
    assert "| `--games` | 4000 |" in sections["rainbow evaluate"]
    assert "| `patience` | `10` |" in sections["bunny_bop_v1"]
    assert "| `patience` | `None` |" in sections["bunny_bop_v0"]
    assert "| `minutes` | `3` | `120` |" in sections["Presets of bunny_bop_v1"]
