"""`RainbowPPO` beside MaskablePPO, and as SB3's users use one."""

from itertools import product

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.distributions import MaskableCategoricalDistribution
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.callbacks import CheckpointCallback, StopTrainingOnMaxEpisodes
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecMonitor, VecNormalize

from rainbow_agents import evaluate, load_policy
from rainbow_agents.networks.weights import Network
from rainbow_envs import InputError
from rainbow_training import RainbowPPO, as_policy, export_policy, make_vec_env
from rainbow_training.ppo import masked_softmax, passes
from rainbow_training.sb3.multi_table_env import JoinedVecEnv

CELESTIAL, BUNNY = "celestial_rainbows_v0", "bunny_bop_v1"
SMALL = {"n_steps": 16, "batch_size": 32, "n_epochs": 2, "seed": 0, "device": "cpu"}
NETWORKS = [(CELESTIAL, "table"), *product((CELESTIAL, BUNNY), ("mlp", "shared"))]
ENVS = {
    "partners in self-play": lambda: make_vec_env(CELESTIAL, 6, max_cycles=1),
    "rivals in self-play": lambda: make_vec_env(BUNNY, 3, num_players=2, max_cycles=9),
    "a seat": lambda: make_vec_env(BUNNY, 6, others="greedy", reward="cards", max_cycles=9),
    "two sizes": lambda: JoinedVecEnv(
        [make_vec_env(CELESTIAL, 3, num_players=n, pad_to=3, max_cycles=1) for n in (2, 3)]
    ),
}


def made(kind, env, **settings):
    model = kind("MlpPolicy", env, **SMALL | settings)
    model.set_logger(Logger(None, []))
    return model


def weights(model):
    return model.policy.state_dict()


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("partners in self-play", {"ent_coef": 0.1}),
        ("a seat", {"clip_range": 0.02, "clip_range_vf": 0.02, "normalize_advantage": False}),
        ("rivals in self-play", {"target_kl": 1e-4, "n_epochs": 20}),
    ],
)
def test_one_update_equals_maskable_ppos(env, settings, monkeypatch):
    settings = settings | {"learning_rate": 0.003, "batch_size": 40}
    theirs = made(MaskablePPO, ENVS[env](), **settings)
    ours = made(RainbowPPO, ENVS[env](), **settings)
    torch.testing.assert_close(weights(ours), weights(theirs), rtol=0, atol=0)
    monkeypatch.setattr(passes, "ROWS_IN_CACHE", 13)  # so slices of 14, 14 and 12
    order = np.random.default_rng(0).permutation(96)
    monkeypatch.setattr(np.random, "permutation", lambda _: order % 6 * 16 + order // 6)
    monkeypatch.setattr(torch, "randperm", lambda *_, **__: torch.tensor(order))
    ours.learn(1)
    played = iter(ours.rollout.actions)
    monkeypatch.setattr(MaskableCategoricalDistribution, "sample", lambda _: next(played))
    theirs.learn(1)

    assert ours.rollout.truncated.any()
    for name in ("values", "log_probs", "advantages", "returns"):
        own, wanted = getattr(ours.rollout_buffer, name), getattr(theirs.rollout_buffer, name)
        assert own.T.flatten().tolist() == pytest.approx(wanted.ravel().tolist(), abs=1e-5)
    assert ours._n_updates == theirs._n_updates < 20
    torch.testing.assert_close(weights(ours), weights(theirs), rtol=0, atol=2e-5)
    for name, value in theirs.logger.name_to_value.items():
        assert ours.logger.name_to_value[name] == pytest.approx(value, rel=1e-2, abs=1e-5)


def test_actions_are_legal_and_drawn_at_their_chances():
    torch.manual_seed(0)
    logits, masks = torch.tensor([[9.0, 0, 9, 1]] * 20_000), torch.tensor([0, 1, 0, 1]).char()
    actions, log_probs = masked_softmax.draw(logits, masks.expand(20_000, 4), torch.rand(20_000))
    shares = np.bincount(actions, minlength=4) / 20_000
    assert shares[[0, 2]].tolist() == [0, 0]
    assert shares[actions] == pytest.approx(log_probs.exp().numpy(), abs=0.01)


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("env", ENVS)
def test_the_direct_path_learns_what_the_vec_envs_own_would(env, recurrent):
    def learned(env, callback=None):
        model = made(RainbowPPO, env, recurrent=recurrent).learn(192, callback)
        return weights(model), [(round(e["r"], 4), e["l"]) for e in model.ep_info_buffer]

    direct = learned(ENVS[env]())
    assert direct[1]
    for other in (
        learned(ENVS[env](), lambda *_: True),
        learned(VecNormalize(ENVS[env](), True, False, False)),
    ):
        torch.testing.assert_close(direct[0], other[0], rtol=0, atol=0)
        assert direct[1] == other[1]


def test_sb3s_callbacks_saving_and_loading_work(tmp_path):
    def env():
        return make_vec_env(BUNNY, 4, others="greedy", max_cycles=9)

    model = made(RainbowPPO, env())
    judge = MaskableEvalCallback(env(), eval_freq=16, n_eval_episodes=4, verbose=0)
    callbacks = [judge, CheckpointCallback(16, tmp_path), StopTrainingOnMaxEpisodes(4)]
    assert model.learn(10_000, callbacks).num_timesteps == 4 * 4 * 9
    assert np.isfinite(judge.last_mean_reward)
    model.save(tmp_path / "last")
    playing = env()
    seen = playing.reset(), None, None, True, playing.action_masks()
    for kind in (RainbowPPO, MaskablePPO):
        loaded = kind.load(tmp_path / "last", env())
        assert np.array_equal(loaded.predict(*seen)[0], model.predict(*seen)[0])
        assert kind.load(tmp_path / "rl_model_128_steps", env()).learn(1).num_timesteps == 64
    made(MaskablePPO, env()).save(tmp_path / "theirs")
    assert RainbowPPO.load(tmp_path / "theirs", env()).learn(1).num_timesteps == 64


def test_a_callback_may_edit_the_rewards():
    def pay(variables, _):
        variables["rewards"][:] = 5
        return True

    model = made(RainbowPPO, make_vec_env(CELESTIAL, 2)).learn(1, pay)
    assert (model.rollout_buffer.rewards == 5).all()


class Cue(gymnasium.Env):
    """A cue is shown once, and must be named two steps later. Until then only 2 is legal."""

    observation_space, action_space = spaces.Box(0, 1, (3,)), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = self.np_random.integers(2), 0
        return np.eye(3, dtype=np.float32)[self.cue], {}

    def action_masks(self):
        return np.array([self.steps == 2, self.steps == 2, self.steps < 2])

    def step(self, action):
        assert self.action_masks()[action]
        self.steps += 1
        seen = np.array([0, 0, self.steps == 2], np.float32)
        return seen, float(action == self.cue), self.steps > 2, False, {}


@pytest.mark.parametrize("recurrent", [False, True])
def test_only_a_memory_solves_a_task_that_needs_one(recurrent, tmp_path):
    env = VecMonitor(DummyVecEnv([Cue] * 32))
    # 5 steps cut some games in two, so the state must also last between rollouts.
    settings = {"recurrent": recurrent, "n_steps": 5, "batch_size": 160, "n_epochs": 4}
    made(RainbowPPO, env, **settings, learning_rate=0.003, gamma=0.9).learn(2400).save(
        tmp_path / "model"
    )
    mean, _ = evaluate_policy(RainbowPPO.load(tmp_path / "model"), env, 160)
    assert mean == 1 if recurrent else 0.3 < mean < 0.7


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize(("game", "architecture"), NETWORKS)
def test_each_seat_plays_in_numpy_as_it_did_in_self_play(game, architecture, recurrent, tmp_path):
    """A policy file is given one seat's observations alone, so no other's can have mattered."""
    options = {"num_players": 3, "max_cycles": 3 if game == CELESTIAL else 20, "history": 1}
    env = make_vec_env(game, 4, **options)
    shape = {"architecture": architecture, "recurrent": recurrent}
    model = made(RainbowPPO, env, n_steps=24, batch_size=48, learning_rate=0, **shape)
    for weight in model.policy.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    export_policy(model, tmp_path / "w", game)
    network, rows = Network.load(tmp_path / "w"), np.arange(env.num_envs)
    memory = np.zeros((env.num_envs, 3, network.memory_size), np.float32)
    for update in range(2):
        played = model.learn(1, reset_num_timesteps=not update).rollout
        for step in range(24):
            memory[played.episode_starts[step].numpy()] = 0
            own = memory[rows, seats := played.seats[step].numpy()]
            logits = network.logits(played.observations[step].numpy(), own)
            memory[rows, seats] = own
            logs = masked_softmax.masked(
                torch.tensor(logits), played.action_masks[step]
            ).log_softmax(1)
            wanted = logs[rows, played.actions[step]]
            torch.testing.assert_close(played.log_probs[step], wanted, rtol=0, atol=1e-3)
        # Learning goes through the same memories as playing did.
        assert model.logger.name_to_value["train/approx_kl"] < 1e-7
    assert played.seats.unique().tolist() == [0, 1, 2]
    policies = {"file": load_policy(tmp_path / "w", game, **options), "model": as_policy(model)}
    in_numpy, in_torch = evaluate(game, policies, games=6, workers=1, keep_replays=True, **options)
    assert in_numpy.best.moves == in_torch.best.moves


def test_wrappers_are_followed_into_the_file(tmp_path):
    env = VecFrameStack(VecNormalize(make_vec_env(BUNNY, 4, others="greedy")), 2)
    model = made(RainbowPPO, env, recurrent=True).learn(128)
    assert (model.rollout_buffer.observations % 1).any()
    export_policy(model, tmp_path / "w", BUNNY)
    policies = {"file": tmp_path / "w", "model": as_policy(model)}
    in_numpy, in_torch = evaluate(BUNNY, policies, games=4, workers=1, keep_replays=True)
    assert in_numpy.best.moves == in_torch.best.moves


def test_what_it_cannot_learn_is_refused_with_the_fix():
    self_play = make_vec_env(CELESTIAL, 2)
    with pytest.raises(InputError, match="a memory for each seat"):
        made(RainbowPPO, self_play, recurrent=True).learn(1, [MaskableEvalCallback(self_play)])
    with pytest.raises(InputError, match="did you mean 'shared'"):
        made(RainbowPPO, self_play, architecture="shard")
    with pytest.raises(InputError, match="with no frame stack"):
        made(RainbowPPO, VecFrameStack(self_play, 2), architecture="shared")
    with pytest.raises(InputError, match="use_masking=False"):
        made(RainbowPPO, "CartPole-v1").learn(1)
    assert made(RainbowPPO, "CartPole-v1").learn(1, use_masking=False).num_timesteps == 16
    cue = Cue()
    cue.action_space = spaces.MultiBinary(2)
    with pytest.raises(InputError, match="Discrete actions"):
        made(RainbowPPO, cue, recurrent=True)
