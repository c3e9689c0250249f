"""Every setting takes effect or is refused."""

import inspect
from dataclasses import fields
from functools import partial

import gymnasium
import numpy as np
import pytest

import rainbow_envs
from helpers.envs import BUNNY_V1, CELESTIAL, GYMNASIUM_IDS, MODULES, VARIANTS
from rainbow_envs import InputError, RainbowError, make_batch, text_env
from rainbow_envs.adapters.multi_agent import MultiAgentEnv
from rainbow_envs.adapters.single_seat import SingleSeats

every_game = pytest.mark.parametrize("game_id", MODULES)


def constructors(game_id):
    module, gymnasium_id = MODULES[game_id], GYMNASIUM_IDS[game_id]
    return [
        *(module.Game, module.env, module.raw_env, module.parallel_env),
        *(partial(make, game_id) for make in (text_env, make_batch, rainbow_envs.Batch)),
        *(partial(make, gymnasium_id) for make in (gymnasium.make, gymnasium.make_vec)),
    ]


def names_of(function):
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind != each.VAR_KEYWORD]


@every_game
def test_every_constructor_refuses_nonsense_under_any_constructors_key(game_id):
    keys = {each.name for each in fields(MODULES[game_id].Options)} | {"unknown"}
    for function in (MultiAgentEnv, SingleSeats, text_env, make_batch):
        keys.update(names_of(function))
    keys -= {"game", "max_episode_steps"}  # which Python and Gymnasium check
    accepted = []
    for make in constructors(game_id):
        for key in sorted(keys):
            try:
                make(**{key: "nonsense"})
                accepted.append((make, key))
            except InputError:
                pass
    assert not accepted


def test_every_option_reaches_the_game_through_every_constructor():
    changed = set()
    for game_id, options in VARIANTS:
        wanted = MODULES[game_id].Options(**{"history": 1} | options)
        changed |= {(game_id.rpartition("_")[0], key) for key in options}
        assert all(make(**wanted.to_dict()).options == wanted for make in constructors(game_id))
    for game_id, module in MODULES.items():
        assert {(game_id.rpartition("_")[0], f.name) for f in fields(module.Options)} <= changed


def calls(game_id, folder):
    """Each function that takes an argument, with arguments that it accepts."""
    module = MODULES[game_id]
    game, batch, env = module.Game(seed=0), make_batch(game_id, 1, seed=0), module.env()
    batch.reset()
    yield from [
        (game.observe, {"player": 0}),
        (game.view, {"player": 0}),
        (game.resample, {"player": 0}),
        (game.why_illegal, {"player": 1, "action": game.encoding.num_actions - 1}),
        (game.from_view, {"view": game.view(0)}),
        (game.from_dict, {"position": game.to_dict()}),
        (game.to_text, {}),
        (game.to_picture, {}),
        (batch.step, {"actions": batch.sample_actions()}),
        (batch.reset, {}),
        (batch.restart, {"where": [True]}),
        (batch.resample, {"player": 0}),
        (batch.game, {"index": 0}),
        (batch.observe_seats, {"games": [0], "seats": [0]}),
        (env.reset, {}),
        (module.parallel_env().reset, {}),
        (gymnasium.make(GYMNASIUM_IDS[game_id]).reset, {}),
        (gymnasium.make_vec(GYMNASIUM_IDS[game_id]).reset, {}),
        (rainbow_envs.independent_seeds, {"seed": 0, "count": 1}),
        (rainbow_envs.record, {"env": env}),
        (rainbow_envs.stack_frames, {"env": env}),
        (rainbow_envs.Replay(game).save, {"path": folder / "replay"}),
        (rainbow_envs.Replay.load, {"path": folder / "replay"}),
    ]


@pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY_V1])
def test_every_function_refuses_nonsense_for_each_argument(game_id, tmp_path):
    faults = []
    for function, good in calls(game_id, tmp_path):
        for name in set(names_of(function)) - {"color"}:  # any value is true or false
            try:
                faults.append((function, name, function(**good | {name: object()})))
            except RainbowError:
                pass
            except Exception as error:
                faults.append((function, name, error))
        function(**good)
    assert not faults


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_seed_given_to_gymnasiums_constructor_deals_the_first_game(make):
    seeded, plain = make(GYMNASIUM_IDS[CELESTIAL], seed=3), make(GYMNASIUM_IDS[CELESTIAL])
    np.testing.assert_equal(seeded.reset(), plain.reset(seed=3))
    np.testing.assert_equal(seeded.reset(), plain.reset())


def test_a_key_that_reset_does_not_know_is_named():
    for make in constructors(BUNNY_V1):
        if hasattr(env := make(), "metadata"):
            with pytest.warns(UserWarning, match="ignores the option 'positon'; .* 'position'"):
                env.reset(options={"positon": {}})


def test_retries_that_cannot_happen_are_named():
    with pytest.warns(UserWarning, match="retries has no effect"):
        text_env(BUNNY_V1, retries=3, on_illegal="raise")
