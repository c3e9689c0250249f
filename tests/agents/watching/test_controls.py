"""The menus and keys that choose a move."""

import copy

import pytest

from helpers.samples import crowded_tables, eager_replay
from rainbow_agents.watching.controls import controls_for
from rainbow_envs import IllegalMoveError, bunny_bop_v0, celestial_rainbows_v0

pytestmark = pytest.mark.usefixtures("no_display")


def reachable(controls):
    """Every move that some run of menu numbers leads to."""
    lines = controls.menu().splitlines()
    assert max(map(len, lines)) <= 80
    assert len(lines) <= 15
    for number in (word for word in " ".join(lines).split() if word.isdigit()):
        branch = copy.copy(controls)
        move = branch.read(number)
        yield from reachable(branch) if move is None else [move]


def test_the_menus_lead_to_every_legal_move_and_no_other():
    games = [*list(eager_replay("celestial_rainbows_v0", 3).games())[:-1:3], *crowded_tables()]
    kinds = set()
    for game in games:
        legal = set(map(str, game.legal_moves()))
        assert set(reachable(controls_for(game, game.player))) == legal
        kinds |= {move.split()[0] for move in legal}
    assert kinds == {"build", "swap", "karma", "last-resort", "power", "end"}
    assert max(len(game.legal_moves()) for game in games) > 100


def test_words_letters_and_going_back():
    controls = controls_for(celestial_rainbows_v0.Game(2, seed=3), 0)
    top = controls.menu()
    assert controls.read("Swap") is None
    cards = controls.menu()
    assert controls.read("1") is None
    assert "with which card?" in controls.menu()
    with pytest.raises(IllegalMoveError, match="choose a number from 1 to"):
        controls.read("9" * 5000)
    assert (controls.read(""), controls.menu()) == (None, cards)
    assert (controls.read(""), controls.menu()) == (None, top)
    with pytest.raises(IllegalMoveError, match="no karma is legal now"):
        controls.read("k")
    assert controls.read("e") == "end"


def test_a_forced_build_is_explained():
    games = eager_replay("celestial_rainbows_v0", 2).games()
    game = next(game for game in games if [m.kind for m in game.legal_moves()] == ["build"])
    assert "must be built" in controls_for(game, game.player).menu()
    with pytest.raises(IllegalMoveError, match="must be built"):
        controls_for(game, game.player).read("swap")


def test_bunny_bops_keys():
    players = [{"deck": [], "pile": ["green"]}, {"deck": [], "pile": ["blue"]}]
    position = {"game": "bunny_bop_v0", "options": {"num_players": 2}, "players": players}
    game = bunny_bop_v0.Game.from_dict(position | {"stacks": [1, 0, 3]})
    moves = [controls_for(game, 0).read(key) for key in ("P", "1", "space", "s", "enter", "flip")]
    assert moves == ["stack2", "stack1", "flip", "start", "wait", "flip"]
    with pytest.raises(IllegalMoveError, match="no card that fits"):
        controls_for(game, 1).read("p")
