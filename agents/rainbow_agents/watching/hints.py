"""Hints from a policy, and its review of a person's game."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

from rainbow_agents.analysis.analyze import SELF_PLAY
from rainbow_agents.analysis.regret import Judge
from rainbow_agents.loading import label, load_policy
from rainbow_agents.watching.live_game import Decision, LiveGame, move_of
from rainbow_envs import InputError, Policy
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.assessment import can_assess
from rainbow_envs.seating.policy import Pool
from rainbow_envs.seating.wanted import history_wanted

DEFAULT_ADVISER = "champion"


def best_move(policy: Policy, game: BaseGame[Any, Any], seat: int) -> str:
    """The move that a policy would make in this seat, seeing only what the seat sees."""
    trial = LiveGame(game, [policy if s == seat else None for s in range(game.num_players)], ())
    trial.advance()
    return move_of(trial.game, seat)


class Adviser:
    """A named policy is checked at once. The default one is loaded only if somebody asks."""

    def __init__(self, name: str | None, spec: GameSpec, options: BaseOptions) -> None:
        self._name, self._spec, self._options = name or DEFAULT_ADVISER, spec, options
        self._wants_history = name is not None and history_wanted(self._policy, options)

    @cached_property
    def _policy(self) -> Policy:
        policy = load_policy(self._name, self._spec.id, **self._options.to_dict())
        if isinstance(policy, Pool):
            raise policy.refusal()
        return policy

    @property
    def name(self) -> str:
        return label(self._name, self._policy)

    def watch(self, live: LiveGame) -> None:
        """Call this before the first move of a game that it will advise on."""
        if self._wants_history:
            live.keep_history()

    def advise(self, game: BaseGame[Any, Any], seat: int) -> str:
        return best_move(self._policy, game, seat)

    @cached_property
    def _judge(self) -> Judge | None:
        with suppress(InputError):  # it gives no values
            if can_assess(self._policy):
                return Judge(self._policy, self._spec, self._options, SELF_PLAY)
        return None

    def regret(self, decision: Decision) -> float | None:
        """How much expected score the move gave away, if the policy values moves."""
        return self._judge.regret(*decision) if self._judge else None

    def review(self, decisions: Iterable[Decision]) -> list[tuple[Decision, str]]:
        """Each decision that left a choice, with the move that the policy would have made."""
        return [
            (decision, self.advise(decision.game, decision.seat))
            for decision in decisions
            if decision.game.observe(decision.seat)["action_mask"].sum() > 1
        ]
