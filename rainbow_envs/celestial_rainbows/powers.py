"""The Magic Powers' effects. These are house rules: the real ones are printed only on the cards.

Each is one small function, so that an owner of the game can put in the real ones:
`replacing.py` swaps them by name.
"""

from rainbow_envs.core.record import State
from rainbow_envs.jit.compiling import compiled, inlined
from .state import DOWN, NOT_FINAL, POWERS

SECOND_WIND, PRISM, REVELATION, STILLNESS, TWILIGHT = range(len(POWERS))


@inlined
def second_wind(state: State) -> None:
    state.actions_left += 2


@inlined
def prism(state: State) -> None:
    state.built += 1


@inlined
def revelation(state: State) -> None:
    for seat in range(state.num_players):
        state.known[seat] = state.cards[DOWN + seat]


@inlined
def stillness(state: State) -> None:
    state.still = True


@inlined
def twilight(state: State) -> None:
    state.final_turns += state.num_players


@inlined
def always(state: State) -> bool:
    return True


@inlined
def stillness_is_usable(state: State) -> bool:
    return bool(state.deck_size > 0)


@inlined
def twilight_is_usable(state: State) -> bool:
    return bool(state.final_turns != NOT_FINAL)


second_wind_is_usable = prism_is_usable = revelation_is_usable = always


@inlined
def usable_powers(state: State) -> int:
    """A bit for each earned power that can take effect now. The mover may call on anyone's."""
    if not state.earned or not state.house_powers:
        return 0
    return int(state.earned) & (
        int(second_wind_is_usable(state)) << SECOND_WIND
        | int(prism_is_usable(state)) << PRISM
        | int(revelation_is_usable(state)) << REVELATION
        | int(stillness_is_usable(state)) << STILLNESS
        | int(twilight_is_usable(state)) << TWILIGHT
    )


@compiled
def use_power(state: State, power: int) -> None:
    state.earned &= ~(1 << power)
    if power == SECOND_WIND:
        second_wind(state)
    elif power == PRISM:
        prism(state)
    elif power == REVELATION:
        revelation(state)
    elif power == STILLNESS:
        stillness(state)
    else:
        twilight(state)
