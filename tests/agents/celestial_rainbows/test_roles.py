"""Suite 3's partners keep to their roles, as the games' own notation shows."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from helpers.envs import CELESTIAL
from rainbow_agents import evaluate, load_policy
from rainbow_agents.celestial_rainbows import v0
from rainbow_envs import make_batch

TABLE = {"num_players": 2, "magic_powers": "inert"}


@cache
def positions():
    """Games of `expert`, each as a move begins."""
    batch, games = make_batch(CELESTIAL, 24, seed=0, **TABLE), []
    expert, step = load_policy("expert", CELESTIAL, **TABLE), batch.reset()
    for turn in range(120):
        games += [batch.game(row) for row in range(turn % 4, 24, 4)]
        step = batch.step(expert(step.observation, step.action_mask))
    return [game for game in games if not game.is_mid_move]


def traits_of(game, move):
    kind, *cards = str(move).split()
    places = [card.partition(":")[0] for card in cards]
    own, seen = f"up{game.player}", game.encoding.decode(game.observe(game.player))
    kinds = [{"down": "down", own: "up"}.get(p, "row" if "row" in p else "yours") for p in places]
    yield kind
    yield from (f"{kind} {each}" for each in kinds)
    if kind == "karma":
        yield f"karma on {min(seen['row_sizes'][int(places[1][-1])], 3)}"
        yield f"karma {'early' if seen['deck_size'] > 30 else 'late'}"
        yield from ["karma last"] * int(seen["deck_size"] < 25)
        yield from ["karma among rows"] * int(seen["row_sizes"][1] > 0)
    if seen["face_down"][0] and kind != "build":
        yield "holds back"


@cache
def habits_of(name):
    batch = make_batch(CELESTIAL, len(positions()), auto_reset=False, **TABLE)
    policy, step = load_policy(name, CELESTIAL, **TABLE), batch.reset(positions=positions())
    policy.seed(0)
    step = batch.step(policy(step.observation, step.action_mask))
    is_begun = np.array([batch.game(row).is_mid_move for row in range(batch.num_envs)])
    actions = np.zeros(batch.num_envs, int)
    actions[is_begun] = policy(step.observation[is_begun], step.action_mask[is_begun])
    batch.step(actions, where=is_begun)
    moves = (batch.game(row).last_move for row in range(batch.num_envs))
    return Counter(t for pair in zip(positions(), moves, strict=True) for t in traits_of(*pair))


NEVER = {
    "held-out-3/loner": ["swap yours"],
    "held-out-3/finisher": ["karma on 3"],
    "held-out-3/latecomer": ["karma early"],
    "held-out-3/trader": ["swap row"],
    "held-out-3/showman": ["karma down"],
    "held-out-3/opener": ["karma on 1"],
    "held-out-3/builder": ["karma"],
    "held-out-3/receiver": ["swap"],
    "training-pool-3/sitter": ["swap up"],
    "training-pool-3/closer": ["karma on 2", "karma on 3"],
    "training-pool-3/digger": ["karma on 1", "karma on 2"],
    "training-pool-3/hider": ["karma up"],
    "training-pool-3/sprinter": ["karma last"],
    "training-pool-3/minder": ["karma among rows"],
    "training-pool-3/keeper": ["swap down"],
    "training-pool-3/hasty": ["holds back"],
    "training-pool-3/thrifty": ["holds back", "last-resort"],
}


@pytest.mark.parametrize("name", NEVER)
def test_a_partner_leaves_out_what_its_role_forbids(name):
    free, own = habits_of("training-pool-3/allrounder"), habits_of(name)
    assert all(free[trait] and not own[trait] for trait in NEVER[name])
    assert own["build"] >= free["build"] * 0.9


def test_no_role_is_in_both_pools():
    roles = [each.role for each in (*v0.HELD_OUT_3.values(), *v0.TRAINING_POOL_3.values())]
    assert len(set(roles)) == len(roles) == len(NEVER) + 1


@pytest.mark.parametrize("options", [TABLE, {"num_players": 5, "hand_size": 3, "history": 2}])
@pytest.mark.parametrize("pool", ["held-out-3", "training-pool-3"])
def test_they_finish_their_games_beside_a_script(pool, options):
    [result] = evaluate(CELESTIAL, "heuristic", against=pool, games=60, workers=1, **options)
    assert result.truncations == 0
    assert result.mean > 2
