"""Our own networks as ONNX models."""

import numpy as np

from rainbow_agents.networks.architectures import ArrayOps, Values
from rainbow_agents.networks.inputs import memory_size, prepared, seen_without_memory
from rainbow_agents.networks.onnx_runtime import NEXT, OnnxScorer, checked_model
from rainbow_agents.networks.weights import Network
from rainbow_agents.policies.label import Label
from rainbow_agents.policies.trial import trial_inputs
from rainbow_envs.support.errors import InputError, require_extra

require_extra("onnx", "ndonnx")

import ndonnx  # noqa: E402
from onnx import ModelProto, version_converter  # noqa: E402
from spox.opset.ai.onnx import v17, v18  # noqa: E402

_CHECKED_STEPS = 3  # so that what it remembers is checked too
_OPSET, _IR_VERSION = 18, 8  # older than ndonnx's own, so that older runtimes can read the file


class _OnnxOps(ArrayOps):
    def matmul(self, one: Values, other: Values) -> Values:
        """ndonnx's own adds a branch for empty arrays, which takes a second to build."""
        operands = (ndonnx.asarray(each).unwrap_spox() for each in (one, other))
        return ndonnx.asarray(v17.matmul(*operands))

    def amin(self, values: Values, axis: int) -> Values:
        """ndonnx's own looks for NaN, in a way that our opset lacks."""
        return ndonnx.asarray(v18.reduce_min(values.unwrap_spox(), v18.const([axis]), keepdims=0))


def model_of(network: Network) -> ModelProto:
    """What the forward pass does to ndonnx's arrays, which record it."""
    if network.graph and network.inputs:
        raise InputError(
            "its normalization or frame stack cannot be joined to a graph of your own; "
            "use its weights file, which every command accepts"
        )
    if network.graph:
        return checked_model(network.graph, "its graph")
    label, xp = Label.of(network), _OnnxOps(ndonnx)
    layout, num_actions = label.encoding.observation, label.encoding.num_actions
    observations = ndonnx.argument(shape=("rows", layout.size), dtype=ndonnx.int8)
    masks = ndonnx.argument(shape=("rows", num_actions), dtype=ndonnx.int8)
    memory = ndonnx.argument(shape=("rows", network.memory_size), dtype=ndonnx.float32)

    seen = observations.astype(ndonnx.float32)
    if not label.options.memory:
        seen = seen * seen_without_memory(layout).astype(np.float32)
    seen, kept = prepared(network.inputs, seen, memory, xp)
    logits, state = network.forward(seen, memory[:, memory_size(network.inputs) :], xp)

    inputs = {"observation": observations, "action_mask": masks}
    outputs = {"logits": ndonnx.where(masks != 0, logits, float(np.finfo(np.float32).min))}
    if network.memory_size:
        pieces = [*kept, state] if network.state_size else kept
        inputs["memory"], outputs[NEXT + "memory"] = memory, ndonnx.concat(pieces, axis=1)
    model: ModelProto = version_converter.convert_version(ndonnx.build(inputs, outputs), _OPSET)
    model.ir_version, model.producer_name = _IR_VERSION, "rainbow-envs"
    del model.metadata_props[:]
    _check_agreement(model, network, label)
    return model


def _check_agreement(model: ModelProto, network: Network, label: Label) -> None:
    observations, masks = trial_inputs(label.spec, label.options)
    scorer, legal = OnnxScorer(model), masks != 0
    ours, theirs = np.zeros((2, len(masks), network.memory_size), np.float32)
    for step in range(_CHECKED_STEPS):
        seen = np.roll(observations, step, axis=0)
        wanted, got = network.logits(seen, ours)[legal], scorer(seen, masks, theirs)[legal]
        if not np.allclose(got, wanted, atol=1e-3 * np.abs(wanted).max()):
            raise InputError("its logits in ONNX differ from those in NumPy, so it is not written")
