"""Ratings from the payoffs of a round robin."""

from dataclasses import replace

import numpy as np

from rainbow_agents.evaluation.figures import Figure
from rainbow_agents.evaluation.results import Result, figure_of
from rainbow_agents.evaluation.statistics import bradley_terry, by_deal


def rated(matrix: list[list[Result]], players: int) -> list[list[Result]]:
    """The matrix, with each row's rating in its cells."""
    ratings = _ratings(matrix, players)
    return [
        [replace(cell, rating=ratings.get(index)) for cell in row]
        for index, row in enumerate(matrix)
    ]


def _ratings(matrix: list[list[Result]], players: int) -> dict[int, Figure]:
    """By row, for the policies that finished a game with another."""
    has_finished = np.array([[cell.truncations < cell.games for cell in row] for row in matrix])
    np.fill_diagonal(has_finished, False)
    field = np.flatnonzero((has_finished | has_finished.T).any(axis=1)).tolist()
    if not field:
        return {}
    rows = [[matrix[one][table] for table in field] for one in field]
    # A game with no winner pays every seat 0, as does winning one game in `players`.
    won = np.array([[cell.scores + cell.undecided / players for cell in row] for row in rows])
    estimates = bradley_terry(by_deal(won, players), by_deal(1 - won, players), players)
    return {
        index: figure_of(row, estimate, against=None)
        for index, row, estimate in zip(field, rows, estimates, strict=True)
    }
