"""Our own networks as ONNX files, and labels for other people's."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rainbow_agents.benchmarks.held_out_guard import refuse_held_out
from rainbow_agents.loading import load_policy
from rainbow_agents.networks.inputs import seen_without_memory
from rainbow_agents.networks.weights import MAX_TEMPERATURE, Network
from rainbow_agents.onnx.files import label_of, read_model, write_model
from rainbow_agents.onnx.playing import NEXT, OnnxScorer, policy_of
from rainbow_agents.onnx.tracing import Graph
from rainbow_agents.policies.network import NetworkPolicy, policy_file
from rainbow_agents.policies.scoring import Label, trial_inputs
from rainbow_agents.policies.translation import unwrapped
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.options import all_options
from rainbow_envs.support.checks import number, shown
from rainbow_envs.support.errors import InputError

if TYPE_CHECKING:
    from onnx import ModelProto

_CHECKED_STEPS = 3  # so that what it remembers is checked too


def export_onnx(
    policy: str, path: Path, game: str | None, options: dict[str, Any], temperature: float | None
) -> Label:
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path} would not be read as ONNX: end its name with .onnx")
    if (source := Path(policy).expanduser()).suffix.lower() == ".onnx" and not source.is_dir():
        model = read_model(source)
        try:
            label = _restated(label_of(model), game, options)
            policy_of(policy, OnnxScorer(model), label)
        except InputError as error:
            raise InputError(f"cannot label {policy}: {error}") from None
    else:
        network = _network_named(policy, game, options)
        spec = find_game(network.game)
        own = all_options(spec.options_type.from_dict(network.options))
        trained = {key: value for key, value in own.items() if key not in network.mixed_options}
        label = Label(spec, trained, network.temperature, network.house_rules, network.restless)
        _check_agreement(model := _traced(network, label), network, label)
    if temperature is not None:
        temperature = number(temperature, "--temperature", 0, MAX_TEMPERATURE)
        label = replace(label, temperature=temperature)
    write_model(path, model, label)
    return label


def _restated(label: Label | None, game: str | None, options: dict[str, Any]) -> Label:
    if label is None:
        if game is None:
            raise InputError("it does not say what it plays; give --game")
        return Label(find_game(game), options)
    if game is not None and find_game(game) is not label.spec:
        raise InputError(f"it is labelled for {label.spec.id}, and --game is {find_game(game).id}")
    return replace(label, stated=label.stated | options)


def _network_named(name: str, game: str | None, options: dict[str, Any]) -> Network:
    path = Path(name).expanduser()
    if (file := policy_file(path)).is_file() and path.suffix != ".zip":
        if options:
            raise InputError(f"{name} has its own options; leave out --players and --option")
        stored = Network.load(file)
        game = game or stored.game
        options = stored.options if find_game(game).id == stored.game else {}
    elif game is not None and options.keys() - {"num_players"}:
        raise InputError(f"{name} has its own options; leave out --option")
    if game is None:
        raise InputError(
            f"{shown(name)} is not a run folder or a weights file; for a built-in, give --game"
        )
    policy = unwrapped(load_policy(name, game, **options))
    refuse_held_out(policy, name)
    if not isinstance(policy, NetworkPolicy):
        raise InputError(
            f"{name} does not play by a policy network of ours, so there is none to export; "
            "rainbow collect can record it, for a network to imitate"
        )
    return policy.network


def _traced(network: Network, label: Label) -> "ModelProto":
    graph, encoding = Graph(), label.spec.encoding(label.options)
    seen: Any = graph.input("observation", encoding.observation.size, np.int8).astype(np.float32)
    masks: Any = graph.input("action_mask", encoding.num_actions, np.int8)
    if not label.options.memory:
        seen = seen * seen_without_memory(encoding.observation)
    size = network.memory_size
    # NumPy's pass edits the memory in place, and one of no columns is no input.
    memory: Any = graph.input("memory", size, np.float32) if size else seen[:, :0]
    logits: Any = np.where(masks, network.logits(seen, memory), np.finfo(np.float32).min)
    return graph.model(logits=logits, **({NEXT + "memory": memory} if size else {}))


def _check_agreement(model: "ModelProto", network: Network, label: Label) -> None:
    observations, masks = trial_inputs(label.spec, label.options)
    scorer, legal = OnnxScorer(model), masks != 0
    ours, theirs = np.zeros((2, len(masks), network.memory_size), np.float32)
    for step in range(_CHECKED_STEPS):
        seen = np.roll(observations, step, axis=0)
        wanted, got = network.logits(seen, ours)[legal], scorer(seen, masks, theirs)[legal]
        if not np.allclose(got, wanted, atol=1e-3 * np.abs(wanted).max()):
            raise InputError("its logits in ONNX differ from those in NumPy, so it is not written")
