"""The features extractor of an "mlp" network."""

from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor

from rainbow_training.torch_modules.architectures import input_scale


class Scaled(BaseFeaturesExtractor):
    """An "mlp" network's `input_scale`. Export folds it into the first layer."""

    def __init__(self, observation_space: spaces.Box) -> None:
        super().__init__(observation_space, observation_space.shape[0])
        self.scale: Tensor
        self.register_buffer("scale", input_scale(observation_space.high), persistent=False)

    def forward(self, observations: Tensor) -> Tensor:
        return observations * self.scale
