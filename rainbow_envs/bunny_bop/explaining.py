"""Why a move is illegal, in words. This only explains: `legality.py` decides."""

from rainbow_envs.core.cards import COLORS, NO_CARD, RED, WILD
from rainbow_envs.core.record import PLAYING, State
from rainbow_envs.render.lettering import counted
from .legality import plays
from .state import STACK, START


def explain_move(state: State, seat: int, move: int) -> str:
    card, place = int(state.top[seat]), move - STACK
    if state.status != PLAYING:
        return "the game is over"
    if move < START:
        why = f"no card has landed for {counted(int(state.idle), 'tick')}, and patience is"
        if plays(state, seat):
            return f"{why} {state.patience}: you must play your {COLORS[card]}, which fits"
        return f"{why} {state.patience}: with no card that fits, you must flip"
    if place >= state.num_stacks:
        return f"this table has room for {state.num_stacks} stacks"
    if card == NO_CARD:
        return "your pile is empty: flip a card first"
    if move == START and card in (RED, WILD):
        return f"all {state.num_stacks} places are taken"
    if move == START:
        return f"a stack starts with red, and your top card is {COLORS[card]}"
    if state.height[place] == 0:
        return f"stack{place} has not been started"
    return f"stack{place} needs {COLORS[state.height[place]]}, and your top card is {COLORS[card]}"
