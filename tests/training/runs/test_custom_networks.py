"""`network=`: a user's module trains, and its run is a policy that needs none of its code."""

import json
import pickle
import shutil
import sys

import numpy as np
import pytest
import torch
from torch import nn

from helpers.cli import rainbow, refusal
from rainbow_agents import evaluate, load_policy
from rainbow_agents.networks.weights import Network
from rainbow_envs import InputError, make_batch
from rainbow_training import load_model, resume, train, tune

pytestmark = pytest.mark.usefixtures("blank_plots")

CELESTIAL, BUNNY = "celestial_rainbows_v0", "bunny_bop_v1"
BRIEF = {"max_cycles": 6}
SOURCE = """
import torch
from torch import nn

class Mine(nn.Module):
    def __init__(self, encoding):
        super().__init__()
        self.encoding = encoding
        self.hand, self.rest = nn.Linear(8, 16), nn.LazyLinear(16)
        self.norm, self.unused = nn.BatchNorm1d(16), nn.Linear(3, 3)
        self.head = nn.Linear(16, encoding.num_actions + 1)
        self.register_buffer("floor", torch.tensor(-torch.inf))

    def forward(self, observation):
        hand = self.encoding.decode(observation)["face_down"]
        features = self.norm(self.hand(hand) + self.rest(observation)).relu()
        outputs = self.head(features.maximum(self.floor)).reshape(len(observation), -1)
        return outputs[:, 1:], outputs[:, 0]
"""


class Plain(nn.Module):
    def __init__(self, encoding):
        super().__init__()
        self.head = nn.Linear(encoding.observation.size, encoding.num_actions + 1)

    def forward(self, observation):
        outputs = self.head(observation / 8)
        return outputs[:, 1:], outputs[:, :1]


class PartlyFrozen(Plain):
    def __init__(self, encoding):
        super().__init__(encoding)
        self.head.weight.requires_grad_(False)


class Remembering(nn.Module):
    memory_size = 5

    def __init__(self, encoding):
        super().__init__()
        self.cell = nn.GRUCell(encoding.observation.size, self.memory_size)
        self.logits, self.value = nn.Linear(5, encoding.num_actions), nn.Linear(5, 1)

    def forward(self, observation, memory):
        memory = self.cell(observation / 8, memory)
        return self.logits(memory), self.value(memory), memory


@pytest.fixture(scope="module")
def small(tiny):
    return {name: tiny[name] for name in tiny if name != "hidden"} | {"steps": 1024}


@pytest.fixture(scope="module")
def home(tmp_path_factory, small):
    """A folder with `mine.py`, and its run at two table sizes. The module is then forgotten."""
    home = tmp_path_factory.mktemp("home")
    (home / "mine.py").write_text(SOURCE, "utf-8")
    settings = small | {"network": "mine:Mine", "keep_checkpoints": 2, "critic": "state"}
    flags = [f"--set={name}={value}" for name, value in settings.items()]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setattr(sys, "path", [*sys.path])
        command = "train", CELESTIAL, "--players=2,3", "--option=max_cycles=6", "--out=run"
        ran = rainbow(*command, *flags)
        del sys.modules["mine"]
    assert ran.code == 0, ran.err
    return home


@pytest.fixture
def at_home(home, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "home"))
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    sys.modules.pop("mine", None)


def test_its_run_plays_the_modules_own_moves_on_10_000_observations(at_home):
    module = load_model("run").policy.body.eval()
    last = Network.load("run/checkpoints/step-000000001024.safetensors")
    batch = make_batch(CELESTIAL, 500, seed=0, num_players=3, pad_to=3)
    batch.reset()
    for _ in range(20):
        seen, masks = batch.step(batch.sample_actions())[:2]
        own = module(torch.tensor(seen).float())[0].detach().numpy()
        stored = last.logits(seen)
        assert np.array_equal(*(np.where(masks, x, -np.inf).argmax(1) for x in (own, stored)))


def test_a_run_with_frozen_weights_loads_and_resumes(tmp_path, small):
    run = train(CELESTIAL, tmp_path / "run", network=PartlyFrozen, options=BRIEF, **small)
    before = load_model(run.path, network=PartlyFrozen).policy.body.head
    resume(run.path, network=PartlyFrozen, steps=2048)
    after = load_model(run.path, network=PartlyFrozen).policy.body.head
    assert torch.equal(before.weight, after.weight)
    assert not torch.equal(before.bias, after.bias)


def test_its_run_is_a_policy_without_the_code(home, tmp_path, small):
    table = {"num_players": 2} | BRIEF
    policy = load_policy(home / "run", CELESTIAL, **table)
    entrants = {"run": home / "run", "copy": pickle.loads(pickle.dumps(policy))}
    run, copy = evaluate(CELESTIAL, entrants, games=8, workers=1, **table)
    assert run.scores.tolist() == copy.scores.tolist()
    guides = {"others": str(home / "run/checkpoints/*"), "teacher": home / "run"}
    assert train(CELESTIAL, tmp_path / "pupil", options=table, **small, **guides).finished
    assert rainbow("export", home / "run", tmp_path / "mine.onnx").code == 0
    assert "mine" not in sys.modules
    assert "class Mine" in json.loads((home / "run/run.json").read_bytes())["code"]["network"]


def test_it_resumes_and_is_a_start_that_may_gain_a_memory(at_home, small):
    assert "--set network=mine:Mine" in refusal("train", CELESTIAL, "--start=run", "--players=3")
    assert "mine" not in sys.modules
    assert resume("run", steps=1536).steps == 1536
    still = {"learning_rate": 0, "recurrent": True, "options": {"num_players": 3} | BRIEF}
    train(CELESTIAL, "second", start="run", **small | still)
    before, after = (Network.load(f"{run}/policy.safetensors") for run in ("run", "second"))
    assert np.array_equal(before.parts["body.head.weight"], after.parts["body.head.weight"])
    assert (before.memory_size, after.memory_size) == (0, 64)
    with pytest.raises(InputError, match=r"start does not fit this network: floor is absent"):
        train(CELESTIAL, "third", start="run", network=Plain, **small | still)
    with pytest.raises(InputError, match="give it as the teacher"):
        train(CELESTIAL, "third", start="expert", network=Plain, **small)


def test_a_recurrent_module_meets_its_snapshots_and_learns_through_its_memory(tmp_path, small):
    class Local(Remembering):
        pass

    pool = {"others": {"greedy": 3, "heuristic": 0.5}, "snapshots": 1, "snapshot_steps": 500}
    settings = small | pool | {"teacher": "greedy", "options": {"num_players": 2} | BRIEF}
    run = train(BUNNY, tmp_path, network=Local, **settings)
    assert load_policy(run.path, BUNNY, num_players=2).memory_size == 5
    with pytest.raises(InputError, match=r"pass it again in Python, as in resume\(run, network="):
        resume(run.path, steps=1536)
    model = load_model(run.path, network=Local)
    model.lr_schedule = lambda _: 0
    model.learn(512)
    assert model.logger.name_to_value["train/approx_kl"] < 1e-7
    assert model.policy.body.cell.weight_hh.grad.any()


def test_it_is_tuned(tmp_path, small):
    study = tune(BUNNY, tmp_path, trials=1, network=Plain, options=BRIEF, **small)
    assert study.trials[0].value is not None
    assert f'network = "{__name__}:Plain"' in (tmp_path / "best.toml").read_text("utf-8")


def having(forward):
    return type("Faulty", (Plain,), {"forward": forward})


def branching(self, seen):
    return Plain.forward(self, seen if seen.sum() > 0 else -seen)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (having(lambda self, seen: self.head(seen)), r"must return \(logits, value\)"),
        (having(lambda self, seen: (seen, seen[:, 0])), r"logits must have the shape \(3, "),
        (having(lambda self, seen: (self.head(seen)[:, 1:], seen)), "its value must have"),
        (having(lambda self, seen, memory: seen), "given floats of shape .* raised TypeError"),
        (having(branching), "Faulty cannot be stored as ONNX: tracing it"),
        (having(lambda self, x: Plain.forward(self, x - x.mean(0))), "only on that row's inputs"),
        (nn.Linear(2, 2), "a module's class, not a module"),
        (nn.Linear, r"network\(encoding\) raised TypeError"),
        (str, "must give a torch.nn.Module"),
        ("absent:Mine", "cannot load absent:Mine"),
        ("shard", "did you mean 'shared'"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_faulty_network_gets_one_line_before_training(tmp_path, small, network, message):
    with pytest.raises(InputError, match=message) as caught:
        train(BUNNY, tmp_path / "new" / "run", network=network, **small)
    assert "\n" not in str(caught.value)
    assert not list(tmp_path.iterdir())
