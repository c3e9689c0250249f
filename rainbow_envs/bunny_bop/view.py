"""What one seat may know. Every flip is public, so all seats know the same."""

from dataclasses import dataclass
from typing import Any

from rainbow_envs.core.cards import COLORS
from rainbow_envs.core.record import PLAYING, State
from .history import PastMove, past_moves
from .options import Options
from .state import NOBODY


@dataclass(frozen=True)
class Player:
    pile: tuple[str, ...]  # top first
    deck: tuple[str | None, ...]  # top first, with `None` for each card not yet seen
    unseen: tuple[str, ...]  # what those cards are, in rainbow order

    @property
    def top(self) -> str | None:
        return self.pile[0] if self.pile else None


@dataclass(frozen=True)
class View:
    """All that one seat may know. Seats and colors are absolute.

    Attributes:
        options: The game's options.
        seat: The seat whose view this is.
        players: Each seat's `pile` and `deck`, top card first, and its `top` card. A card of the
            deck that has not been seen is `None`, and `unseen` lists those in rainbow order.
        stacks: The height of each stack, with 0 for a free place.
        tick: The number of ticks played.
        winner: The seat that won, or `None`.
        is_over: Whether the game has ended.
        idle: The number of ticks since a card last landed, or `None` without a `patience`.
        history: The last `history` ticks, newest first. Each has every seat's `player` and `move`,
            whether its card `landed`, and whether it `kept` a card that fitted.
    """

    options: Options
    seat: int
    players: tuple[Player, ...]
    stacks: tuple[int, ...]
    tick: int
    winner: int | None
    is_over: bool
    idle: int | None = None
    history: tuple[tuple[PastMove, ...], ...] = ()


def pile_and_deck(state: State, seat: int) -> tuple[list[str], list[str]]:
    """A seat's true cards, top first."""
    line = [COLORS[card] for card in state.line[seat, : state.total[seat]].tolist()]
    pile_size = int(state.pile_size[seat])
    return line[:pile_size][::-1], line[pile_size:]


def view_of(state: State, options: Options, seat: int) -> View:
    players = []
    for other in range(options.num_players):
        pile, deck = pile_and_deck(state, other)
        if state.deck_seen[other]:
            players.append(Player(tuple(pile), tuple(deck), ()))
        else:
            unseen = tuple(sorted(deck, key=COLORS.index))
            players.append(Player(tuple(pile), (None,) * len(deck), unseen))
    return View(
        options=options,
        seat=seat,
        players=tuple(players),
        stacks=tuple(state.height[: state.num_stacks].tolist()),
        tick=int(state.tick),
        winner=None if state.winner == NOBODY else int(state.winner),
        is_over=bool(state.status != PLAYING),
        idle=None if options.patience is None else int(state.idle),
        history=past_moves(state),
    )


def position_like(view: View) -> dict[str, Any]:
    """A position that fits the view, with the unseen cards in an arbitrary arrangement."""
    history = [
        {
            "move": [past.move for past in tick],
            "landed": [past.player for past in tick if past.landed],
            "kept": [past.player for past in tick if past.kept],
        }
        for tick in view.history
    ]
    return {
        "game": view.options.game_id,
        "options": view.options.to_dict(),
        "players": [
            {
                "deck": list(player.unseen or player.deck),
                "pile": list(player.pile),
                "deck_seen": not player.unseen,
            }
            for player in view.players
        ],
        "stacks": list(view.stacks),
        "tick": view.tick,
        **({} if view.idle is None else {"idle": view.idle}),
        **({"history": history} if view.options.history else {}),
    }
