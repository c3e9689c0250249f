"""What suite 2 stores about its held-out players. `tests/benchmarks/references.py` measures it."""

import json
from functools import cache
from pathlib import Path
from typing import Any

PATH = Path(__file__).with_name("references.json")
VERSION = 1


def table_name(game: str, players: int) -> str:
    return f"{game} {players}p"


@cache
def references(game: str, players: int) -> dict[str, Any]:
    """A table's `cross_play` and, in a cooperative game, its `best_responses` by partner."""
    tables: dict[str, dict[str, Any]] = json.loads(PATH.read_bytes())["tables"]
    return tables.get(table_name(game, players), {})
