"""Policy iteration: the expert learns which of its two best moves wins more often when tried.

Trying both from one position, with the same luck, is far less noisy than a policy gradient. The
tries are short, so a judge that learns alongside says who would have won.
"""

import numpy as np
import torch

from rainbow_agents.bunny_bop.v1.search import Search
from rainbow_agents.bunny_bop.win_chances import GREEDY, TRAINED, V1_FACTS
from rainbow_agents.networks.compiled import Layers, packed
from rainbow_agents.networks.weights import Network
from rainbow_envs.bunny_bop_v1 import SPEC
from rainbow_envs.core.record import MAX_PLAYERS, Array
from rainbow_envs.core.rng import derive_seed
from rainbow_training.champions.bunny_bop_judge import JudgeNet, log_chances
from rainbow_training.champions.bunny_bop_v1.habits import (
    SCRIPTED_STYLES,
    count_choices,
    habits_from,
)
from rainbow_training.champions.bunny_bop_v1.network import ExpertNet
from rainbow_training.champions.bunny_bop_v1.practice import OPTIONS, UNDECIDED, Practice
from rainbow_training.champions.bunny_bop_v1.pupil import TEMPERATURE, Pupil, regrets
from rainbow_training.champions.fitting import descend, seeded
from rainbow_training.champions.job import Job, value_network_of

ENCODING = SPEC.encoding(OPTIONS)
GAMES_FOR_HABITS = 3000
WARM_UP = 100  # ticks
REFRESH = 50  # ticks between updates of the habits and the judge that the tries use
REPORTS = 10

DOUBT, LEAST_DOUBT = 0.5, 0.04
BATCH_SIZE = 768  # tries
LEARNING_RATE = 0.003

JUDGE_WIDTH = 48
JUDGE_TICKS = 8  # between a table and the one that it learns from
JUDGE_LEARNING_RATE = 0.003


class JudgeInTraining:
    """Temporal-difference learning, on a few of the games in each tick."""

    def __init__(self, practice: Practice, judged_as: Array) -> None:
        self._practice, self._judged_as = practice, judged_as
        self._games = np.arange(len(practice.seated))
        self._earlier = practice.facts(self._games, judged_as)
        practice.take_winners(self._games)
        self.net = JudgeNet(torch.from_numpy(self._earlier[practice.seated]), JUDGE_WIDTH)
        self.net.spread.clamp_(min=0.1)
        self._optimizer = torch.optim.Adam(self.net.parameters(), fused=True)

    def _log_chances(self, facts: Array, seated: Array) -> torch.Tensor:
        scores = self.net.scores(torch.from_numpy(facts[seated]))
        table = torch.full(seated.shape, -1e4).masked_scatter(torch.from_numpy(seated), scores)
        return log_chances(table)

    def learn(self, tick: int, rate: float) -> None:
        games = self._games[tick % JUDGE_TICKS :: JUDGE_TICKS]
        seated, winners = self._practice.seated[games], self._practice.take_winners(games)
        facts, ended = self._practice.facts(games, self._judged_as), winners != UNDECIDED
        with torch.no_grad():
            targets = self._log_chances(facts, seated).exp().numpy()
        targets[ended] = np.eye(MAX_PLAYERS + 1)[winners[ended]]
        guesses = self._log_chances(self._earlier[games], seated)
        descend(self._optimizer, -(guesses * torch.from_numpy(targets)).sum(dim=1).mean(), rate)
        self._earlier[games] = facts

    def network(self) -> Network:
        return value_network_of(self.net.to_layers(), SPEC, V1_FACTS)


class ExpertInTraining(Pupil):
    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(ENCODING, rng, DOUBT, LEAST_DOUBT)
        self.net = ExpertNet(ENCODING)
        self._optimizer = torch.optim.Adam(self.net.parameters(), fused=True)

    def scores(self, seen: Array) -> Array:
        with torch.no_grad():
            return np.asarray(self.net(seen))

    def learn(self, rate: float) -> None:
        tries = self.recall(BATCH_SIZE)
        descend(self._optimizer, regrets(self.net(tries.seen), tries).mean(), rate)

    def network(self) -> Network:
        layers, layout = self.net.to_layers(1 / TEMPERATURE), ENCODING.observation.describe()
        return Network(layers, "policy", SPEC.id, OPTIONS.to_dict(), layout, temperature=1.0)


def train_expert(job: Job, ticks: int) -> None:
    """The expert and the judge are saved with each report."""
    with seeded(job.seed):
        rng = np.random.default_rng(derive_seed("expert", job.seed))
        counts = count_choices([*SCRIPTED_STYLES, "heuristic"], GAMES_FOR_HABITS, job.seed)
        own_style = len(SCRIPTED_STYLES)
        judged_as = np.array([GREEDY] * own_style + [TRAINED])
        practice, expert = Practice(own_style, rng), ExpertInTraining(rng)
        unjudged: Layers = (np.zeros((V1_FACTS.size + 1, 8), np.float32),) * 3
        search = Search.using(habits_from(counts), own_style, judged_as, unjudged)
        for _ in range(WARM_UP):
            practice.play(np.zeros(0, np.int64), search, counts[own_style])
        judge = JudgeInTraining(practice, judged_as)
        for tick in range(ticks):
            if tick % REFRESH == 0:
                habits = search.habits
                habits[:, :, own_style:] = habits_from(counts[own_style:])
                search = Search.using(habits, own_style, judged_as, packed(judge.network()))
                counts[own_style] *= 0.8
            left = 1 - tick / ticks
            expert.play(practice, search, counts[own_style])
            expert.learn(LEARNING_RATE * left)
            judge.learn(tick, JUDGE_LEARNING_RATE * left**2)
            if (tick + 1) * REPORTS // ticks > tick * REPORTS // ticks:
                job.save(expert.network(), judge.network())
                job.report(f"tick {tick + 1:,} of {ticks:,}: {expert.tries:,} pairs of moves tried")
