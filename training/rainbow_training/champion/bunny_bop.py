"""Fitting the Bunny Bop champion's judgement to who really won, in games of scripted players."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import optimize, special

from rainbow_agents.bunny_bop.outlook import FACTS, TITLE, write_facts
from rainbow_agents.names import load_policy
from rainbow_agents.network import Network
from rainbow_envs.bunny_bop.state import GAME_ID
from rainbow_envs.core.arrays import Array
from rainbow_envs.core.batch import Batch
from rainbow_envs.core.compiling import kernel
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.core.tables import Tables

TABLES = ((2, False), (4, False), (4, False), (4, True), (6, False))  # players, wild cards
SAMPLE_TICKS = 12


@kernel(TITLE)
def _write_all_facts(states: Array, out: Array) -> None:
    for game in range(len(states)):
        write_facts(states[game], out[game])


def sample_games(players: int, wild_cards: bool, games: int, seed: int) -> tuple[Array, Array]:
    """Facts `[sample, seat, fact]` from all through the games, and each sample's winner."""
    options: dict[str, Any] = {"num_players": players, "wild_cards": wild_cards}
    batch = Batch(GAME_ID, games, seed=seed, auto_reset=False, **options)
    tables = Tables(batch, [load_policy("heuristic", GAME_ID, **options)])
    facts, sampled_games = [], []
    step, tick = batch.reset(), 0
    while (playing := ~(step.terminated | step.truncated)).any():
        chosen = np.flatnonzero(playing & ((np.arange(games) + tick) % SAMPLE_TICKS == 0))
        facts.append(np.empty((len(chosen), players, FACTS.size), np.float32))
        _write_all_facts(batch._states[chosen], facts[-1])
        sampled_games.append(chosen)
        step, tick = batch.step(tables.choose(step, playing)), tick + 1
    scores = batch.scores[np.concatenate(sampled_games)]
    return np.concatenate(facts)[scores.any(axis=1)], scores[scores.any(axis=1)]


def train_values(out: Path, games: int, seed: int, notes: dict[str, Any]) -> float:
    """Fit by softmax regression, save the weights, and return the mean log loss."""
    samples = [
        sample_games(*table, games, derive_seed("champion", seed, index))
        for index, table in enumerate(TABLES)
    ]
    samples = [(facts - facts.mean(axis=1, keepdims=True), won) for facts, won in samples]
    rows = np.concatenate([facts.reshape(-1, FACTS.size) for facts, _ in samples])
    total = sum(len(won) for _, won in samples)
    # The facts overlap heavily, and the fit is quick only once they are decorrelated.
    covariance = np.cov(rows.T) + 1e-6 * np.eye(FACTS.size)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance)).T

    def loss(whitened: Array) -> tuple[float, Array]:
        weights = (whiten @ whitened).astype(np.float32)
        value, slope = 0.0, np.zeros(FACTS.size)
        for facts, won in samples:
            log_chances = special.log_softmax(facts @ weights, axis=1)
            value -= float((log_chances * won).sum(dtype=np.float64))
            slope += (np.exp(log_chances) - won).ravel() @ facts.reshape(-1, FACTS.size)
        return value / total, slope @ whiten / total

    fit = optimize.minimize(loss, np.zeros(FACTS.size), jac=True, method="L-BFGS-B")
    layer = (whiten @ fit.x).astype(np.float32)[:, None], np.zeros(1, np.float32)
    Network([layer], "value", GAME_ID, {}, FACTS.describe(), notes=notes).save(out)
    return float(fit.fun)
