"""Temporal-difference learning of the afterstate values. Threads play while the network learns."""

import copy
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import get_device
from torch import nn

from rainbow_agents.celestial_rainbows.afterstates import CHEATING, EDITS, FAIR, Choices
from rainbow_agents.networks.weights import Network
from rainbow_envs.celestial_rainbows.game import SPEC
from rainbow_envs.celestial_rainbows.options import Options
from rainbow_envs.core.house_rules import check_house_rules, house_rules
from rainbow_envs.core.layout import Layout
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.support.checks import number
from rainbow_envs.support.errors import InputError
from rainbow_training.champions.celestial_rainbows_v0.self_play import (
    UNFINISHED,
    SelfPlay,
    Steps,
    value_targets,
)
from rainbow_training.champions.fitting import descend, seeded
from rainbow_training.champions.job import Job, value_network_of
from rainbow_training.errors import DivergedError
from rainbow_training.torch_modules.global_state import check_device
from rainbow_training.torch_modules.layers import layers_of

HIDDEN = (384, 256, 256)
STEPS_PER_ROUND = 16
REPORT_SECONDS = 20


@dataclass(frozen=True)
class Settings:
    """Each pair is a value at the start and at the end, with a straight line between."""

    minutes: float
    device: str
    threads: int
    games_per_thread: int
    batch_size: int
    learning_rate: tuple[float, float]
    noise: tuple[float, float]
    karma_bonus: tuple[float, float]
    decay: float
    cheating: bool

    def __post_init__(self) -> None:
        check_device(self.device)
        number(self.minutes, "--minutes", 0.001, 1e6)
        number(self.decay, "--decay", 0, 1)
        for end in range(2):
            number(self.learning_rate[end], "--learning-rate", 0, 1)
            number(self.noise[end], "--noise", 0, 100)
            number(self.karma_bonus[end], "--karma-bonus", -1000, 1000)


class ValueNet(nn.Module):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self._described = layout.describe()
        # Tensor cores want widths that are multiples of 16.
        self.padding = -layout.size % 16
        sizes = (layout.size + self.padding, *HIDDEN, 1)
        self.layers: Any = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        scale = np.pad(np.minimum(1, 3 / layout.high), (0, self.padding), constant_values=1)
        self.scale: torch.Tensor
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """`features` are already padded."""
        first, *rest = self.layers
        values = nn.functional.linear(features, first.weight * self.scale, first.bias)
        for layer in rest:
            values = layer(values.relu_())
        return values[:, 0]

    def padded(self, features: Array) -> torch.Tensor:
        tensor = torch.from_numpy(features).to(self.scale.device)
        return nn.functional.pad(tensor, (0, self.padding))

    @torch.no_grad()
    def value_of(self, choices: Choices) -> Array:
        table_of, edits = (torch.from_numpy(array).to(self.scale.device) for array in choices[2:4])
        features = self.padded(choices.tables).to(self.scale.dtype).index_select(0, table_of)
        signs = (torch.arange(EDITS, device=edits.device) >= EDITS // 2) * 2 - 1
        features.scatter_add_(1, edits.long(), signs.to(features.dtype).expand(edits.shape))
        features[:, 0] = 0
        return np.asarray(self(features).float().cpu().numpy())

    def to_layers(self) -> list[tuple[Array, Array]]:
        (weight, bias), *rest = layers_of(self.layers, spread=1 / self.scale)
        return [(weight[: len(weight) - self.padding], bias), *rest]

    @torch.no_grad()
    def start_from(self, network: Network) -> None:
        """Inputs that `network` lacks, such as the oracle's, start with no effect."""
        widths = tuple(len(bias) for _, bias in network.layers)
        if widths != (*HIDDEN, 1) or network.layout not in (FAIR.describe(), self._described):
            raise InputError("--start takes this game's champion, or with --cheating its oracle")
        for layer, (weight, bias) in zip(self.layers, network.layers, strict=True):
            layer.weight.zero_()[:, : len(weight)] = torch.from_numpy(weight.T)
            layer.bias.copy_(torch.from_numpy(bias))
        self.layers[0].weight /= self.scale


def train_values(job: Job, settings: Settings) -> None:
    """Train for `settings.minutes`, and save the network with each report."""
    with seeded(job.seed, settings.device), ExitStack() as restoring:
        restoring.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("high")
        _train(job, settings)


def _train(job: Job, settings: Settings) -> None:
    layout = CHEATING if settings.cheating else FAIR
    learner = ValueNet(layout)
    if job.start:
        check_house_rules(job.start.house_rules, SPEC, Options(), "--start")
        learner.start_from(job.start)
    learner.to(get_device(settings.device))
    on_gpu = learner.scale.is_cuda
    actor = copy.deepcopy(learner).to(torch.float16 if on_gpu else torch.float32)
    optimizer = torch.optim.Adam(learner.parameters(), fused=True)
    teams = [
        SelfPlay(settings.games_per_thread, layout, derive_seed("champion", job.seed, team))
        for team in range(settings.threads)
    ]
    rounds = [team.play(actor.value_of, 2, 1.0, 0.0) for team in teams]  # compiles, off the clock

    scores: dict[str, list[float]] = defaultdict(list)
    began = reported = time.monotonic()
    progress, moves = 0.0, 0
    with ThreadPoolExecutor(settings.threads) as pool:
        while progress < 1:
            rate, noise, bonus = (
                first + (last - first) * progress
                for first, last in (settings.learning_rate, settings.noise, settings.karma_bonus)
            )
            actor.load_state_dict(learner.state_dict())
            playing = [
                pool.submit(team.play, actor.value_of, STEPS_PER_ROUND, noise, bonus)
                for team in teams
            ]
            loss = _learn(learner, optimizer, rounds, settings, rate)
            rounds = [future.result() for future in playing]
            if not np.isfinite(loss):
                raise DivergedError(
                    f"training diverged after {moves:,} moves, and nothing since the last report "
                    "was saved; lower --learning-rate"
                )
            moves += sum(steps.score.size for steps in rounds)
            _note_scores(scores, teams, rounds)

            progress = min((time.monotonic() - began) / (60 * settings.minutes), 1)
            if progress >= 1 or time.monotonic() - reported > REPORT_SECONDS:
                reported = time.monotonic()
                means = ", ".join(f"{k} {np.mean(v):.2f}" for k, v in sorted(scores.items()))
                job.report(f"{progress:4.0%} {moves:,} moves, loss {loss:.4f}; rainbows: {means}")
                scores.clear()
                network = value_network_of(learner.to_layers(), SPEC, layout, moves=moves)
                job.save(replace(network, house_rules=house_rules(SPEC, Options())))


def _learn(
    net: ValueNet, optimizer: torch.optim.Adam, rounds: list[Steps], settings: Settings, rate: float
) -> float:
    features = torch.cat([net.padded(steps.features[:-1]).flatten(0, 1) for steps in rounds])
    wanted = np.concatenate([value_targets(steps, settings.decay).ravel() for steps in rounds])
    targets = torch.from_numpy(wanted).to(features.device)
    for rows in torch.randperm(len(targets), device=features.device).split(settings.batch_size):
        loss = nn.functional.mse_loss(net(features[rows].float()), targets[rows])
        descend(optimizer, loss, rate)
    return loss.item()


def _note_scores(
    scores: dict[str, list[float]], teams: Sequence[SelfPlay], rounds: Sequence[Steps]
) -> None:
    for team, steps in zip(teams, rounds, strict=True):
        for step, game in np.argwhere(steps.score != UNFINISHED).tolist():
            options = team.options[game]
            if options.hand_size == 2 and options.num_players in (2, 4, 8):
                name = f"{options.num_players} {options.magic_powers}"
                scores[name].append(steps.score[step, game])
