"""Why a move is illegal, in words. These only explain: `legality.py` decides."""

from rainbow_envs.core.cards import COLORS, bit, count
from rainbow_envs.core.record import PLAYING, State
from .actions import ACTIONS, PARTNER, meaning_of
from .legality import must_build, pair_move
from .moves import BUILD, END, KARMA, LAST_RESORT, NO_MOVE, POWER, SWAP, parts_of
from .notation import KINDS, card_named
from .state import DOWN, POWERS, ROW, UP, color_of, next_color, place_of


def explain_move(state: State, move: int) -> str:
    kind, first, second = parts_of(move)
    return _explain(state, kind, [first, second] if kind in (SWAP, KARMA) else [first])


def explain_action(state: State, seat: int, action: int) -> str:
    if state.status == PLAYING and seat != state.player:
        return f"it is player {state.player}'s turn"
    kind, card = meaning_of(state, action)
    at = ACTIONS[state.seats]
    slot = (action - (at.swap if kind == SWAP else at.partner)) >> 3
    if kind in (SWAP, PARTNER) and state.num_players < slot <= state.seats:
        return f"that seat is absent: this table has {state.num_players} players"
    if kind != PARTNER:
        return _unfinished(state) or _explain(state, kind, [int(card)])
    if state.picked_kind == NO_MOVE:
        return _any_action(state) or "pick a card to swap, or for karma, before its partner"
    return explain_move(state, pair_move(state.picked_kind, int(state.picked_card), int(card)))


def _explain(state: State, kind: int, cards: list[int]) -> str:
    if state.status != PLAYING:
        return "the game is over"
    if _unfinished(state) and (kind != state.picked_kind or state.picked_card not in cards):
        return _unfinished(state)
    if kind == POWER:
        return _power(state, cards[0])
    if (reason := _any_action(state)) or kind == END:
        return reason
    for card in cards:
        if reason := _missing(state, card):
            return reason
    if kind == SWAP:
        return _swap(cards)
    if len(cards) == 2 and place_of(cards[1]) < ROW:
        return "karma pairs one of your cards with a card in a row"
    if place_of(cards[0]) not in (DOWN + state.player, UP + state.player):
        return f"{card_named(cards[0])} is not yours: use a card from down or up{state.player}"
    if kind == BUILD:
        return f"the rainbow needs {COLORS[next_color(state)]} or the wild next"
    if kind == LAST_RESORT or not state.deck_size:
        return f"{KINDS[kind]} is not allowed once the deck is empty"
    if len(cards) == 1:
        return f"no card in a row matches your {COLORS[color_of(cards[0])]}"
    return "karma needs two cards of the same color, or a wild"


def _unfinished(state: State) -> str:
    if state.picked_kind == NO_MOVE:
        return ""
    return f"you must finish your {KINDS[state.picked_kind]} with {card_named(state.picked_card)}"


def _any_action(state: State) -> str:
    if state.status != PLAYING:
        return "the game is over"
    if must_build(state):
        return f"you must build your face-up {COLORS[next_color(state)]}"
    return "" if state.actions_left else "you have no action left: use a power or end the turn"


def _missing(state: State, card: int) -> str:
    place, name = place_of(card), card_named(card)
    if place >= ROW + state.num_rows or UP + state.num_players <= place < ROW:
        return f"there is no {name.place} on the table"
    if not count(state.cards[place], color_of(card)):
        return f"there is no {name.color} card in {name.place}"
    return ""


def _swap(cards: list[int]) -> str:
    if len(cards) == 1:
        return f"there is no card to swap {card_named(cards[0])} with"
    if place_of(cards[0]) == place_of(cards[1]):
        return "a swap needs cards in two different places"
    return "two face-up cards must differ in color to be swapped"


def _power(state: State, power: int) -> str:
    if not state.house_powers:
        return 'powers cannot be used with magic_powers="inert"'
    if not state.earned & bit(power):
        return f"{POWERS[power]} has not been earned, or is already used"
    when = {"stillness": " once the deck is empty", "twilight": " before the final turns"}
    return f"{POWERS[power]} can have no effect{when.get(POWERS[power], ' now')} (house rule)"
