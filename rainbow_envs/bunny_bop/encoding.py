"""Observations and the global state as flat int8 arrays.

Seats are counted from the observer. Colors are counted from the observer's top card (from red if
that is wild or missing), with the wild last: a finished stack frees a place for red, so the colors
form a circle, and what matters is how far a card is from fitting.
"""

from functools import cache

from rainbow_envs.core.cards import ABSENT, RAINBOW, RED, WILD, around, cards_from
from rainbow_envs.core.layout import Encoding, Field, Layout, MemoryField, offsets_by_players
from rainbow_envs.core.record import Array, State
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import get_word, put_word
from .actions import action_layout, action_names
from .foresight import ONE_HOT, foresight_fields, write_foresight
from .history import HISTORY_SIZE, history_fields, write_history
from .options import Options, stacks_for
from .state import ENDLESS, pile_card, remembered_flip, seats_from

FLIPS_AHEAD = 3


def observation_layout(options: Options) -> Layout:
    players, stacks = options.seats, stacks_for(options.seats)
    idle = Field("idle", (), options.patience or 1, "ticks since a card landed, up to `patience`")
    return Layout(
        Field("top", (8,), 1, "your top card, counted from red"),
        Field("wanted", (8,), stacks, "how many places take each color next"),
        Field("rival_tops", (players - 1, 8), 1, "each rival's top card"),
        MemoryField(
            "held", (players, 8), options.cards_per_color, "memory: each seat's cards, by color"
        ),
        MemoryField("under", (8,), 1, "memory: the card under your top card"),
        MemoryField("flips", (FLIPS_AHEAD, 8), 1, "memory: your next three flips, where seen"),
        MemoryField(
            "rival_flips", (players - 1, 8), 1, "memory: each rival's next flip, where seen"
        ),
        Field("cards_left", (players,), options.deck_size, "each seat's deck and pile together"),
        Field("pile_sizes", (players,), options.deck_size, "the size of each seat's pile"),
        Field("heights", (stacks,), RAINBOW - 1, "each stack's height; 0 for a free place"),
        *([] if options.patience is None else [idle]),
        *(foresight_fields(options.foresight, players) if options.foresight else ()),
        *(history_fields(options.history, players) if options.history else ()),
    )


def state_layout(options: Options) -> Layout:
    players = options.seats
    return Layout(
        *observation_layout(options).fields,
        Field("deck_seen", (players,), 1, "whether each deck's order has been seen"),
        Field(
            "cards",
            (players, options.deck_size),
            1 + WILD,
            "1 + color, counted from red: the pile from the bottom, then the deck from the top",
        ),
    )


@cache
def encoding_for(options: Options) -> Encoding:
    players = options.seats
    layouts = observation_layout(options), state_layout(options), action_layout(players)
    return Encoding(*layouts, action_names(players))


FIELDS = offsets_by_players(lambda players: observation_layout(Options(num_players=players)))


@inlined
def _put_last(out: Array, stop: int, count: int, word: int) -> None:
    """Write `count` bytes that end at `stop`, with zeros over the rest of the eight before it."""
    put_word(out, stop - 8, word << 8 * (8 - count))


@compiled
def _write_seen(state: State, seat: int, memory: bool, out: Array) -> None:
    players, seats, top = int(state.num_players), int(state.seats), int(state.top[seat])
    at = FIELDS[seats]
    first = top if RED <= top < WILD else RED
    one_hot = ONE_HOT[first]

    # From the end, since each of these spills into the field before it.
    _put_last(out, at.total, at.total - at.heights, get_word(state.height, 0))
    _put_last(out, at.heights, seats, seats_from(seat, get_word(state.pile_size, 0), players))
    _put_last(out, at.pile_sizes, seats, seats_from(seat, get_word(state.total, 0), players))
    put_word(out, at.top, ONE_HOT[RED, 1 + top])
    put_word(out, at.wanted, cards_from(first, state.wanted))
    put_word(out, at.held, cards_from(first, state.held[seat]))
    put_word(out, at.under, one_hot[1 + pile_card(state, seat, 1)])
    put_word(out, at.flips, one_hot[1 + state.next_flip[seat]])
    put_word(out, at.flips + 8, one_hot[1 + remembered_flip(state, seat, 1)])
    put_word(out, at.flips + 16, one_hot[1 + remembered_flip(state, seat, 2)])
    tops, held, flips = at.rival_tops, at.held + 8, at.rival_flips
    for rival in range(players - 1):
        other = around(seat, rival + 1, players)
        put_word(out, tops + 8 * rival, one_hot[1 + state.top[other]])
        put_word(out, held + 8 * rival, cards_from(first, state.held[other]))
        put_word(out, flips + 8 * rival, one_hot[1 + state.next_flip[other]])
    for rival in range(players - 1, seats - 1):
        put_word(out, tops + 8 * rival, ABSENT)
        put_word(out, held + 8 * rival, 0)
        put_word(out, flips + 8 * rival, 0)
    if not memory:
        for index in range(at.held, at.cards_left):
            out[index] = 0
    if state.patience != ENDLESS:
        out[at.total] = min(state.idle, state.patience)
    # The room that is left before the history is the foresight, so the record need not hold it.
    start = at.total + int(state.patience != ENDLESS)
    stop = len(out) - HISTORY_SIZE * seats * int(state.history)
    if start < stop:
        write_foresight(state, seat, first, memory, out[start:stop])
    if state.history:
        write_history(state, seat, out, stop)


@inlined
def write_observation(state: State, seat: int, out: Array) -> None:
    _write_seen(state, seat, state.memory, out)


@compiled
def write_state(state: State, out: Array) -> None:
    """Seat 0's observation, with memory, then every card."""
    dealt = RAINBOW * int(state.cards_per_color) + int(state.wild_cards)
    cards = len(out) - int(state.seats) * dealt
    deck_seen = cards - int(state.seats)
    _write_seen(state, 0, True, out[:deck_seen])
    for index in range(deck_seen, len(out)):
        out[index] = 0
    for seat in range(state.num_players):
        out[deck_seen + seat] = state.deck_seen[seat] or state.pile_size[seat] == state.total[seat]
        for index in range(state.total[seat]):
            out[cards + seat * dealt + index] = 1 + state.line[seat, index]
