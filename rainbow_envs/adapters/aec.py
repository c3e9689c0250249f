"""Any game as a PettingZoo AEC environment."""

from typing import Any

from pettingzoo import AECEnv

from rainbow_envs.adapters.multi_agent import MultiAgentEnv
from rainbow_envs.core.game import checked_action, engine_of
from rainbow_envs.core.record import PLAYING, TERMINATED, Array
from rainbow_envs.support.errors import IllegalMoveError, ResetNeededError


class RainbowAECEnv(MultiAgentEnv, AECEnv):  # type: ignore[misc]
    """The PettingZoo AEC environment that a game's `env` and `raw_env` return.

    In a simultaneous game, seats choose in order and unseen, and the last choice plays the tick.
    """

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal a new game."""
        self._start(seed, options)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = self._infos()
        self.agent_selection = self._selected()
        self._skip_agent_selection = None
        self._chosen: list[int] = []
        self._num_actors = self.game_spec.num_actors(self.options)
        self._had_news = False

    def _selected(self) -> str:
        """The agent that a new game begins with."""
        return self.possible_agents[self._player]

    def observe(self, agent: str) -> dict[str, Array]:
        """A dict with one agent's `observation` and `action_mask`."""
        seen = engine_of(self.game).observe(self._seat_of(agent))
        if self._status != PLAYING:  # the game itself goes on after a forfeit
            seen["action_mask"][:] = 0
        return seen

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The observation, reward, termination, truncation and info of the agent to act.

        Args:
            observe: With `False`, the observation is `None`, which saves making it.
        """
        if not self.agents:
            raise ResetNeededError("no game is in progress: call reset()")
        agent = self.agent_selection
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        """Yield the agent to act, until the game is over and every agent has left.

        Args:
            max_iter: The most steps to yield.
        """
        if self._game is None:
            raise ResetNeededError("call reset() before agent_iter()")
        return super().agent_iter(max_iter)

    def step(self, action: Any) -> None:
        """Play the action of `agent_selection`.

        Args:
            action: The number of an action, or `None` once the game is over.
        """
        if not self.agents:
            raise ResetNeededError("no game is in progress: call reset()")
        if action is None and self._has_left(self.agent_selection):
            self._was_dead_step(None)
            return
        if self._status != PLAYING:
            raise IllegalMoveError("the game is over: step each agent with None, then reset()")

        chosen = [*self._chosen, checked_action(action, self.encoding.num_actions)]
        if len(chosen) < self._num_actors:
            self._hold(chosen)
            return
        rewards = self._play(chosen)
        self._chosen = []
        self._cumulative_rewards[self.agent_selection] = 0.0
        self.agent_selection = self.possible_agents[self._player]
        # Most steps pay nothing and change no info, and rebuilding the dicts would dominate them.
        has_news = any(rewards) or bool(self._offenders)
        if has_news or self._had_news:
            self.rewards = dict(zip(self.agents, rewards, strict=True))
            self._accumulate_rewards()
            self.infos = self._infos()
        self._had_news = has_news
        if self._status != PLAYING:
            ended = self.terminations if self._status == TERMINATED else self.truncations
            ended.update(dict.fromkeys(self.agents, True))

    def _has_left(self, agent: str) -> bool:
        """Read from the flags, because a wrapper ends an episode by setting them."""
        return self.terminations[agent] or self.truncations[agent]

    def _hold(self, chosen: list[int]) -> None:
        seat = self._seats[self.agent_selection]
        # A strict env must refuse now, while this seat can still choose again.
        if self._is_strict and not self.game.observe(seat)["action_mask"][chosen[-1]]:
            self._object_to(seat, chosen[-1])
        self._chosen = chosen
        self._cumulative_rewards[self.agent_selection] = 0.0
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self.agent_selection = self.possible_agents[seat + 1]
