"""The games under OpenSpiel's own tests and algorithms, and beside our `Game`."""

import copy
import gc
import pickle
import random
from collections import Counter

import numpy as np
import pyspiel
import pytest
from open_spiel.python import rl_environment
from open_spiel.python.algorithms import (
    evaluate_bots,
    generate_playthrough,
    ismcts,
    mcts,
    outcome_sampling_mccfr,
)
from open_spiel.python.bots.uniform_random import UniformRandomBot
from open_spiel.python.observation import make_observation
from scipy import stats

import rainbow_envs.openspiel  # noqa: F401
from helpers.envs import bunny, celestial, run_python
from rainbow_agents import evaluate
from rainbow_agents.openspiel import ISMCTS, _RandomRollouts
from rainbow_envs import IllegalMoveError, InputError, bunny_bop_v1, celestial_rainbows_v0
from rainbow_envs.openspiel.game import game_with

CELESTIAL, BUNNY = "celestial_rainbows_v0(players=3)", "bunny_bop_v1(players=2,cards_per_color=1)"
PARTNER = "yellow green / orange indigo"
GAMES = [
    "celestial_rainbows_v0",
    "celestial_rainbows_v0(players=8,hand_size=3,first_player=-1,reward=cards,memory=False)",
    "celestial_rainbows_v0(players=2,history=4,pad_to=5,open_hands=True,cards_per_color=3)",
    "celestial_rainbows_v0(players=2,max_cycles=1,num_powers=0)",
    "celestial_rainbows_v0(players=2,max_cycles=3,reward=cards,terminal_reward=True)",
    "bunny_bop_v1(cards_per_color=1)",
    "bunny_bop_v1(players=3,cards_per_color=1,speeds=2:1:0.5,reward=cards,history=2,pad_to=6)",
    "bunny_bop_v0(players=2,wild_cards=True,reshuffle=True,max_cycles=30)",
]


def advance(state, rng):
    if state.is_simultaneous_node():
        seats = range(state.num_players())
        state.apply_actions([rng.choice(state.legal_actions(seat)) for seat in seats])
    else:
        state.apply_action(rng.choice(state.legal_actions()))


def states_of(name, seed):
    """Every state of a random game, chance's included."""
    state, rng = pyspiel.load_game(name).new_initial_state(), random.Random(seed)
    while not state.is_terminal():
        yield state.clone()
        advance(state, rng)
    yield state


def decisions(name, seed):
    return [state for state in states_of(name, seed) if not state.is_chance_node()]


def at(game):
    return game_with(game.options).state_at(game)


def everything(state):
    seats = range(state.num_players())
    return str(state), state.returns(), [state.information_state_string(seat) for seat in seats]


@pytest.mark.parametrize("name", GAMES)
def test_openspiels_random_simulation_test_passes(name):
    pyspiel.random_sim_test(pyspiel.load_game(name), num_sims=2, serialize=True, verbose=False)


def test_the_race_passes_it_in_turns_too():
    game = pyspiel.load_game_as_turn_based(BUNNY)
    pyspiel.random_sim_test(game, num_sims=1, serialize=False, verbose=False)


def test_parameters_are_our_options():
    expected = bunny_bop_v1.Options(num_players=2, speeds=(2, 0.5), patience=None, pad_to=4)
    game = pyspiel.load_game("bunny_bop_v1(players=2,speeds=2:0.5,patience=-1,pad_to=4)")
    assert game.options == expected == pyspiel.load_game(str(game_with(expected))).options
    assert pyspiel.load_game("celestial_rainbows_v0").options == celestial_rainbows_v0.Options()
    with pytest.raises(InputError, match="num_players must be"):
        pyspiel.load_game("bunny_bop_v1(players=9)")
    with pytest.raises(InputError, match="as in 2:1:1"):
        pyspiel.load_game("bunny_bop_v1(speeds=fast)")


def test_chances_first_outcomes_are_the_seed_of_our_deal():
    state, ours = pyspiel.load_game(CELESTIAL).new_initial_state(), 2**63 + 12345
    for byte in ours.to_bytes(8, "little"):
        state.apply_action(byte)
    game = celestial_rainbows_v0.Game(num_players=3, seed=ours)
    assert state.to_game().to_dict() == game.to_dict()
    assert state.observation_tensor(1) == game.observe(1)["observation"].tolist()
    assert state.legal_actions_mask() == game.observe(0)["action_mask"].tolist()


def test_returns_are_the_true_result():
    for seed in range(3):
        last = decisions(CELESTIAL, seed)[-1]
        assert last.returns() == list(last.to_game().scores)
        last = decisions(BUNNY, seed)[-1]
        assert last.returns() == [2 * score - 1 for score in last.to_game().scores]


def test_a_perfect_game_in_sevenths_stays_within_the_utility():
    state = at(game := celestial_rainbows_v0.Game(num_players=2, seed=0, reward="cards"))
    for _ in range(49):
        state._node = state._node.after(game, {}, [1 / 7] * 2)
    assert state.returns() == [state.get_game().max_utility()] * 2


def test_a_draw_is_up_to_chance_with_the_decks_own_odds():
    drawn, deck = Counter(), "blue " * 6 + "green " * 3 + "violet"
    for seed in range(4):
        state = at(celestial("indigo orange", PARTNER, deck=deck, seed=seed))
        state.apply_action(state.string_to_action("last-resort up+0:next+5"))
        for outcome, _ in state.chance_outcomes():
            drawn.update(state.child(outcome).to_game().view(0).hands[0].up)
    counts = [drawn[color] for color in ("blue", "green", "violet")]
    assert stats.chisquare(counts, np.array([0.6, 0.3, 0.1]) * 1024).pvalue > 0.001


def test_a_race_is_up_to_chance_with_the_speeds_odds():
    players = [{"deck": ["red"], "pile": ["orange"]}] * 2
    position = {"options": {"num_players": 2, "speeds": [3, 1]}, "players": players}
    game = bunny_bop_v1.Game.from_dict(position | {"game": "bunny_bop_v1", "stacks": [1, 0, 0]})
    state = at(game)
    state.apply_actions([game.encoding.action_from_text("stack0")] * 2)
    won = sum(state.child(byte).to_game().landed == [0] for byte, _ in state.chance_outcomes())
    assert stats.binomtest(won, 256, 0.75).pvalue > 0.001


@pytest.mark.parametrize("more", ["history=2", "reshuffle=True", "wild_cards=True,memory=False"])
def test_chance_offers_one_outcome_only_where_all_would_show_the_same(more):
    foregone = 0
    for state in states_of(f"bunny_bop_v1(players=3,cards_per_color=1,{more})", 0):
        if state.is_chance_node() and state.chance_outcomes() == [(0, 1.0)]:
            foregone += 1
            first, *others = (everything(state.child(byte)) for byte in range(4))
            assert others == [first] * 3
    assert foregone > 5


def test_outcome_sampling_keeps_finite_regrets_in_a_whole_race(monkeypatch):
    monkeypatch.setattr(np.random, "choice", np.random.RandomState(0).choice)
    game = pyspiel.load_game_as_turn_based("bunny_bop_v1(players=2)")
    solver = outcome_sampling_mccfr.OutcomeSamplingSolver(game)
    solver.iteration()
    assert all(np.isfinite(table).all() for table in solver._infostates.values())


def test_the_worst_return_is_within_the_utility():
    """Seat 0 sheds nothing, one rival sheds everything, and the others all but one card."""
    for players in range(2, 9):
        game = pyspiel.load_game(f"bunny_bop_v1(players={players},reward=cards,cards_per_color=10)")
        worst = -(2 + (players - 2) * 69 / 70) / (players - 1)
        assert worst - 1 / 70 < game.min_utility() <= worst


@pytest.mark.parametrize("name", [f"{CELESTIAL[:-1]},max_cycles=1)", f"{BUNNY[:-1]},max_cycles=3)"])
def test_openspiels_playthrough_and_its_match_of_bots_run(name):
    assert "IsTerminal() = True" in generate_playthrough.playthrough(name, None, seed=1)
    game, rng = pyspiel.load_game(name), np.random.RandomState(0)
    bots = [UniformRandomBot(seat, rng) for seat in range(game.num_players())]
    assert len(evaluate_bots.evaluate_bots(game.new_initial_state(), bots, rng)) == len(bots)


def test_a_step_that_draws_nothing_has_no_chance_node():
    state = at(celestial("red orange", PARTNER))
    state.apply_action(state.string_to_action("build up+0:next+0"))
    assert state.current_player() == 0


def test_a_state_holds_nothing_of_a_positions_deck_order():
    one, other = (celestial("red", PARTNER, deck=deck) for deck in ("blue green", "green blue"))
    assert at(one).serialize() == at(other).serialize()


@pytest.mark.parametrize("name", [CELESTIAL, GAMES[1], BUNNY])
def test_recall_is_perfect(name):
    past = {}
    for state in states_of(name, 0):
        for seat in range(state.num_players()):
            known = state.information_state_string(seat)
            assert known.startswith(past.get(seat, ""))
            past[seat] = known


def test_two_ways_to_one_table_are_told_apart_only_by_who_saw_the_difference():
    start = at(celestial("blue orange / red red", PARTNER))
    picks = [("up+0:next+4", "up+1:next+2"), ("up+1:next+2", "up+0:next+4")]
    ends = []
    for first, second in picks:
        state = start.child(start.string_to_action(f"swap {first}"))
        assert state.information_state_string(1) == start.information_state_string(1)
        ends.append(state.child(state.string_to_action(f"with {second}")))
    one, other = ends
    assert one.observation_string(0) == other.observation_string(0)
    assert one.information_state_string(0) != other.information_state_string(0)
    assert one.information_state_string(1) == other.information_state_string(1)


def test_a_partners_hidden_cards_reach_no_information_state_and_no_resample():
    one, other = (
        at(celestial("blue orange / red red", f"yellow green / {held} {held}", deck=f"{left} " * 2))
        for held, left in (("indigo", "violet"), ("violet", "indigo"))
    )
    for move in ("swap up+0:next+4", "with up+1:next+2"):
        assert one.information_state_string(1) != other.information_state_string(1)
        assert one.information_state_string(0) == other.information_state_string(0)
        guesses = [state.resample_from_infostate(0, lambda: 0.5) for state in (one, other)]
        assert guesses[0].serialize() == guesses[1].serialize()
        for state in (one, other):
            state.apply_action(state.string_to_action(move))


@pytest.mark.parametrize("name", [CELESTIAL, GAMES[2], BUNNY])
def test_a_resample_keeps_what_the_seat_knows(name):
    sampler = pyspiel.UniformProbabilitySampler(0, 0.0, 1.0)
    for state in decisions(name, 1)[::3]:
        for seat in range(state.num_players()):
            guess = state.resample_from_infostate(seat, sampler)
            assert guess.information_state_string(seat) == state.information_state_string(seat)
            assert guess.observation_string(seat) == state.observation_string(seat)
            assert guess.legal_actions(seat) == state.legal_actions(seat)
            assert (guess.returns(), guess.history()) == (state.returns(), [])


def test_resamples_differ():
    state, rng = decisions(CELESTIAL, 0)[0], random.Random(0)
    assert len({str(state.resample_from_infostate(0, rng.random)) for _ in range(10)}) > 5


def _serialized(state):
    text = pyspiel.serialize_game_and_state(state.get_game(), state)
    return pyspiel.deserialize_game_and_state(text)[1]


@pytest.mark.parametrize("name", [CELESTIAL, BUNNY])
@pytest.mark.parametrize(
    "copied", [copy.deepcopy, _serialized, lambda state: pickle.loads(pickle.dumps(state))]
)
def test_a_copy_goes_on_identically(name, copied):
    for state in list(states_of(name, 2))[3:40:7]:
        twin = copied(state)
        gc.collect(0)  # a state must keep its game alive
        for each in (state, twin):
            rng = random.Random(0)
            for _ in range(6):
                advance(each, rng)
        assert (everything(twin), twin.history()) == (everything(state), state.history())


def test_misuse_is_refused_and_changes_nothing():
    game = pyspiel.load_game(BUNNY)
    new, state = game.new_initial_state(), decisions(BUNNY, 0)[0]
    before = everything(state), state.history()
    for call, error, words in [
        (lambda: state.apply_actions([2, 0]), IllegalMoveError, "your pile is empty"),
        (lambda: state.apply_action(0), IllegalMoveError, "apply_actions"),
        (state.legal_actions, InputError, "name one"),
        (lambda: new.apply_actions([0, 0]), IllegalMoveError, "chance's turn"),
        (lambda: new.apply_action(256), InputError, "from 0 to 255"),
        (lambda: new.resample_from_infostate(0, random.random), InputError, "chance node"),
        (lambda: state.resample_from_infostate(2, random.random), InputError, "player must be"),
        (lambda: state.information_state_tensor(0), InputError, "observation_tensor"),
        (lambda: game.state_at(bunny("/ red", "/ red")), InputError, "bunny_bop_v0"),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert (everything(state), state.history()) == before
    public = pyspiel.IIGObservationType(True, False, pyspiel.PrivateInfoType.NONE)
    assert make_observation(game, public) is None
    with pytest.raises(InputError, match="no parameters"):
        make_observation(game, params={"colors": 1})


def test_the_observers_fields_have_our_names():
    state = decisions(CELESTIAL, 0)[5]
    observer = make_observation(state.get_game())
    observer.set_from(state, 1)
    game = state.to_game()
    for name, values in game.encoding.decode(game.observe(1)).items():
        assert (observer.dict[name] == values).all()


@pytest.mark.parametrize("name", [CELESTIAL, BUNNY])
def test_the_rl_environment_pays_the_returns(name):
    env, rng = rl_environment.Environment(name), random.Random(0)
    env.seed(0)
    step, paid = env.reset(), 0
    while not step.last():
        step = env.step(
            [rng.choice(legal) for legal in step.observations["legal_actions"] if legal]
        )
        paid += np.array(step.rewards)
    assert paid.tolist() == env.get_state.returns()


def test_a_terminal_reward_reaches_an_agent_that_looks_only_on_its_turn():
    game = pyspiel.load_game(f"{CELESTIAL[:-1]},reward=cards,terminal_reward=True)")
    env, rng = rl_environment.Environment(pickle.loads(pickle.dumps(game))), random.Random(0)
    env.seed(0)
    step = env.reset()
    while not step.last():
        assert not any(step.rewards or ())
        step = env.step([rng.choice(step.observations["legal_actions"][step.current_player()])])
    assert step.rewards == env.get_state.returns()
    assert step.rewards[0] >= max(env.get_state.to_game().score, 1 / 7)


def test_openspiels_bots_find_the_move_that_finishes_a_rainbow():
    last_turn = {"deck": "", "built": 6, "final_turns": 1, "actions_left": 1}
    state = at(celestial("blue green / violet", "blue", **last_turn))
    game, rng = state.get_game(), np.random.RandomState(0)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(1, rng), 0.3, 60, random_state=rng)
    assert state.action_to_string(bot.step(state)) == "build down:next+0"
    game = game_with(game.options, terminal_reward=True)
    state = game.state_at(state.to_game())
    bot = mcts.MCTSBot(game, 0.3, 60, mcts.RandomRolloutEvaluator(1, rng), random_state=rng)
    assert state.action_to_string(bot.step(state)) == "build down:next+0"


def test_the_compiled_rollouts_agree_with_openspiels():
    state = at(celestial("blue red / orange blue", PARTNER, built=3, options={"max_cycles": 3}))
    rng = np.random.RandomState(0)
    theirs = [mcts.RandomRolloutEvaluator(1, rng).evaluate(state)[0] for _ in range(150)]
    assert 0 < np.mean(theirs) < 1
    ours = _RandomRollouts(5000, rng).evaluate(state)
    assert ours == pytest.approx([np.mean(theirs)] * 2, abs=3.5 * stats.sem(theirs))


def test_ismcts_is_a_fair_policy_that_repeats_itself():
    settings = {"games": 2, "workers": 1, "num_players": 2, "history": 2, "pad_to": 3}
    policy = ISMCTS(simulations=4)
    twins = [policy, pickle.loads(pickle.dumps(policy))]
    one, other = evaluate("celestial-rainbows", twins, keep_replays=True, **settings)
    assert one.best.moves == other.best.moves
    assert not one.cheating
    with pytest.raises(InputError, match="cooperative games in turns"):
        evaluate("bunny-bop-v1", "rainbow_agents.openspiel:ISMCTS")


def test_a_pickled_state_opens_in_a_new_process_which_then_ends_cleanly(tmp_path):
    state = decisions(CELESTIAL, 0)[9]
    (tmp_path / "state").write_bytes(pickle.dumps(state))
    code = "import pickle; print(pickle.load(open('state', 'rb')).information_state_string(1))"
    done = run_python("-c", code, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, state.information_state_string(1) + "\n")
