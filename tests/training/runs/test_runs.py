import errno
import json
import os
import pickle
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers.cli import rainbow, refusal
from helpers.paths import ROOT
from rainbow_agents import evaluate, load_policy
from rainbow_agents.networks.tensors import read_tensors
from rainbow_agents.networks.weights import SHIPPED, Network
from rainbow_envs import InputError, make_batch
from rainbow_envs.core.catalog import find_game
from rainbow_training import as_policy, load_model, plot_curves, resume, train
from rainbow_training.events import events_of
from rainbow_training.runs.configuring import make_config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.participants import Participants
from rainbow_training.runs.starting import Session
from rainbow_training.runs.trainer import Trainer
from rainbow_training.sb3.models import network_of

SHORT_RACE = {"cards_per_color": 1, "max_cycles": 100}


def checkpoint_of(path):
    return read_tensors(path / "checkpoint.safetensors")


def trainer_in(path):
    folder = RunFolder(path)
    config = folder.read_config()
    return Trainer(config, folder, Participants.of(config), folder.read_checkpoint(config))


def as_flags(settings):
    return [part for name, value in settings.items() for part in ("--set", f"{name}={value}")]


def test_a_run_folder_holds_the_whole_run(celestial_run):
    folder = RunFolder(celestial_run.path)
    assert (celestial_run.steps, celestial_run.finished) == (2048, True)
    assert folder.read_config().options.num_players == 3
    assert json.loads(folder.about.read_bytes())["versions"]["torch"] == torch.__version__
    assert Image.open(folder.curves).size == (1400, 840)
    history = folder.read_history()
    assert history["steps"] == [1024, 2048]
    assert Network.load(folder.policy).notes["score"] == max(history["score"])


def test_the_docs_explain_every_logged_metric(celestial_run):
    logged = EventAccumulator(str(celestial_run.path / "tensorboard")).Reload().Tags()["scalars"]
    docs = (ROOT / "docs" / "runs.md").read_text("utf-8")
    assert {"evaluation/score", "train/value_loss"} < set(logged)
    events = {f"rollout/{name}" for name in events_of(find_game("celestial-rainbows"))}
    assert events < set(logged)
    assert [tag for tag in {*logged} - events if f"`{tag}`" not in docs] == []


@pytest.mark.parametrize("game", ["celestial-rainbows", "bunny-bop"])
def test_one_seed_gives_the_same_weights_and_another_does_not(tmp_path, tiny, game):
    settings = tiny | {"steps": 1536, "snapshot_steps": 500, "options": {"max_cycles": 30}}
    first, again, other = (
        checkpoint_of(train(game, tmp_path / str(index), seed=seed, **settings).path)[0]
        for index, seed in enumerate([0, 0, 1])
    )
    assert all(np.array_equal(first[name], again[name]) for name in first)
    matrices = [name for name in first if name.endswith(".weight")]
    assert matrices
    assert not any(np.array_equal(first[name], other[name]) for name in matrices)


def test_numpy_the_trainer_and_the_plain_model_choose_the_same_actions(tmp_path, tiny):
    settings = tiny | {"architecture": "mlp", "options": {"num_players": 3}}
    settings |= {"restless": False, "temperature": 0}  # or the models would draw their moves
    folder = RunFolder(train("celestial-rainbows", tmp_path, steps=1024, **settings).path)
    config = folder.read_config()
    trained, plain = trainer_in(folder.path).model, load_model(folder.path)
    assert type(plain.policy).__module__.startswith("sb3_contrib")
    network_of(trained, config.spec, config.options).save(folder.path / "last.safetensors")
    in_numpy = load_policy(folder.path / "last.safetensors", config.spec.id, num_players=3)
    batch = make_batch(config.spec.id, 50, seed=0, num_players=3)
    batch.reset()
    for _ in range(30):
        seen = batch.step(batch.sample_actions())[:2]
        assert np.array_equal(in_numpy(*seen), as_policy(trained)(*seen))
        assert np.array_equal(in_numpy(*seen), as_policy(plain)(*seen))


def test_training_learns(tmp_path):
    run = train(
        "celestial-rainbows", tmp_path, steps=100_000, evaluations=1, threads=1, hidden=[64]
    )
    assert evaluate("celestial-rainbows", run.path, games=200)[0].mean > 1.7


def test_a_resumed_run_has_its_optimizer_pool_and_schedule_and_new_deals(
    tmp_path, tiny, monkeypatch
):
    settings = tiny | {"steps": 4096, "snapshot_steps": 500, "options": SHORT_RACE}
    config, stopped = make_config("bunny-bop", "quick", None, settings), []

    def halfway(trainer):
        stopped[:] = [trainer, *stopped[1:], trainer.env.batch.game(0).seed]
        return trainer.state.steps >= 2048

    assert not Session.of(config, False, halfway).begin(RunFolder(tmp_path), False).finished
    before, *old_seeds = stopped
    for unpickler in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, unpickler, None)
    monkeypatch.setattr(torch, "load", None)
    after = trainer_in(tmp_path)

    assert after.state == before.state
    assert after.progress == 0.5
    torch.testing.assert_close(
        *(t.model.policy.optimizer.state_dict()["state"] for t in (before, after))
    )
    for old, new in zip(before.snapshots, after.snapshots, strict=True):
        assert np.array_equal(old.layers[-1][0], new.layers[-1][0])
    assert not np.array_equal(*(snapshot.layers[-1][0] for snapshot in after.snapshots))
    after.run(lambda trainer: trainer.state.steps > 2048)
    middle = (config.learning_rate + config.final_learning_rate) / 2
    assert after.model.policy.optimizer.param_groups[0]["lr"] == pytest.approx(middle)
    assert after.env.batch.game(0).seed not in old_seeds
    monkeypatch.undo()
    assert resume(tmp_path).steps == 4096


def test_a_run_is_neither_overwritten_unasked_nor_shared(celestial_run, tmp_path, tiny):
    path = shutil.copytree(celestial_run.path, tmp_path / "run")
    (path / "notes.txt").write_bytes(b"mine")
    with pytest.raises(InputError, match="already holds a run"):
        train("bunny-bop", path)
    with RunFolder(path).locked(), pytest.raises(InputError, match="another process is using"):
        resume(path)
    with pytest.raises(InputError, match="keeps its own seed"):
        resume(path, seed=3)
    assert "is a run of celestial_rainbows_v0" in refusal("train", "bunny-bop", "--resume", path)
    assert resume(path, steps=3072, seed=0).steps == 3072
    assert RunFolder(path).read_history()["steps"][-1] == 3072
    assert (
        train("bunny-bop", path, overwrite=True, steps=1, options=SHORT_RACE, **tiny).steps == 512
    )
    assert (path / "notes.txt").read_bytes() == b"mine"


@pytest.mark.parametrize("writes_left", [0, 1, 2])
def test_a_full_disk_leaves_a_run_that_resumes(celestial_run, tmp_path, monkeypatch, writes_left):
    path, writes = shutil.copytree(celestial_run.path, tmp_path / "run"), iter(range(writes_left))

    def fill_up(descriptor):
        if next(writes, None) is None:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        assert "No space left" in rainbow("train", "--resume", path, "--steps", 3072).err
    assert checkpoint_of(path)[1]["run"]["steps"] >= 2048
    assert resume(path, steps=3072).steps == 3072


def test_the_command_trains_seeds_beside_partners_and_compares_them(tmp_path, tiny):
    flags = as_flags(tiny | {"others": "heuristic,greedy"})
    ran = rainbow(
        "train", "Celestial_Rainbows", "--steps", 512, "--seeds", 2, "--out", tmp_path, *flags
    )
    assert ran.code == 0, ran.err
    assert "one seat among heuristic" in ran.out
    assert all(name in ran.out for name in ("seed-0", "seed-1", "random", "greedy"))
    plot_curves([tmp_path], tmp_path / "again.png")
    assert (tmp_path / "again.png").read_bytes() == (tmp_path / "curves.png").read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [
        ("Bunny_Bop_v0", "--games", 200),
        ("celestial-rainbows", "--minutes", 0.01, "--games-per-thread", 4),
    ],
)
def test_a_champion_can_be_trained_and_then_played(tmp_path, arguments):
    game, *flags = arguments
    assert rainbow("train-champion", game, tmp_path / "w", *flags).code == 0
    assert evaluate(game, tmp_path / "w", games=1, max_cycles=5)[0].games == 1
    assert "exists" in refusal("train-champion", game, tmp_path / "w")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["w", "--device", "abacus"], "try cpu"),
        (["w", "--minutes", "nan"], "--minutes must be"),
        (["w", "--learning-rate", "0.1", "-1"], "--learning-rate must be"),
        (["w", "--start", SHIPPED / "bunny_bop_v0-champion.safetensors"], "--start takes"),
        (["w", "--start", SHIPPED / "celestial_rainbows_v0-oracle.safetensors"], "--cheating"),
        (["a file/w"], "a file/w: a file stands where a folder is needed"),
    ],
)
def test_mistakes_stop_a_champions_training_at_once(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a file").touch()
    assert message in refusal("train-champion", "celestial-rainbows", *arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["a file"]
