"""The expert's policy iteration, for a network that `rainbow train` began.

The shipped judge and habits stay as they are. The value head learns what the tries found.
"""

from dataclasses import replace

import numpy as np
import torch

from rainbow_agents.bunny_bop.v1.champion import known_styles
from rainbow_agents.bunny_bop.v1.search import Search
from rainbow_agents.networks.compiled import packed
from rainbow_agents.networks.weights import Network, shipped_file
from rainbow_agents.policies.label import Label
from rainbow_envs.bunny_bop_v1 import SPEC
from rainbow_envs.core.record import MAX_PLAYERS, Array
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.support.errors import InputError
from rainbow_training.champions.bunny_bop_v1.practice import OPTIONS, Practice, Tables
from rainbow_training.champions.bunny_bop_v1.pupil import TEMPERATURE, Pupil, regrets
from rainbow_training.champions.fitting import seeded
from rainbow_training.champions.job import Job
from rainbow_training.ppo.optimizers import MuonAndAdam
from rainbow_training.ppo.passes import ROWS_IN_CACHE
from rainbow_training.runs.warm_start import network_named, settings_of
from rainbow_training.torch_modules.architectures import MODULES
from rainbow_training.torch_modules.cpu_layers import cpu_forwards, using

TABLES: Tables = (
    ({"num_players": 2}, 40, 50, 15),
    ({"num_players": 2, "wild_cards": True}, 4, 4, 2),
    ({"num_players": 3}, 30, 20, 2),
    ({"num_players": 4}, 660, 320, 10),
    ({"num_players": 4, "wild_cards": True}, 16, 8, 1),
    ({"num_players": 4, "cards_per_color": 1}, 6, 4, 1),
    ({"num_players": 4, "cards_per_color": 6, "reshuffle": True}, 8, 4, 1),
    *(({"num_players": players}, 30, 10, 1) for players in (5, 6, 7, 8)),
)
WARM_UP = 100  # ticks
REPORTS = 10

USUAL_GAP = 0.6  # between the scores of the best two moves, once they are trained
DOUBT, LEAST_DOUBT = 1.0, 0.1
TICKS_A_STEP, SLICES_A_STEP = 3, 2
LEARNING_RATE, MUON_RATIO = 0.0015, 5.0
VALUE_WEIGHT = 0.3


def start_named(name: str) -> Network:
    network = network_named(name, SPEC, OPTIONS)
    own = Label.of(network).options.to_dict()
    is_plain = network.architecture in MODULES and not network.state_size and not own.get("history")
    is_usual = own["memory"] and own.get("patience") == OPTIONS.patience
    if not (is_plain and is_usual and (own.get("pad_to") or own["num_players"]) == MAX_PLAYERS):
        raise InputError(
            f'{name} cannot be improved this way; train a "forecast" or "shared" network with '
            "pad_to=8, the usual patience and memory, no history, and recurrent=false"
        )
    return network


def _transposed(name: str, part: Array) -> Array:
    """Between torch's order of a weight's axes and a file's."""
    return part.T.copy() if name.endswith(".weight") else part.copy()


class AceInTraining(Pupil):
    def __init__(self, start: Network, rng: np.random.Generator) -> None:
        super().__init__(Label.of(start).encoding, rng, DOUBT, LEAST_DOUBT)
        self._start = start
        self.net = MODULES[start.architecture](self.encoding, settings_of(start)["hidden"])
        parts = {name: torch.tensor(_transposed(name, part)) for name, part in start.parts.items()}
        self.net.load_state_dict(parts)
        self._optimizer = MuonAndAdam(self.net.named_parameters(), 0, MUON_RATIO, fused=True)

    def scores(self, seen: Array) -> Array:
        slices = torch.from_numpy(seen).split(ROWS_IN_CACHE)
        with torch.no_grad():
            return torch.cat([self.net(rows.float())[0] for rows in slices]).numpy()

    def rescale(self, seen: Array, masks: Array) -> None:
        """A start's logits may be on any scale."""
        ranked = np.sort(np.where(masks, self.scores(seen), -np.inf)[masks.sum(axis=1) > 1])
        gap = float(np.median(ranked[:, -1] - ranked[:, -2]))
        for weight in self.net.get_submodule("logits").parameters():
            weight.detach().mul_(USUAL_GAP / max(gap, USUAL_GAP))

    def learn(self, rate: float) -> None:
        self._optimizer.zero_grad()
        for _ in range(SLICES_A_STEP):
            tries = self.recall(ROWS_IN_CACHE)
            scores, values = self.net(torch.from_numpy(tries.seen).float())
            players = np.count_nonzero(self.encoding.decode(tries.seen)["cards_left"], axis=1)
            rewards = torch.from_numpy((players * tries.chances - 1) / (players - 1)).float()
            errors = (values[:, 0] - rewards).square()
            (regrets(scores, tries) + VALUE_WEIGHT * errors).mean().backward()
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        self._optimizer.step()

    def network(self) -> Network:
        parts = {name: _transposed(name, x.numpy()) for name, x in self.net.state_dict().items()}
        for name in ("logits.weight", "logits.bias"):
            parts[name] /= TEMPERATURE
        options = self._start.options | {"reward": "win"}
        return replace(self._start, parts=parts, options=options, temperature=1.0, notes={})


def train_ace(job: Job, ticks: int) -> None:
    """The network is saved with each report."""
    assert job.start is not None
    with seeded(job.seed):
        rng = np.random.default_rng(derive_seed("ace", job.seed))
        habits, own_style, judged_as = known_styles()
        judge = packed(Network.load(shipped_file(SPEC, "champion")))
        search = Search.using(habits, own_style, judged_as, judge)
        counts = np.zeros(habits[:, :, own_style].shape)  # of its own habits, which nothing reads
        practice, ace = Practice(own_style, rng, TABLES), AceInTraining(job.start, rng)
        for _ in range(WARM_UP):
            practice.play(np.zeros(0, np.int64), search, counts)
        ace.rescale(*practice.observe(ace.encoding))
        with using(cpu_forwards(ace.net)):
            for tick in range(1, ticks + 1):
                ace.play(practice, search, counts)
                if tick % TICKS_A_STEP == 0:
                    ace.learn(LEARNING_RATE * min(tick / WARM_UP, 1 - tick / ticks))
                if tick * REPORTS // ticks > (tick - 1) * REPORTS // ticks:
                    job.save(ace.network())
                    job.report(f"tick {tick:,} of {ticks:,}: {ace.tries:,} pairs of moves tried")
