"""A run on a busy machine, and on a GPU that fails."""

import signal

import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback

from rainbow_envs import DeviceError
from rainbow_training import load_model, train
from rainbow_training.ppo import gpu
from rainbow_training.runs import threads, trainer
from rainbow_training.runs.configuring import make_config
from rainbow_training.torch_modules import global_state

pytestmark = pytest.mark.usefixtures("blank_plots")


def counts_beside(free_cores, monkeypatch, **settings):
    """The threads of each second, if that many cores were ours or idle in it."""
    clock = [0.0, 0.0]
    monkeypatch.setattr(threads, "_clocks", lambda: tuple(clock))
    chooser = threads.Threads(make_config("bunny-bop", "quick", None, settings), cores=4)
    for free in free_cores:
        clock[:] = clock[0] + 1, clock[1] + free
        yield chooser.adjusted()


def test_auto_takes_only_idle_cores_and_is_slow_to_take_back_a_contested_one(monkeypatch):
    free = [1, 1.6, 3.95, 16, 1.3, 4, 4, 0.4, 4, 4, 4, 4]
    assert [*counts_beside(free, monkeypatch)] == [1, 1, 4, 4, 1, 1, 4, 1, 1, 1, 1, 4]


def test_a_number_of_threads_is_kept_whatever_the_load(monkeypatch):
    assert {*counts_beside([4, 1, 4], monkeypatch, threads=3)} == {3}


def test_a_run_of_steps_takes_idle_cores_and_repeats_under_any_load(tmp_path, monkeypatch):
    assert [*counts_beside([4, 1], monkeypatch, steps=9)] == [4, 1]
    settings = {"steps": 6144, "num_envs": 512, "n_steps": 4, "batch_size": 1024}
    settings |= {"evaluations": 1, "evaluation_games": 1, "device": "cpu"}

    def weights(count):
        monkeypatch.setattr(threads.Threads, "adjusted", lambda _: count)
        run = train("celestial-rainbows", tmp_path / str(count), **settings)
        return load_model(run.path).policy.state_dict()

    torch.testing.assert_close(weights(1), weights(4), rtol=0, atol=0)


def test_the_clocks_count_at_most_the_machines_cores():
    before = threads._clocks()
    sum(range(10**7))
    seconds, free = (new - old for new, old in zip(threads._clocks(), before, strict=True))
    assert 0 < free < (seconds + 0.05) * (threads.psutil.cpu_count() + 1)


def test_a_gpu_that_cannot_be_used_is_reported_and_left(tmp_path, race, monkeypatch):
    monkeypatch.setattr(global_state, "get_device", lambda name="cuda:99": torch.device(name))
    with pytest.warns(UserWarning, match="the GPU failed .* on the CPU") as warned:
        assert train("bunny-bop", tmp_path, **race | {"device": "auto"}).finished
    assert "\n" not in str(warned[0].message)


@pytest.mark.parametrize("fails_in", ["_set_up", "_check_finite"])
def test_a_gpu_that_fails_later_costs_no_run(tmp_path, race, monkeypatch, fails_in):
    """ "cpu:0" stands for the GPU."""
    real = getattr(trainer.Trainer, fails_in)

    def failing(self, *given):
        if self._device != "cpu" and (given or self.state.steps):
            raise DeviceError("ERROR_PTX_COMPILE\nand more")
        return real(self, *given)

    monkeypatch.setattr(global_state, "usable_device", lambda device: "cpu:0")
    monkeypatch.setattr(trainer.Trainer, fails_in, failing)
    with pytest.warns(UserWarning, match=r"GPU failed \(DeviceError: ERROR_PTX_COMPILE and more"):
        assert train("bunny-bop", tmp_path / "a", **race | {"device": "auto"}).steps == 1024
    with pytest.raises(DeviceError):
        train("bunny-bop", tmp_path / "b", **race | {"device": "cpu:0"})
    assert (tmp_path / "b").exists() == (fails_in != "_set_up")


def test_graphs_and_bfloat16_can_be_turned_off(tmp_path, race, monkeypatch):
    train(
        "bunny-bop",
        tmp_path,
        **race | {"network": "shared", "cuda_graphs": False, "bfloat16": False},
    )
    model, cuda = load_model(tmp_path), torch.device("cuda")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    assert gpu.half_precision(cuda, model.bfloat16).device == "cpu"
    gpu.Graphs(cuda, model.cuda_graphs).run("key", lambda: tmp_path.joinpath("ran").touch())
    assert tmp_path.joinpath("ran").exists()


def test_ctrl_c_saves_a_run_and_then_ends_the_loop_around_it(tmp_path, race):
    class CtrlC(BaseCallback):
        def _on_step(self):
            if self.n_calls == 1:
                signal.raise_signal(signal.SIGINT)
            return True

    with pytest.raises(KeyboardInterrupt):
        train("bunny-bop", tmp_path, callback=CtrlC(), **race)
    assert load_model(tmp_path).num_timesteps == 512
