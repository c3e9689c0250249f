"""A policy's moves in games that follow stored moves, so that one change does not cascade."""

import numpy as np

from rainbow_agents import evaluate

TRAITS = (
    *("memory_size", "wants_observation", "wants_views"),
    *("wants_history", "wants_games", "cheats"),
)


class Follower:
    """Asks a policy for its first `limit` moves, and plays the stored ones, if there are any."""

    def __init__(self, policy, limit, stored):
        self.policy, self.limit, self.stored, self.answers = policy, limit, stored, []
        vars(self).update({key: getattr(policy, key) for key in TRAITS if hasattr(policy, key)})

    def __call__(self, seen, masks, *memory):
        done = len(self.answers)
        if done >= self.limit:
            return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)
        if hasattr(self.policy, "seed"):  # a search that rounds otherwise may draw more numbers
            self.policy.seed(done)
        answers = np.asarray(self.policy(seen, masks, *memory)).tolist()
        self.answers += answers
        return np.array(answers if self.stored is None else self.stored[done : done + len(masks)])


def moves_of(policy, game, *, games, limit, stored=None, **table):
    follower = Follower(policy, limit, stored)
    evaluate(game, follower, games=games, rotate=False, workers=1, **table)
    return follower.answers


def differing(moves, stored):
    return sum(one != other for one, other in zip(moves, stored, strict=True))
