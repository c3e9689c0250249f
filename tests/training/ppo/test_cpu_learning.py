"""The learner's quicker ways on a CPU give what torch's plain ones would."""

import threading

import pytest
import torch
from stable_baselines3.common.logger import Logger
from torch import nn

from rainbow_training import RainbowPPO, load_model, make_vec_env, train
from rainbow_training.ppo import masked_softmax, passes
from rainbow_training.sb3.multi_table_env import JoinedVecEnv
from rainbow_training.torch_modules import cpu_layers

CELESTIAL = "celestial_rainbows_v0"
SMALL = {"n_steps": 16, "batch_size": 128, "n_epochs": 1, "seed": 0, "device": "cpu"}


@pytest.fixture(autouse=True)
def small_slices_on_one_thread(monkeypatch):
    monkeypatch.setattr(passes, "FEWEST_ROWS", 4)
    monkeypatch.setattr(cpu_layers, "_FEWEST_PRODUCTS", 0)
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(usual)


def made(attributes=(), **settings):
    sizes = [make_vec_env(CELESTIAL, 8, num_players=n, pad_to=4, max_cycles=9) for n in (2, 4)]
    model = RainbowPPO("MlpPolicy", JoinedVecEnv(sizes), **SMALL | settings)
    model.set_logger(Logger(None, []))
    vars(model).update(attributes)
    return model


@pytest.mark.parametrize("noise", [0.1, 1])
@pytest.mark.parametrize("network", ["mlp", "shared", "table"])
def test_layers_and_softmax_give_torchs_values_and_gradients(network, noise):
    model = made(network=network).learn(512)
    policy, played = model.policy, model.rollout
    for weight in policy.parameters():  # the larger noise drives prices past their limit
        weight.data += noise * torch.randn_like(weight) * (weight.ndim == 1 or 0.2)
    seen, masks, actions = (
        each.flatten(0, 1) for each in (played.observations, played.action_masks, played.actions)
    )
    taught, mix = masks * torch.rand(masks.shape), torch.randn(5, len(seen))

    def found(choices):
        logits, values = policy.outputs(seen)
        outputs = torch.stack([*choices(logits, masks, actions, taught), values])
        return outputs, torch.autograd.grad((outputs * mix).mean(), [*policy.parameters()])

    plain = found(masked_softmax.dense_choices)
    with cpu_layers.using(cpu_layers.cpu_forwards(policy)):
        quick = found(masked_softmax.choices)
    torch.testing.assert_close(quick, plain, rtol=2e-3, atol=2e-3 * noise)
    assert not any("forward" in vars(module) for module in policy.modules())


def test_a_gpu_would_draw_the_same_actions():
    torch.manual_seed(0)
    logits, marks = 3 * torch.randn(2000, 40), torch.rand(2000)
    marks[0], masks = 0, (torch.rand(2000, 40) < 0.4).char()
    drawn = (masked_softmax.draw, masked_softmax.draw_densely)
    (ours, logs), (theirs, dense_logs) = (draw(logits, masks, marks) for draw in drawn)
    assert masks.gather(1, torch.stack([ours, theirs], 1)).all()
    assert (ours == theirs).sum() >= 1998
    torch.testing.assert_close(logs[ours == theirs], dense_logs[ours == theirs], atol=1e-4, rtol=0)


class Plain(nn.Module):
    def __init__(self, encoding, between=nn.ReLU):
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(encoding.observation.size, 16), between())
        self.logits, self.value = nn.Linear(16, encoding.num_actions), nn.Linear(16, 1)

    def forward(self, observation):
        features = self.hidden(observation)
        return self.logits(features), self.value(features)


class Stash(nn.Module):
    def forward(self, features):
        self.last = features
        return self.last


@pytest.mark.parametrize(
    "settings",
    [
        {"network": "table"},
        {"network": "shared", "recurrent": True, "critic": "state"},
        {"network": Plain},
        {"network": lambda encoding: Plain(encoding, nn.Dropout)},
    ],
    ids=["table", "recurrent", "a user's", "dropout"],
)
def test_any_number_of_threads_learns_the_same_weights(settings):
    alone, together = (
        made({"threads": threads, "skip_forced": True}, **settings).learn(768).policy.state_dict()
        for threads in (1, 3)
    )
    torch.testing.assert_close(alone, together, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("between", "is_cut"),
    [(nn.ReLU, True), (nn.Dropout, False), (lambda: nn.BatchNorm1d(16), False), (Stash, False)],
)
def test_only_a_network_that_keeps_no_trace_is_cut_into_slices(between, is_cut):
    model = made({"threads": 2}, network=lambda encoding: Plain(encoding, between))
    rows = []
    model.policy.body.register_forward_hook(
        lambda body, given, _: rows.append(len(given[0])) if body.training else None
    )
    model.learn(256)
    assert rows == ([128, 64, 64] if is_cut else [128, 128])


def test_a_weight_that_is_frozen_stops_learning():
    model = made(network=Plain).learn(256)
    layers = model.policy.body.hidden[0].requires_grad_(False), model.policy.body.logits
    before = [layer.weight.clone() for layer in layers]
    model.learn(256)
    assert [*map(torch.equal, before, (layer.weight for layer in layers))] == [True, False]


def test_a_run_with_a_frozen_layer_resumes(tmp_path):
    def frozen(encoding):
        (network := Plain(encoding)).hidden.requires_grad_(False)
        return network

    sizes = {"num_envs": 8, "n_steps": 8, "evaluations": 1, "evaluation_games": 1}
    train(CELESTIAL, tmp_path, network=frozen, steps=64, options={"max_cycles": 2}, **sizes)
    assert load_model(tmp_path, network=frozen).num_timesteps == 64


def test_an_error_in_another_thread_reaches_the_caller():
    model, both = made({"threads": 2}).learn(1), threading.Barrier(2, timeout=60)

    def work(_):
        both.wait()
        if threading.current_thread() is not threading.main_thread():
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        model._passes.map(work, range(2))


def test_forced_moves_do_without_the_network_and_pass_their_rewards_on():
    model = made({"skip_forced": True}, network="shared", learning_rate=0, gae_lambda=0.5)
    rows = []
    model.policy.body.register_forward_hook(
        lambda body, given, _: rows.append(len(given[0])) if body.training else None
    )
    played = model.learn(1).rollout
    skipped, is_forced = played.skipped, played.action_masks.sum(2) == 1
    assert 0 < skipped.sum() < is_forced.sum()
    assert is_forced[skipped].all()
    assert played.action_masks.gather(2, played.actions[..., None]).all()
    assert sum(rows) == (~skipped).sum()
    assert model.logger.name_to_value["train/approx_kl"] < 1e-7
    # A forced move is no decision, so it is worth exactly what the next step turns out to be.
    goes_on = (skipped & ~played.dones)[:-1]
    following = played.rewards[:-1] + model.gamma * played.returns[1:]
    torch.testing.assert_close(played.returns[:-1][goes_on], following[goes_on])


def test_bfloat16_is_used_on_a_cpu_only_when_asked_for():
    for asked, dtype in ((False, torch.float32), (True, torch.bfloat16)):
        model, found = made({"cpu_bfloat16": asked}, network="table", n_steps=2, batch_size=32), []
        model.policy.body.logits.register_forward_hook(lambda *given, to=found: to.append(given[2]))
        model.learn(1)
        assert {each.dtype for each in found} == {dtype}
