"""The learner's path for a GPU: what the CPU can show of it, and the rest where there is one."""

from importlib.util import find_spec

import pytest
import torch

from rainbow_agents import evaluate
from rainbow_training import RainbowPPO, make_vec_env, resume, train
from rainbow_training.ppo import env_steps, losses, masked_softmax
from rainbow_training.ppo.gpu import Graphs, device_vec_env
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
    legal = masked_softmax.LegalActions.of(
        *(x.flatten(0, 1) for x in (rollout.action_masks, rollout.actions, rollout.taught))
    )
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda *_, **__: None)  # not for meta
    model._find_gradients(next(rollout.shuffled(24))[:, :1], legal, losses.Terms(True, True, True))
    assert all(weight.grad.is_meta for weight in model.policy.parameters())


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
