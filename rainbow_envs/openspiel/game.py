"""Each game as OpenSpiel's `Game`."""

import importlib
from dataclasses import replace
from typing import Any, ClassVar

import pyspiel

from rainbow_envs.core.catalog import GAME_IDS, find_game
from rainbow_envs.core.game import game_at
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import MAX_PLAYERS, MIN_PLAYERS
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.openspiel.observers import InformationState, Observer
from rainbow_envs.openspiel.parameters import options_from, parameters_of
from rainbow_envs.openspiel.recall import Moment, Node
from rainbow_envs.openspiel.state import DEAL_BYTES, OUTCOMES, SpielState
from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError


class SpielGame(pyspiel.Game):  # type: ignore[misc]
    """The OpenSpiel game that `pyspiel.load_game` returns.

    Args:
        parameters: The game's options, and `terminal_reward`, which pays the whole return at the
            end.

    Attributes:
        spec: Which of our games this is.
        options: The game's options.
        encoding: The `Encoding`, which names the entries of the observations and the actions.
    """

    spec: ClassVar[GameSpec]

    def __init__(self, parameters: dict[str, Any]) -> None:
        given = dict(parameters)
        terminal_reward = given.pop("terminal_reward")
        spec, options = self.spec, options_from(given, self.spec)
        chance = importlib.import_module(f"rainbow_envs.{spec.name}.chance")
        encoding, (low, high) = spec.encoding(options), chance.return_range(options)
        info = pyspiel.GameInfo(
            num_distinct_actions=encoding.num_actions,
            max_chance_outcomes=OUTCOMES,
            num_players=options.num_players,
            min_utility=low,
            max_utility=high,
            utility_sum=None if spec.cooperative else 0.0,
            max_game_length=chance.max_steps(options),
        )
        super().__init__(_game_type(spec, terminal_reward), info, parameters)
        self.terminal_reward = terminal_reward
        self.options, self.encoding, self.chance = options, encoding, chance
        nothing = (0.0,) * options.num_players
        self.first_node = Node(rewards=nothing, returns=nothing)

    def new_initial_state(self) -> SpielState:
        """The state before the deal, which is a chance node."""
        return SpielState(self)

    def state_at(self, position: Any) -> SpielState:
        """The state at a position. Returns and perfect recall begin there.

        Args:
            position: One of our `Game`s, or a dict from its `to_dict`.
        """
        game = game_at(position, self.spec, self.options, seed=0)
        game = self.chance.with_new_future(game, derive_seed("position", game.seed))
        state = self.new_initial_state()
        state._node = replace(self.first_node, now=Moment(game))
        return state

    def max_chance_nodes_in_history(self) -> int:
        """The most chance nodes that one game can have."""
        return DEAL_BYTES + int(self.max_game_length())

    def make_py_observer(
        self, kind: Any = None, params: Any = None
    ) -> Observer | InformationState | None:
        """An observer of one player's whole view, or `None` for any other kind.

        Args:
            kind: OpenSpiel's observation type. With `perfect_recall` it gives information states.
            params: It must be empty, since our observers take no parameters.
        """
        if isinstance(kind, dict):  # C++ passes only the parameters when it asks for no kind
            kind, params = None, kind
        one_player = pyspiel.PrivateInfoType.SINGLE_PLAYER
        if params:
            raise InputError(f"an observer takes no parameters, so leave out {shown(params)}")
        if kind and not (kind.public_info and kind.private_info == one_player):
            return None
        if kind and kind.perfect_recall:
            return InformationState()
        return Observer(self.encoding.observation)

    def __reduce__(self) -> tuple[Any, ...]:
        return game_with, (self.options, self.terminal_reward)


def game_with(options: BaseOptions, terminal_reward: bool = False) -> SpielGame:
    parameters = parameters_of(options) | {"terminal_reward": terminal_reward}
    game: SpielGame = pyspiel.load_game(options.game_id, parameters)
    return game


def _game_type(spec: GameSpec, terminal_reward: bool = False) -> Any:
    kinds, defaults = pyspiel.GameType, parameters_of(spec.options_type.from_dict({}))
    return kinds(
        short_name=spec.id,
        long_name=f"{spec.title} v{spec.version}",
        dynamics=kinds.Dynamics.SIMULTANEOUS if spec.simultaneous else kinds.Dynamics.SEQUENTIAL,
        chance_mode=kinds.ChanceMode.EXPLICIT_STOCHASTIC,
        information=kinds.Information.IMPERFECT_INFORMATION,
        utility=kinds.Utility.IDENTICAL if spec.cooperative else kinds.Utility.ZERO_SUM,
        reward_model=kinds.RewardModel.TERMINAL if terminal_reward else kinds.RewardModel.REWARDS,
        max_num_players=MAX_PLAYERS,
        min_num_players=MIN_PLAYERS,
        provides_information_state_string=True,
        provides_information_state_tensor=False,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=defaults | {"terminal_reward": False},
    )


def register_all() -> None:
    for spec in map(find_game, GAME_IDS):
        # A class, since OpenSpiel lets go of it after Python has ended: freeing a function aborts.
        pyspiel.register_game(_game_type(spec), type("SpielGame", (SpielGame,), {"spec": spec}))
