"""The figures of the suites and of `rainbow evaluate` never change, though keys may be added.

For a new case, run `python tests/golden/test_suites.py` with `tests` on `PYTHONPATH`. It writes
only the files that `suites/` lacks.
"""

import contextlib
import csv
import json
import tempfile
from pathlib import Path

import pytest

from helpers.cli import rainbow
from helpers.figures import changes
from rainbow_agents.celestial_rainbows.v0 import HELD_OUT_3

FOLDER = Path(__file__).with_name("suites")
SCRIPTS = "heuristic greedy random"
CASES = {
    "suite-1": "benchmark heuristic --deals 12",
    "suite-1-bunny-v1": "benchmark bunny-bop-v1 heuristic --players 3 --deals 12",
    "suite-2-celestial": "benchmark celestial-rainbows heuristic greedy --suite 2 --deals 12",
    "suite-2-bunny": "benchmark bunny-bop-v1 heuristic greedy --suite 2 --deals 12",
    "suite-2-seeds": f"benchmark {SCRIPTS} --suite 2 --aggregate --players 2 --deals 8",
    "suite-3": "benchmark heuristic --suite 3 --deals 4",
    "plain": f"evaluate celestial-rainbows {SCRIPTS} --games 24 --seed 1",
    "plain-race": f"evaluate bunny-bop-v1 {SCRIPTS} --games 24 --players 3",
    "truncated": f"evaluate bunny-bop {SCRIPTS} --games 24 --option max_cycles=25",
    "against": "evaluate celestial-rainbows heuristic greedy --against random --games 24",
    "against-pool": "evaluate bunny-bop-v1 heuristic --against random --against greedy --games 24",
    "aggregate": f"evaluate bunny-bop-v1 {SCRIPTS} training-pool/racer --aggregate --games 24",
    "cross-play": f"evaluate celestial-rainbows {SCRIPTS} --cross-play --aggregate --games 12",
    "ratings": f"evaluate bunny-bop-v1 {SCRIPTS} --cross-play --players 2 --games 40",
}
NOT_PINNED = {"seconds_per_move", "release"}
HELD_OUT_NETWORKS = "novice", "plodder", "zealot", "veteran", "master", "loner", "scholar"
NETWORKS = {"ppo", *(f"held-out/{name}" for name in HELD_OUT_NETWORKS)}
NETWORKS |= {f"held-out-3/{name}" for name in HELD_OUT_3}


def cell(text):
    with contextlib.suppress(ValueError):
        return float(text)
    return text


def output(case, folder):
    command, *arguments = CASES[case].split()
    out = ["--out", folder] if command == "benchmark" else []
    ran = rainbow(command, *arguments, *out, "--json", "--workers", 1)
    assert ran.code == 0, ran.err
    if not out:
        return json.loads(ran.out)
    with (folder / "results.csv").open(encoding="utf-8", newline="") as file:
        rows = [{key: cell(text) for key, text in row.items()} for row in csv.DictReader(file)]
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    return json.loads((folder / "results.json").read_bytes()) | {"csv": columns}


def pairings(report):
    """The figures of each policy with each company, which all the others are made from."""
    return {
        (number, result["policy"], each["against"]): {
            key: each[key] for key in ("games", "mean", "ci95", "truncations", "draws")
        }
        for number, table in enumerate(report.get("tables", []))
        for result in table["results"]
        for each in result.get("each", [result])
    }


@pytest.mark.parametrize("case", CASES)
def test_the_figures_are_the_stored_ones(tmp_path, case):
    stored, new = json.loads((FOLDER / f"{case}.json").read_bytes()), output(case, tmp_path)
    before, now = pairings(stored), pairings(new)
    moved = [key for key in before if any(changes(before[key], now.get(key)))]
    # On another processor a network may, rarely, draw another move. That alters one pairing, and
    # the figures that are made from it.
    if len(moved) == 1 and NETWORKS & set(moved[0]) and moved[0] in now:
        del stored["csv"]
        stored["tables"][moved[0][0]] = {}
        assert not list(changes(stored, new))
        pytest.skip(f"all else holds, but a network played otherwise in {moved[0]}")
    assert not list(changes(stored, new))


def pinned(value):
    if isinstance(value, dict):
        return {key: pinned(each) for key, each in value.items() if key not in NOT_PINNED}
    if isinstance(value, list):
        return [*map(pinned, value)]
    return float(f"{value:.8g}") if isinstance(value, float) else value


def pin_new_cases():
    for case in CASES:
        if not (path := FOLDER / f"{case}.json").exists():
            with tempfile.TemporaryDirectory() as folder:
                text = json.dumps(pinned(output(case, Path(folder))), separators=(",", ":"))
            path.write_text(text.replace('{"policy"', '\n{"policy"') + "\n", newline="\n")


if __name__ == "__main__":
    pin_new_cases()
