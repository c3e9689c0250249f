"""How the champion judges a table: each seat's chance to win, from a few facts about its cards."""

import numpy as np

from rainbow_envs.core.arrays import PLAYING, Array, State
from rainbow_envs.core.cards import RAINBOW, WILD, colors_from, colors_in, count
from rainbow_envs.core.compiling import compiled, inlined
from rainbow_envs.core.layout import Field, Layout

TITLE = "the Rainbow Bunny Bop champion"

# Each fact has two weights: one that always counts, and one that grows as the game nears its end.
FACTS = Layout(
    *(
        Field(name, (2,), 1, meaning)
        for name, meaning in {
            "cards": "cards left",
            "root_cards": "its square root",
            "colors": "different colors left",
            "repeats": "the sum of each color's count, squared",
            "lateness": "the sum of the cards' places in the rainbow",
            "waits": "for each color held, the cards that must be played before it fits",
            "last_chance": "the longest such wait, with three more for each further copy",
            "scarcity": "the sum of the seat's shares of each color",
            "wild": "whether it holds a wild",
            "fits": "whether its top card fits",
            "nearly_fits": "whether its top card is one card from fitting",
        }.items()
    )
)
NUM_FACTS = len(FACTS.fields)
CARDS, ROOT_CARDS, COLORS, REPEATS, LATENESS, WAITS = range(0, 12, 2)
LAST_CHANCE, SCARCITY, HAS_WILD, FITS, NEARLY_FITS = range(12, FACTS.size, 2)


@inlined
def cards_until_it_fits(state: State, color: int) -> int:
    if color == WILD:
        return 0
    wanted = colors_from(color, colors_in(state.wanted))
    for wait in range(RAINBOW):
        if wanted >> (RAINBOW - wait if wait else 0) & 1:
            return wait
    return RAINBOW


@compiled
def write_facts(state: State, facts: Array) -> None:
    """Fill `facts[seat]` in the order of `FACTS`."""
    players, everyone = int(state.num_players), 0
    fewest = int(state.total[0])
    for seat in range(players):
        everyone += int(state.held[seat])
        fewest = min(fewest, int(state.total[seat]))
        for index in range(0, 2 * NUM_FACTS, 2):
            facts[seat, index] = 0
        cards, top = float(state.total[seat]), int(state.top[seat])
        facts[seat, CARDS], facts[seat, ROOT_CARDS] = cards, np.sqrt(cards)
        facts[seat, HAS_WILD] = count(state.held[seat], WILD)
        wait = cards_until_it_fits(state, top) if top >= 0 else RAINBOW
        facts[seat, FITS], facts[seat, NEARLY_FITS] = wait == 0, wait == 1
    for color in range(RAINBOW):
        wait, share = cards_until_it_fits(state, color), 1 / max(count(everyone, color), 1)
        for seat in range(players):
            held = count(state.held[seat], color)
            holds = int(held > 0)
            facts[seat, COLORS] += holds
            facts[seat, REPEATS] += held * held
            facts[seat, LATENESS] += held * color
            facts[seat, WAITS] += holds * wait
            facts[seat, LAST_CHANCE] = max(
                facts[seat, LAST_CHANCE], holds * (wait + 3 * (held - 1))
            )
            facts[seat, SCARCITY] += held * share
    nearness = 1 / (1 + fewest)
    for seat in range(players):
        for index in range(0, 2 * NUM_FACTS, 2):
            facts[seat, index + 1] = facts[seat, index] * nearness


@compiled
def chance_to_win(state: State, seat: int, weights: Array, facts: Array) -> float:
    if state.status != PLAYING:
        return 1.0 if state.winner == seat else 0.0
    write_facts(state, facts)
    total = 0.0
    for other in range(state.num_players):
        lead = 0.0
        for index in range(2 * NUM_FACTS):
            lead += weights[index] * (facts[other, index] - facts[seat, index])
        total += np.exp(min(lead, 30.0))
    return 1 / total
