"""`critic="state"`: the value sees the whole table, and the policy never does."""

import copy

import numpy as np
import pytest
import torch
from stable_baselines3.common.vec_env import VecMonitor

from rainbow_agents import load_policy
from rainbow_agents.networks.tensors import read_tensors
from rainbow_envs import InputError, make_batch
from rainbow_training import RainbowPPO, load_model, make_vec_env, resume, train

CELESTIAL, BUNNY = "celestial_rainbows_v0", "bunny_bop_v1"
ENVS = {
    "partners": lambda: make_vec_env(CELESTIAL, 3, max_cycles=1, seed=0),
    "rivals": lambda: make_vec_env(BUNNY, 3, num_players=2, max_cycles=7, seed=0),
    "a seat": lambda: make_vec_env(BUNNY, 3, others="greedy", max_cycles=7, seed=0),
}


@pytest.mark.parametrize("wrap", [lambda env: env, VecMonitor], ids=["direct", "wrapped"])
@pytest.mark.parametrize("name", ENVS)
@pytest.mark.filterwarnings("ignore:The environment is already wrapped")
def test_each_step_and_each_truncation_is_valued_by_its_own_state(name, wrap):
    model = RainbowPPO("MlpPolicy", wrap(ENVS[name]()), 0, 24, 24, 1, critic="state")
    for weight in model.policy.critic.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    played, policy = model.learn(1).rollout, model.policy
    assert played.truncated.any()

    env = ENVS[name]()
    seen = env.reset()
    for step, actions in enumerate(played.actions.numpy()):
        assert np.array_equal(seen, played.observations[step])  # though its games are dealt apart
        assert np.array_equal(env.states(), played.states[step])
        ahead = states_after(env, actions)
        seen, *_ = env.step(actions)
        for inputs, values, where in (
            ((played.observations[step], played.states[step]), played.values[step], slice(None)),
            (
                (played.final_observations[step], ahead),
                played.cut_off[step],
                played.truncated[step],
            ),
        ):
            wanted = policy.outputs(inputs[0])[1] + policy.critic(*inputs, played.seats[step])
            torch.testing.assert_close(values[where], wanted[where].detach(), atol=1e-4, rtol=0)


def states_after(env, actions):
    """The states that these actions lead to, with no new deal."""
    env = copy.deepcopy(env)
    if hasattr(env, "seats"):
        env.seats.play(actions)
    else:
        env.batch.auto_reset = False
        env.batch.step(actions.reshape(env.batch.action_shape))
    return torch.tensor(env.states())


def test_changing_only_hidden_cards_changes_values_and_no_action(tmp_path, tiny):
    settings = tiny | {"critic": "state", "recurrent": True, "options": {"max_cycles": 6}}
    run = train(CELESTIAL, tmp_path, steps=512, **settings)
    assert resume(run.path, steps=1024).finished
    for file, has_critic in (("checkpoint", True), ("policy", False)):
        arrays, _ = read_tensors(tmp_path / f"{file}.safetensors")
        assert any("critic" in name for name in arrays) == has_critic
    policy, batch = (
        load_policy(run.path, CELESTIAL),
        make_batch(CELESTIAL, 200, seed=0, first_player=0),
    )
    critic, found = load_model(run.path).policy.critic, []
    for step in (batch.reset, lambda: batch.resample(0, seed=1)):
        seen, masks = step()[:2]
        policy.seed(0)
        values = critic(*map(torch.tensor, (seen, batch.state(), np.zeros(200, int))))
        found.append((policy(seen, masks, np.zeros((200, policy.memory_size), np.float32)), values))
    assert np.array_equal(found[0][0], found[1][0])
    assert (found[0][1] != found[1][1]).float().mean() > 0.9


def test_it_needs_our_games():
    with pytest.raises(InputError, match="use make_vec_env"):
        RainbowPPO("MlpPolicy", "CartPole-v1", critic="state")
