"""What one seat may know."""

from dataclasses import dataclass
from typing import Any

from rainbow_envs.core.cards import COLORS, RAINBOW, names_of, size
from rainbow_envs.core.record import PLAYING, State
from .hidden import unseen_cards
from .history import PastMove, past_moves
from .moves import NO_MOVE
from .notation import KINDS, Move, card_named
from .options import Options
from .rules import rainbow_cards
from .state import DOWN, NOT_FINAL, POWERS, ROW, UP


@dataclass(frozen=True)
class Hand:
    up: tuple[str, ...]
    down: tuple[str | None, ...]  # `None` for each card that this seat cannot name
    known: tuple[str, ...]  # the face-down cards that every seat has seen


@dataclass(frozen=True)
class Row:
    power: str
    cards: tuple[str, ...]
    beneath: tuple[str, ...]


@dataclass(frozen=True)
class EarnedPower:
    power: str
    owner: int


@dataclass(frozen=True)
class View:
    """All that one seat may know. Seats and colors are absolute, and cards are in rainbow order.

    Attributes:
        options: The game's options.
        seat: The seat whose view this is.
        hands: Each seat's face-`up` and face-`down` cards, with `None` for a hidden one. `known`
            lists the face-down cards that every seat has seen.
        rows: Each row's `power`, its `cards`, and the cards `beneath` the power.
        powers: Each `power` that has been earned and not used, with its `owner`.
        deck_size: The number of cards in the deck.
        deck_powers: The Magic Powers that are still in the deck.
        unseen: The cards that are in the deck, or face-down and unknown in another hand.
        out_of_play: The cards that were built, discarded, or lost with a row.
        built: The number of colors added to rainbows since the deal.
        player: The seat whose turn it is.
        actions_left: How many actions are left in this turn.
        turn: The number of turns that have been finished.
        final_turns: How many turns are left, counting this one, or `None` before the final turns.
        still: Whether a power keeps the rows from being fed in this turn.
        picked: The first half of this seat's own swap or Good Karma, or `None`.
        is_over: Whether the game has ended.
        history: The last `history` moves, newest first, each with its `player` and `move`.
    """

    options: Options
    seat: int
    hands: tuple[Hand, ...]
    rows: tuple[Row, ...]
    powers: tuple[EarnedPower, ...]
    deck_size: int
    deck_powers: tuple[str, ...]
    unseen: tuple[str, ...]
    out_of_play: tuple[str, ...]
    built: int
    player: int
    actions_left: int
    turn: int
    final_turns: int | None
    still: bool
    picked: Move | None
    is_over: bool
    history: tuple[PastMove, ...] = ()

    @property
    def next_color(self) -> str:
        """The color that the rainbow needs next."""
        return COLORS[self.built % RAINBOW]

    @property
    def score(self) -> int:
        """The number of completed rainbows."""
        return self.built // RAINBOW


def view_of(state: State, options: Options, seat: int) -> View:
    cards, known, beneath = state.cards.tolist(), state.known.tolist(), state.beneath.tolist()
    hands = []
    for other in range(options.num_players):
        visible = names_of(cards[DOWN + other] if other == seat else known[other])
        hidden = (None,) * (size(cards[DOWN + other]) - len(visible))
        hands.append(Hand(names_of(cards[UP + other]), visible + hidden, names_of(known[other])))
    has_picked = state.picked_kind != NO_MOVE and seat == state.player
    in_play = sum(cards) + sum(beneath) + int(state.deck_cards)
    earned, deck_powers = int(state.earned), int(state.deck_powers)
    return View(
        options=options,
        seat=seat,
        hands=tuple(hands),
        rows=tuple(
            Row(POWERS[state.row_power[row]], names_of(cards[ROW + row]), names_of(beneath[row]))
            for row in range(state.num_rows)
        ),
        powers=tuple(
            EarnedPower(name, int(state.owner[power]))
            for power, name in enumerate(POWERS)
            if earned >> power & 1
        ),
        deck_size=int(state.deck_size),
        deck_powers=tuple(name for power, name in enumerate(POWERS) if deck_powers >> power & 1),
        unseen=names_of(unseen_cards(state, seat)),
        out_of_play=names_of(rainbow_cards(state) - in_play),
        built=int(state.built),
        player=int(state.player),
        actions_left=int(state.actions_left),
        turn=int(state.turn),
        final_turns=None if state.final_turns == NOT_FINAL else int(state.final_turns),
        still=bool(state.still),
        picked=(
            Move(KINDS[state.picked_kind], (card_named(state.picked_card),)) if has_picked else None
        ),
        is_over=bool(state.status != PLAYING),
        history=past_moves(state),
    )


def position_like(view: View) -> dict[str, Any]:
    """A position that fits the view, with the unseen cards in an arbitrary arrangement."""
    unseen = iter(view.unseen)
    hands = [
        {
            "up": list(hand.up),
            "down": [color or next(unseen) for color in hand.down],
            "known": list(hand.known),
        }
        for hand in view.hands
    ]
    history = [{"player": past.player, "move": str(past.move)} for past in view.history]
    return {
        "game": view.options.game_id,
        "options": view.options.to_dict(),
        "hands": hands,
        "rows": [
            {"power": row.power, "cards": list(row.cards), "beneath": list(row.beneath)}
            for row in view.rows
        ],
        "powers": [{"power": earned.power, "owner": earned.owner} for earned in view.powers],
        "deck": [*unseen, *view.deck_powers],
        "built": view.built,
        "player": view.player,
        "actions_left": view.actions_left,
        "turn": view.turn,
        "final_turns": view.final_turns,
        "still": view.still,
        "picked": str(view.picked) if view.picked else None,
        **({"history": history} if view.options.history else {}),
    }
