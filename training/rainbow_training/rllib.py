"""Both games for RLlib, and a masked policy for its PPO. Needs the `rllib` extra."""
# ruff: noqa: E402 - the extra is checked before it is imported

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from rainbow_agents.networks.weights import Network, policy_network
from rainbow_envs.adapters.parallel import RainbowParallelEnv
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.house_rules import adopt, rules_in_force
from rainbow_envs.core.record import Array
from rainbow_envs.support.errors import InputError, require_extra

require_extra("rllib", "ray", "tree", "torch")

import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from rainbow_training.torch_modules.layers import layers_of

__all__ = ["MaskedModule", "RllibEnv", "network_of", "ppo_config"]

POLICY_ID = "shared"
TEAM = "team"
_FORBIDDEN = -1e9  # a logit; an infinite one would make the entropy NaN
_PLAIN_CONNECTORS = {  # RLlib's own, which pass an observation on as it is
    "AddObservationsFromEpisodesToBatch",
    "AddTimeDimToBatchAndZeroPad",
    "AddStatesFromEpisodesToBatch",
    "AgentToModuleMapping",
    "BatchIndividualItems",
    "NumpyToTensor",
}

Observations = dict[str, dict[str, Array]]
Infos = dict[str, dict[str, Any]]


class RllibEnv(MultiAgentEnv):  # type: ignore[misc]
    """A game as RLlib's `MultiAgentEnv`. Only the seats that must act are observed.

    Args:
        config: The `game`, its options, and `team`. With `team`, one agent plays every seat of a
            cooperative game, and sees only what the seat to move sees. That makes a game one
            trajectory, which is much quicker to learn from.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        settings = dict(config)
        if rules := settings.pop("house_rules", None):  # an env runner inherits none
            adopt(rules)
        spec, self._is_team = find_game(settings.pop("game", None)), settings.pop("team", False)
        if self._is_team and not spec.cooperative:
            raise InputError(f"the seats of {spec.title} are opponents; leave out team")
        self.env = RainbowParallelEnv(spec, **settings)
        seats = self.env.possible_agents
        self.possible_agents = [TEAM] if self._is_team else list(seats)
        self.agents = list(self.possible_agents)
        self.observation_spaces = dict.fromkeys(self.agents, self.env.observation_space(seats[0]))
        self.action_spaces = dict.fromkeys(self.agents, self.env.action_space(seats[0]))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Deal a new game, and return the observations and infos of the agents that act first."""
        seen, infos = self.env.reset(seed, options)
        self._unpaid = dict.fromkeys(self.possible_agents, 0.0)
        self._has_acted: set[str] = set()
        return self._report(seen, infos)

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play one step. An agent is paid all that it has earned when it is next observed.

        Args:
            actions: The number of an action for each agent that was observed.
        """
        by_seat = {self._seat_of.get(agent, agent): action for agent, action in actions.items()}
        seen, rewards, terminated, truncated, infos = self.env.step(by_seat)
        self._has_acted |= actions.keys()
        for agent in self._unpaid:
            self._unpaid[agent] += rewards[self._seat_of.get(agent, agent)]
        seen, infos = self._report(seen, infos)
        # RLlib credits a reward to the agent's last action, and drops one that comes before any.
        paid = [agent for agent in seen if agent in self._has_acted]
        rewards = {agent: self._unpaid[agent] for agent in paid}
        self._unpaid |= dict.fromkeys(paid, 0.0)
        terminated, truncated = (
            dict.fromkeys([*seen, "__all__"], all(flags.values()))
            for flags in (terminated, truncated)
        )
        return seen, rewards, terminated, truncated, infos

    def render(self) -> Any:
        """Draw the game as the config's `render_mode` says."""
        return self.env.render()

    def close(self) -> None:
        """Close the window, if there is one."""
        self.env.close()

    def _report(self, seen: Observations, infos: Infos) -> tuple[Observations, Infos]:
        is_over = not self.env.agents
        seats = [seat for seat in seen if is_over or infos[seat]["active"]]
        if self._is_team:
            self._seat_of = {TEAM: seats[0]}
        else:
            self._seat_of = {seat: seat for seat in seats if not is_over or seat in self._has_acted}
        return (
            {agent: seen[seat] for agent, seat in self._seat_of.items()},
            {agent: infos[seat] for agent, seat in self._seat_of.items()},
        )


def _perceptron(sizes: list[int]) -> torch.nn.Sequential:
    layers: list[torch.nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [torch.nn.Linear(inputs, outputs), torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1])


class MaskedModule(TorchRLModule, ValueFunctionAPI):  # type: ignore[misc]
    """An RLlib module with an actor that never samples a masked action, and a critic."""

    def setup(self) -> None:
        """Make the two networks, with the layer widths in `model_config["hidden"]`."""
        sizes = [self.observation_space["observation"].shape[0], *self.model_config["hidden"]]
        self.actor = _perceptron([*sizes, int(self.action_space.n)])
        self.critic = _perceptron([*sizes, 1])

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, torch.Tensor]:
        seen = batch[Columns.OBS]
        logits = self.actor(seen["observation"].float())
        return {
            Columns.ACTION_DIST_INPUTS: logits.masked_fill(seen["action_mask"] == 0, _FORBIDDEN)
        }

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        """The critic's value of each observation.

        Args:
            batch: RLlib's batch.
            embeddings: It is ignored, since the two networks share no layer.
        """
        return self.critic(batch[Columns.OBS]["observation"].float()).squeeze(-1)


def ppo_config(game: str, hidden: tuple[int, ...] = (128, 128), **options: Any) -> Any:
    """A `PPOConfig` in which one masked policy plays every seat. An illegal action is an error.

    Args:
        hidden: The widths of the hidden layers.
    """
    spec = find_game(game)
    settings = {"game": spec.id, "team": spec.cooperative, "on_illegal": "raise", **options}
    settings["house_rules"] = rules_in_force()
    RllibEnv(settings)  # a bad option fails here, and not in every env runner
    return (
        PPOConfig()
        # RLlib's check of an env steps it without looking at the masks.
        .environment(RllibEnv, env_config=settings, disable_env_checking=True)
        .multi_agent(policies={POLICY_ID}, policy_mapping_fn=lambda *_, **__: POLICY_ID)
        .rl_module(rl_module_spec=RLModuleSpec(MaskedModule, model_config={"hidden": hidden}))
    )


def network_of(algorithm: Any) -> Network:
    """The trained policy as a network of ours, whose `save(path)` writes a weights file.

    Args:
        algorithm: An RLlib algorithm that was built from `ppo_config`.
    """
    env = RllibEnv(algorithm.config.env_config).env
    module = algorithm.get_module(POLICY_ID)
    pipeline = algorithm.config.build_env_to_module_connector(spaces=algorithm.spaces)
    lost = sorted({type(piece).__name__ for piece in pipeline.connectors} - _PLAIN_CONNECTORS)
    if type(module)._forward is not MaskedModule._forward:
        lost.append(type(module).__name__)
    if lost:
        raise InputError(
            f"a weights file cannot hold {lost[0]}; write a policy that calls it and the module"
        )
    return policy_network(env.game_spec, env.options, *layers_of(module.actor[::2]))
