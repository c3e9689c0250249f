"""Any game as a PettingZoo AEC environment for language models."""

import string
import warnings
from typing import Any

import numpy as np
from gymnasium import spaces

from rainbow_envs.adapters.aec import RainbowAECEnv
from rainbow_envs.adapters.illegal import IllegalMoveWarning
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.record import PLAYING
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import shown, whole_number
from rainbow_envs.support.errors import IllegalMoveError, ResetNeededError
from rainbow_envs.text.counts import ReplyCounts
from rainbow_envs.text.questions import DEFAULT_HISTORY, DEFAULT_RETRIES, MAX_RETRIES, Question

MAX_PROMPT_LENGTH = 1 << 16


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

    def __init__(self, spec: GameSpec, /, *, retries: int, **settings: Any) -> None:
        super().__init__(spec, **settings)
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
        self._count(agent, counts)
        if move is None:
            self._cumulative_rewards[agent] = 0.0
            self.rewards = dict.fromkeys(self.agents, 0.0)
        else:
            for number in question.actions_for(move):
                super().step(number)
            self._pose_questions()
        self._update_infos()
        if counts.fallbacks:
            warnings.warn(
                "A refused reply was replaced by a random legal move; env.replies counts these.",
                IllegalMoveWarning,
                stacklevel=2,
            )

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
        self.infos = self._infos()
        for agent, seat in self._seats.items():
            self.infos[agent] |= {
                "illegal_move": agent in self._refused,
                "legal_moves": self._questions[seat].legal_moves.copy(),
                "replies": self._counts[agent].to_dict(),
            }


def text_env(
    game: str,
    num_players: int = 4,
    *,
    history: int = DEFAULT_HISTORY,
    retries: int = DEFAULT_RETRIES,
    **settings: Any,
) -> RainbowTextEnv:
    """An AEC environment in whole moves, whose observations are prompts and actions are replies.

    An unreadable or illegal reply is asked again `retries` times, and then replaced by a random
    legal move. `settings` are the game's options, `render_mode`, `render_seat` and `on_illegal`.
    """
    return RainbowTextEnv(
        find_game(game), num_players=num_players, history=history, retries=retries, **settings
    )
