"""Playing a batch while noting each policy's probabilities and values, for a dataset."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from rainbow_agents.analysis.analyze import SELF_PLAY, Panel
from rainbow_agents.analysis.moves import Analyst
from rainbow_agents.analysis.positions import Position, asked
from rainbow_envs.core.batch import Step, records_of
from rainbow_envs.core.game import dealt_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.assessment import Assessment, can_assess
from rainbow_envs.seating.mixture import Mixture
from rainbow_envs.seating.policy import Policy
from rainbow_envs.seating.tables import Tables


class Annotator:
    """For tables that seat these policies, in this order."""

    def __init__(self, policies: Sequence[Policy], spec: GameSpec, options: BaseOptions) -> None:
        against = SELF_PLAY if len(policies) == 1 else None
        # Calibrating plays games, which must not disturb the draws of those that are recorded.
        self._analysts = [Panel(each, spec, options, against).analysts for each in policies]
        start = dealt_game(spec, options, 0)
        for analyst in chain(*self._analysts):
            if can_assess(analyst.policy):
                analyst.analyze([Position(start, start.actors[0])], seed=0)

    def choose(self, tables: Tables, step: Step, where: Array) -> tuple[Array, dict[str, Array]]:
        """What `Tables.choose` gives, and columns with a row for each actor in those games."""
        acting = tables.acting_seats(step)
        games, actors = np.broadcast_to(where[:, None], acting.shape).nonzero()
        seats, actions = acting[games, actors], np.zeros(acting.shape, np.int64)
        by_action = np.zeros((2, len(games), tables.batch.encoding.num_actions), np.float32)
        (probabilities, action_values), value = by_action, np.zeros(len(games), np.float32)
        for index, seated in enumerate(tables.seated):
            if not len(rows := np.flatnonzero(tables.seating[games, seats] == index)):
                continue
            found = seated.assess(*asked(tables.batch, step, games[rows], seats[rows]))
            actions[games[rows], actors[rows]] = found.actions
            probabilities[rows], members = found.probabilities, np.zeros(len(rows))
            if isinstance(seated.policy, Mixture):
                members = seated.memory[games[rows], seats[rows], 0] - 1
            for member, analyst in enumerate(self._analysts[index]):
                if len(own := rows[is_own := members == member]):
                    states = records_of(tables.batch)[games[own]]
                    part = Assessment(*(array[is_own] for array in found))
                    action_values[own], value[own] = _values(analyst, states, seats[own], part)
        columns = {"probabilities": probabilities, "value": value, "action_values": action_values}
        return actions, columns


def _values(
    analyst: Analyst, states: Array, seats: Array, found: Assessment
) -> tuple[Array, Array]:
    """Of each action, and of the position."""
    by_action = analyst.values_of(states, seats, found)
    if analyst.has_critic(found):
        return by_action, analyst.critic.of_positions(states, seats, found.critic)
    return by_action, by_action[np.arange(len(seats)), found.actions]
