"""Any game as a PettingZoo Parallel environment."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import ParallelEnv

from rainbow_envs.adapters.multi_agent import MultiAgentEnv
from rainbow_envs.core.game import checked_action, engine_of
from rainbow_envs.core.record import PLAYING, TERMINATED, TRUNCATED, Array
from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import IllegalMoveError, ResetNeededError

Observations = dict[str, dict[str, Array]]
Infos = dict[str, dict[str, Any]]


class RainbowParallelEnv(MultiAgentEnv, ParallelEnv):  # type: ignore[misc]
    """The PettingZoo Parallel environment that a game's `parallel_env` returns.

    In a turn-based game, a waiting seat's action is ignored, and may be left out. Its mask allows
    the idle action alone, because an empty mask breaks masked softmax.
    """

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Deal a new game, and return the observations and the infos by agent."""
        self._start(seed, options)
        return self._report()

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play one step. Return the observations, rewards, terminations, truncations and infos.

        Args:
            actions: The number of an action for each agent whose info has `active` set.
        """
        if not self.agents:
            raise ResetNeededError("no game is in progress: call reset()")
        rewards = self._play(self._checked(actions))
        observations, infos = self._report()
        agents = self.possible_agents
        if self._status != PLAYING:
            self.agents = []
        return (
            observations,
            dict(zip(agents, rewards, strict=True)),
            dict.fromkeys(agents, self._status == TERMINATED),
            dict.fromkeys(agents, self._status == TRUNCATED),
            infos,
        )

    def _checked(self, actions: Mapping[str, Any]) -> list[int]:
        if not isinstance(actions, Mapping):
            raise IllegalMoveError(f"actions must be a dict by agent, not {shown(actions)}")
        by_seat = {
            self._seat_of(agent): checked_action(action, self.encoding.num_actions)
            for agent, action in actions.items()
            if action is not None
        }
        actors = self.game.actors
        for seat in actors:
            if seat not in by_seat:
                raise IllegalMoveError(f"{self.possible_agents[seat]} must act, and has no action")
        return [by_seat[seat] for seat in actors]

    def _report(self) -> tuple[Observations, Infos]:
        engine = engine_of(self.game)
        observations = {agent: engine.observe(seat) for agent, seat in self._seats.items()}
        infos = self._infos()
        actors = self.game.actors if self._status == PLAYING else ()
        for agent, seat in self._seats.items():
            infos[agent]["active"] = seat in actors
            if seat not in actors:
                observations[agent]["action_mask"][:] = 0
                observations[agent]["action_mask"][self._idle_action] = 1
        return observations, infos
