"""The play of a built-in agent never changes.

`agents/<game>.txt` has a line of moves for each agent and table. For a new agent, run
`python tests/golden/test_agents.py` with `tests` on `PYTHONPATH`. It only appends.

A move marked `?` is played but not judged. It ties with another, as two orders of one turn do, so
rounding decides. Those of the searches changed under noise of 2e-5 in their values.
"""

from pathlib import Path

import pytest

from helpers.moves import moves_of
from rainbow_agents import load_policy

FOLDER = Path(__file__).with_name("agents")
#: Each game's options for the table of three.
VARIANTS = {
    "celestial_rainbows_v0": {"magic_powers": "inert"},
    "bunny_bop_v0": {"wild_cards": True},
    "bunny_bop_v1": {"wild_cards": True},
}
#: By the size of the table, who holds the other seats; `None` is the agent itself.
OTHERS = {2: None, 3: "random", 4: "heuristic"}
SEARCHES = ("champion", "oracle", "expert@", "ace@")
#: Of a network's or a search's moves, the share that another processor's rounding may change.
ROUNDING = 0.005


def stored(game):
    """By agent, whether it must match exactly, and its moves by the size of the table."""
    agents, path = {}, FOLDER / f"{game}.txt"
    for line in path.read_text().splitlines() if path.exists() else []:
        name, kind, players, *moves = line.split()
        agents.setdefault(name, (kind == "exact", {}))[1][int(players)] = moves
    return agents


def play(game, name, players, moves=None):
    options = {"num_players": players, **(VARIANTS[game] if players == 3 else {})}
    size = {"games": 2, "limit": 70} if name.startswith(SEARCHES) else {"games": 6, "limit": 240}
    policy = load_policy(name, game, **options)
    return moves_of(policy, game, stored=moves, against=OTHERS[players], **size, **options)


def built_ins(game):
    """Each agent's name, whether it is a script, and a size of table that it plays."""
    from rainbow_agents.loading import agents_for, ladder, pool_entries, trained_for
    from rainbow_agents.policies.held_out import POOLS
    from rainbow_envs.core.catalog import find_game

    spec = find_game(game)
    scripts = {"random", *agents_for(spec).SCRIPTED}
    searches = [f"{name}@1" for name, search in trained_for(spec).items() if search]
    searches += [f"{name}@0" for name in agents_for(spec).SEARCHING]
    members = {name: entry for pool in POOLS for name, entry in pool_entries(spec, pool).items()}
    scripts |= {name for name, entry in members.items() if hasattr(entry, "choose")}
    for players in OTHERS:
        for name in (*ladder(spec, players), *searches, *members):
            yield name, name in scripts, players


def unpinned(game):
    pinned = {(name, players) for name, (_, tables) in stored(game).items() for players in tables}
    return sorted(each for each in built_ins(game) if (each[0], each[2]) not in pinned)


@pytest.mark.parametrize(
    ("game", "name"), [(game, name) for game in VARIANTS for name in stored(game)]
)
def test_an_agent_plays_its_stored_moves(game, name):
    is_exact, tables = stored(game)[name]
    changed = 0
    for players, moves in tables.items():
        played = play(game, name, players, [int(move.rstrip("?")) for move in moves])
        pairs = zip(moves, played, strict=True)
        changed += sum(not move.endswith("?") and int(move) != new for move, new in pairs)
    assert changed <= (0 if is_exact else max(1, ROUNDING * sum(map(len, tables.values()))))


def test_every_built_in_agent_is_pinned():
    from rainbow_envs.core.catalog import GAME_IDS

    assert set(GAME_IDS) == set(VARIANTS)
    assert not [each for game in VARIANTS for each in unpinned(game)]


def pin_new_agents():
    for game in VARIANTS:
        for name, is_script, players in unpinned(game):
            moves = play(game, name, players)
            with (FOLDER / f"{game}.txt").open("a", newline="\n") as file:
                print(name, "exact" if is_script else "rounded", players, *moves, file=file)


if __name__ == "__main__":
    pin_new_agents()
