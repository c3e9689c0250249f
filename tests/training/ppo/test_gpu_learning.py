"""The learner's path for a GPU: what the CPU can show of it, and the rest where there is one."""

from importlib.util import find_spec

import pytest
import torch

from rainbow_agents import evaluate
from rainbow_training import RainbowPPO, load_model, make_vec_env, resume, train
from rainbow_training.ppo import env_steps
from rainbow_training.ppo.gpu import Graphs, device_vec_env
from rainbow_training.ppo.learner import Rules
from rainbow_training.ppo.optimizers import MuonAndAdam
from rainbow_training.runs.configuring import make_config
from rainbow_training.sb3.vec_env import Turn

CELESTIAL, BUNNY = "celestial_rainbows_v0", "bunny_bop_v1"
SMALL = {"n_steps": 12, "batch_size": 24, "n_epochs": 1, "seed": 0}
needs_a_gpu = pytest.mark.skipif(
    not torch.cuda.is_available() or not find_spec("numba_cuda"),
    reason="needs a GPU, and the cuda extra",
)


@pytest.mark.parametrize(("game", "max_cycles"), [(CELESTIAL, 1), (BUNNY, 9)])
def test_games_that_stay_on_their_device_teach_the_same(game, max_cycles):
    options = {"num_players": 2, "max_cycles": max_cycles}
    envs = make_vec_env(game, 4, **options), device_vec_env(game, 4, "cpu", options)
    usual, staying = (
        RainbowPPO("MlpPolicy", env, recurrent=True, device="cpu", **SMALL).learn(288)
        for env in envs
    )
    assert staying.episodes.means() == usual.episodes.means() != {}
    torch.testing.assert_close(
        usual.policy.state_dict(), staying.policy.state_dict(), rtol=0, atol=0
    )


@pytest.mark.parametrize("architecture", ["mlp", "shared", "table"])
def test_what_a_graph_captures_never_waits_for_the_host(architecture, monkeypatch):
    """A meta tensor has no values, so any look at one raises, as does any tensor on the host."""

    def step_directly(env, actions):
        now = rollout.all_observations[0], rollout.all_masks[0], rollout.seats[0]
        outcome = rollout.rewards[0], rollout.dones[0], rollout.truncated[0], rollout.scores[0]
        return Turn(*now, *outcome, rollout.observations[0])

    shape = {"architecture": architecture, "recurrent": True, "clip_range_vf": 0.1}
    model = RainbowPPO("MlpPolicy", make_vec_env(CELESTIAL, 4), device="meta", **SMALL, **shape)
    model._allocate(model.env, torch.as_tensor(model.env.reset(), device="meta"))
    rollout = model.rollout
    monkeypatch.setattr(env_steps, "step_directly", step_directly)
    with torch.no_grad():
        model._play_directly(model.env, 0)
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda *_, **__: None)  # not for meta
    rollout.begin(is_taught=True, skips=True)
    optimizer = MuonAndAdam(model.policy.named_parameters(), 0.1, 5)
    with model._learner.driving(optimizer, [0.1] * 6, Rules(True, True, 0.5, None)):
        model._learner.learn(next(rollout.shuffled(24))[:, :1])
    assert all(weight.grad.is_meta for weight in model.policy.parameters())


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_an_optimizer_inside_the_graph_follows_its_schedule(optimizer, tmp_path, monkeypatch):
    """With its rate in a tensor, as a graph needs it."""
    sizes = {"num_envs": 8, "n_steps": 8, "batch_size": 32, "hidden": [8], "steps": 256}
    settings = sizes | {"device": "cpu", "evaluations": 1, "evaluation_games": 1}
    settings |= {"optimizer": optimizer, "options": {"max_cycles": 2}}

    def learned(name):
        return load_model(train(CELESTIAL, tmp_path / name, **settings).path).policy.state_dict()

    outside = learned("outside")
    monkeypatch.setattr(Graphs, "__init__", lambda graphs, *_: setattr(graphs, "enabled", True))
    monkeypatch.setattr(Graphs, "run", lambda graphs, key, work: work())
    torch.testing.assert_close(learned("inside"), outside, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "games"),
    [
        ({"device": "cuda"}, 16384),
        ({"device": "cuda:1", "steps": 10**9, "hidden": [64]}, 16384),
        ({"device": "cpu"}, 1024),
        ({"device": "cuda", "steps": 10**6}, 1024),
        ({"device": "cuda", "others": "greedy"}, 1024),
        ({"device": "cuda", "batch_size": 512}, 1024),
    ],
)
def test_a_preset_grows_for_a_gpu_that_the_run_can_fill(settings, games):
    config = make_config(CELESTIAL, "quick", None, settings)
    assert config.num_envs == games
    assert config.hidden[0] == settings.get("hidden", [512 if games > 1024 else 128])[0]


@needs_a_gpu
def test_a_graph_does_its_work_once_a_call():
    graphs, count = Graphs(torch.device("cuda")), torch.zeros((), device="cuda")
    for _ in range(10):
        graphs.run("count", lambda: count.add_(1))
    assert count.item() == 10


@needs_a_gpu
@pytest.mark.parametrize("settings", [{}, {"recurrent": True, "players": [2, 4]}])
def test_a_run_learns_on_a_gpu_and_resumes_on_the_cpu(tmp_path, settings):
    run = train(CELESTIAL, tmp_path, steps=2_000_000, device="cuda", evaluations=1, **settings)
    assert evaluate(CELESTIAL, run.path, games=200)[0].mean > 1.7
    assert resume(run.path, steps=run.steps + 1, device="cpu").finished
