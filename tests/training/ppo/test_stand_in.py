"""Code that was written for MaskablePPO, run on it and on `RainbowPPO`."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from sb3_contrib.common.maskable.distributions import MaskableCategoricalDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from rainbow_envs import InputError
from rainbow_training import RainbowPPO, make_vec_env
from rainbow_training.ppo import masked_softmax
from rainbow_training.ppo.policy import RainbowPolicy

SMALL = {"n_steps": 8, "batch_size": 32, "n_epochs": 2, "seed": 0, "device": "cpu"}
ARRAYS = (
    "observations actions rewards episode_starts values log_probs advantages returns action_masks"
)


def games():
    return make_vec_env("celestial-rainbows", 4, num_players=2, max_cycles=1, seed=0)


@pytest.fixture
def both(monkeypatch):
    """Each learns on the last legal action, in minibatches of the whole rollout."""

    def last_legal(masks):
        return masks.shape[1] - 1 - masks.flip(1).int().argmax(1)

    def draw(logits, masks, marks):
        logs, actions = masked_softmax.masked(logits, masks).log_softmax(1), last_legal(masks)
        return actions, logs.gather(1, actions[:, None])[:, 0]

    monkeypatch.setattr(masked_softmax, "draw", draw)
    monkeypatch.setattr(
        MaskableCategoricalDistribution, "sample", lambda it: last_legal(it.distribution.masks)
    )

    def learn(callback=lambda: None, env=games):
        models = [kind("MlpPolicy", env(), **SMALL) for kind in (MaskablePPO, RainbowPPO)]
        callbacks = [callback(), callback()]
        for model, own in zip(models, callbacks, strict=True):
            model.learn(64, own)
        torch.testing.assert_close(*(m.policy.state_dict() for m in models), rtol=0, atol=2e-5)
        return models, callbacks

    return learn


class Spy(BaseCallback):
    def __init__(self):
        super().__init__()
        self.seen = []

    def note(self, name, value):
        is_array = isinstance(value, np.ndarray | torch.Tensor)
        kind = isinstance(value, np.ndarray), str(getattr(value, "dtype", type(value)))
        self.seen.append((name, kind, np.asarray(value).copy() if is_array else value))

    def _on_step(self):
        names = "obs_tensor action_masks actions values log_probs new_obs rewards dones"
        for name in (*names.split(), "n_steps", "n_rollout_steps", "use_masking"):
            self.note(name, self.locals[name])
        for name in ("_last_obs", "_last_episode_starts", "num_timesteps"):
            self.note(name, getattr(self.model, name))
        self.note("size", self.locals["rollout_buffer"].size())
        return True

    def _on_rollout_end(self):
        buffer = self.model.rollout_buffer
        assert isinstance(buffer, MaskableRolloutBuffer)
        for name in (*ARRAYS.split(), "pos", "full"):
            self.note(name, getattr(buffer, name))
        self.note("mean", buffer.rewards.mean())


def test_a_callback_sees_the_same(both):
    _, (theirs, ours) = both(Spy)
    for (name, kind, value), own in zip(theirs.seen, ours.seen, strict=True):
        assert own[:2] == (name, kind)
        np.testing.assert_allclose(own[2], value, atol=1e-4, err_msg=name, strict=True)


def intrinsic_reward(model, variables):
    buffer = model.rollout_buffer
    buffer.rewards += np.mean(buffer.observations, axis=2)
    values = model.policy.predict_values(torch.as_tensor(variables["new_obs"]))
    buffer.compute_returns_and_advantage(values.detach(), variables["dones"])


EDITS = {
    "rewards": intrinsic_reward,
    "advantages": lambda model, _: setattr(
        model.rollout_buffer, "advantages", np.sign(model.rollout_buffer.advantages)
    ),
    "observations": lambda model, _: model.rollout_buffer.observations.__imul__(0.3),
    "gamma": lambda model, _: setattr(model.rollout_buffer, "gamma", 0.5),
    "games": lambda model, _: setattr(model, "_last_obs", model.env.reset()),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_callbacks_edits_teach_the_same(both, edit):
    class Editor(BaseCallback):
        def _on_step(self):
            return True

        def _on_rollout_end(self):
            EDITS[edit](self.model, self.locals)

    (_, edited), _ = both(Editor)
    (_, plain), _ = both()
    assert not torch.equal(edited.policy.action_net.weight, plain.policy.action_net.weight)


class SometimesIdle(gymnasium.Env):
    observation_space, action_space = spaces.Box(-1, 1, (3,)), spaces.Discrete(40)

    def reset(self, seed=None, options=None):
        self.steps = 0
        return np.zeros(3, np.float32), {}

    def step(self, action):
        self.steps += 1
        return (
            np.full(3, self.steps / 10, np.float32),
            float(action == 1),
            self.steps > 6,
            False,
            {},
        )

    def action_masks(self):
        return (np.arange(40) < 2) & (self.steps % 4 != 3)


def test_a_step_with_no_legal_action_teaches_the_same(both):
    (theirs, ours), _ = both(env=SometimesIdle)
    for name in ("train/approx_kl", "train/entropy_loss"):
        assert ours.logger.name_to_value[name] == pytest.approx(
            theirs.logger.name_to_value[name], abs=1e-4
        )


def test_the_buffer_gives_minibatches_and_still_answers_as_tensors():
    buffer = RainbowPPO("MlpPolicy", games(), **SMALL).learn(32).rollout_buffer
    (batch,) = buffer.get()
    assert sorted(batch.returns.tolist()) == sorted(buffer.returns.ravel().tolist())
    assert batch.action_masks.gather(1, batch.actions.long()).all()
    assert buffer.rewards.cpu().numpy().shape == torch.cat([buffer.values]).shape == (8, 4)


def test_what_the_direct_path_lacks_runs_on_maskable_ppos_own():
    calls = []

    class Buffer(MaskableRolloutBuffer):
        def get(self, batch_size):
            calls.append("buffer")
            return super().get(batch_size)

    def counting(base):
        def evaluate_actions(self, *given, **named):
            calls.append(base.__name__)
            return base.evaluate_actions(self, *given, **named)

        return type("Counting", (base,), {"evaluate_actions": evaluate_actions})

    RainbowPPO("MlpPolicy", games(), rollout_buffer_class=Buffer, **SMALL).learn(32)
    for base in (RainbowPolicy, MaskableActorCriticPolicy):
        RainbowPPO(counting(base), games(), **SMALL).learn(32)
    assert set(calls) == {"buffer", "RainbowPolicy", "MaskableActorCriticPolicy"}


@pytest.mark.parametrize(
    "given",
    [
        {"activation_fn": torch.nn.ELU},
        {"features_extractor_class": BaseFeaturesExtractor},
        {"features_extractor_kwargs": {"width": 3}},
        {"share_features_extractor": False},
        {"ortho_init": False},
        {"net_arch": {"pi": [8], "vf": [9]}},
        {"architecture": "table"},
    ],
    ids=lambda given: next(iter(given)),
)
def test_policy_kwargs_that_a_network_would_ignore_are_refused(given):
    with pytest.raises(InputError, match=next(iter(given))):
        RainbowPPO("MlpPolicy", games(), architecture="shared", policy_kwargs=given)


def test_an_envs_record_of_episodes_stays_the_same_size(monkeypatch):
    monkeypatch.setattr("rainbow_training.sb3.vec_env._EPISODES_KEPT", 10)
    env = games()
    RainbowPPO("MlpPolicy", env, **SMALL).learn(320)
    assert env.episodes.ended > 20
    assert sum(map(len, env.env_method("get_episode_rewards"))) == 10
