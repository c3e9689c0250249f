"""A model is judged with everything that it was trained with, or the user is told."""

import pickle
import warnings

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecCheckNan, VecFrameStack, VecNormalize

from rainbow_agents import evaluate, load_policy
from rainbow_agents.networks.weights import Network
from rainbow_envs import InputError, make_batch
from rainbow_training import RainbowPPO, as_policy, export_policy, make_vec_env
from rainbow_training.sb3.vec_env import nearest_legal

GAME = "bunny-bop"
OPTIONS = {"num_players": 2, "cards_per_color": 1, "max_cycles": 20}
WRAPPINGS = {
    "normalized": lambda env: VecNormalize(env, clip_obs=2),
    "rewards": lambda env: VecNormalize(env, norm_obs=False),
    "stacked": lambda env: VecFrameStack(env, 3),
    "normalized, stacked": lambda env: VecFrameStack(VecCheckNan(VecNormalize(env)), 2),
    "stacked, normalized, stacked": lambda env: VecFrameStack(
        VecNormalize(VecFrameStack(env, 2)), 2
    ),
}


def new_env(**options):
    return make_vec_env(GAME, 8, others="random", **OPTIONS, **options)


def trained(env, policy="MlpPolicy", algorithm=MaskablePPO, **network):
    sizes = {"n_steps": 8, "batch_size": 8 * env.num_envs, "n_epochs": 1}
    network = {"net_arch": [32]} | network
    return algorithm(policy, env, seed=0, policy_kwargs=network, **sizes).learn(1)


def assert_plays_as(model, policy):
    """In the model's own env, over several games, with only the raw observations for `policy`."""
    env = model.get_env()
    core, memory = env.unwrapped, np.zeros((env.num_envs, policy.memory_size), np.float32)
    if normalization := model.get_vec_normalize_env():
        normalization.training = False
    seen, state, starts, chosen = env.reset(), None, np.ones(env.num_envs, bool), set()
    rng = np.random.default_rng(0)
    for _ in range(50):
        masks = core.action_masks()
        if isinstance(model, MaskablePPO):
            own, _ = model.predict(seen, action_masks=masks, deterministic=True)
        else:
            own, state = model.predict(seen, state, starts, deterministic=True)
        own, memory[starts] = nearest_legal(own, masks), 0
        raw = core.batch.observe_seats(np.arange(env.num_envs), core.seats.seats)
        assert np.array_equal(policy(raw, masks.astype(np.int8), memory), own)
        chosen |= set(own)
        seen, _, starts, _ = env.step(nearest_legal(rng.integers(6, size=len(own)), masks))
    assert len(chosen) > 1


def exported(model, folder, **more):
    export_policy(model, folder / "w", GAME, **more)
    return load_policy(folder / "w", GAME, **OPTIONS)


@pytest.mark.parametrize("activation", [torch.nn.Tanh, torch.nn.ReLU])
@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_wrappers_travel_with_the_model(tmp_path, wrapping, activation):
    model = trained(WRAPPINGS[wrapping](new_env()), activation_fn=activation)
    with warnings.catch_warnings(action="error", category=UserWarning):
        policies = [exported(model, tmp_path), as_policy(model)]
    for policy in policies:
        assert_plays_as(model, policy)
    through_numpy, through_torch = evaluate(GAME, policies, games=20, workers=1, **OPTIONS)
    assert np.array_equal(through_numpy.scores, through_torch.scores)


def test_an_lstm_keeps_its_state_beside_stacked_frames():
    env = VecFrameStack(VecNormalize(new_env(masked=False)), 2)
    model = trained(env, "MlpLstmPolicy", RecurrentPPO, lstm_hidden_size=8, n_lstm_layers=2)
    assert_plays_as(model, as_policy(model))
    with pytest.raises(InputError, match="pass it a third argument"):
        as_policy(model)(np.zeros((1, 5)), np.ones((1, 6)))


def test_a_memory_of_other_seats_cards_is_refused():
    env = make_vec_env("celestial-rainbows", 2, masked=False)
    for model in (
        MaskablePPO("MlpPolicy", VecFrameStack(env, 2), n_steps=32),
        RecurrentPPO("MlpLstmPolicy", env, policy_kwargs={"lstm_hidden_size": 4}),
    ):
        with pytest.raises(InputError, match="other seats' hidden cards"):
            as_policy(model)


def test_a_loaded_model_asks_for_its_wrappers(tmp_path):
    model = trained(env := VecNormalize(new_env()))
    model.save(tmp_path / "model")
    loaded = MaskablePPO.load(tmp_path / "model")
    for use in as_policy, lambda model: exported(model, tmp_path, **OPTIONS):
        with pytest.raises(InputError, match="normalized observations; pass env="):
            use(loaded)
    with pytest.warns(UserWarning, match="trained under VecNormalize"):
        as_policy(MaskablePPO.load(tmp_path / "model", new_env()))
    env.training = False
    assert_plays_as(model, pickle.loads(pickle.dumps(as_policy(loaded, env=env))))
    assert_plays_as(model, exported(loaded, tmp_path, env=env))

    trained(VecFrameStack(new_env(), 2)).save(tmp_path / "model")
    loaded = MaskablePPO.load(tmp_path / "model")
    with pytest.raises(InputError, match="pass env="):
        exported(loaded, tmp_path, **OPTIONS)
    with pytest.raises(InputError, match="its env="):
        as_policy(loaded)(new_env().reset(), np.ones((8, 6)))


class Halved(FlattenExtractor):
    def forward(self, observations):
        return observations / 2 - 1


class Shifted(MaskableActorCriticPolicy):
    def get_distribution(self, observations, action_masks=None):
        return super().get_distribution(observations / 2 - 1, action_masks)


class Sharper(MaskableActorCriticPolicy):
    def _get_action_dist_from_latent(self, latent_pi):
        return self.action_dist.proba_distribution(action_logits=3 * self.action_net(latent_pi))


@pytest.mark.parametrize(
    "network",
    [
        {"activation_fn": torch.nn.ELU},
        {"features_extractor_class": Halved},
        {"policy": Shifted},
        {"policy": Sharper},
    ],
    ids=["activation", "extractor", "subclass", "same order"],
)
def test_what_a_weights_file_cannot_hold_plays_through_torch(tmp_path, network):
    model = trained(VecNormalize(new_env()), **network)
    with pytest.raises(InputError, match="through as_policy"):
        exported(model, tmp_path)
    assert_plays_as(model, as_policy(model))
    model.temperature = 1
    with pytest.raises(InputError, match="another algorithm, extractor"):
        as_policy(model)


def test_rainbow_ppo_with_its_own_extractor_is_exported_as_a_graph(tmp_path):
    env = VecFrameStack(VecNormalize(new_env()), 2)
    model = trained(env, algorithm=RainbowPPO, features_extractor_class=Halved)
    policy = exported(model, tmp_path)
    assert policy.network.graph
    assert_plays_as(model, policy)


def test_the_envs_options_are_exported(tmp_path):
    model = trained(new_env(memory=False))
    export_policy(model, tmp_path / "w", GAME)
    assert Network.load(tmp_path / "w").options == model.env.batch.options.to_dict()
    with pytest.raises(InputError, match="trained with memory=False"):
        export_policy(model, tmp_path / "w", GAME, memory=True)
    full, blank = (
        make_batch(GAME, 64, seed=0, memory=memory, **OPTIONS).reset() for memory in (True, False)
    )
    masks = np.ones((64, 6), np.int8)
    own, _ = model.predict(blank.observation[:, 0], deterministic=True)
    assert np.array_equal(as_policy(model)(full.observation[:, 0], masks), own)


def test_a_model_at_another_table_says_so():
    policy = as_policy(trained(new_env()))
    with pytest.raises(InputError, match=r"with 2 players.*with 4 players"):
        evaluate(GAME, policy, games=4)
    with pytest.warns(UserWarning, match="cards_per_color=1, not 3"):
        evaluate(GAME, policy, games=2, num_players=2, max_cycles=5)


@pytest.mark.filterwarnings("ignore")
def test_wrappers_that_cannot_travel_are_named():
    class Mine(VecCheckNan):
        pass

    def single(wrapper=gymnasium.Wrapper):
        return DummyVecEnv([lambda: wrapper(gymnasium.make("rainbow/BunnyBop-v0"))])

    for env, message in (
        (Mine(new_env()), "under Mine"),
        (single(gymnasium.wrappers.NormalizeObservation), "under NormalizeObservation"),
        (VecNormalize(single()), "to whole numbers"),
    ):
        model = trained(env)
        with pytest.warns(UserWarning, match=message):
            as_policy(model)


def test_an_illegal_action_waits_if_it_did_in_training():
    env = gymnasium.make("rainbow/BunnyBop-v0")
    seen, info = env.reset(seed=0)
    found = []
    for model in PPO("MlpPolicy", env), PPO("MlpPolicy", make_vec_env(GAME, 1, masked=False)):
        model.policy.action_net.bias.data[-1] = 100
        (action,) = as_policy(model)(seen[None], info["action_mask"][None])
        found.append(env.unwrapped.encoding.action_to_text(action))
    assert found == ["wait", "flip"]
