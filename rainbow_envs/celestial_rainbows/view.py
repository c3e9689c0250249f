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
    """The table from `seat`. Seats and colors are absolute, and cards are in rainbow order."""

    options: Options
    seat: int
    hands: tuple[Hand, ...]
    rows: tuple[Row, ...]
    powers: tuple[EarnedPower, ...]
    deck_size: int
    deck_powers: tuple[str, ...]
    unseen: tuple[str, ...]  # in the deck, or face-down and unknown in another hand
    out_of_play: tuple[str, ...]  # built, discarded, or lost with a row
    built: int
    player: int
    actions_left: int
    turn: int
    final_turns: int | None
    still: bool
    picked: Move | None  # this seat's own half-made swap or karma
    is_over: bool
    history: tuple[PastMove, ...] = ()  # newest first

    @property
    def next_color(self) -> str:
        return COLORS[self.built % RAINBOW]

    @property
    def score(self) -> int:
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
