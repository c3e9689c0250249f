"""Compiled code checks no bounds, so every odd argument gets the right result or a clear error."""

import gymnasium
import numpy as np
import pytest

from helpers.envs import BUNNY, CELESTIAL, GYMNASIUM_IDS, MODULES, snapshot
from rainbow_envs import IllegalMoveError, InputError, ResetNeededError, make_batch

every_game = pytest.mark.parametrize("game_id", MODULES)
NOT_ACTIONS = [
    *(-1, 1000, 2**63, 10**5000, np.uint64(2**64 - 1), 1.0, float("nan"), np.float32(1), True),
    *(np.True_, "1", b"1", None, [1], [[1], [1, 1]], np.array([1, 1]), {1: 1}, object()),
]


@every_game
def test_an_action_outside_the_space_always_raises(game_id):
    game, aec, parallel = (
        MODULES[game_id].Game(seed=0),
        MODULES[game_id].env(),
        MODULES[game_id].parallel_env(),
    )
    single = gymnasium.make(GYMNASIUM_IDS[game_id], seat=0)
    for env in (aec, parallel, single):
        env.reset(seed=0)
    before = snapshot(game)
    for step in (
        lambda action: game.step([action] * len(game.actors)),
        lambda action: parallel.step(dict.fromkeys(parallel.agents, action)),
        aec.step,
        single.step,
    ):
        for action in NOT_ACTIONS:
            with pytest.raises(IllegalMoveError):
                step(action)
    assert [snapshot(each) for each in (game, aec.game, parallel.game, single.game)] == [before] * 4


@pytest.mark.parametrize(
    "actions", [0, np.array(0), {0: 1, 1: 1}, b"\0\0", [0], np.zeros((2, 1), int)]
)
def test_a_games_step_takes_a_list(actions):
    with pytest.raises(IllegalMoveError, match="a list of 2"):
        MODULES[BUNNY].Game(2, seed=0).step(actions)


@every_game
def test_odd_arrays_of_actions_are_refused(game_id):
    batch, vector = make_batch(game_id, 3, seed=0), gymnasium.make_vec(GYMNASIUM_IDS[game_id], 3)
    batch.reset()
    vector.reset(seed=0)
    for target, good in (
        (batch, batch.sample_actions()),
        (vector, vector.action_masks().argmax(1)),
    ):
        before = target.state()
        beyond = [np.full_like(good, value) for value in (-1, 1000, 2**32, -(2**63))]
        beyond.append(np.full(good.shape, 2**64 - 1, np.uint64))
        retyped = [good.astype(kind) for kind in (float, bool, object, str)]
        for actions in (*NOT_ACTIONS, *beyond, *retyped, good[:2], good[None], []):
            with pytest.raises(IllegalMoveError):
                target.step(actions)
        np.testing.assert_array_equal(target.state(), before)


@every_game
def test_any_layout_of_whole_numbers_is_read(game_id):
    batch = make_batch(game_id, 6, seed=0)
    batch.reset()
    good = batch.sample_actions()
    misaligned = np.zeros(good.nbytes + 1, np.uint8)[1:].view(np.int64).reshape(good.shape)
    misaligned[:] = good
    for actions in (
        good.tolist(),
        np.broadcast_to(good, good.shape),
        np.repeat(good, 2, axis=0)[::2],
        good[::-1].copy()[::-1],
        np.asfortranarray(good),
        misaligned,
        *(good.astype(kind) for kind in ("u1", "i4", ">i8", "u8")),
    ):
        where = np.broadcast_to(True, 6)
        np.testing.assert_equal(
            tuple(batch.clone().step(actions, where=where)), tuple(batch.clone().step(good))
        )


def test_odd_arguments_of_a_batch():
    batch = make_batch(BUNNY, 3, seed=0)
    step, flips, before = batch.reset(), np.zeros((3, 4), int), batch.state()
    read_only = np.broadcast_to(step.observation, step.observation.shape)
    for call in (
        lambda: batch.step(flips, where=[1, 0, 1]),
        lambda: batch.step(flips, where=[True]),
        lambda: batch.step(flips, out=tuple(step)),
        lambda: batch.step(flips, out=make_batch(BUNNY, 2).reset()),
        lambda: batch.step(flips, out=step._replace(observation=read_only)),
        lambda: batch.step(flips, out=step._replace(reward=step.reward[::-1])),
        lambda: batch.restart([True, [True]]),
        lambda: batch.reset(seed=[1, 2]),
        lambda: batch.reset(seed=[1, 2, -3]),
        lambda: batch.reset(seed=0, positions=batch.game(0)),
        lambda: batch.reset(positions=[batch.game(0)] * 2),
        lambda: batch.reset(positions=[batch.game(1), batch.game(0), {}]),
        lambda: batch.reset(positions=MODULES[CELESTIAL].Game(seed=0)),
        lambda: batch.resample(4),
        lambda: batch.game(3),
        lambda: batch.observe_seats([3], [0]),
        lambda: batch.observe_seats([0], [-1]),
        lambda: batch.observe_seats([0, 1], [0]),
        lambda: batch.observe_seats([0, [1]], [0, 0]),
    ):
        with pytest.raises(InputError):
            call()
        np.testing.assert_array_equal(batch.state(), before)


def test_use_before_reset():
    batch, single = make_batch(CELESTIAL, 1), gymnasium.make(GYMNASIUM_IDS[CELESTIAL])
    for call in (
        *(batch.observe, batch.state, batch.sample_actions, single.action_masks, single.state),
        *(lambda: batch.step([0]), lambda: batch.scores, lambda: batch.restart([True])),
        *(lambda: batch.resample(0), lambda: batch.game(0), lambda: single.step(0)),
    ):
        with pytest.raises(ResetNeededError):
            call()


@every_game
@pytest.mark.parametrize("seat", [-1, 4, 1.0, None, "0"])
def test_a_seat_that_is_not_at_the_table(game_id, seat):
    game = MODULES[game_id].Game(seed=0)
    for method in (game.view, game.observe, game.resample, lambda seat: game.why_illegal(seat, 2)):
        with pytest.raises(InputError, match="player must be a whole number from 0 to 3"):
            method(seat)


@pytest.mark.parametrize(
    ("game_id", "settings", "cause"),
    [
        ("bunny-hop", {}, "did you mean 'bunny-bop'"),
        (BUNNY, {"num_envs": 0}, "num_envs"),
        (BUNNY, {"num_envs": 10**12}, "num_envs"),
        (BUNNY, {"threads": 10**4}, "threads"),
        (BUNNY, {"seed": -1}, "seed"),
        (BUNNY, {"seed": 2**64}, "seed"),
        (BUNNY, {"num_players": 9}, "num_players must be a whole number from 2 to 8"),
        (BUNNY, {"num_player": 2}, "did you mean 'num_players'"),
        (BUNNY, {"cards_per_color": 11}, "cards_per_color"),
        (BUNNY, {"max_cycles": 10**7}, "max_cycles"),
        (BUNNY, {"wild_cards": "no"}, "wild_cards must be true or false"),
        (BUNNY, {"speeds": [1, 2]}, "speeds"),
        (BUNNY, {"speeds": [1, 1, 1, 0]}, "speeds"),
        (BUNNY, {"speeds": [1, 1, 1, float("nan")]}, "speeds"),
        (BUNNY, {"reward": "rainbows"}, "choose from win, cards"),
        (CELESTIAL, {"num_players": 1}, "num_players"),
        (CELESTIAL, {"hand_size": 4}, "hand_size"),
        (CELESTIAL, {"first_player": 4}, "first_player"),
        (CELESTIAL, {"first_player": "me"}, "first_player"),
        (CELESTIAL, {"magic_powers": True}, "magic_powers"),
    ],
)
def test_a_bad_option_or_one_beyond_its_limit_is_named(game_id, settings, cause):
    with pytest.raises(InputError, match=cause):
        make_batch(game_id, **settings)


@every_game
def test_no_counter_overflows_at_the_limits(game_id):
    game = MODULES[game_id].Game(8, seed=2**64 - 1, max_cycles=10**6)
    late = {"tick": 10**6 - 1} if game.spec.simultaneous else {"turn": 8 * 10**6 - 1, "built": 0}
    batch = make_batch(game_id, 1, num_players=8, max_cycles=10**6)
    batch.reset(positions=game.to_dict() | late)
    assert any(
        batch.step(batch.sample_actions()).truncated[0] for _ in range(1 if "tick" in late else 4)
    )
