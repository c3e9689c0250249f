"""The `expert` and the `champion` of `bunny_bop_v1`."""

import numpy as np
import pytest

from rainbow_agents import evaluate, load_policy
from rainbow_agents.benchmarks.held_out_guard import refuse_held_out
from rainbow_agents.bunny_bop.v1 import habits, situations
from rainbow_agents.bunny_bop.v1.champion import known_styles
from rainbow_agents.networks.weights import Network, shipped_file
from rainbow_envs import InputError, bunny_bop_v1, make_batch
from rainbow_envs.bunny_bop.state import FLIP, START, WAIT
from rainbow_envs.seating.policy import Seated
from rainbow_envs.seating.tables import Tables

GAME = "bunny_bop_v1"
STYLES = Network.load(shipped_file(bunny_bop_v1.SPEC, "habits")).notes["styles"]


@pytest.mark.parametrize("players", range(2, 9))
def test_the_expert_is_above_par_at_every_table_and_finishes_its_games(players):
    [result] = evaluate(GAME, "expert", games=300, num_players=players, workers=1)
    assert result.ci95[0] > 1 / players
    [result] = evaluate(GAME, "expert", against="expert", games=8, num_players=players, workers=1)
    assert result.truncations == 0


def test_the_expert_beats_the_heuristic_and_the_champion_beats_the_expert():
    heuristic, expert = evaluate(GAME, ["heuristic", "expert"], games=1600, workers=1)
    [champion] = evaluate(GAME, "champion@0.5", games=100, workers=1)
    assert heuristic.mean < expert.mean < champion.mean


def test_the_bare_expert_reads_observations_and_a_budget_adds_a_search():
    names = "expert", "expert@0", "Expert@0.5"
    searches = [getattr(load_policy(name, GAME), "wants_games", False) for name in names]
    assert searches == [False, False, True]
    with pytest.raises(InputError, match="budget from 0 to 1000"):
        load_policy("expert@lots", GAME)


@pytest.mark.parametrize("name", ["expert@0.3", "champion@0.3"])
def test_a_search_moves_alike_in_games_that_its_seat_cannot_tell_apart(name):
    batch, policy = make_batch(GAME, 30, seed=5, history=1), load_policy(name, GAME, history=1)
    batch.reset()
    for _ in range(15):
        step = batch.step(batch.sample_actions())
    games, choices = [batch.game(index) for index in range(30)], []
    for seen in games, [game.resample(0, seed=9) for game in games]:
        policy.seed(1)
        choices.append(policy([Seated(game, 0) for game in seen], step.action_mask[:, 0]).tolist())
    assert choices[0] == choices[1]
    assert len(set(choices[0])) > 2


def test_a_search_refuses_a_table_of_another_size():
    game = bunny_bop_v1.Game(num_players=5, seed=0)
    with pytest.raises(InputError, match="loaded for 4 players"):
        load_policy("champion", GAME)([Seated(game, 0)], game.observe(0)["action_mask"][None])


def test_no_agent_holds_a_held_out_rival():
    assert not any(name.startswith("held-out") for name in STYLES)
    for name in "expert", "expert@1", "champion", "training-pool":
        refuse_held_out(load_policy(name, GAME), name)


def rivals_after_games(name, others, games=10):
    batch = make_batch(GAME, games, seed=0, auto_reset=False)
    tables, step = Tables(batch, [load_policy(name, GAME), *others]), batch.reset()
    tables.seating[:] = range(4)
    tables.seed(0)
    while (going := ~(step.terminated | step.truncated)).any():
        step = batch.step(tables.choose(step, going), where=going)
    remembered = tables.seated[0].memory[:, 0, -habits.RIVAL.itemsize :]
    return np.ascontiguousarray(remembered).view(habits.RIVAL)[:, 1:]


def test_the_champion_tells_known_players_apart_by_their_moves_and_the_expert_does_not_try():
    names = ["greedy", "training-pool/waiter", "expert"]
    others = [load_policy(name, GAME) for name in names]
    evidence = rivals_after_games("champion@0", others)["evidence"][..., : len(STYLES)]
    assert [STYLES[style] for style in evidence.sum(axis=0).argmax(axis=1)] == names
    assert not rivals_after_games("expert@0.01", others, games=1)["evidence"].any()


def test_the_champion_learns_a_habit_that_no_known_player_has():
    def sitter(observations, masks):
        """Sits on every card that does not fit, for as long as it may."""
        plays, has_pile = masks[:, START:], decode(observations)["pile_sizes"][:, 0] > 0
        otherwise = np.where(masks[:, WAIT] & has_pile, WAIT, FLIP)
        return np.where(plays.any(axis=1), START + plays.argmax(axis=1), otherwise)

    decode, greedy = bunny_bop_v1.Game().encoding.decode, load_policy("greedy", GAME)
    [rivals] = rivals_after_games("champion@0", [sitter, greedy, greedy], games=1)
    far, known = situations.FAR << situations.DETAIL_BITS, known_styles()[0][1]
    assert known[far, :, WAIT].max() < 0.3
    waits = []
    for rival in rivals[:2]:
        style = rival["evidence"][: len(STYLES)].argmax()
        odds = [habits.odds(known, rival, style, far, choice) for choice in (FLIP, WAIT)]
        waits.append(odds[WAIT] / sum(odds))
    assert waits[0] > 0.7 > 0.05 > waits[1]


@pytest.mark.parametrize(
    ("legal", "move", "choices"),
    [
        (0b000011, WAIT, (WAIT, habits.NO_CHOICE)),
        (0b001011, 3, (habits.PLAY, habits.NO_CHOICE)),
        (0b111011, 3, (habits.PLAY, habits.FIRST)),
        (0b111011, 4, (habits.PLAY, habits.MIDDLE)),
        (0b101000, 5, (habits.NO_CHOICE, habits.LAST)),
        (0b000001, FLIP, (habits.NO_CHOICE, habits.NO_CHOICE)),
    ],
)
def test_a_forced_move_says_nothing_about_a_rival(legal, move, choices):
    assert habits.choices_in(legal, move) == choices
