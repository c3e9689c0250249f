"""`analyze` and `choose`: whole moves, honest values, and nothing of the hidden cards."""

from functools import cache

import numpy as np
import pytest

from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL
from helpers.paths import FIXTURES
from helpers.samples import eager_replay
from rainbow_agents import Assessment, TextPolicy, analyze, choose, evaluate, load_policy, mixture
from rainbow_agents.analysis import critic
from rainbow_envs import InputError, Replay, bunny_bop_v1, celestial_rainbows_v0

WITH_VALUES = [
    *((CELESTIAL, name) for name in ("ppo", "teammate", "expert", "expert@0.2", "champion")),
    *((BUNNY_V1, name) for name in ("expert", "expert@0.2", "champion@0.2")),
    (BUNNY, "champion@0.2"),
]


@cache
def replay_of(game_id, moves=8):
    whole = eager_replay(game_id, 2, seed=1)
    return Replay(whole.start, whole.moves[:moves])


def position(game_id):
    """With several moves to choose from, and the seat to make one."""
    game = replay_of(game_id).final()
    while len(legal(game, game.actors[-1])) < 2:
        game.play(choose("greedy", game))
    return game, game.actors[-1]


def legal(game, seat):
    return game.legal_moves(seat) if game.spec.simultaneous else game.legal_moves()


@pytest.mark.parametrize(("game_id", "name"), WITH_VALUES)
def test_every_move_is_valued_best_first_and_hidden_cards_change_nothing(game_id, name):
    game, seat = position(game_id)
    before, found = game.to_dict(), analyze(name, game, seat)
    assert game.to_dict() == before
    assert sorted(str(each.move) for each in found) == sorted(map(str, legal(game, seat)))
    assert sum(each.probability for each in found) == pytest.approx(1, abs=1e-4)
    values = [each.value for each in found]
    assert values == sorted(values, reverse=True)
    assert 0 <= values[-1] <= values[0] <= game.spec.max_score
    assert (found[0].visits is not None) == ("@" in name or "champion" in name)

    twin = game.resample(seat, 5)
    assert twin.state().tolist() != game.state().tolist()
    assert analyze(name, twin, seat) == found
    assert choose(name, twin, seat) == choose(name, game, seat)


def test_the_oracle_does_see_hidden_cards():
    game, seat = position(CELESTIAL)
    assert analyze("oracle", game)[0].value != analyze("oracle", game.resample(seat, 5))[0].value


@pytest.mark.parametrize("name", ["greedy", "heuristic", "champion"])
def test_a_steady_policy_leads_with_the_move_that_it_plays(name):
    games = [game for game in replay_of(CELESTIAL, 12).games() if not game.is_over]
    found = analyze(name, games)
    assert [each[0].move for each in found] == choose(name, games)
    assert name == "champion" or {(len(each), each[0].value) for each in found} == {(1, None)}


def test_a_swaps_probability_counts_both_of_its_orders():
    game, seat = position(CELESTIAL)
    openings, expected = game.observe(seat)["action_mask"].nonzero()[0], {}
    for first in openings:
        (begun := game.clone()).step([first])
        moves = begun.legal_moves() if begun.is_mid_move else [begun.last_move]
        for move in map(str, moves):
            expected[move] = expected.get(move, 0) + 1 / len(openings) / len(moves)
    found = {str(each.move): each.probability for each in analyze("random", game)}
    assert found == pytest.approx(expected)


def test_halfway_through_a_move_only_its_endings_are_listed():
    game, _ = position(CELESTIAL)
    game.step(game.actions_for(next(m for m in game.legal_moves() if m.kind == "swap"))[0])
    for name in ("expert", "champion"):
        assert {each.move for each in analyze(name, game)} == set(game.legal_moves())
        game.clone().play(choose(name, game))


def test_a_list_may_mix_games_tables_and_seats():
    games = [position(CELESTIAL)[0], bunny_bop_v1.Game(3, seed=0), position(BUNNY_V1)[0]]
    seats = [None, 2, 1]
    together = analyze("expert", games, seats)
    for found, game, seat in zip(together, games, seats, strict=True):
        alone = {each.move: each.value for each in analyze("expert", game, seat)}
        assert {each.move: each.value for each in found} == pytest.approx(alone)
    assert analyze("expert", []) == choose("expert", ()) == []


@pytest.mark.parametrize("module", [celestial_rainbows_v0, bunny_bop_v1])
def test_one_seed_plays_a_whole_game_with_fresh_draws(module):
    game, moves = module.Game(2, seed=0, cards_per_color=3, max_cycles=10), []
    while not game.is_over:
        moves.append(choose("random", game))
        game.play(moves[-1])
    assert len(set(map(str, moves))) > 3


def test_a_replay_gives_the_policy_its_memory():
    class Counting:
        memory_size = 1

        def __call__(self, observations, masks, memory):
            memory += 1
            self.calls = memory[:, 0].tolist()
            return masks.argmax(1)

    policy, replay = Counting(), replay_of(BUNNY_V1)
    choose(policy, replay, seat=1)
    assert policy.calls == [9]
    choose(policy, replay.final(), seat=1)
    assert policy.calls == [1]


def test_a_language_model_is_asked_once():
    prompts = []
    policy = TextPolicy(lambda asked: prompts.extend(asked) or ["Move: 9"] * len(asked))
    game, _ = position(CELESTIAL)
    assert [each.move for each in analyze(policy, game)] == [game.legal_moves()[8]]
    analyze(policy, replay_of(CELESTIAL))
    assert len(prompts) == 2


def test_a_mixture_gives_its_members_weighted_mean():
    game, seat = position(BUNNY_V1)
    parts = [{c.move: c for c in analyze(name, game, seat)} for name in ("expert", "champion")]
    for each in analyze(mixture({"expert": 3, "champion": 1}), game, seat):
        for field in ("probability", "value"):
            one, other = (getattr(part[each.move], field) for part in parts)
            assert getattr(each, field) == pytest.approx(0.75 * one + 0.25 * other)
    assert {each.value for each in analyze({"expert": 1, "greedy": 1}, game, seat)} == {None}


class Mine:
    """Plays as `greedy`, and offers what it is given."""

    def __init__(self, game_id, offer, **options):
        self._greedy, self._offer = load_policy("greedy", game_id, **options), offer

    def __call__(self, observations, masks):
        return self._greedy(observations, masks)

    def assess(self, observations, masks):
        return Assessment(self(observations, masks), **self._offer(observations, masks))


def test_a_users_values_and_visits_reach_the_whole_moves():
    def offer(observations, masks):
        return {"values": np.tile([0.5, 0.2, 0, 0, 0, 0], (len(masks), 1)), "visits": masks * 7}

    found = analyze(Mine(BUNNY_V1, offer), bunny_bop_v1.Game(seed=0), seat=3)
    assert [(c.move, c.probability, round(c.value, 3), c.visits) for c in found] == [
        ("flip", 0.5, 0.5, 7),
        ("wait", 0.5, 0.2, 7),
    ]


@pytest.mark.parametrize(
    ("module", "against", "tolerance"),
    [
        (celestial_rainbows_v0, None, 0.15),
        (bunny_bop_v1, "self", 0.05),
        (bunny_bop_v1, "random", 0.05),
    ],
)
def test_a_critic_on_any_scale_is_calibrated_to_the_outcome(
    monkeypatch, module, against, tolerance
):
    monkeypatch.setattr(critic, "CALIBRATION_GAMES", 512)
    games = [module.Game(2, seed=seed) for seed in range(12)]
    game_id = games[0].spec.id
    policy = Mine(game_id, lambda seen, masks: {"critic": np.full(len(seen), 40.0)}, num_players=2)
    predicted = np.mean([each[0].value for each in analyze(policy, games, 0, against=against)])
    others = policy if against == "self" else against
    (result,) = evaluate(game_id, policy, against=others, games=1000, workers=1, num_players=2)
    assert predicted == pytest.approx(result.mean, abs=tolerance)


def test_a_network_expects_less_beside_poor_partners():
    game = celestial_rainbows_v0.Game(5, seed=0, first_player=4, magic_powers="inert")
    poor, own = (analyze("expert", game, against=each)[0].value for each in ("random", None))
    assert poor < own - 1


def test_the_last_move_is_worth_the_final_score():
    *_, before, end = eager_replay(CELESTIAL, 2, seed=1).games()
    values = {str(each.move): each.value for each in analyze("expert", before)}
    assert values[end.last_move] == end.score


@pytest.mark.parametrize(
    "name", ["onnx/memory.onnx", "runs/recurrent", "weights/maskable.safetensors"]
)
def test_stored_networks_of_every_kind_have_values(name):
    game = bunny_bop_v1.Game(2, seed=0, cards_per_color=1, max_cycles=30)
    assert all(0 < each.value < 1 for each in analyze(FIXTURES / "0.2.0" / name, game, 0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: analyze("greedy", bunny_bop_v1.Game()), "move at once; say which"),
        (lambda: analyze("greedy", celestial_rainbows_v0.Game(), 2), "turn of seat 0"),
        (lambda: choose("greedy", bunny_bop_v1.Game(), 4), "seat"),
        (lambda: choose("greedy", [bunny_bop_v1.Game()], [0, 1]), "seat"),
        (lambda: choose("greedy", eager_replay(BUNNY_V1, 2)), "game is over"),
        (lambda: choose("greedy", eager_replay(BUNNY_V1, 2).final()), "game is over"),
        (lambda: choose("greedy", BUNNY_V1), "must be a Game"),
        (lambda: choose("greedy", bunny_bop_v1.Game(), seed=-1), "seed"),
        (lambda: choose("training-pool", bunny_bop_v1.Game()), "is a pool"),
        (lambda: analyze("champion", bunny_bop_v1.Game(), 0, against="random"), "no critic"),
    ],
)
def test_a_mistake_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
