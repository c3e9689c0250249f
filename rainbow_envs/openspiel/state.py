"""One game as OpenSpiel's `State`.

The rules draw from a generator, and OpenSpiel wants chance to be a player. So chance chooses
bytes. The first eight are the deal's seed. After that, each step that draws or races waits for one
more, which shuffles the undrawn cards and reseeds the game. A state thus holds no future.
Where that byte cannot matter, only one is offered, or a long game's probability would underflow.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pyspiel

from rainbow_envs.core.game import dealt_game
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.openspiel.recall import Moment, Node
from rainbow_envs.support.checks import whole_number
from rainbow_envs.support.errors import IllegalMoveError, InputError

DEAL_BYTES = 8
OUTCOMES = 256
_CHANCES = [(outcome, 1 / OUTCOMES) for outcome in range(OUTCOMES)]
_CHANCE, _SIMULTANEOUS, _TERMINAL = (
    int(getattr(pyspiel.PlayerId, name)) for name in ("CHANCE", "SIMULTANEOUS", "TERMINAL")
)


class SpielState(pyspiel.State):  # type: ignore[misc]
    """The OpenSpiel state that `new_initial_state` and `state_at` return.

    Its actions are numbered as in our other environments.

    Args:
        game: The `SpielGame` that it belongs to.
    """

    def __init__(self, game: Any) -> None:
        super().__init__(game)
        self._node: Node = game.first_node

    def to_game(self) -> Any:
        """A copy of the table as our `Game`, with every hand. Its deck's order means nothing."""
        return self._now.game.clone()

    @property
    def _now(self) -> Moment:
        if self._node.now is None:
            raise InputError("the cards are not dealt yet: apply chance's outcomes first")
        return self._node.now

    def current_player(self) -> int:
        """The seat to move, or OpenSpiel's id for a chance, simultaneous or terminal node."""
        node = self._node
        if node.now is None or node.waiting is not None:
            return _CHANCE
        if not (actors := node.now.game.actors):
            return _TERMINAL
        return _SIMULTANEOUS if node.now.game.spec.simultaneous else actors[0]

    def is_terminal(self) -> bool:
        """Whether the game has ended, by its rules or by truncation."""
        return self._node.now is not None and self._node.now.game.is_over

    def rewards(self) -> list[float]:
        """Each seat's reward for the last step."""
        return self.returns() if self.get_game().terminal_reward else list(self._node.rewards)

    def returns(self) -> list[float]:
        """Each seat's total reward so far. With `terminal_reward`, it is 0 until the end."""
        if self.get_game().terminal_reward and not self.is_terminal():
            return [0.0] * len(self._node.returns)
        return [round(total, 12) for total in self._node.returns]  # so that 49 sevenths are 7

    def chance_outcomes(self) -> list[tuple[int, float]]:
        """The bytes that chance may choose here, each with its probability."""
        if self.current_player() != _CHANCE:
            raise InputError("it is not chance's turn: ask is_chance_node() first")
        waiting, chance = self._node.waiting, self.get_game().chance
        if waiting is not None and chance.is_foregone(self._now.game, list(waiting.values())):
            return [(0, 1.0)]
        return _CHANCES.copy()

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "SpielState":
        """A state that one player cannot tell from this one, with an empty `history()`.

        Args:
            sampler: A function that returns a random number. The result depends only on one such
                number and on the player's information state.
        """
        if self.current_player() == _CHANCE:
            raise InputError("a chance node cannot be resampled: apply one of its outcomes first")
        state: SpielState = self.get_game().new_initial_state()
        now = self._now.resampled(player, derive_seed("resample", float(sampler())))
        state._node = replace(self._node, deal=b"", now=now)
        return state

    def _legal_actions(self, player: int) -> list[int]:
        if player == _SIMULTANEOUS:
            raise InputError("every seat acts at once: name one, as in legal_actions(0)")
        actions: list[int] = self._now.game.observe(player)["action_mask"].nonzero()[0].tolist()
        return actions

    def _action_to_string(self, player: int, action: int) -> str:
        if player == _CHANCE:
            return f"chance {action}"
        return str(self.get_game().encoding.action_to_text(action))

    def _apply_action(self, action: int) -> None:
        if (player := self.current_player()) == _CHANCE:
            self._apply_chance(whole_number(action, "chance's outcome", 0, OUTCOMES - 1))
        elif player == _SIMULTANEOUS:
            raise IllegalMoveError("every seat acts at once: call apply_actions with a list")
        else:
            self._apply_actions([action])

    def _apply_actions(self, actions: Sequence[int]) -> None:
        if self.current_player() == _CHANCE:
            raise IllegalMoveError("it is chance's turn: call apply_action with an outcome")
        node, before = self._node, self._now.game
        after = before.clone()
        paid = after.step(actions)
        chosen = dict(zip(before.actors, actions, strict=True))
        if self.get_game().chance.took_chance(before, after):
            self._node = replace(node, waiting=chosen, rewards=(0.0,) * len(paid))
        else:
            self._node = node.after(after, chosen, paid)

    def _apply_chance(self, outcome: int) -> None:
        node, kind = self._node, self.get_game()
        if node.waiting is not None:
            before = self._now.game
            game = kind.chance.with_new_future(before, derive_seed(before.seed, outcome))
            self._node = node.after(game, node.waiting, game.step(list(node.waiting.values())))
        elif len(deal := node.deal + bytes([outcome])) < DEAL_BYTES:
            self._node = replace(node, deal=deal)
        else:
            game = dealt_game(kind.spec, kind.options, int.from_bytes(deal, "little"))
            self._node = replace(node, deal=deal, now=Moment(game))

    def __str__(self) -> str:
        node, kind = self._node, self.get_game()
        if node.now is None:
            return f"dealing: {list(node.deal)}"
        table = node.now.game.to_text(None if kind.chance.HAS_PRIVATE_CARDS else 0)
        names = [kind.encoding.action_names[action] for action in (node.waiting or {}).values()]
        return f"{table}\nWaiting for chance: {', '.join(names)}" if names else table

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.get_game(), self.serialize())

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.clone()


def _restored(game: Any, serialized: str) -> Any:
    return game.deserialize_state(serialized)
