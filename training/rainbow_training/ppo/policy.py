"""SB3's maskable policy, over any network, with or without a memory and a centralized critic."""

from functools import partial
from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from rainbow_agents.networks.architectures import MAX_STATE_SIZE
from rainbow_agents.networks.weights import ONNX
from rainbow_envs.core.layout import Encoding
from rainbow_envs.support.checks import choice, whole_number
from rainbow_envs.support.errors import InputError
from rainbow_training.ppo.optimizers import MuonAndAdam
from rainbow_training.sb3.extractors import Scaled as Scaled  # where saved models find it
from rainbow_training.torch_modules.architectures import (
    LARGEST_INPUT,
    MODULES,
    Remember,
)
from rainbow_training.torch_modules.critic import StateCritic
from rainbow_training.torch_modules.custom import NetworkFactory, make_network, memory_size_of
from rainbow_training.torch_modules.memory import Memory, Past

CRITICS = "observation", "state"
ARCHITECTURES = "mlp", *MODULES


class RainbowPolicy(MaskableActorCriticPolicy):
    """With the defaults it is MaskablePPO's `MlpPolicy`, weight for weight."""

    def __init__(
        self,
        *args: Any,
        architecture: str = "mlp",
        state_size: int = 0,
        encoding: Encoding | None = None,
        network: NetworkFactory | None = None,
        critic: str = CRITICS[0],
        **kwargs: Any,
    ) -> None:
        self.architecture = ONNX if network else choice(architecture, "network", ARCHITECTURES)
        self._factory, self._critic_sees = network, choice(critic, "critic", CRITICS)
        self.state_size = whole_number(state_size, "state_size", 0, MAX_STATE_SIZE)
        self.encoding = encoding
        self._last_states = np.zeros((0, self.state_size))
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        inputs, features = self._build_mlp() if self.architecture == "mlp" else self._build_body()
        self.memory = None
        if self._factory and (own := memory_size_of(self.body)):
            self.state_size = own
        elif self.state_size:
            self.memory = Memory(inputs, self.state_size, features)
        self.critic = None
        if self._critic_sees == "state":
            self.critic = StateCritic(self._our_encoding('critic="state"'))
        weights: Any = self.parameters()
        if self.optimizer_class is MuonAndAdam:
            weights = self.named_parameters()
        self.optimizer = self.optimizer_class(weights, **self.optimizer_kwargs, lr=lr_schedule(1))  # type: ignore[call-arg]

    def _build_mlp(self) -> tuple[int, int]:
        """SB3's own layers, made and drawn in its order. Returns what `_build_body` does."""
        self._build_mlp_extractor()
        nets = self.mlp_extractor
        self.action_net = self.action_dist.proba_distribution_net(latent_dim=nets.latent_dim_pi)
        self.value_net = torch.nn.Linear(nets.latent_dim_vf, 1)
        extractors = dict.fromkeys([self.pi_features_extractor, self.vf_features_extractor], 2**0.5)
        gains = extractors | {nets: 2**0.5, self.action_net: 0.01, self.value_net: 1}
        for module, gain in gains.items() if self.ortho_init else ():
            module.apply(partial(self.init_weights, gain=gain))
        return nets.latent_dim_pi, nets.latent_dim_pi

    def _build_body(self) -> tuple[int, int]:
        """Returns the widths of what a memory would read, and of what it would add to."""
        if self._factory:
            self.body = make_network(self._factory, encoding := self._our_encoding("network="))
            return encoding.observation.size, encoding.num_actions
        name = f'the architecture "{self.architecture}"'
        if not (
            hidden := self.net_arch["pi"] if isinstance(self.net_arch, dict) else self.net_arch
        ):
            raise InputError(f"{name} needs a layer in net_arch")
        self.body = MODULES[self.architecture](self._our_encoding(name), hidden)
        return hidden[-1], hidden[-1]

    def _our_encoding(self, reader: str) -> Encoding:
        if not self.encoding or self.observation_space.shape != (self.encoding.observation.size,):
            raise InputError(
                f"{reader} reads our observations' fields; use make_vec_env with no frame stack"
            )
        return self.encoding

    def outputs(self, observations: Tensor, past: Past | None = None) -> tuple[Tensor, Tensor]:
        """The logits and the values. Neither sees the game's state."""
        if past is None and self.state_size:
            raise InputError("this policy is recurrent: call predict, and pass its state back")
        memory, states = self.memory, []

        def remember(features: Tensor, inputs: Tensor | None = None) -> Tensor:
            if memory is None:
                return features
            states.append(memory(features if inputs is None else inputs, past))
            informed: Tensor = features + memory.features(states[0])
            return informed

        if self.architecture == "mlp":
            logits, values = self._mlp(observations, remember)
        elif not self._factory:
            logits, values = self.body(observations.float(), remember)
        elif past and self.state_size and memory is None:
            logits, values, _ = past.run(self.body, observations.float())
        else:  # its features are its own affair, so a memory stands beside it
            logits, values = self.body(observations.float())
            if memory is not None:
                logits = remember(logits, observations.float().clamp(max=LARGEST_INPUT))
        values = values.flatten()
        if memory is not None:
            values = values + memory.value(states[0]).flatten()
        return logits.float(), values.float()

    def _mlp(self, observations: Tensor, remember: Remember) -> tuple[Tensor, Tensor]:
        inputs: Any = self.extract_features(observations)
        for_actor, for_critic = (inputs, inputs) if self.share_features_extractor else inputs
        logits = self.action_net(remember(self.mlp_extractor.forward_actor(for_actor)))
        return logits, self.value_net(self.mlp_extractor.forward_critic(for_critic))

    # SB3's ways of asking a policy

    def _distribution(self, logits: Tensor, masks: Any) -> MaskableDistribution:
        distribution = self.action_dist.proba_distribution(action_logits=logits)
        if masks is not None:
            distribution.apply_masking(masks)
        return distribution

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        return self._distribution(self.outputs(obs)[0], action_masks)

    def predict_values(self, obs: Any) -> Tensor:
        return self.outputs(obs)[1][:, None]

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logits, values = self.outputs(obs)
        distribution = self._distribution(logits, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, values[:, None], distribution.log_prob(actions)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        logits, values = self.outputs(obs)
        distribution = self._distribution(logits, action_masks)
        return values[:, None], distribution.log_prob(actions), distribution.entropy()

    @torch.no_grad()
    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """With a memory, `state` is one seat's for each row, as with `RecurrentPPO`.

        Given `episode_start` and no state, it goes on from the last that it returned, because
        sb3-contrib's `evaluate_policy` drops the state when it uses masks.
        """
        if not self.state_size:
            return super().predict(observation, state, episode_start, deterministic, action_masks)
        self.set_training_mode(False)
        seen: Any
        seen, is_batch = self.obs_to_tensor(observation)
        if state is None and episode_start is not None and len(self._last_states) == len(seen):
            state = (self._last_states,)
        states = np.zeros((len(seen), self.state_size)) if state is None else state[0]
        starts = np.zeros(len(seen)) if episode_start is None else episode_start
        past = Past(
            torch.tensor(states, dtype=torch.float32, device=self.device)[:, None],
            torch.zeros((1, len(seen)), dtype=torch.long, device=self.device),
            torch.tensor(starts, dtype=torch.bool, device=self.device).reshape(1, -1),
        )
        distribution = self._distribution(self.outputs(seen, past)[0], action_masks)
        actions = distribution.get_actions(deterministic).cpu().numpy()
        self._last_states = past.states[:, 0].cpu().numpy()
        return actions if is_batch else actions.squeeze(0), (self._last_states.copy(),)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("architecture", "state_size", "encoding")}
        own |= {"network": self._factory, "critic": self._critic_sees}
        return super()._get_constructor_parameters() | own
