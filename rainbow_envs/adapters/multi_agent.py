"""What the AEC and Parallel environments share: one game, its spaces, and how a step is played."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces

from rainbow_envs.adapters.illegal import PENALTY, is_strict, stand_in, warn_illegal
from rainbow_envs.adapters.rendering import Renderer, render_metadata
from rainbow_envs.adapters.spaces import MaskedDiscrete, box_for, masked_observation_space
from rainbow_envs.adapters.supersuit_copies import is_being_vectorized
from rainbow_envs.core.game import BaseGame, dealt_game, engine_of, game_at
from rainbow_envs.core.kernels import ALL_LEGAL
from rainbow_envs.core.record import PLAYING, TERMINATED, Array
from rainbow_envs.core.rng import checked_seed, derive_seed, next_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import shown, suggestion
from rainbow_envs.support.errors import IllegalMoveError, InputError, ResetNeededError


def position_in(options: object, known: tuple[str, ...] = ("position",)) -> Any:
    """The position in `reset`'s options, if any. Another key only warns: it may be a wrapper's."""
    if options is None:
        return None
    if not isinstance(options, Mapping):
        raise InputError(f"reset's options must be a dict, not {shown(options)}")
    for key in options.keys() - {*known, "options"}:  # PettingZoo's checkers pass this last one
        advice = suggestion(key, known)
        warnings.warn(f"reset ignores the option {shown(key)}; {advice}", stacklevel=4)
    return options.get("position")


class Listener(Protocol):
    def on_deal(self, game: BaseGame[Any, Any]) -> None: ...

    def on_move(self, game: BaseGame[Any, Any]) -> None: ...


class MultiAgentEnv:
    """What the AEC and Parallel environments share. Agents are `player_0`, `player_1` and so on.

    They check their input themselves, because PettingZoo's wrappers cost many times a step.

    Attributes:
        options: The game's options.
        encoding: The `Encoding`, which names the entries of the observations and the actions.
        state_space: The space of `state()`.
    """

    # Set on an env only when used: CPython reads attributes more slowly once it has 30 of them.
    _listeners: tuple[Listener, ...] = ()
    _np_random: np.random.Generator | None = None

    def __init__(
        self,
        spec: GameSpec,
        /,
        *,
        render_mode: str | None = None,
        render_seat: int | None = None,
        on_illegal: str = "warn",
        **options: Any,
    ) -> None:
        self.game_spec = spec
        self.options = spec.options_type.from_dict(options)
        self.encoding = spec.encoding(self.options)
        self.metadata = {
            "name": spec.id,
            **render_metadata(),
            "is_parallelizable": spec.simultaneous,
        }
        self._renderer = Renderer(render_mode, render_seat, self.options.num_players)
        self.render_mode = self._renderer.mode
        self._is_strict = is_strict(on_illegal)
        self._idle_action = self.encoding.action_from_text(spec.idle_action)

        self.possible_agents = [f"player_{seat}" for seat in range(self.options.num_players)]
        self.agents: list[str] = []
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.observation_spaces = {a: masked_observation_space(self.encoding) for a in self._seats}
        self.action_spaces = {a: MaskedDiscrete(self.encoding.num_actions) for a in self._seats}
        self.state_space = box_for(self.encoding.state)
        self._game: BaseGame[Any, Any] | None = None
        self._next_seed: int | None = None  # until a seed is given, each deal draws a fresh one

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if is_being_vectorized():
            self._next_seed = self._np_random = None

    @property
    def game(self) -> BaseGame[Any, Any]:
        """The game being played. Read it or clone it, and move only through `step`."""
        if self._game is None:
            raise ResetNeededError("call reset() before using the environment")
        return self._game

    @property
    def max_cycles(self) -> int:
        """The option of that name. If you set it, it takes effect at the next reset."""
        return self.options.max_cycles

    @max_cycles.setter
    def max_cycles(self, value: int) -> None:
        """Takes effect at the next reset."""
        self.options = replace(self.options, max_cycles=value)

    @property
    def np_random(self) -> np.random.Generator:
        """A generator for wrappers, such as those that skip frames. The game never uses it."""
        if self._np_random is None:
            seed = None if self._next_seed is None else derive_seed("wrappers", self._next_seed)
            self._np_random = np.random.default_rng(seed)
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random = generator

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """A `Dict` space with the int8 arrays `observation` and `action_mask`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """A `Discrete` space, whose `sample` takes the action mask."""
        return self.action_spaces[agent]

    def state(self) -> Array:
        """The whole table, hidden cards included, for a centralized critic."""
        return self.game.state()

    def render(self) -> Any:
        """Draw the game as `render_mode` says: as text, as an RGB array, or in a window."""
        return self._renderer.render(self.game)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._renderer.close()

    def _seat_of(self, agent: str) -> int:
        try:
            return self._seats[agent]
        except (KeyError, TypeError):
            raise InputError(f"no agent {shown(agent)}; {suggestion(agent, self._seats)}") from None

    def _start(self, seed: int | None, options: object) -> None:
        position = position_in(options)
        seed = self._next_seed if seed is None else seed
        is_seeded, seed = seed is not None, checked_seed(seed)
        if position is not None:
            self._game = game_at(position, self.game_spec, self.options, seed)
        else:
            self._game = dealt_game(self.game_spec, self.options, seed)
        self._next_seed = next_seed(seed) if is_seeded else None
        if self._np_random is not None:
            self._np_random = None
        self.agents = self.possible_agents.copy()
        self._status = PLAYING
        self._player = self._game.actors[0]
        self._offenders: list[int] = []
        for listener in self._listeners:
            listener.on_deal(self._game)
        if self._renderer.is_live:
            self.render()

    def _play(self, actions: list[int]) -> list[float]:
        """Apply one action an actor, all inside the space, and return every seat's reward."""
        engine, self._offenders = engine_of(self.game), []
        while (actor := engine.try_step(actions)) != ALL_LEGAL:
            seat = self._player + actor
            self._object_to(seat, actions[actor])
            if not self.game_spec.forgives_illegal:
                self._status = TERMINATED
                return [PENALTY if other == seat else 0.0 for other in self._seats.values()]
            actions[actor] = int(stand_in(engine.observe(seat)["action_mask"], self._idle_action))
        status, player, *rewards = engine.outcome.tolist()
        self._status, self._player = int(status), int(player)
        for listener in self._listeners:
            listener.on_move(self.game)
        if self._renderer.is_live:
            self.render()
        return rewards if self.game_spec.simultaneous else rewards * len(self._seats)

    def _object_to(self, seat: int, action: int) -> None:
        reason = self.game.why_illegal(seat, action)
        if self._is_strict:
            raise IllegalMoveError(reason)
        warn_illegal(self.game_spec, reason)
        self._offenders.append(seat)

    def _infos(self) -> dict[str, dict[str, Any]]:
        """The same keys from reset to the end, with no strings: TorchRL needs both."""
        scores = self.game.scores
        return {
            agent: {"score": scores[seat], "illegal_move": seat in self._offenders}
            for agent, seat in self._seats.items()
        }


def current_game(env: Any) -> BaseGame[Any, Any] | None:
    """The game beneath any wrappers, if the env is ours and has dealt one."""
    table = env.unwrapped
    return table._game if isinstance(table, MultiAgentEnv) else None


@contextlib.contextmanager
def listening(env: MultiAgentEnv, listener: Listener) -> Iterator[None]:
    """Tell `listener` of each deal, and of each step that changes the game."""
    others = env._listeners
    env._listeners = (*others, listener)
    try:
        yield
    finally:
        env._listeners = others
