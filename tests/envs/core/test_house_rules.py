"""A replaced power holds in child processes, and what was made under it says so."""

import json
import pickle

import pytest

from helpers.envs import CELESTIAL, run_python
from rainbow_envs import InputError, Replay, celestial_rainbows_v0, make_batch
from rainbow_envs.celestial_rainbows import replacing
from rainbow_envs.core.house_rules import adopt, house_rules, rules_in_force

Game = celestial_rainbows_v0.Game
BONUS = 2


def bonus_prism(state):
    state.built += BONUS


def built_by_prism():
    position = Game(2, seed=0).to_dict()
    position["deck"].remove("prism")
    game = Game.from_dict(position | {"powers": [{"power": "prism", "owner": 0}]})
    game.play("power prism")
    return game.view(0).built


@pytest.fixture
def replace_power(monkeypatch):
    """As in a process that has made no game yet."""
    monkeypatch.setattr(replacing, "started", set())
    yield replacing.replace_power
    adopt({})


def labels(**options):
    return house_rules(celestial_rainbows_v0.SPEC, celestial_rainbows_v0.Options(**options))


def test_a_label_follows_what_the_rule_does(replace_power, monkeypatch):
    def label(*functions):
        replace_power("prism", *functions)
        return labels()["prism"]

    def renamed(state):
        state.built += 1 + 1

    assert label(bonus_prism) == "bonus_prism d46a3ee6"  # stored files hold this
    assert label(renamed) == "renamed d46a3ee6"
    assert label(bonus_prism, lambda state: state.deck_size == 0) != "bonus_prism d46a3ee6"
    monkeypatch.setitem(globals(), "BONUS", 3)
    assert label(bonus_prism) != "bonus_prism d46a3ee6"
    assert labels(magic_powers="inert") == {}


def test_only_functions_can_replace_a_power(replace_power):
    with pytest.raises(InputError, match="functions of a state"):
        replace_power("prism", "bonus_prism")
    with pytest.raises(InputError, match="no attribute 'biult'"):
        replace_power("prism", lambda state: state.biult)
    assert not rules_in_force()


def test_what_was_made_under_a_rule_needs_it(replace_power, tmp_path):
    assert built_by_prism() == 1
    replace_power("prism", bonus_prism)
    assert built_by_prism() == 2
    game, batch = Game(seed=0), make_batch(CELESTIAL, 2)
    position, pickles = game.to_dict(), [pickle.dumps(game), pickle.dumps(batch)]
    assert (position["version"], position["house_rules"]) == (2, labels())
    inert = Game(seed=0, magic_powers="inert").to_dict()
    Replay(game).save(tmp_path / "replay.jsonl")
    openers = [
        lambda: Game.from_dict(position),
        lambda: Replay.load(tmp_path / "replay.jsonl"),
        lambda: make_batch(CELESTIAL, 2).reset(positions=position),
        lambda: pickle.loads(pickles[0]),
        lambda: pickle.loads(pickles[1]),
    ]
    assert all(opener() for opener in openers)

    rules = rules_in_force()
    replace_power("twilight", bonus_prism)
    with pytest.raises(InputError, match="made with the standard effect for twilight"):
        Game.from_dict(position)
    adopt({})
    assert built_by_prism() == 1
    for opener in openers:
        with pytest.raises(InputError, match=r"replaced effect 'bonus_prism \w+' for prism"):
            opener()
    assert Game.from_dict(inert).to_dict() == inert
    adopt(rules)
    assert Game.from_dict(position).to_dict() == position


CHILDREN = """
import json, multiprocessing
from rainbow_envs import celestial_rainbows_v0 as game

def built_by_prism(_):
    position = game.Game(2, seed=0).to_dict()
    position["deck"].remove("prism")
    table = game.Game.from_dict(position | {"powers": [{"power": "prism", "owner": 0}]})
    table.play("power prism")
    return table.view(0).built

if __name__ == "__main__":
    def prism(state):
        state.built += 5

    game.replace_power("prism", prism, lambda state: True)
    built = {}
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            [built[method]] = pool.map(built_by_prism, [0])
    print(json.dumps(built))
"""


def test_children_inherit_a_rule_however_they_start(tmp_path):
    (tmp_path / "children.py").write_text(CHILDREN, "utf-8")
    built = json.loads(run_python(tmp_path / "children.py", NUMBA_DISABLE_JIT=1).stdout)
    assert "spawn" in built
    assert set(built.values()) == {5}
