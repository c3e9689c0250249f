"""Scripted policies play inside the seats' kernel just as they do when they are called."""

import copy
import pickle
from unittest import mock

import gymnasium
import numpy as np
import pytest

from helpers.envs import BUNNY, CELESTIAL, GYMNASIUM_IDS, MODULES, VARIANTS, variant_id
from helpers.wrappers import OTHERS
from rainbow_agents import load_policy
from rainbow_agents.policies.scripted import ScriptedPolicy
from rainbow_envs import InputError, PolicyError
from rainbow_envs.jit.compiling import compiled
from rainbow_envs.seating.others import CompiledPolicy

pytestmark = pytest.mark.filterwarnings("ignore::rainbow_envs.IllegalMoveWarning")
both_games = pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY])
POOL = ["heuristic", "greedy", "heuristic"]


def make_vec(game_id, others, games=8, **settings):
    return gymnasium.make_vec(
        GYMNASIUM_IDS[game_id], games, **{OTHERS[game_id]: others}, **settings
    )


def called(policy):
    return lambda observations, masks: policy(observations, masks)


def trace(envs, steps, seed=0):
    """All that an env returns under random play, with an illegal action now and then."""
    rng, returned = np.random.default_rng(0), [envs.reset(seed=seed)]
    for _ in range(steps):
        masks = returned[-1][-1]["action_mask"]
        allowed = masks | (rng.random((*masks.shape[:-1], 1)) < 0.01)
        returned.append(envs.step((rng.random(masks.shape) * allowed).argmax(axis=-1)))
    return returned


def never_called():
    return mock.patch.object(ScriptedPolicy, "__call__", side_effect=AssertionError("called"))


@pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)
def test_the_kernel_plays_what_calls_play(game_id, options):
    pool = [load_policy(name, game_id, **options) for name in POOL]
    inside = make_vec(game_id, pool, **options)
    outside = make_vec(game_id, list(map(called, pool)), **options)
    expected = trace(outside, 100)
    with never_called():
        np.testing.assert_equal(trace(inside, 100), expected)
    np.testing.assert_array_equal(inside.state(), outside.state())
    assert any((step[2] | step[3]).any() for step in expected[1:])


@pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)
def test_a_learner_meets_what_a_game_played_by_hand_shows(game_id, options):
    greedy, seat = load_policy("greedy", game_id, **options), 1
    game = MODULES[game_id].Game(seed=3, **options)
    envs = make_vec(game_id, greedy, 1, seat=seat, **options)

    def step(action):
        seen = [[*map(np.atleast_2d, game.observe(actor).values())] for actor in game.actors]
        pairs = zip(game.actors, seen, strict=True)
        return game.step([action if actor == seat else greedy(*own)[0] for actor, own in pairs])

    def play_others():
        rewards = 0.0
        while not game.is_over and seat not in game.actors:
            rewards += step(None)[seat]
        return rewards

    envs.action_space.seed(0)
    (observations, infos), owed = envs.reset(seed=3), play_others()
    for _ in range(60):
        np.testing.assert_array_equal(observations[0], game.observe(seat)["observation"])
        if game.is_over:
            break
        np.testing.assert_array_equal(infos["action_mask"][0], game.observe(seat)["action_mask"])
        actions = envs.action_space.sample(infos["action_mask"])
        observations, rewards, terminated, truncated, infos = envs.step(actions)
        earned, owed = owed + step(actions[0])[seat] + play_others(), 0.0
        assert rewards[0] == pytest.approx(earned, abs=1e-6)
        assert (terminated[0] | truncated[0], infos["score"][0]) == (
            game.is_over,
            game.scores[seat],
        )


@both_games
def test_threads_change_nothing(game_id):
    one, two = (trace(make_vec(game_id, "greedy", 300, threads=n), 40) for n in (1, 2))
    np.testing.assert_equal(one, two)


@both_games
@pytest.mark.parametrize("others", ["greedy", "random"])
def test_no_array_that_was_handed_out_is_written_again(game_id, others):
    single = gymnasium.make(GYMNASIUM_IDS[game_id], **{OTHERS[game_id]: others})
    for env in (single, make_vec(game_id, others)):
        held = [env.reset(seed=0), env.action_masks()]
        held.append(env.step(env.action_space.sample(held[1])))
        kept = copy.deepcopy(held)
        env.step(env.action_space.sample(env.action_masks()))
        env.reset()
        np.testing.assert_equal(held, kept)


@both_games
@pytest.mark.parametrize("others", [POOL, ["greedy", "random"]], ids=str)
def test_a_pickle_goes_on_identically(game_id, others):
    envs = make_vec(game_id, others)
    trace(envs, 5)
    pair = envs, pickle.loads(pickle.dumps(envs))
    for _ in range(60):
        actions = envs.action_space.sample(envs.action_masks())
        np.testing.assert_equal(*(each.step(actions) for each in pair))


class TestNothingIsBypassed:
    @pytest.mark.parametrize("method", ["__call__", "_choose"])
    def test_a_subclass(self, method):
        def spy(self, observations, masks):
            rows.append(len(masks))
            return getattr(type(greedy), method)(self, observations, masks)

        rows, greedy, game = [], load_policy("greedy", BUNNY), MODULES[BUNNY].Game()
        trace(
            make_vec(BUNNY, type("Own", (type(greedy),), {method: spy})(game.spec, game.options)), 1
        )
        assert rows == [8 * 3]

    def test_a_wrapper_that_passes_attributes_on(self):
        class Wrapper:
            def __getattr__(self, name):
                return getattr(greedy, name)

            def __call__(self, observations, masks):
                rows.append(len(masks))
                return greedy(observations, masks)

        rows, greedy = [], load_policy("greedy", BUNNY)
        trace(make_vec(BUNNY, Wrapper()), 1)
        assert rows == [8 * 3]

    def test_a_hook_set_on_the_policy(self):
        greedy = load_policy("greedy", BUNNY)
        greedy.memory_size = 1
        with pytest.raises(PolicyError, match="TypeError"):
            trace(make_vec(BUNNY, greedy), 1)

    def test_the_check_that_it_was_made_for_this_table(self):
        with pytest.raises(PolicyError, match="for 3 players"):
            trace(make_vec(BUNNY, load_policy("greedy", BUNNY, num_players=3)), 1)

    def test_the_check_of_its_action(self):
        class Unruly(CompiledPolicy):
            def __call__(self, observations, masks):
                return np.full(len(masks), 99)

            def chooser(self, spec, options):
                return compiled(lambda seen, mask, players: 99)

        envs = make_vec(BUNNY, Unruly())
        envs.reset(seed=0)
        before = envs.state()
        with pytest.raises(PolicyError, match="action 99 is outside"):
            envs.step(np.zeros(8, int))
        np.testing.assert_array_equal(envs.state(), before)


def test_the_vector_space_samples_uniformly_from_an_array_of_masks():
    space = make_vec(CELESTIAL, None, 3000).action_space
    assert space == gymnasium.spaces.MultiDiscrete([202] * 3000)
    masks = np.zeros((3000, 202), np.int8)
    masks[:, [0, 64, 201]] = 1
    space.seed(0)
    first, second = space.sample(masks), space.sample(masks)
    actions, counts = np.unique(first, return_counts=True)
    assert actions.tolist() == [0, 64, 201]
    assert counts.min() > 900
    assert 0.6 < np.mean(first != second) < 0.73
    space.seed(0)
    np.testing.assert_array_equal(space.sample(masks.astype(bool)), first)
    assert set(space.sample(tuple(masks))) == {0, 64, 201}  # Gymnasium's own form
    with pytest.raises(InputError, match="do not fit"):
        space.sample(masks[:, 1:])
