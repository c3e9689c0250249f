"""Train a response to each held-out partner of suite 3, for `references.py`.

    python tests/benchmarks/responses.py FOLDER [PARTNER...]

This is the one use of held-out players in training. The responses are measured, and never shipped.
"""

import argparse
from pathlib import Path

import numpy as np

from rainbow_agents import load_policy
from rainbow_agents.benchmarks.definitions import SUITES
from rainbow_agents.celestial_rainbows.lookahead import Lookahead
from rainbow_agents.celestial_rainbows.valuation import earned
from rainbow_agents.loading import pool_entries
from rainbow_agents.networks.repeats import without_repeats
from rainbow_agents.policies.held_out import HELD_OUT_3
from rainbow_agents.policies.translation import unwrapped
from rainbow_agents.reports.tables import short_name
from rainbow_envs.celestial_rainbows_v0 import SPEC
from rainbow_envs.core.batch import records_of
from rainbow_envs.core.record import PLAYING

CONFIG = Path(__file__).with_name("response.toml")
OPTIONS = SUITES[3].options(SPEC, 2)


class KnowingSearch(Lookahead):
    """`NAME@N`, but its worlds are played on with the true partner, until its own next turn.

    Its critic has seen only its own turns. It knows the partner's policy, and not its cards.
    """

    def __init__(self, response, partner, budget):
        own, theirs = (
            unwrapped(load_policy(name, SPEC.id, **OPTIONS.to_dict()))
            for name in (response, partner)
        )
        assert own.label.encoding.observation.size == theirs.label.encoding.observation.size
        super().__init__(SPEC, OPTIONS, budget, own)
        self._partner = theirs.scorer

    def _worths(self, states, recalled, actions, seeds):
        played = records_of(worlds := self._sampled(states, seeds))
        seats, last_turns = played["player"].copy(), played["turn"] + OPTIONS.num_players
        actions, to_come = actions.repeat(self._worlds), np.zeros(len(played))
        goes_on = np.ones(len(played), bool)
        while goes_on.any():
            step = worlds.step(actions, where=goes_on)
            is_asked, is_own = goes_on & (played["status"] == PLAYING), step.player == seats
            goes_on = is_asked & (played["turn"] < last_turns)
            for scorer, is_its in ((self._scorer, is_own), (self._partner, ~is_own)):
                if len(rows := np.flatnonzero(is_asked & is_its)):
                    kept, which = without_repeats(step.observation, step.action_mask, rows)
                    seen, masks = step.observation[kept], step.action_mask[kept]
                    logits, values = scorer.with_critic(seen, masks, np.zeros((len(kept), 0)))
                    actions[rows] = np.where(masks, logits, -np.inf).argmax(1)[which]
                    to_come[rows] = ~goes_on[rows] * values[which]
        return (earned(played, seats, self._reward) + to_come).reshape(seeds.shape).mean(1)


def train_beside(partner, folder, config_file=CONFIG):
    from rainbow_training.runs.configuring import make_config
    from rainbow_training.runs.folder import RunFolder
    from rainbow_training.runs.participants import Participants
    from rainbow_training.runs.starting import Session

    config = make_config(SPEC.id, "quick", config_file, {"others": ["greedy"]})
    other, examiner = (load_policy(partner, SPEC.id, **config.options.to_dict()) for _ in range(2))
    participants = Participants.of(config)
    seats = {"others": [(other, 1.0)], "examiners": [(examiner, 1.0)]}  # past the guard
    participants.tables[:] = [table._replace(**seats) for table in participants.tables]
    return Session(config, participants, True, lambda _: False).begin(RunFolder(folder), False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("partners", nargs="*", metavar="PARTNER", help="all, unless told")
    args = parser.parse_args()
    for name in args.partners or map(short_name, pool_entries(SPEC, HELD_OUT_3)):
        print(train_beside(f"{HELD_OUT_3}/{name}", args.folder / name))
