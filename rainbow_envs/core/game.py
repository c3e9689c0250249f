"""What the `Game` classes share: one state record, and everything that needs no game's words."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.engine import Engine
from rainbow_envs.core.kernels import ALL_LEGAL
from rainbow_envs.core.options import BaseOptions, OptionsT, all_options
from rainbow_envs.core.record import MAX_PLAYERS, PLAYING, TRUNCATED, Array, State
from rainbow_envs.core.rng import checked_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.render.lettering import Pen
from rainbow_envs.render.shapes import Picture
from rainbow_envs.support.checks import items, shown, table, whole_number, with_plain_keys
from rainbow_envs.support.errors import IllegalMoveError, InputError
from rainbow_envs.support.files import PathLike, parse_json, read_text

ViewT = TypeVar("ViewT")

MAX_POSITION_BYTES = 1 << 20
_NOT_RULES = ("reward", "memory", "max_cycles", "first_player", "pad_to")


def checked_action(action: Any, num_actions: int) -> int:
    """An action inside the action space, legal or not."""
    try:
        if 0 <= (number := operator.index(action)) < num_actions and type(action) is not bool:
            return number
    except TypeError:
        pass
    raise IllegalMoveError(
        f"an action is a whole number from 0 to {num_actions - 1}, not {shown(action)}"
    )


class BaseGame(ABC, Generic[OptionsT, ViewT]):
    """What the `Game` of each game can do: play moves, show views, and copy itself.

    Args:
        seed: Decides the deal and every later shuffle. `None` draws a fresh one.

    Attributes:
        game_id: The game's id, with its version, such as `bunny_bop_v1`.
        options: The options that the game was dealt with.
        encoding: The `Encoding`, which names the entries of the observations and the actions.
    """

    game_id: ClassVar[str]
    options: OptionsT
    _view_type: ClassVar[Any]
    _position_like: ClassVar[Callable[..., Any]]
    _draw_text: Callable[[Any, Pen], str]
    _draw_picture: Callable[..., Picture]

    def __init__(self, num_players: int = 4, *, seed: int | None = None, **options: Any) -> None:
        spec = find_game(self.game_id)
        checked = spec.options_type.from_dict({"num_players": num_players, **options})
        self._attach(checked, spec.dealt_state(checked, checked_seed(seed)))

    def _attach(self, options: Any, states: Array) -> None:
        self.spec: GameSpec = find_game(self.game_id)
        self._engine = Engine(self.spec, options, states)
        self.options, self.encoding = options, self._engine.encoding
        self._states, self._kernels = states, self._engine.kernels
        self._state: State = states[0]

    @classmethod
    def _over(cls, options: Any, states: Array) -> Self:
        """A game that plays in `states` itself."""
        game = cls.__new__(cls)
        game._attach(options, states)
        return game

    # The table

    @property
    def num_players(self) -> int:
        """The number of seats at the table."""
        return self.options.num_players

    @property
    def seed(self) -> int:
        """The seed that dealt this game."""
        return int(self._state["seed"])

    @property
    def is_over(self) -> bool:
        """Whether the game has ended, by its rules or by truncation."""
        return bool(self._state["status"] != PLAYING)

    @property
    def is_truncated(self) -> bool:
        """Whether `max_cycles` ended the game, and not its rules."""
        return bool(self._state["status"] == TRUNCATED)

    @property
    def actors(self) -> tuple[int, ...]:
        """The seats that act in the next step."""
        first, actors = int(self._state["player"]), self.spec.num_actors(self.options)
        return () if self.is_over else tuple(range(first, first + actors))

    @property
    def scores(self) -> tuple[int, ...]:
        """Each seat's true score so far, whatever the `reward` option."""
        scores = np.empty((1, self.num_players), np.int8)
        self._kernels.write_scores(self._states, scores)
        return tuple(scores[0].tolist())

    # Whole moves

    @abstractmethod
    def play(self, move: Any) -> None:
        """Play a whole move, or raise `IllegalMoveError` and change nothing."""

    @property
    @abstractmethod
    def last_move(self) -> Any:
        """The last whole move in notation, or `None` before the first."""

    @property
    def is_mid_move(self) -> bool:
        """Whether the last action began a move that the next one completes."""
        return False

    # Looking

    @property
    @abstractmethod
    def verdict(self) -> str:
        """The result in words."""

    @abstractmethod
    def view(self, player: int) -> ViewT:
        """A frozen `View` with all that one seat may know, including what it remembers."""

    def to_text(
        self, player: int | None = None, *, names: Sequence[str] = (), color: bool = False
    ) -> str:
        """The table as text.

        Args:
            player: The seat whose view is shown. `None` shows every card.
            color: Whether to color the cards with a terminal's escape codes.
        """
        return self._draw_text(scene_of(self, player, names), Pen(color))

    def to_picture(self, player: int | None = None, *, names: Sequence[str] = ()) -> Picture:
        """The table as a picture made of shapes, whose size depends only on the options.

        Args:
            player: The seat whose view is shown. `None` shows every card.
        """
        return self._draw_picture(scene_of(self, player, names))

    @abstractmethod
    def _scene(self, player: int | None, names: Sequence[str]) -> Any:
        """All that the two drawings may show."""

    # Actions and arrays

    @abstractmethod
    def actions_for(self, move: Any) -> list[list[int]]:
        """The steps that make up a legal move. Each is a list of actions for `step`."""

    @abstractmethod
    def why_illegal(self, player: int, action: int) -> str:
        """The rule, in words, that an action breaks if the mask forbids it."""

    def observe(self, player: int) -> dict[str, Array]:
        """A dict with one seat's `observation` and `action_mask`, as an env would give it."""
        return self._engine.observe(self._checked_seat(player))

    def state(self) -> Array:
        """The whole table, hidden cards included, for a centralized critic."""
        out = np.empty((1, self.encoding.state.size), np.int8)
        self._kernels.write_states(self._states, out)
        return out.reshape(-1)

    def step(self, actions: Sequence[int]) -> list[float]:
        """Play one step, and return every seat's reward.

        Args:
            actions: The number of an action for each seat in `actors`.
        """
        is_list = isinstance(actions, list | tuple) or getattr(actions, "ndim", 0) == 1
        actors = self.spec.num_actors(self.options)
        if not is_list or len(actions) != actors:
            raise IllegalMoveError(
                f"a step takes a list of {actors} action(s), not {shown(actions)}"
            )
        checked = [checked_action(action, self.encoding.num_actions) for action in actions]
        if (actor := self._engine.try_step(checked)) != ALL_LEGAL:
            seat = int(self._state["player"]) + actor
            raise IllegalMoveError(self.why_illegal(seat, checked[actor]))
        rewards: list[float] = self._engine.outcome[2:].tolist()
        return rewards * (self.num_players // actors)

    def _checked_seat(self, player: object) -> int:
        return whole_number(player, "player", 0, self.num_players - 1)

    # Copies and positions

    def clone(self) -> Self:
        """An independent copy that goes on identically, and so knows the hidden cards."""
        return self._over(self.options, self._states.copy())

    def resample(self, player: int, seed: int | None = None) -> Self:
        """A game drawn uniformly from those that one seat cannot tell from this one.

        This determinization is where a fair search starts. It depends only on the view and the
        seed.

        Args:
            seed: Decides the hidden cards and every later shuffle. `None` draws a fresh one.
        """
        seat, seeds = self._checked_seat(player), np.array([checked_seed(seed)], np.uint64)
        game = self.clone()
        self._kernels.resample(game._states, seat, seeds)
        return game

    @classmethod
    def from_view(cls, view: ViewT, seed: int | None = None) -> Self:
        """What `resample` gives, for a policy that holds only a view.

        Args:
            view: One seat's `View`.
            seed: Decides the hidden cards and every later shuffle. `None` draws a fresh one.
        """
        if not isinstance(view, cls._view_type):
            raise InputError(f"view must be a View of {cls.game_id}, not {shown(view)}")
        return cls.from_dict(cls._position_like(view)).resample(view.seat, seed)

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The position as JSON values, with the generator's state and what has been seen."""

    @classmethod
    @abstractmethod
    def from_dict(cls, position: Any) -> Self:
        """The game at a position.

        Args:
            position: A dict in the format that `to_dict` returns.
        """

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """The game at a position that was saved as JSON.

        Args:
            path: The file to read.
        """
        position = parse_json(read_text(path, MAX_POSITION_BYTES), str(path))
        try:
            return cls.from_dict(position)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def __copy__(self) -> Self:
        return self.clone()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the versioned position format, so a pickle outlives changes to the record.
        return self.from_dict, (self.to_dict(),)

    def __str__(self) -> str:
        return self.to_text()


def engine_of(game: BaseGame[Any, Any]) -> Engine:
    """The unchecked way into a game, for adapters and searches."""
    return game._engine


def scene_of(game: BaseGame[Any, Any], player: int | None, names: Sequence[str] = ()) -> Any:
    """All that a drawing may show to one seat, as the game's own `Scene`."""
    return game._scene(player, items(names, "names", 0, MAX_PLAYERS))


def picture_of(
    game: BaseGame[Any, Any], player: int | None, names: Sequence[str], look: Any
) -> Picture:
    """`to_picture` in another `render.theme.Look`, such as a phone's."""
    return game._draw_picture(scene_of(game, player, names), look)


def view_with_history(game: BaseGame[Any, Any], seat: int, moves: int) -> Any:
    """A view as under `history=moves`, of a game in a batch that was told to `keep_history`."""
    options, states = replace(game.options, history=moves), game._states.copy()
    states["history"] = moves
    return game._over(options, states).view(seat)


def dealt_game(spec: GameSpec, options: BaseOptions, seed: int) -> BaseGame[Any, Any]:
    game: BaseGame[Any, Any] = spec.game_type._over(options, spec.dealt_state(options, seed))
    return game


def game_at(position: Any, spec: GameSpec, options: BaseOptions, seed: int) -> BaseGame[Any, Any]:
    """A new game at a position, or at another game, for an env or a batch with these options.

    Options that the position leaves out are the env's. It may differ only in what is not a rule.
    `seed` starts the generator of a position that has none of its own.
    """
    if isinstance(position, BaseGame):
        if position.spec is spec and position.options == options and not position.is_over:
            return position.clone()
        position = position.to_dict() | {"options": all_options(position.options)}
    position = with_plain_keys(position, "the position")
    if find_game(position.get("game", spec.id)) is spec:
        own = all_options(options)
        written = table(position.get("options", {}), "options", optional=own)
        merged = all_options(spec.options_type.from_dict(own | written | {"pad_to": None}))
        for name, value in merged.items():
            if value != own[name] and name not in (*_NOT_RULES, *options.additions):
                raise InputError(
                    f"the position has {name}={value!r}, and this environment {own[name]!r}; "
                    "make it with the position's options"
                )
        position = {"seed": seed} | position | {"options": own}
    game: BaseGame[Any, Any] = spec.game_type.from_dict(position)
    if game.is_over:
        raise InputError("the game is over in this position, so there is nothing to play")
    return game
