"""Rewrite the tables of the games' pages from their layouts: `python docs/make_tables.py`."""

import re
from collections.abc import Iterable
from pathlib import Path

from rainbow_envs.core.catalog import GAME_IDS, find_game, newest_version
from rainbow_envs.core.layout import Encoding, Field, Layout
from rainbow_envs.core.record import MAX_PLAYERS, MIN_PLAYERS
from rainbow_envs.core.spec import GameSpec


def markdown(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    names = list(header)
    lines: list[Iterable[object]] = [names, ["---"] * len(names), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def located(layout: Layout, field: Field) -> list[str]:
    part = layout.slices[field.name]
    return [
        f"`{part.start}:{part.stop}`",
        f"`{field.name}`",
        " x ".join(map(str, field.shape)) or "1",
    ]


def array_table(layout: Layout, skip: int = 0) -> str:
    rows = ([*located(layout, f), f.high, f.meaning] for f in layout.fields[skip:])
    return markdown(["slice", "field", "shape", "most", "meaning"], rows)


def action_table(encoding: Encoding) -> str:
    layout, names = encoding.actions, encoding.action_names
    rows = (
        [*located(layout, f), f"`{names[layout.slices[f.name].start]}`", f.meaning]
        for f in layout.fields
    )
    return markdown(["slice", "field", "shape", "first action", "meaning"], rows)


def size_table(spec: GameSpec) -> str:
    counts = range(MIN_PLAYERS, MAX_PLAYERS + 1)
    encodings = [spec.encoding(spec.options_type.from_dict({"num_players": n})) for n in counts]
    parts = ("observation", "state", "actions")
    return markdown(
        ["players", *counts], ([p, *(getattr(e, p).size for e in encodings)] for p in parts)
    )


def page_of(spec: GameSpec) -> Path:
    return Path(__file__).with_name(f"{spec.name.replace('_', '-')}.md")


def with_fresh_tables(page: str, spec: GameSpec) -> str:
    """Replace what lies between each `<!-- NAME table -->` and the `<!-- end -->` after it."""
    spec = newest_version(spec)
    encoding = spec.encoding(spec.options_type.from_dict({}))
    tables = {
        "size": size_table(spec),
        "observation": array_table(encoding.observation),
        "state": array_table(encoding.state, skip=len(encoding.observation.fields)),
        "action": action_table(encoding),
    }
    for name in spec.options_type.additions:
        longer = spec.encoding(spec.options_type.from_dict({name: 8}))
        tables[name] = array_table(longer.observation, skip=len(encoding.observation.fields))
    for name, table in tables.items():
        between = rf"(?<=<!-- {name} table -->\n).*?(?=<!-- end -->)"
        before, after = re.split(between, page, maxsplit=1, flags=re.DOTALL)
        page = f"{before}\n{table}\n{after}"
    return page


if __name__ == "__main__":
    for spec in map(find_game, GAME_IDS):
        path = page_of(spec)
        path.write_text(with_fresh_tables(path.read_text("utf-8"), spec), "utf-8")
