"""How the champion judges a table: a small network scores each seat from facts about its cards.

A softmax turns the scores into chances to win. It includes a score of 0 for nobody, since rivals
who block each other can freeze a game for good.
"""

from typing import NamedTuple, Self

import numpy as np

from rainbow_agents.networks.compiled import Layers, forward, units_for
from rainbow_envs.bunny_bop.state import pile_card
from rainbow_envs.core.cards import (
    RAINBOW,
    WILD,
    around,
    bit,
    colors_from,
    colors_in,
    count,
    one_of_each,
)
from rainbow_envs.core.layout import Field, Layout
from rainbow_envs.core.record import MAX_PLAYERS, PLAYING, Array, State
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import count_bits

TITLE = "the Rainbow Bunny Bop champion"
GREEDY, HEURISTIC, TRAINED = range(3)  # the styles that a seat may be taken to play in

_MEANINGS = {
    "cards": "cards left",
    "nearness": "one over that",
    "colors": "different colors left",
    "repeats": "the mean, over its cards, of how many of that color it holds",
    "waits": "for each color held, the cards that must be played before it fits",
    "last_chance": "the longest such wait, with three more for each further copy",
    "gaps": "the colors that it lacks, and must wait for",
    "needs_help": "whether there are any",
    "dependence": "for each of them, one over the number of seats that hold it",
    "scarcity": "the sum of its shares of each color",
    "playable": "how many of its colors fit",
    "wild": "whether it holds a wild",
    "fits": "whether its top card fits",
    "nearly_fits": "whether its top card is one card from fitting",
    "run": "whether the card under its top card follows it",
    "next_fits": "whether its next flip is known to fit",
    "blocks": "whether it plays like ppo, which holds back cards",
    "blockers": "the share of its rivals that do",
    "rival_nearness": "one over the fewest cards that a rival has",
    "rival_cards": "its rivals' mean number of cards",
    "wanted": "how many different colors fit",
    "share": "one over the number of players",
}
V0_FACTS = Layout(*(Field(name, (), 1, meaning) for name, meaning in _MEANINGS.items()))
#: A small table's stacks run out, so its last cards to be played are violets, and never reds.
V1_FACTS = Layout(
    *V0_FACTS.fields,
    Field("own_colors", (RAINBOW,), 1, "its cards of each color, from red"),
    Field("rival_colors", (RAINBOW,), 1, "its rivals' mean of the same"),
    Field("places", (RAINBOW,), 1, "how many places take each color next"),
    Field("idle", (), 1, "how much of the table's patience is used up"),
)

#: Each fact by name, and the same memory as one `row`. A network for v0 reads only its start.
SEAT_FACTS = np.dtype(
    (
        np.record,
        {
            "names": [*V1_FACTS.slices, "row"],
            "formats": [*(("f4", field.shape) for field in V1_FACTS.fields), ("f4", V1_FACTS.size)],
            "offsets": [*(4 * part.start for part in V1_FACTS.slices.values()), 0],
        },
    )
)


class Judge(NamedTuple):
    layers: Layers
    units: Array  # the rest is room to work in
    table: Array

    @classmethod
    def using(cls, layers: Layers) -> Self:
        return cls(layers, units_for(layers), np.zeros(MAX_PLAYERS, SEAT_FACTS))


def _steps_back(colors: int) -> int:
    return next((back for back in range(RAINBOW) if colors >> -back % RAINBOW & 1), RAINBOW)


_STEPS_BACK = np.array([_steps_back(colors) for colors in range(256)], np.int8)


@inlined
def _wait_for(color: int, wanted: int) -> int:
    """How many cards must be played before this color fits."""
    if color < 0:
        return RAINBOW
    return 0 if color == WILD else int(_STEPS_BACK[colors_from(color, wanted)])


@inlined
def _write_colors(state: State, seat: int, everyone: int, holders: int, facts: State) -> None:
    wanted, colors = colors_in(state.wanted), colors_in(state.held[seat]) & ~bit(WILD)
    unaided = wanted | colors_from(RAINBOW - 1, colors)  # what fits, or follows a card of its own
    repeats = waits = last_chance = gaps = 0
    scarcity = dependence = 0.0
    for color in range(RAINBOW):
        held = count(state.held[seat], color)
        if held:
            wait, gap = _wait_for(color, wanted), _wait_for(color, unaided)
            repeats += held * held
            waits += wait
            gaps += gap
            last_chance = max(last_chance, wait + 3 * (held - 1))
            scarcity += held / count(everyone, color)
            for back in range(1, gap + 1):
                dependence += 1 / max(count(holders, around(color, RAINBOW - back, RAINBOW)), 1)
    facts.colors, facts.playable = count_bits(colors), count_bits(colors & wanted)
    facts.repeats, facts.scarcity = repeats / state.total[seat], scarcity
    facts.waits, facts.last_chance = waits, last_chance
    facts.gaps, facts.needs_help, facts.dependence = gaps, gaps > 0, dependence
    facts.wild, facts.wanted = count(state.held[seat], WILD), count_bits(wanted)


@inlined
def _write_cards_in_sight(state: State, seat: int, facts: State) -> None:
    wanted, top = colors_in(state.wanted), int(state.top[seat])
    facts.fits, facts.nearly_fits = _wait_for(top, wanted) == 0, _wait_for(top, wanted) == 1
    facts.run = 0 <= top < WILD and pile_card(state, seat, 1) == around(top, 1, RAINBOW)
    facts.next_fits = _wait_for(state.next_flip[seat], wanted) == 0


@inlined
def _write_v1_facts(state: State, seat: int, everyone: int, facts: State) -> None:
    held, share = int(state.held[seat]), 1 / (state.num_players - 1)
    for color in range(RAINBOW):
        facts.own_colors[color] = count(held, color)
        facts.rival_colors[color] = count(everyone - held, color) * share
        facts.places[color] = count(state.wanted, color)
    facts.idle = min(state.idle / max(state.patience, 1), 1.0)


@compiled
def write_facts(state: State, styles: Array, table: Array) -> None:
    """Fill `table[seat]`, a record of `SEAT_FACTS`, in a game that is not over."""
    players = int(state.num_players)
    everyone = holders = cards = blockers = 0
    fewest = second_fewest = 1 << 10
    for seat in range(players):
        own = int(state.total[seat])
        everyone += int(state.held[seat])
        holders += one_of_each(colors_in(state.held[seat]))
        cards += own
        blockers += int(styles[seat] == TRAINED)
        second_fewest = min(second_fewest, max(fewest, own))
        fewest = min(fewest, own)
    for seat in range(players):
        facts, own, blocks = table[seat], int(state.total[seat]), int(styles[seat] == TRAINED)
        facts.cards, facts.nearness, facts.share = own, 1 / own, 1 / players
        facts.blocks, facts.blockers = blocks, (blockers - blocks) / (players - 1)
        facts.rival_nearness = 1 / (second_fewest if own == fewest else fewest)
        facts.rival_cards = (cards - own) / (players - 1)
        _write_colors(state, seat, everyone, holders, facts)
        _write_cards_in_sight(state, seat, facts)
        _write_v1_facts(state, seat, everyone, facts)


@compiled
def chance_to_win(state: State, seat: int, styles: Array, judge: Judge) -> float:
    if state.status != PLAYING:
        return 1.0 if state.winner == seat else 0.0
    write_facts(state, styles, judge.table)
    own, total = 0.0, 1.0
    for other in range(state.num_players):
        forward(judge.layers, judge.table[other].row, judge.units)
        odds = np.exp(min(judge.units[0, 0], 60.0))
        total += odds
        if other == seat:
            own = odds
    return own / total
