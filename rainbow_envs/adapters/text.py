"""Any game as a PettingZoo AEC environment for language models."""

import string
import warnings
from typing import Any

import numpy as np
from gymnasium import spaces

from rainbow_envs.adapters.aec import RainbowAECEnv
from rainbow_envs.adapters.illegal import IllegalMoveWarning
from rainbow_envs.adapters.other_seats import OtherSeats, others_given
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.record import PLAYING, TERMINATED
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import from_agents
from rainbow_envs.support.checks import number, shown, whole_number
from rainbow_envs.support.errors import IllegalMoveError, InputError, ResetNeededError
from rainbow_envs.text.counts import ReplyCounts
from rainbow_envs.text.questions import DEFAULT_HISTORY, DEFAULT_RETRIES, MAX_RETRIES, Question

MAX_PROMPT_LENGTH = 1 << 16
MAX_PENALTY = 1000


class Prompt(str):
    """A string with the `dtype` that PettingZoo's `api_test` reads from every observation."""

    __slots__ = ()
    dtype = np.dtype(str)


class ReplySpace(spaces.Text):
    """Holds every string, since a model may write anything. The bounds only shape `sample`."""

    def __init__(self) -> None:
        super().__init__(max_length=32, min_length=0, charset=string.printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class RainbowTextEnv(RainbowAECEnv):
    """One step takes one reply. After a refused one, the same agent is asked again."""

    observation_spaces: dict[str, spaces.Space[Any]]
    action_spaces: dict[str, Any]

    refusal_penalty = regret_penalty = 0.0  # these three for a pickle that lacks them
    _judge: Any = None

    def __init__(
        self,
        spec: GameSpec,
        /,
        *,
        retries: int,
        refusal_penalty: float = 0.0,
        judge: Any = None,
        regret_penalty: float = 0.0,
        **settings: Any,
    ) -> None:
        super().__init__(spec, **settings)
        self.refusal_penalty = number(refusal_penalty, "refusal_penalty", 0, MAX_PENALTY)
        self.regret_penalty = number(regret_penalty, "regret_penalty", 0, MAX_PENALTY)
        if self.refusal_penalty and self._is_strict:
            raise InputError('on_illegal="raise" pays nothing for a refusal; drop refusal_penalty')
        if self.regret_penalty and judge is None:
            raise InputError('regret_penalty needs a judge, such as judge="champion"')
        if judge is not None:
            self._judge = from_agents("judge")(judge, spec, self.options)
        self.retries = whole_number(retries, "retries", 0, MAX_RETRIES)
        if self._is_strict and self.retries > DEFAULT_RETRIES:
            warnings.warn('retries has no effect with on_illegal="raise"', stacklevel=3)
        self.replies = ReplyCounts()  # of every seat, in all the games so far
        self.metadata["name"] = f"{spec.id}_text"
        self.metadata["is_parallelizable"] = spec.simultaneous and not self.retries
        self.observation_spaces = {
            agent: spaces.Text(MAX_PROMPT_LENGTH, charset=string.printable) for agent in self._seats
        }
        self.action_spaces = {agent: ReplySpace() for agent in self._seats}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        super().reset(seed, options)
        own_seed = None if self._next_seed is None else derive_seed("fallbacks", self._next_seed)
        self._fallback_rng = np.random.default_rng(own_seed)
        self._counts = dict.fromkeys(self.agents, ReplyCounts())
        self._refused: set[str] = set()  # the agents whose latest reply was
        self._regrets = dict.fromkeys(self.agents, 0.0)
        self._begin()
        self._pose_questions()
        self._update_infos()

    def observe(self, agent: str) -> Prompt:  # type: ignore[override]
        if self._game is None:
            raise ResetNeededError("call reset() before observe()")
        return Prompt(self._questions[self._seat_of(agent)].prompt())

    def step(self, action: Any) -> None:
        is_playing = self.agents and self._status == PLAYING
        if not is_playing or (action is None and self._has_left(self.agent_selection)):
            super().step(action)  # retires the agent, or raises
            return
        if not isinstance(action, str):
            raise IllegalMoveError(f"an action here is a reply, as a string, not {shown(action)}")
        agent = self.agent_selection
        question = self._questions[self._seats[agent]]
        if self._is_strict:
            question.read(action)
        move, counts = question.answer(action, self._fallback_rng)
        cost = self._cost(agent, move, counts)
        self._cumulative_rewards[agent] = 0.0
        self.rewards = dict.fromkeys(self.agents, 0.0)
        if move is not None:
            self._play_move(question.actions_for(move))
            self._pose_questions()
        self.rewards[agent] -= cost
        self._cumulative_rewards[agent] -= cost
        self._update_infos()
        if counts.fallbacks:
            warnings.warn(
                "A refused reply was replaced by a random legal move; env.replies counts these.",
                IllegalMoveWarning,
                stacklevel=2,
            )

    def _begin(self) -> None:
        """Whatever comes between the deal and the first question."""

    def _play_move(self, actions: list[int]) -> None:
        for action in actions:
            super().step(action)

    def _cost(self, agent: str, move: str | None, counts: ReplyCounts) -> float:
        """Note a reply, and give what is taken from its reward."""
        self._count(agent, counts)
        cost = self.refusal_penalty * (agent in self._refused)
        if self._judge is None:
            return cost
        regret = 0.0 if move is None else self._judge.regret(self.game, self._seats[agent], move)
        self._regrets[agent] = regret
        return cost + self.regret_penalty * regret

    def _count(self, agent: str, counts: ReplyCounts) -> None:
        self.replies += counts
        self._counts[agent] += counts
        self._refused.discard(agent)
        if counts.unreadable or counts.illegal:
            self._refused.add(agent)

    def _pose_questions(self) -> None:
        self._questions = [
            Question(self.game, seat, self.options.history, self.retries)
            for seat in self._seats.values()
        ]

    def _update_infos(self) -> None:
        infos = self._infos()
        self.infos = {agent: infos[agent] for agent in self.possible_agents}
        for agent, info in self.infos.items():
            seat = self._seats[agent]
            info |= {"regret": self._regrets[agent]} if self._judge else {}
            info |= {
                "illegal_move": agent in self._refused,
                "legal_moves": self._questions[seat].legal_moves.copy(),
                "replies": self._counts[agent].to_dict(),
            }


class OneSeatTextEnv(RainbowTextEnv):
    """One agent. Policies play the other seats within `reset` and `step`."""

    def __init__(self, spec: GameSpec, /, *, others: Any, seat: int, **settings: Any) -> None:
        super().__init__(spec, **settings)
        self.seat = whole_number(seat, "seat", 0, self.options.num_players - 1)
        self._others = OtherSeats(others, spec, self.options, self.seat)
        self.possible_agents = [agent := self.possible_agents[self.seat]]
        self.observation_spaces = {agent: self.observation_spaces[agent]}
        self.action_spaces = {agent: self.action_spaces[agent]}
        self.metadata["is_parallelizable"] = True

    def _selected(self) -> str:
        return self.possible_agents[0]

    def _begin(self) -> None:
        self._others.sit_down(self.game, int(self._fallback_rng.integers(1 << 63)))
        self._owed = 0.0  # what the team earns before the agent's first move is paid with it
        self._play_on([])

    def _play_move(self, actions: list[int]) -> None:
        self._play_on(actions)
        self.rewards[self.agent_selection], self._owed = self._owed, 0.0
        self._accumulate_rewards()

    def _play_on(self, actions: list[int]) -> None:
        """The agent's actions, and the other seats' until it is to move again."""
        agents, self.agents = self.agents, []  # if a policy fails, the env needs a reset
        while self._status == PLAYING and (actions or self.seat not in self.game.actors):
            self._owed += self._play(self._others.step(actions[:1]))[self.seat]
            actions = actions[1:]
        self.agents = agents
        if self._status != PLAYING:
            ended = self.terminations if self._status == TERMINATED else self.truncations
            ended[self.agent_selection] = True


def text_env(
    game: str,
    num_players: int = 4,
    *,
    history: int = DEFAULT_HISTORY,
    retries: int = DEFAULT_RETRIES,
    partners: Any = None,
    opponents: Any = None,
    seat: int | None = None,
    refusal_penalty: float = 0.0,
    judge: Any = None,
    regret_penalty: float = 0.0,
    **settings: Any,
) -> RainbowTextEnv:
    """An AEC environment in whole moves, whose observations are prompts and actions are replies.

    Args:
        history: How many recent moves a prompt lists.
        retries: How often an unreadable or illegal reply is asked again. A random legal move then
            takes its place.
        partners: A policy, a name, a list or a pool for the other seats of a cooperative game,
            from which each draws for a whole game. The env then has one agent.
        opponents: The same, in a competitive game.
        seat: That one agent's seat, or else 0. On its own, it makes the other seats `random`.
        refusal_penalty: What is taken from an agent's reward for each of its refused replies.
        judge: A policy that values moves. `info["regret"]` is then its best value less that of the
            move which the agent's latest reply played, in the game's own units.
        regret_penalty: This many times that regret is taken from the agent's reward.
    """
    spec = find_game(game)
    settings |= {"num_players": num_players, "history": history, "retries": retries}
    settings |= {
        "refusal_penalty": refusal_penalty,
        "judge": judge,
        "regret_penalty": regret_penalty,
    }
    if partners is None and opponents is None and seat is None:
        return RainbowTextEnv(spec, **settings)
    others = others_given(spec, partners, opponents)
    return OneSeatTextEnv(spec, others=others, seat=0 if seat is None else seat, **settings)
