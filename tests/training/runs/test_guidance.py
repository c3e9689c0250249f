"""What guides a run besides its reward: starts, teachers, bonuses, tables and callbacks."""

import shutil
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback

from helpers.cli import rainbow, refusal
from helpers.paths import FIXTURES
from helpers.training import trainer_for
from rainbow_agents import evaluate, load_policy
from rainbow_agents.networks.tensors import read_tensors
from rainbow_agents.networks.weights import SHIPPED, Network
from rainbow_envs import InputError, make_batch
from rainbow_training import (
    RainbowPPO,
    as_policy,
    export_policy,
    load_model,
    make_vec_env,
    resume,
    train,
    tune,
)
from rainbow_training.ppo.shaping import Shaping
from rainbow_training.runs import schedules
from rainbow_training.runs.configuring import make_config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.participants import Participants
from rainbow_training.runs.trainer import Trainer
from rainbow_training.runs.validation import examine
from rainbow_training.sb3.multi_table_env import parts_of

pytestmark = pytest.mark.usefixtures("blank_plots")

CELESTIAL, BUNNY = "celestial_rainbows_v0", "bunny_bop_v1"
V1 = FIXTURES / "v1"
BRIEF = {"max_cycles": 3}


def seen_in(game, **options):
    batch = make_batch(game, 40, seed=0, **options)
    batch.reset()
    for _ in range(9):
        step = batch.step(batch.sample_actions())
    return step.observation.reshape(-1, step.observation.shape[-1])


@pytest.mark.parametrize("shape", [{"architecture": "mlp"}, {"architecture": "shared"}])
def test_a_start_brings_its_shape_and_value_and_may_gain_a_memory(tmp_path, tiny, shape):
    options = BRIEF | {"pad_to": 5, "history": 1}
    first = train(CELESTIAL, tmp_path / "a", steps=512, options=options, **tiny | shape)
    settings = {name: tiny[name] for name in tiny if name != "hidden"} | {"steps": 512}
    still = {"optimizer": "adam", "learning_rate": 0, "final_learning_rate": 0}
    settings |= still | {"start": first.path, "recurrent": True}
    second = train(CELESTIAL, tmp_path / "b", options=BRIEF | {"num_players": 2}, **settings)
    before, after = (Network.load(run.path / "policy.safetensors") for run in (first, second))
    assert any(name.startswith("value.") for name in before.parts)
    for name, array in before.tensors().items():
        assert after.tensors()[name] == pytest.approx(array, abs=1e-6)
    seen = seen_in(CELESTIAL, **options)
    memory = np.zeros((len(seen), after.memory_size), np.float32)
    assert after.logits(seen, memory) == pytest.approx(before.logits(seen), abs=1e-5)
    assert memory.any()
    shutil.rmtree(first.path)
    assert resume(second.path, steps=1024).finished
    assert isinstance(load_model(second.path), RainbowPPO)


@pytest.mark.parametrize(
    ("game", "start"), [(CELESTIAL, "expert"), (CELESTIAL, "ppo"), (BUNNY, "training-pool/pupil")]
)
def test_a_start_gains_a_history_and_plays_as_before(tmp_path, game, start):
    flags = {"start": start, "num_envs": 8, "options": {"history": 2}}
    config = make_config(game, "quick", None, flags)
    participants = Participants.of(config)
    before, after = (
        participants.start,
        Trainer(config, RunFolder(tmp_path), participants, None)._network(),
    )
    seen = seen_in(game, **config.options.to_dict())
    assert seen[:, before.num_inputs :].any()
    assert after.logits(seen) == pytest.approx(
        before.logits(seen[:, : before.num_inputs]), abs=1e-3
    )
    after.save(grown := tmp_path / "grown.safetensors")
    with pytest.raises(InputError, match=r"keep its history=2$"):
        make_config(game, "quick", None, {"start": grown, "options": {"history": 3}})


def test_a_shipped_network_of_version_1_is_a_start(tmp_path):
    config = make_config("bunny-bop", "quick", None, {"start": "ppo", "num_envs": 2})
    policy = Trainer(config, RunFolder(tmp_path), Participants.of(config), None).model.policy
    seen, shipped = seen_in("bunny-bop"), load_policy("ppo", "bunny-bop").network
    logits = policy.outputs(torch.tensor(seen))[0].detach().numpy()
    assert logits == pytest.approx(shipped.logits(seen), abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([CELESTIAL, "--start", "heuristic"], "give it as the teacher"),
        ([CELESTIAL, "--start", SHIPPED / f"{CELESTIAL}-champion.safetensors"], "as the teacher"),
        ([BUNNY, "--start", SHIPPED / "bunny_bop_v0-ppo-4p.safetensors"], "on bunny_bop_v0"),
        ([CELESTIAL, "--start", "ppo", "--set", "hidden=8"], "leave hidden out"),
        ([CELESTIAL, "--start", "ppo", "--players", "2,3"], "no ppo is shipped"),
        ([CELESTIAL, "--start", "ppo", "--option", "pad_to=5"], "other observations"),
        ([BUNNY, "--teacher", "gready"], "did you mean 'greedy'"),
        ([BUNNY, "--teacher", "training-pool"], "one policy is needed"),
        ([BUNNY, "--teacher", "held-out/miser"], "held out"),
        ([BUNNY, "--set", "others=greedy,held-out"], "held out"),
        ([BUNNY, "--set", "karma_bonus=1"], "leave out karma_bonus"),
        ([BUNNY, "--players", "2,9"], "each of players must be"),
        ([BUNNY, "--players", "two"], "num_players must be"),
        ([BUNNY, "--players", "2,3", "--option", "pad_to=2"], "pad_to"),
        ([BUNNY, "--players", "2,3,4", "--set", "num_envs=2"], "num_envs is too small"),
        ([BUNNY, "--set", "mixed_options=history=2"], "the observation's fields"),
        ([BUNNY, "--set", "restless=true"], "has none"),
    ],
)
def test_mistakes_get_one_line_and_leave_no_folder(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in refusal("train", *arguments)
    assert list(tmp_path.iterdir()) == []


def test_a_pupil_learns_what_its_teacher_does_on_a_share_of_the_games(tmp_path):
    def agreement():
        played = trainer.model.learn(1, reset_num_timesteps=False).rollout
        assert (played.taught.sum(2) == (torch.arange(32) < 16)).all()
        seen, masks = played.observations.flatten(0, 1), played.action_masks.flatten(0, 1)
        return (greedy(seen.numpy(), masks.numpy()) == played.actions.flatten().numpy()).mean()

    sizes = {"num_envs": 16, "n_steps": 16, "batch_size": 64, "learning_rate": 0.01}
    guide = {"teacher": "greedy", "teacher_share": 0.5, "teacher_coef": 10}
    trainer = trainer_for(BUNNY, tmp_path, options={"num_players": 2}, **sizes, **guide)
    greedy = load_policy("greedy", BUNNY, num_players=2)
    schedules.set_for(trainer.model, trainer.config, 0)
    first, *_, last = (agreement() for _ in range(8))
    assert first < 0.6 < 0.8 < last
    schedules.set_for(trainer.model, trainer.config, trainer.config.teacher_until)
    assert not trainer.model.learn(1).rollout.taught.any()


def test_a_search_advises_on_moves_that_it_did_not_begin(tmp_path):
    sizes = {"num_envs": 4, "n_steps": 24, "players": [2, 3]}
    trainer = trainer_for(CELESTIAL, tmp_path, teacher="champion@0", others="greedy", **sizes)
    schedules.set_for(trainer.model, trainer.config, 0)
    played = trainer.model.learn(1).rollout
    assert (played.taught * played.action_masks).sum(2).allclose(torch.ones(()))
    assert (played.taught.argmax(2) != played.actions).float().mean() > 0.5


def test_bonuses_fade_and_stay_out_of_the_logged_return(tmp_path):
    def played(progress, **paid):
        trainer = trainer_for(CELESTIAL, tmp_path, num_envs=16, n_steps=128, n_epochs=1, **paid)
        schedules.set_for(trainer.model, trainer.config, progress)
        return trainer.model.learn(1).rollout, trainer.model.episodes.means()

    (plain, logged), paid = played(0), {"karma_bonus": 2, "karma_bonus_until": 0.4}
    picks = (plain.actions >= 16) & (plain.actions < 32)
    assert picks.any()
    assert logged["karma"] > 0
    for progress, worth in ((0.1, 1.5), (0.5, 0)):
        shaped, also_logged = played(progress, **paid)
        torch.testing.assert_close(shaped.rewards - plain.rewards, worth * picks.float())
        assert also_logged == logged


def test_going_in_circles_costs_more_and_more_until_progress():
    model = RainbowPPO("MlpPolicy", make_vec_env(CELESTIAL, 1), n_steps=40).learn(1)
    rollout, shaping, costs = model.rollout, Shaping(idle_cost=0.001), []
    for progress_at in (-1, 30):
        rollout.rewards[:], rollout.dones[:] = 0, False
        events = {
            "idle": torch.ones(40, 1).bool(),
            "progress": torch.arange(40)[:, None] == progress_at,
        }
        shaping.pay(rollout, None, events, gamma=1, is_new=False)
        costs += (-rollout.rewards[:, 0]).tolist()
    wanted = [0.001, 0.001, 0.003, 0.035, 0.06, 0.001]
    assert [costs[step] for step in (0, 23, 24, 40, 69, 71)] == pytest.approx(wanted)


def test_one_network_learns_at_several_tables_and_plays_each(tmp_path, tiny):
    settings = tiny | {"mixed_options": "magic_powers=inert", "mixed_share": 0.25}
    flags = [f"--set={name}={value}" for name, value in settings.items()]
    flags += ["--steps", 512, "--option", "max_cycles=3", "--out", tmp_path]
    ran = rainbow("train", CELESTIAL, "--players", "2,4,4,4", *flags)
    assert ran.code == 0, ran.err
    assert all(f"{players} players" in ran.out for players in (2, 4))
    batches = [part.batch for part in parts_of(load_model(tmp_path).get_env())]
    tables = [(b.options.num_players, b.options.magic_powers, b.num_envs) for b in batches]
    assert tables == [(2, "house", 6), (2, "inert", 2), (4, "house", 18), (4, "inert", 6)]
    with warnings.catch_warnings(action="error"):  # of options that it was not trained with
        load_policy(tmp_path, CELESTIAL, num_players=3, magic_powers="inert")


def test_the_best_policy_is_chosen_against_the_runs_own_rivals(tmp_path):
    def score(*others, **state):
        settings = {"others": list(others), "evaluation_games": 200, "num_envs": 2}
        trainer = trainer_for("bunny-bop", tmp_path, **settings)
        given = trainer.config, trainer._participants, replace(trainer.state, **state)
        return examine(load_policy("ppo", "bunny-bop").network, *given)["score"]

    weak, strong = score("random"), score("greedy")
    assert weak > strong + 0.2
    assert score("random", "greedy") == pytest.approx((weak + strong) / 2, abs=0.1)
    assert score("random", meets_pool=False) == strong  # as a released run goes on


class Watcher(BaseCallback):
    def __init__(self, stop_at):
        super().__init__()
        self.stop_at, self.heard = stop_at, []

    def _on_training_start(self):
        self.heard.append("start")

    def _on_rollout_end(self):
        self.heard.append(self.num_timesteps)

    def _on_step(self):
        assert len(self.locals["infos"]) == len(self.locals["dones"]) == 32
        return self.num_timesteps < self.stop_at

    def _on_training_end(self):
        self.heard.append("end")


def test_a_callback_follows_a_run_and_can_stop_it(folder, race):
    stopper, watcher = Watcher(600), Watcher(np.inf)
    run = train("bunny-bop", folder.path, overwrite=True, callback=stopper, **race)
    assert (run.steps, run.finished, stopper.heard) == (512, False, ["start", 512, "end"])
    assert resume(folder.path, callback=watcher).finished
    assert watcher.heard == ["start", 1024, "end"]


def test_muon_a_memory_and_snapshots_are_resumed_whole(tmp_path, race):
    settings = {"optimizer": "muon", "recurrent": True, "architecture": "shared"}
    run = train("bunny-bop", tmp_path, **race | settings | {"snapshot_steps": 500})
    before, _ = read_tensors(run.path / "checkpoint.safetensors")
    resume(run.path)
    after, _ = read_tensors(run.path / "checkpoint.safetensors")
    assert {"snapshot/0/memory.state.weight", "optimizer/0/exp_avg"} < before.keys()
    assert any(name.endswith("/momentum") for name in before)
    assert all(np.array_equal(before[name], after[name]) for name in before)
    assert resume(run.path, steps=1536).finished


def test_a_released_runs_config_takes_nothing_from_todays_preset():
    stored = V1 / "run"
    config = make_config("bunny-bop", "long", stored / "config.toml", {})
    assert config == RunFolder(stored).read_config()
    assert (config.network, config.optimizer, config.threads) == ("mlp", "adam", 1)


def test_a_file_whose_parts_do_not_fit_is_refused(tmp_path):
    network = trainer_for(BUNNY, tmp_path, architecture="shared", recurrent=True)._network()
    for name in ("scale", "logits.weight", "memory.inputs.weight"):
        for parts in ({name: network.parts[name][1:]}, {name: network.parts[name] * np.nan}):
            with pytest.raises(InputError, match=r"do not fit|not finite"):
                replace(network, parts=network.parts | parts).save(tmp_path / "w")


def test_a_released_study_goes_on_under_the_preset_that_it_began_with(tmp_path):
    study = shutil.copytree(V1 / "study", tmp_path / "study")
    for trials in (2, 3):
        assert len(tune("bunny-bop", study, trials=trials).trials) == trials
    with pytest.raises(InputError, match="a study of other settings"):
        tune("bunny-bop", study, trials=4, hidden=[9])


@pytest.mark.parametrize("name", ["ent_coef", "final_ent_coef", "learning_rate"])
def test_a_rate_may_be_zero_under_the_presets(tmp_path, name):
    small = {"num_envs": 8, "evaluations": 1, "evaluation_games": 4, "options": BRIEF}
    run = train(CELESTIAL, tmp_path / "run", steps=256, threads=1, **small, **{name: 0})
    assert Network.load(run.path / "policy.safetensors").restless


def test_a_loaded_model_plays_as_its_run_does(tmp_path):
    small = {"num_envs": 8, "evaluations": 1, "evaluation_games": 4, "threads": 1}
    run = train(CELESTIAL, tmp_path / "run", steps=256, start="expert", **small)
    model = load_model(run.path)
    export_policy(model, exported := tmp_path / "exported.safetensors", CELESTIAL)
    scores = [
        evaluate(CELESTIAL, {"it": policy}, games=30, workers=1)[0].scores.tolist()
        for policy in (run.path, exported, as_policy(model))
    ]
    assert scores[0] == scores[1] == scores[2]


def test_settings_that_disagree_are_named(tmp_path):
    options = {"history": 4, "pad_to": 5}
    with pytest.raises(InputError, match=r"keep its pad_to=8$"):
        make_config(CELESTIAL, "quick", None, {"start": "expert", "options": options})
    with pytest.raises(InputError, match="players or the option num_players"):
        make_config(CELESTIAL, "quick", None, {"players": [2, 3], "options": {"num_players": 4}})
    with pytest.raises(InputError, match="the run's teacher: 'moved'"):
        train(CELESTIAL, tmp_path / "run", teacher="moved")
    mixed = shutil.copy(SHIPPED / f"{CELESTIAL}-expert.safetensors", tmp_path)
    with warnings.catch_warnings(action="error"):  # its notes say that it met the powers too
        make_config(CELESTIAL, "quick", None, {"start": mixed})
    replace(Network.load(mixed), notes={}).save(inert := tmp_path / "inert.safetensors")
    with pytest.warns(UserWarning, match="magic_powers='inert', not 'house'"):
        make_config(CELESTIAL, "quick", None, {"start": inert})
