"""`text_env`: PettingZoo's contract, what a prompt says and hides, and refused replies."""

import copy
import pickle
import random

import numpy as np
import pytest
from pettingzoo.test import api_test, seed_test
from pettingzoo.utils import aec_to_parallel

from helpers.envs import (
    BUNNY,
    BUNNY_V1,
    CELESTIAL,
    MODULES,
    VARIANTS,
    bunny_position,
    celestial,
    celestial_position,
    eager_move,
    playthrough,
    variant_id,
)
from rainbow_envs import (
    IllegalMoveError,
    IllegalMoveWarning,
    InputError,
    Replay,
    ResetNeededError,
    record,
    text_env,
)
from rainbow_envs.celestial_rainbows import prompting
from rainbow_envs.core.catalog import GAME_IDS, find_game
from rainbow_envs.core.house_rules import HouseRule
from rainbow_envs.core.options import all_options
from rainbow_envs.text.counts import ReplyCounts
from rainbow_envs.text.questions import Question

pytestmark = pytest.mark.filterwarnings("ignore::rainbow_envs.IllegalMoveWarning")

OWN_HAND, OTHER_HAND = "blue blue / red red", "green green / green green"


def dealt(game_id, seed=0, position=None, **settings):
    env = text_env(game_id, **{"num_players": 2, **settings})
    env.reset(seed=seed, options={"position": position})
    return env


def prompts(env):
    return [env.observe(agent) for agent in env.possible_agents]


def transcript(env, replies):
    seen = []
    for reply in replies:
        env.step(reply)
        seen.append(copy.deepcopy((env.agent_selection, env.last())))
    return seen


@pytest.mark.filterwarnings("ignore:.*(NumPy array|probably should be)")
@pytest.mark.parametrize("game_id", GAME_IDS)
def test_pettingzoos_own_tests_pass(game_id):
    api_test(text_env(game_id, 3, max_cycles=6), num_cycles=60)
    seed_test(lambda: text_env(game_id, 2), num_cycles=15)


@pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)
def test_replies_play_the_game_that_their_moves_play(game_id, options):
    options = {"history": 8, **options, "max_cycles": 12}
    env, rng = dealt(game_id, 3, **options), random.Random(0)
    game = MODULES[game_id].Game(seed=3, **options)
    earned, expected = np.zeros(game.num_players), np.zeros(game.num_players)
    while not game.is_over:
        move = eager_move(game, rng)
        for seat in game.actors:
            assert env.agent_selection == f"player_{seat}"
            prompt, *_, info = env.last()
            own = move[seat] if game.spec.simultaneous else move
            assert f"\n{info['legal_moves'].index(own) + 1}. {own}\n" in prompt
            env.step(f"Let me see.\nMove: {own}")
            earned += list(env.rewards.values())
        assert env.observation_space("player_0").contains(prompt)
        expected += np.sum([game.step(actions) for actions in game.actions_for(move)], axis=0)
    assert env.game.to_dict() == game.to_dict()
    assert earned == pytest.approx(expected)
    assert env.replies.refusal_rate == 0
    assert env.last()[0].endswith(game.verdict)
    for _ in env.agent_iter():
        env.step(None)
    assert not env.agents


@pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)
def test_changing_only_hidden_cards_changes_no_prompt(game_id, options):
    options, changed = {"history": 8, **options}, 0
    for step, game in zip(range(90), playthrough(game_id, 1, **options), strict=False):
        if step % 9 or game.is_over:
            continue
        for seat in {game.actors[0], game.num_players - 1}:
            other = game.resample(seat, seed=step)
            changed += (other.state() != game.state()).any()
            asked = [Question(each, seat, history=8, retries=1) for each in (game, other)]
            for question in asked if seat in game.actors else []:
                question.answer("build down:violet. stack0", np.random.default_rng(0))
            assert asked[0].prompt() == asked[1].prompt()
    assert changed


def test_the_env_shows_a_seat_its_own_face_down_cards_alone():
    tables = [
        prompts(dealt(CELESTIAL, position=celestial_position(OWN_HAND, hand, deck=deck)))
        for hand, deck in (("red red / blue blue", "green"), ("red red / green blue", "blue"))
    ]
    assert tables[0][0] == tables[1][0]
    assert "down has blue, blue" in tables[0][1]
    assert "down has green, blue" in tables[1][1]
    assert tables[0][1].endswith("It is not your move.")


def test_a_seat_in_a_race_learns_nothing_of_an_earlier_seats_choice():
    envs = [dealt(BUNNY_V1, num_players=3) for _ in range(3)]
    for env, replies in zip(envs, (["flip"], ["wait"], ["hm", "eh"]), strict=True):
        transcript(env, replies)
    assert envs[0].last() == envs[1].last() == envs[2].last()
    assert prompts(envs[0]) == prompts(envs[1]) == prompts(envs[2])


#: For each option that is a rule: a value, and what the prompt then says.
RULES = {
    CELESTIAL: {
        "num_players": (3, "6 final turns follow"),
        "max_cycles": (7, "after 7 rounds"),
        "hand_size": (3, "3 face-up and 3 face-down"),
        "magic_powers": ("inert", "an earned power cannot be used"),
        "cards_per_color": (4, "ends at 4 rainbows"),
        "num_powers": (1, "has 1 Magic Power."),
        "row_limit": (4, "reaches 4 cards"),
        "open_hands": (True, "All cards in hands are known to all"),
    },
    BUNNY: {
        "num_players": (6, "There are 5 places"),
        "max_cycles": (7, "After 7 ticks"),
        "wild_cards": (True, "the game is a draw"),
        "cards_per_color": (1, "1 card of each color"),
        "reshuffle": (True, "shuffling your pile"),
        "speeds": ([1, 2.5], "player 1 has 2.5"),
        "patience": (4, "(a house rule): once no card has landed for 4 ticks"),
    },
}
RULES[BUNNY_V1] = RULES[BUNNY] | {"patience": (None, "Nobody has to play")}
NOT_RULES = {"reward", "memory", "history", "foresight", "pad_to", "first_player"}


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_the_rules_are_those_of_the_options(game_id):
    known = all_options(find_game(game_id).options_type.from_dict({}))
    assert known.keys() - NOT_RULES == RULES[game_id].keys()
    usual = dealt(game_id).last()[0]
    for name, (value, words) in RULES[game_id].items():
        assert words in dealt(game_id, **{name: value}).last()[0]
        assert words not in usual


@pytest.mark.parametrize(
    ("game_id", "options", "words"),
    [
        (CELESTIAL, {"num_powers": 0}, "karma"),
        (CELESTIAL, {"num_powers": 2}, "revelation"),
        (CELESTIAL, {"magic_powers": "inert"}, "The effects are house rules"),
        (CELESTIAL, {"open_hands": True, "memory": False}, "unknown"),
        (CELESTIAL, {"memory": False}, "Cards that you cannot see"),
        (BUNNY_V1, {"memory": False}, "The deck, in an unknown order"),
        (BUNNY_V1, {"patience": 0}, "You may hold back"),
    ],
)
def test_a_prompt_leaves_out_what_the_options_do(game_id, options, words):
    assert words in dealt(game_id).last()[0]
    assert words not in dealt(game_id, **options).last()[0]


def test_a_replaced_power_is_described_by_its_author(monkeypatch):
    def double_prism(state):
        """The rainbow gains
        two colors."""

    rules = {
        "prism": HouseRule("", double_prism, bool, "double_prism 5e0c1a7b"),
        "twilight": HouseRule("", lambda state: None, bool, "dusk 00000000"),
    }
    monkeypatch.setattr(prompting, "rules_in_force", lambda: rules)
    prompt = dealt(CELESTIAL).last()[0]
    assert "prism: replaced by the house rule double_prism. The rainbow gains two colors." in prompt
    assert "twilight: replaced by the house rule dusk. Its effect is not described." in prompt
    assert "without a card" not in prompt


def test_recent_moves_are_listed_oldest_first():
    position = bunny_position("red / blue blue", "red / green", "red / green", stacks=[0, 3, 3])
    env = dealt(BUNNY, position=position, num_players=3, history=2, speeds=[1e9, 1, 1])
    transcript(env, ["wait"] * 3 + ["start", "start", "wait"] + ["flip"] * 3)
    assert (
        "first\n- Player 0 (you): start, landed; Player 1: start, too late; Player 2: wait, "
        "passing up a card that fitted\n- Player 0 (you): flip; Player 1: flip; Player 2: flip\n\n"
    ) in env.last()[0]
    assert text_env(BUNNY).options.history == 8
    env = dealt(BUNNY, history=0)
    assert "Recent moves" not in transcript(env, ["flip", "flip"])[-1][1][0]


def test_a_refused_reply_is_asked_again_with_the_reason_and_then_replaced():
    env = dealt(CELESTIAL, position=celestial_position(OWN_HAND, OTHER_HAND))
    env.step("build up0:blue")
    prompt, reward, *_, info = env.last()
    assert (env.agent_selection, env.game.last_move, reward) == ("player_0", None, 0)
    assert "refused: build up0:blue: the rainbow needs red or the wild next." in prompt
    assert info["illegal_move"]

    with pytest.warns(IllegalMoveWarning, match="random legal move"):
        env.step("\U0001f308?")
    assert env.game.last_move in info["legal_moves"]
    assert "refused" not in "".join(prompts(env))
    env.step("end" if env.game.player == 0 else "1")
    assert env.replies == ReplyCounts(moves=2, unreadable=1, illegal=1, fallbacks=1)
    assert (env.replies.fallback_rate, env.replies.refusal_rate) == (1 / 2, 2 / 3)
    assert env.infos["player_0"]["replies"]["fallbacks"] == 1

    env.reset()
    assert (env.replies.moves, env.infos["player_0"]["replies"]["moves"]) == (2, 0)


def test_a_refusal_pays_no_reward_twice():
    position = celestial_position("red blue / blue blue", OTHER_HAND)
    env = dealt(CELESTIAL, position=position, reward="cards")
    first, second = transcript(env, ["build up0:red", "what?"])
    assert (first[1][1], second[1][1]) == (pytest.approx(1 / 7), 0)
    assert not any(env.rewards.values())


def test_fallbacks_follow_the_seed_and_leave_the_games_generator_alone():
    runs = [record(text_env(BUNNY_V1, 2, retries=0)) for _ in range(3)]
    for env, seed in zip(runs, (0, 0, 1), strict=True):
        env.reset(seed=seed)
        transcript(env, [""] * 40)
    assert runs[0].replay.moves == runs[1].replay.moves != runs[2].replay.moves
    assert runs[0].replay.final().to_dict() == runs[0].unwrapped.game.to_dict()
    assert runs[0].replies.fallback_rate == 1


def test_a_strict_env_raises_and_changes_nothing():
    env = dealt(BUNNY_V1, on_illegal="raise")
    before = copy.deepcopy(env.last())
    for reply, reason in (("start", "your pile is empty"), ("hm", "does not choose")):
        with pytest.raises(IllegalMoveError, match=reason):
            env.step(reply)
    assert (env.last(), env.replies) == (before, ReplyCounts())


def test_careless_use_is_refused():
    env = text_env("bunny-bop-v1", 2, max_cycles=1)
    for call in (lambda: env.step("flip"), lambda: env.observe("player_0"), env.last):
        with pytest.raises(ResetNeededError):
            call()
    env.reset()
    for action in (0, None, b"flip", ["flip"]):
        with pytest.raises(IllegalMoveError, match="as a string"):
            env.step(action)
    transcript(env, ["flip", "flip"])
    with pytest.raises(IllegalMoveError, match="the game is over"):
        env.step("flip")
    with pytest.raises(InputError, match="retries"):
        text_env(BUNNY, retries=-1)
    assert env.action_space("player_0").contains("\U0001f308" * 100_000)


@pytest.mark.parametrize("game_id", GAME_IDS)
@pytest.mark.parametrize("copier", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_alike_even_between_two_tries(game_id, copier):
    env = dealt(game_id)
    transcript(env, ["1", "1", "1", "hm"])
    twin, replies = copier(env), ["hm", "1", "hm", "hm", "1", "1"] * 3
    assert twin.last() == env.last()
    assert transcript(twin, replies) == transcript(env, replies)


def test_a_position_halfway_through_a_move_asks_for_its_completion():
    game = celestial("blue yellow / red red", "green green / green green")
    game.step(game.actions_for("swap up0:blue up1:green")[0])
    env = dealt(CELESTIAL, position=game)
    assert "must complete it: swap up0:blue" in env.last()[0]
    env.step("swap up1:green up0:blue")
    assert env.game.last_move == "swap up0:blue up1:green"


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_games_are_recorded_and_drawn(game_id, tmp_path):
    env = record(text_env(game_id, 2, max_cycles=4, render_mode="ansi"), tmp_path)
    env.reset(seed=0)
    for step, _ in enumerate(env.agent_iter()):
        env.step(None if any(env.last()[2:4]) else ["2", "hm", "hm", "1"][step % 4])
    game = env.unwrapped.game
    assert Replay.load(tmp_path / "game-000000.jsonl").final().to_dict() == game.to_dict()
    assert game.spec.title in env.render()


def test_a_race_without_retries_converts_to_a_parallel_env():
    env = aec_to_parallel(text_env(BUNNY_V1, 2, retries=0))
    env.reset(seed=0)
    seen, *_ = env.step({"player_0": "flip", "player_1": "wait"})
    assert "Player 0: flip; Player 1 (you): wait" in seen["player_1"]
    assert not text_env(BUNNY_V1).metadata["is_parallelizable"]
