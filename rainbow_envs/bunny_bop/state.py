"""The record that holds one game of Rainbow Bunny Bop.

A player's cards lie in one line, in the order that they are flipped. The first `pile_size` are
the pile, bottom first, and the rest are the deck, top first. So a flip only moves the boundary,
and turning the pile over moves it back to the start.
"""

from rainbow_envs.core.cards import NO_CARD, RAINBOW
from rainbow_envs.core.history import MAX_HISTORY
from rainbow_envs.core.options import new_state
from rainbow_envs.core.record import MAX_PLAYERS, Array, State, state_record
from rainbow_envs.jit.compiling import inlined
from .options import MAX_CARDS_PER_COLOR, Options, stacks_for

TITLE = "Rainbow Bunny Bop"

MAX_STACKS = stacks_for(MAX_PLAYERS)
MAX_CARDS = RAINBOW * MAX_CARDS_PER_COLOR + 1
NOBODY = -1
ENDLESS = -1  # patience

FLIP, WAIT, START, STACK = range(4)  # `STACK + k` plays on stack `k`
NO_MOVE = -1
_SMALL_BYTES = 0x7F7F7F7F7F7F7F7F

_FIELDS = (
    ("tick", "i4"),  # ticks finished
    ("wanted", "i8"),  # a card for each place: the color that it takes next
    ("held", "i8", MAX_PLAYERS),  # each seat's cards, in no order
    ("speeds", "f4", MAX_PLAYERS),
    ("idle", "i4"),  # ticks since a card last landed, counted only with a patience
    ("patience", "i1"),
    ("cards_per_color", "i1"),
    ("wild_cards", "?"),
    ("reshuffle", "?"),
    ("reward_cards", "?"),
    ("equal_speeds", "?"),
    ("num_stacks", "i1"),
    ("winner", "i1"),
    ("shed", "u1"),  # a bit for each seat whose card landed in the last tick
    ("height", "i1", MAX_STACKS + 1),  # 0 for a free place; one spare, to make a word
    ("total", "i1", MAX_PLAYERS),  # each seat's cards, deck and pile together
    ("pile_size", "i1", MAX_PLAYERS),
    ("deck_seen", "i1", MAX_PLAYERS),  # whether everyone has seen the deck's order
    ("top", "i1", MAX_PLAYERS),  # these two follow from the rest: see `note_cards_in_sight`
    ("next_flip", "i1", MAX_PLAYERS),
    ("last_moves", "i1", MAX_PLAYERS),
    ("arrival", "i1", MAX_PLAYERS),  # scratch: the seats in this tick's order
    ("line", "i1", (MAX_PLAYERS, MAX_CARDS)),
)
RECORD = state_record(*_FIELDS, ("past", "i1", (1,)))
# A third larger, so only the games that need it have it.
RECORD_WITH_HISTORY = state_record(*_FIELDS, ("past", "i8", MAX_HISTORY))


def blank_state(options: Options) -> Array:
    states = new_state(RECORD_WITH_HISTORY if options.history else RECORD, options)
    state = states[0]
    state.cards_per_color = options.cards_per_color
    state.wild_cards = options.wild_cards
    state.reshuffle = options.reshuffle
    state.reward_cards = options.reward == "cards"
    state.equal_speeds = len(set(options.speeds or [1])) == 1
    state.speeds[: options.num_players] = options.speeds or 1
    state.num_stacks = state.wanted = stacks_for(options.num_players)  # each place wants red
    state.patience = ENDLESS if options.patience is None else options.patience
    state.winner = NOBODY
    state.last_moves[:] = NO_MOVE
    return states


@inlined
def seats_from(seat: int, word: int, players: int) -> int:
    """Renumber a word with a small byte a seat, so that `seat` comes first."""
    turned = word >> 8 * int(seat) | word << 8 * (players - int(seat) - 1) << 8
    return turned & _SMALL_BYTES >> 8 * (MAX_PLAYERS - players)


@inlined
def pile_card(state: State, seat: int, depth: int) -> int:
    """The card `depth` below the top of a pile, or NO_CARD."""
    index = int(state.pile_size[seat]) - 1 - depth
    return int(state.line[seat, index]) if index >= 0 else NO_CARD


@inlined
def remembered_flip(state: State, seat: int, ahead: int) -> int:
    """The card that shows after `ahead + 1` flips, or NO_CARD if nobody can know it."""
    index, total = int(state.pile_size[seat]) + ahead, int(state.total[seat])
    if index < total:
        return int(state.line[seat, index]) if state.deck_seen[seat] else NO_CARD
    if state.reshuffle or total == 0:
        return NO_CARD
    while index >= total:
        index -= total
    is_seen = state.deck_seen[seat] or index < state.pile_size[seat]
    return int(state.line[seat, index]) if is_seen else NO_CARD


@inlined
def note_cards_in_sight(state: State, seat: int) -> None:
    """Call after a seat's cards change. Every seat's observation needs these two."""
    state.top[seat] = pile_card(state, seat, 0)
    state.next_flip[seat] = remembered_flip(state, seat, 0)
