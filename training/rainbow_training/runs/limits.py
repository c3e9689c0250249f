"""What a run's settings will cost in bytes, known before anything is made."""

import math
from itertools import pairwise

from rainbow_agents.networks.tensors import MAX_BYTES
from rainbow_envs.support.errors import InputError
from rainbow_training.runs.config import Config

DEFAULT_MEMORY_GB = 4
_FLOAT = 4
_BESIDE_EACH_STEP = 32  # its action, reward, value, return, advantage and the like


def check_size(config: Config) -> int:
    """The bytes that a run needs, unless they are too many."""
    if 2 * _policy_bytes(config) > MAX_BYTES:  # the file holds the value network too
        raise InputError(f"hidden gives a policy of over {MAX_BYTES >> 20} MB; use smaller layers")
    encoding = config.spec.encoding(config.options)
    inputs, actions = encoding.observation.size, encoding.num_actions
    state = encoding.state.size if config.critic == "state" else 0
    steps = config.trajectories * config.n_steps
    if config.steps and config.keep_checkpoints > (updates := math.ceil(config.steps / steps)):
        raise InputError(
            f"keep_checkpoints is {config.keep_checkpoints}, and at {steps:,} steps an update "
            f"the run has only {updates}; keep fewer, or give more steps"
        )
    taught = _FLOAT * actions * bool(config.teacher)
    rows = max(config.trajectories, min(config.batch_size, steps))
    costs = {
        # With room to work on the rollout, and for the two copies that saving makes.
        "num_envs or n_steps": steps
        * (2 * (inputs + actions + state + _BESIDE_EACH_STEP) + taught),
        "batch_size or hidden": rows * _FLOAT * (2 * inputs + 4 * actions + 4 * sum(config.hidden)),
        "hidden or snapshots": 3 * checkpoint_bytes(config),
    }
    needed, allowed = sum(costs.values()) / 2**30, config.memory_gb or DEFAULT_MEMORY_GB
    if needed > allowed:
        raise InputError(
            f"these settings need about {needed:.1f} GB, and memory_gb is {allowed:g}; "
            f"lower {max(costs, key=costs.__getitem__)}, or raise memory_gb"
        )
    return sum(costs.values())


def checkpoint_limit(config: Config) -> int:
    """The largest file that can be this run's checkpoint."""
    return MAX_BYTES + checkpoint_bytes(config)


def checkpoint_bytes(config: Config) -> int:
    """Two networks, Adam's two moments of each, and the snapshots."""
    return (6 + config.snapshots) * _policy_bytes(config)


def _policy_bytes(config: Config) -> int:
    encoding = config.spec.encoding(config.options)
    sizes = encoding.observation.size, *config.hidden, encoding.num_actions
    state = config.state_size * config.recurrent
    memory = 4 * state * (config.hidden[-1] + state + 2)
    return _FLOAT * (memory + sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes)))
