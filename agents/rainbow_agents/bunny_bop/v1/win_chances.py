"""How the search judges a table: by v0's facts, and by where each color stands in the rainbow.

A small table's stacks run out, so its last cards to be played are violets, and never reds.
"""

from rainbow_agents.bunny_bop import win_chances
from rainbow_agents.bunny_bop.win_chances import Judge, judged_chance, record_of
from rainbow_envs.core.cards import RAINBOW, count
from rainbow_envs.core.layout import Field, Layout
from rainbow_envs.core.record import PLAYING, Array, State
from rainbow_envs.jit.compiling import compiled

FACTS = Layout(
    *win_chances.FACTS.fields,
    Field("own_colors", (RAINBOW,), 1, "its cards of each color, from red"),
    Field("rival_colors", (RAINBOW,), 1, "its rivals' mean of the same"),
    Field("places", (RAINBOW,), 1, "how many places take each color next"),
    Field("idle", (), 1, "how much of the table's patience is used up"),
)
SEAT_FACTS = record_of(FACTS)


@compiled
def write_facts(state: State, styles: Array, table: Array) -> None:
    """Fill `table[seat]`, a record of `SEAT_FACTS`, in a game that is not over."""
    win_chances.write_facts(state, styles, table)
    everyone, share = 0, 1 / (state.num_players - 1)
    for seat in range(state.num_players):
        everyone += int(state.held[seat])
    for seat in range(state.num_players):
        facts, held = table[seat], int(state.held[seat])
        for color in range(RAINBOW):
            facts.own_colors[color] = count(held, color)
            facts.rival_colors[color] = count(everyone - held, color) * share
            facts.places[color] = count(state.wanted, color)
        facts.idle = min(state.idle / max(state.patience, 1), 1.0)


@compiled
def chance_to_win(state: State, seat: int, styles: Array, judge: Judge) -> float:
    if state.status != PLAYING:
        return 1.0 if state.winner == seat else 0.0
    write_facts(state, styles, judge.table)
    return judged_chance(state, seat, judge)
