"""How the champion expects each seat to play, learned from what it has seen that seat do."""

from rainbow_envs.bunny_bop.legality import legal_moves
from rainbow_envs.bunny_bop.state import FLIP, START, WAIT
from rainbow_envs.core.arrays import Array, State
from rainbow_envs.core.cards import RAINBOW, WILD, around, bit, colors_in
from rainbow_envs.core.compiling import compiled, inlined
from rainbow_envs.core.rng import random_below, random_fraction
from rainbow_envs.core.words import count_bits, nth_bit

# A seat's situation: its card fits; rivals' top cards will make it fit; it is one card off; other.
FITS, COMING, CLOSE, FAR = range(4)
SITUATIONS = 4
# A seat's memory: last tick's situation (plus one) and cards, then counts for each situation.
SITUATION, PILE, TOTAL, TIMES, WAITS = 0, 1, 2, 3, 3 + SITUATIONS
SEAT_MEMORY = WAITS + SITUATIONS


@inlined
def colors_showing(state: State) -> int:
    showing = 0
    for seat in range(state.num_players):
        showing |= bit(state.top[seat] + 1) >> 1
    return showing


@inlined
def situation_of(top: int, wanted: int, showing: int) -> int:
    if top < 0:
        return FAR
    if top == WILD or wanted & bit(top):
        return FITS
    before = bit(around(top, RAINBOW - 1, RAINBOW))
    if showing & before and (wanted & before or wanted & showing & bit(around(top, 5, RAINBOW))):
        return COMING
    return CLOSE if wanted & before else FAR


@compiled
def watch(state: State, memory: Array, patience: Array) -> None:
    """Count the last tick's waits, and write each seat's chance of waiting in each situation."""
    wanted, showing = colors_in(state.wanted), colors_showing(state)
    for seat in range(state.num_players):
        seen, last = memory[seat], int(memory[seat, SITUATION]) - 1
        if last > FITS and seen[TOTAL] > 1:  # with one card, a flip looks like a wait
            seen[TIMES + last] += 1
            seen[WAITS + last] += seen[PILE] == state.pile_size[seat]
        seen[SITUATION] = 1 + situation_of(state.top[seat], wanted, showing)
        seen[PILE], seen[TOTAL] = state.pile_size[seat], state.total[seat]
        for situation in range(SITUATIONS):
            guess = 0.1 if situation == COMING else 0.0
            chance = (seen[WAITS + situation] + guess) / (seen[TIMES + situation] + 0.2)
            patience[seat, situation] = chance if chance > 0.05 else 0.0


@inlined
def expected_move(state: State, seat: int, situation: int, patience: Array) -> int:
    if situation == FITS:
        plays = legal_moves(state, seat) >> START << START
        # A seat that never waits takes the first place. A thoughtful one may take any.
        is_thoughtful = patience[COMING] > 0.3 and count_bits(plays) > 1
        return nth_bit(plays, random_below(state, count_bits(plays)) if is_thoughtful else 0)
    chance = patience[situation]
    return WAIT if chance > 0 and random_fraction(state) < chance else FLIP
