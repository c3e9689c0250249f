"""The value network that a policy's weights file holds beside it."""

import numpy as np

from rainbow_agents.networks.inputs import memory_size, prepared
from rainbow_agents.networks.weights import Network
from rainbow_envs.core.record import Array


def logits_and_critic(
    network: Network, observations: Array, masks: Array, memory: Array
) -> tuple[Array, Array | None]:
    """Under any architecture. The critic is `None` if the file has none. `memory` is edited."""
    has_own_trunk = network.architecture == "mlp" and "value.0.weight" in network.parts
    if not network.graph and not has_own_trunk:
        return network.logits_and_values(observations, masks, memory)
    inputs, frames = prepared(network.inputs, observations, memory)
    values, state = inputs.astype(np.float32), memory[:, memory_size(network.inputs) :]
    if network.graph:
        found = network._graph_scorer().with_critic(values, masks, state)
        memory[:] = np.hstack([*frames, state])
        return found
    logits, depth = network.logits(observations, memory), 0
    while (name := f"value.{depth}") + ".weight" in network.parts:
        if depth:
            values = np.maximum(values, 0) if network.activation == "relu" else np.tanh(values)
        values = values @ network.parts[f"{name}.weight"] + network.parts[f"{name}.bias"]
        depth += 1
    if "memory.value.weight" in network.parts:
        values += state @ network.parts["memory.value.weight"] + network.parts["memory.value.bias"]
    return logits, values[:, 0]
