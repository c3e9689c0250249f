"""Users' own networks as policies: ONNX files, and torch modules."""

import io
import json
import pickle
import sys
import warnings
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import onnx
import onnx.parser
import pytest
import torch
from torch import nn

from helpers.cli import rainbow, refusal
from helpers.envs import BUNNY_V1, CELESTIAL
from rainbow_agents import collect, evaluate, load_policy
from rainbow_agents.policies.trial import trial_inputs
from rainbow_envs import InputError, PolicyError, make_batch
from rainbow_envs.core.catalog import find_game
from rainbow_training import torch_policy

ONNX_MODULES = ("rainbow_agents.onnx.", "rainbow_agents.networks.onnx_runtime")
SHORT = {"max_cycles": 4, "reward": "cards"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sizes(game=CELESTIAL, **options):
    encoding = make_batch(game, 1, **options).encoding
    return encoding.observation.size, encoding.num_actions


SEEN, ACTIONS = sizes()


class Plain(nn.Module):
    def __init__(self, game=CELESTIAL, between=nn.ReLU, **options):
        super().__init__()
        torch.manual_seed(0)
        seen, actions = sizes(game, **options)
        self.layers = nn.Sequential(nn.Linear(seen, 16), between(), nn.Linear(16, actions))

    def forward(self, observation, action_mask):
        return self.layers(observation.float()).masked_fill(action_mask == 0, -torch.inf)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.cell, self.head = nn.LSTMCell(SEEN, 8), nn.Linear(8, ACTIONS, bias=False)

    def forward(self, observation, h, c):
        h, c = self.cell(observation / 8, (h, c))
        return self.head(h), h, c


class WithOneMemory(Recurrent):
    def forward(self, observation, memory):
        logits, *state = super().forward(observation, *memory.chunk(2, 1))
        return logits, torch.cat(state, 1)


def export(module, inputs, outputs=("logits",), dynamic=True, **settings):
    """By torch's older exporter, which takes a hundredth of the time."""
    axes = {name: [0] for name in (*inputs, *outputs)} if dynamic else None
    names = {"input_names": list(inputs), "output_names": [*outputs], "dynamic_axes": axes}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module, tuple(inputs.values()), "mine.onnx", dynamo=False, **names, **settings
        )


def blank(module, rows=2, dtype=torch.float32):
    seen, actions = module.layers[0].in_features, module.layers[-1].out_features
    shapes = {"observation": (rows, seen), "action_mask": (rows, actions)}
    return {name: torch.ones(shape, dtype=dtype) for name, shape in shapes.items()}


def label(**keys):
    model = onnx.load("mine.onnx")
    onnx.helper.set_model_props(model, {"rainbow": json.dumps(keys)})
    onnx.save(model, "mine.onnx")


def actions_of(policy, game=CELESTIAL, **options):
    """All that it plays in some games."""
    collect(game, policy, games=5, out="played.npz", **SHORT, **options)
    with np.load("played.npz") as data:
        names = make_batch(game, 1, **options).encoding.action_names
        return [names[action] for action in data["action"]]


def by_hand(module):
    def policy(observations, masks):
        return module(torch.tensor(observations), torch.tensor(masks)).argmax(1).numpy()

    return policy


def test_a_plain_export_plays_as_its_module_once_its_weights_are_in_the_file():
    module = Plain().eval()
    inputs = blank(module, rows=1)
    names = {"input_names": list(inputs), "output_names": ["logits"], "verbose": False}
    program = torch.onnx.export(module, tuple(inputs.values()), dynamo=True, **names)
    program.save("mine.onnx", external_data=True)
    assert "external_data=False" in refusal("evaluate", "celestial-rainbows", "mine.onnx")
    program.save("mine.onnx", external_data=False)
    assert actions_of("mine.onnx") == actions_of(by_hand(module))


@pytest.mark.parametrize(
    ("dtype", "rows", "dynamic"),
    [(torch.float32, 2, True), (torch.int8, 1, False), (torch.int64, 3, False)],
)
@pytest.mark.parametrize("game", [CELESTIAL, BUNNY_V1])
def test_inputs_may_have_any_type_and_any_number_of_rows(game, dtype, rows, dynamic):
    module = Plain(game)
    export(module, blank(module, rows, dtype), dynamic=dynamic)
    wanted = actions_of(by_hand(module), game)
    assert actions_of("mine.onnx", game) == actions_of(torch_policy(module, game), game) == wanted


@pytest.mark.parametrize("dynamic", [True, False])
def test_each_seat_has_its_own_recurrent_state(dynamic):
    module, state = Recurrent(), torch.zeros(3, 8)
    inputs = {"observation": torch.zeros(3, SEEN), "h": state, "c": state.clone()}
    export(module, inputs, ("logits", "next_h", "next_c"), dynamic)
    played = actions_of("mine.onnx")
    with np.load("played.npz") as data:
        seen, masks = torch.tensor(data["observation"]), torch.tensor(data["action_mask"])
        lengths, actions = data["length"].ravel().tolist(), data["action"].tolist()
    logits, forgetful = [], module(seen, *torch.zeros(2, len(seen), 8))[0]
    for episode in seen.split(lengths):
        state = torch.zeros(2, 1, 8)
        for row in episode:
            own, *state = module(row[None], *state)
            logits.append(own)
    assert torch.cat(logits).where(masks > 0, -torch.inf).argmax(1).tolist() == actions
    assert forgetful.where(masks > 0, -torch.inf).argmax(1).tolist() != actions
    assert actions_of(torch_policy(WithOneMemory(), CELESTIAL, memory_size=16)) == played


@pytest.mark.parametrize("game", [CELESTIAL, BUNNY_V1])
def test_a_network_is_shown_the_observation_that_it_declares(game):
    own = {"pad_to": 5, "history": 3, "memory": False}
    module = Plain(game, **own)
    export(module, blank(module))
    label(game=game, options=own)
    wanted = actions_of(by_hand(module), game, num_players=2, **own)
    for policy in "mine.onnx", torch_policy(module, game, **own):
        assert actions_of(policy, game, num_players=2) == wanted
        assert actions_of(policy, game, num_players=2, pad_to=8, history=5) == wanted


def test_a_file_with_no_label_reads_the_tables_arrays_or_the_plain_ones():
    module = Plain(num_players=2)
    export(module, blank(module))
    wanted = actions_of(by_hand(module), num_players=2)
    assert actions_of("mine.onnx", num_players=2, pad_to=4, history=2) == wanted
    export(module := Plain(), blank(module))
    options = {"num_players": 2, "pad_to": 4}
    assert actions_of("mine.onnx", **options) == actions_of(by_hand(module), **options)


def test_a_temperature_draws_actions_repeatably():
    export(module := Plain(), blank(module))
    best = actions_of("mine.onnx")
    label(game=CELESTIAL, temperature=1)
    drawn = actions_of("mine.onnx")
    assert best != drawn == actions_of(torch_policy(module, CELESTIAL, temperature=1))


def test_workers_and_pickles_play_alike(caplog, recwarn):
    export(module := Plain(), blank(module))
    label(game=CELESTIAL, temperature=0.5)
    loaded = pickle.loads(pickle.dumps(load_policy("mine.onnx", CELESTIAL)))
    Path("mine.onnx").unlink()
    policies = [loaded, torch_policy(module, CELESTIAL, temperature=0.5)]
    results = [
        result.scores.tolist()
        for workers in (1, 2)
        for result in evaluate(CELESTIAL, policies, games=1001, workers=workers, max_cycles=6)
    ]
    assert any(results[0])
    assert results == results[:1] * 4
    assert "without workers" not in caplog.text
    assert not [each for each in recwarn if "worker was restarted" in str(each.message)]


def test_a_file_is_a_policy_in_every_command_and_env(monkeypatch):
    export(module := Plain(), blank(module))
    monkeypatch.setattr(sys, "stdin", io.StringIO("q\n"))
    small = "--steps 64 --set num_envs=4 --set n_steps=16 --set evaluation_games=4"
    short = "--option max_cycles=2"
    for words in (
        "evaluate celestial-rainbows greedy --against mine.onnx --games 4",
        "benchmark mine.onnx --deals 2 --workers 1",
        "play celestial-rainbows mine.onnx --watch",
        f"train celestial-rainbows --set others=mine.onnx {small} {short} --out run",
    ):
        ran = rainbow(*words.split())
        assert ran.code == 0, (words, ran.err)
    env = gymnasium.make("rainbow/CelestialRainbows-v0", partners="mine.onnx", seat=3)
    env.reset(seed=0)
    assert env.unwrapped.game.last_move


def test_another_game_or_size_is_refused_with_both_named():
    export(module := Plain(), blank(module))
    own = f"reads {SEEN} values and gives {ACTIONS} logits, as for {CELESTIAL} with 4 players"
    for game, players in (CELESTIAL, 2), (BUNNY_V1, 4):
        message = refusal("evaluate", game, "mine.onnx", "--players", players)
        seen, actions = sizes(game, num_players=players)
        assert f"{own}, and {game} with {players} players needs {seen} and {actions}" in message
        assert ("give --players 4" if game == CELESTIAL else "give it that game") in message
    label(game=CELESTIAL)
    for game, players in (CELESTIAL, 2), (BUNNY_V1, 4):
        message = refusal("evaluate", game, "mine.onnx", "--players", players)
        assert f"{CELESTIAL} with 4 players, and this is {game} with {players} players" in message


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"options": {"history": 2}}, "with 4 players and history=2 needs"),
        ({"layout": [["hand", [8]]]}, "has ['hand', [8]] where celestial_rainbows_v0 has ['face"),
        ({"layout": 3}, "its layout has 3 where"),
        ({"version": 2, "new": 1}, "upgrade rainbow-envs"),
        ({"option": {}}, "did you mean 'options'"),
        ({"options": []}, "options must be a table"),
        ({"temperature": -1}, "temperature must be a number"),
        ({"house_rules": {"prism": "mine 1234abcd"}}, "replaced effect 'mine 1234abcd'"),
    ],
)
def test_a_wrong_label_is_refused(keys, message):
    export(module := Plain(), blank(module))
    label(game=CELESTIAL, **keys)
    assert message in refusal("evaluate", "celestial-rainbows", "mine.onnx")


def test_only_stated_options_that_differ_give_a_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        actions_of(torch_policy(Plain(), CELESTIAL), magic_powers="inert")
    with pytest.warns(UserWarning, match="magic_powers='inert', not 'house'"):
        actions_of(torch_policy(Plain(), CELESTIAL, magic_powers="inert"))


def written(body, inputs=f"float[N,{SEEN}] observation", more=""):
    """A model in ONNX's text form. `zeros` is one row of logits."""
    zeros = ",".join("0" * ACTIONS)
    return onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 17, "mine": 1, "com.microsoft": 1]>
        policy ({inputs}) => (float[N,{ACTIONS}] logits)
        <float[1,{ACTIONS}] zeros = {{{zeros}}}>
        {{ sums = ReduceMean<axes=[1]>(observation)  fine = Add(sums, zeros)  {body} }} {more}""")


def function(body):
    return f'<domain: "mine", opset_import: ["": 17, "mine": 1]> f (a) => (b) {{ {body} }}'


def branches(body):
    branch = f"branch () => (float[N,{ACTIONS}] out) {{ {body} }}"
    choice = f"If<then_branch={branch}, else_branch={branch}>(yes)"
    return f"yes = Constant<value=bool{{1}}>()  logits = {choice}"


def test_an_input_may_be_unsigned():
    model = written("logits = Relu(fine)", f"uint32[N,{SEEN}] observation")
    model.graph.node[0].input[0] = "seen"
    model.graph.node.insert(0, onnx.parser.parse_node("seen = Cast<to=1>(observation)"))
    onnx.save(model, "mine.onnx")
    assert actions_of("mine.onnx") == actions_of(lambda seen, masks: masks.argmax(1))


def test_a_files_own_functions_and_branches_are_run():
    for model in (
        written("logits = mine.f(fine)", more=function("b = Relu(a)")),
        written("logits = mine.f(fine)", more=function("b = Relu(a)").replace("17", "16")),
        written(branches("out = Relu(fine)")),
    ):
        onnx.save(model, "mine.onnx")
        assert actions_of("mine.onnx") == actions_of(lambda seen, masks: masks.argmax(1))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (written("logits = mine.g(fine)"), "custom operator 'mine.g'"),
        (written("logits = com.microsoft.Gelu(fine)"), "custom operator 'com.microsoft.Gelu'"),
        (written(branches("out = mine.g(fine)")), "custom operator"),
        (written("logits = mine.f(fine)", more=function("b = mine.g(a)")), "custom operator"),
        (written("logits = mine.f(fine)", more=function("b = mine.f(a)")), "is damaged"),
        (written("logits = Relu(absent)"), "ONNX Runtime refuses it"),
        (written("logits = RandomNormalLike(fine)"), "other logits each time"),
        (written("logits = Div(zeros, zeros)"), "logits of shape (1, "),
        (written("none = Sub(fine, fine)  logits = Div(none, none)"), "hold NaN"),
        (written("logits = Softmax<axis=0>(fine)"), "depend on the other rows"),
        (written("logits = Relu(fine)", "float[N,7] observation"), "reads 7 values"),
        (written("logits = Relu(fine)", "float[N,M] observation, float[N,3] h"), "next_X for any"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_a_policy_is_refused(model, message, capfd):
    onnx.save(model, "mine.onnx")
    assert message in refusal("evaluate", "celestial-rainbows", "mine.onnx")
    assert capfd.readouterr().err == ""


def test_weights_in_another_file_are_refused_wherever_they_are_named():
    model = written(branches("one = Constant<value=float[1]{1}>()  out = Add(fine, one)"))
    tensor = model.graph.node[-1].attribute[0].g.node[0].attribute[0].t
    tensor.ClearField("float_data")
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value="weights")
    Path("weights").write_bytes(bytes(4))
    Path("mine.onnx").write_bytes(model.SerializeToString())
    assert "weights in another file" in refusal("evaluate", "celestial-rainbows", "mine.onnx")


def test_a_damaged_file_is_refused():
    export(module := Plain(), blank(module))
    whole = Path("mine.onnx").read_bytes()
    for data in b"", whole[: len(whole) // 2], pickle.dumps(module), b"text\n":
        Path("mine.onnx").write_bytes(data)
        assert "is not an ONNX file" in refusal("evaluate", "celestial-rainbows", "mine.onnx")


def test_logits_that_turn_to_nan_stop_the_game():
    policy = torch_policy(module := Plain(), CELESTIAL)
    nn.init.constant_(module.layers[0].weight, torch.nan)
    with pytest.raises(PolicyError, match="hold NaN"):
        actions_of(policy)


def test_a_module_plays_in_eval_mode_and_is_left_as_it_was():
    module = Plain(between=lambda: nn.Sequential(nn.BatchNorm1d(16), nn.Dropout()))
    module.layers[2].eval()
    modes = [part.training for part in module.modules()]
    played = actions_of(torch_policy(module, CELESTIAL))
    assert [part.training for part in module.modules()] == modes
    assert module.layers[1][0].num_batches_tracked == 0
    assert played == actions_of(by_hand(module.eval()))


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_a_module_of_any_precision_need_not_take_masks(dtype):
    layers = Plain().layers.to(dtype)
    seen, masks = trial_inputs(spec := find_game(CELESTIAL), spec.options_type())
    logits = layers(torch.tensor(seen, dtype=dtype)).where(torch.tensor(masks) > 0, -torch.inf)
    assert torch_policy(layers, CELESTIAL)(seen, masks).tolist() == logits.argmax(1).tolist()


@pytest.mark.parametrize(
    ("module", "settings", "message"),
    [
        (Plain(), {"num_players": 2}, rf"{CELESTIAL} with 2 seats .*\(8x\d+ and {SEEN}x16\)"),
        (nn.Linear(SEEN, 3), {}, rf"logits of shape \(8, 3\); {CELESTIAL} .* \(8, {ACTIONS}\)"),
        (Plain(), {"memory_size": ACTIONS}, "must give its next memory last"),
        (Plain(), {"players": 2}, "did you mean 'num_players'"),
        (Plain().state_dict(), {}, "takes a torch.nn.Module"),
    ],
)
def test_a_module_that_does_not_fit_is_refused_at_once(module, settings, message):
    with pytest.raises(InputError, match=message):
        torch_policy(module, CELESTIAL, **settings)


def test_a_module_is_never_denied_its_memory_in_silence():
    class Required(nn.Linear):
        def forward(self, observation, z):
            return super().forward(observation + z), observation

    class Optional(nn.Linear):
        def forward(self, observation, carry=None):
            return super().forward(
                observation if carry is None else observation + carry
            ), observation

    class Featured(nn.Linear):
        def forward(self, observation, return_hidden=False):
            return super().forward(observation), observation

    class Unused(nn.Linear):
        def forward(self, observation, state=None):
            return super().forward(observation), state

    shape = sizes(CELESTIAL)
    for module in Required(*shape), Optional(*shape):
        with pytest.raises(InputError, match="give memory_size"):
            torch_policy(module, CELESTIAL)
    for module in Unused(*shape), Featured(*shape):
        assert actions_of(torch_policy(module, CELESTIAL))


class Then(Plain):
    def __init__(self, last):
        super().__init__()
        self.last = last

    def forward(self, observation, action_mask):
        return self.last(self.layers(observation), action_mask != 0)


@pytest.mark.parametrize(
    "last",
    [
        lambda logits, legal: logits.softmax(1),
        lambda logits, legal: logits.softmax(1) * legal,
        lambda logits, legal: logits.where(legal, -1e9).softmax(1),
    ],
)
def test_probabilities_are_drawn_from_as_they_are(last):
    export(module := Then(last), blank(module))
    label(game=CELESTIAL, temperature=0.2)
    wanted = actions_of(torch_policy(Plain(), CELESTIAL, temperature=0.2))
    with pytest.warns(UserWarning, match="gives probabilities"):
        assert actions_of("mine.onnx") == wanted
    with pytest.warns(UserWarning, match="gives probabilities"):
        assert actions_of(torch_policy(module, CELESTIAL, temperature=0.2)) == wanted


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (lambda logits, legal: logits.where(legal, -1e9).argmax(1), "such as an action"),
        (lambda logits, legal: logits.where(legal, -1e9).argmax(1, True), "such as an action"),
        (lambda logits, legal: logits.masked_fill(legal, -1e9), "true means legal"),
    ],
)
def test_outputs_that_mean_something_else_are_refused(last, message):
    export(module := Then(last), blank(module))
    assert message in refusal("evaluate", "celestial-rainbows", "mine.onnx")
    with pytest.raises(InputError, match=message):
        torch_policy(module, CELESTIAL)


def test_a_memory_must_move_on_and_stay_with_its_row():
    class Stuck(WithOneMemory):
        def forward(self, observation, memory):
            return super().forward(observation, memory)[0], memory

    class Leaking(WithOneMemory):
        def forward(self, observation, memory):
            return super().forward(observation, memory.sum(0).expand_as(memory))

    with pytest.warns(UserWarning, match="leaves its memory at zero"):
        torch_policy(Stuck(), CELESTIAL, memory_size=16)
    with pytest.raises(InputError, match="depend on the other rows"):
        torch_policy(Leaking(), CELESTIAL, memory_size=16)


def test_counts_are_never_read_as_booleans():
    export(module := Plain(), blank(module, dtype=torch.bool))
    assert "export it as float32" in refusal("evaluate", "celestial-rainbows", "mine.onnx")


def test_a_huge_file_is_refused_by_its_size():
    with Path("mine.onnx").open("wb") as file:
        file.truncate(513 << 20)
    assert "larger than the limit" in refusal("evaluate", "celestial-rainbows", "mine.onnx")


def test_telemetry_is_turned_off_by_its_function_too():
    onnx.save(written("logits = Relu(fine)"), "mine.onnx")
    with mock.patch("onnxruntime.disable_telemetry_events") as disable:
        load_policy("mine.onnx", CELESTIAL)
    disable.assert_called()


def test_a_module_reads_named_fields_as_tensors():
    class Fielded(nn.Linear):
        def forward(self, observation):
            fields = encoding.decode(observation)
            return super().forward(fields["face_up"].sum(1) + fields["deck_size"][:, None])

    encoding, module = make_batch(CELESTIAL, 1).encoding, Fielded(8, ACTIONS)
    module(seen := torch.ones(3, SEEN, requires_grad=True)).sum().backward()
    assert seen.grad.count_nonzero() == 3 * (4 * 8 + 1)
    export(module, {"observation": seen.detach()})
    assert actions_of("mine.onnx") == actions_of(torch_policy(module, CELESTIAL))


def test_a_module_is_refused_at_another_table():
    with pytest.raises(InputError, match=f"4 players, and this is {CELESTIAL} with 3 players"):
        evaluate(CELESTIAL, torch_policy(Plain(), CELESTIAL), num_players=3)


def test_a_module_needs_no_more_than_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "sb3_contrib", None)
    assert sys.modules["rainbow_training"].torch_policy is torch_policy


def test_a_missing_extra_is_named(monkeypatch):
    for name in [name for name in sys.modules if name.startswith(ONNX_MODULES)]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    Path("mine.onnx").touch()
    assert "[onnx]" in refusal("benchmark", "mine.onnx")
