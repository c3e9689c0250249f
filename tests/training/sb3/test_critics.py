"""A stored network gives the values that its torch model did."""

import numpy as np
import pytest
import torch

from rainbow_agents import load_policy
from rainbow_agents.policies.trial import trial_inputs
from rainbow_envs import bunny_bop_v1
from rainbow_training import RainbowPPO, export_policy, make_vec_env, torch_policy
from rainbow_training.torch_modules.architectures import Shared
from rainbow_training.torch_modules.memory import Past

GAME, OPTIONS = "bunny_bop_v1", bunny_bop_v1.Options()


@pytest.mark.parametrize("state_size", [0, 4])
@pytest.mark.parametrize("architecture", ["mlp", "shared"])
def test_a_weights_file_has_its_models_critic(tmp_path, architecture, state_size):
    shape = {"architecture": architecture, "state_size": state_size, "net_arch": [8, 8]}
    model = RainbowPPO("MlpPolicy", make_vec_env(GAME, 2), policy_kwargs=shape, device="cpu")
    for weight in model.policy.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    export_policy(model, tmp_path / "a.safetensors", GAME)
    seen, masks = trial_inputs(bunny_bop_v1.SPEC, OPTIONS)
    seats = torch.zeros(1, len(seen), dtype=torch.long)
    past = Past(torch.ones(len(seen), 1, state_size), seats, seats != 0)
    wanted = model.policy.outputs(torch.tensor(seen), past if state_size else None)[1]
    memory = np.ones((len(seen), state_size), np.float32)
    found = load_policy(tmp_path / "a.safetensors", GAME).assess(seen, masks, memory)
    assert np.allclose(found.critic, wanted.detach(), atol=1e-4)


def test_a_torch_modules_second_output_is_its_critic():
    module = Shared(bunny_bop_v1.SPEC.encoding(OPTIONS), [8])
    seen, masks = trial_inputs(bunny_bop_v1.SPEC, OPTIONS)
    wanted = module(torch.tensor(seen).float())[1][:, 0].detach()
    assert np.allclose(torch_policy(module, GAME).assess(seen, masks).critic, wanted, atol=1e-5)
