"""The `greedy` and `heuristic` players of Celestial Rainbows.

Cards are numbered as the actions number them: `8 * slot + steps`. Slot 0 is your face-down cards,
then come the seats from yours, then the rows. `steps` counts colors from the one needed next.
"""

from rainbow_agents.policies.scripted import ScriptedPolicy
from rainbow_envs.celestial_rainbows.actions import ACTIONS
from rainbow_envs.celestial_rainbows.encoding import FIELDS
from rainbow_envs.celestial_rainbows.legality import OWN_SLOTS
from rainbow_envs.celestial_rainbows.powers import PRISM, SECOND_WIND, STILLNESS
from rainbow_envs.celestial_rainbows.state import NUM_POWERS
from rainbow_envs.core.cards import RAINBOW, WILD
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import compiled, inlined

NONE = -1
NEXT = 0  # the color needed next, in steps


@inlined
def first_legal(mask: Array, start: int, stop: int, stride: int) -> int:
    for action in range(start, stop, stride):
        if mask[action]:
            return action
    return NONE


@compiled
def spare_card(mask: Array, start: int) -> int:
    """Of the actions on your own cards from `start`, the one whose color is needed last."""
    for steps in range(RAINBOW - 1, -1, -1):
        action = first_legal(mask, start + steps, start + 8 * OWN_SLOTS, 8)
        if action != NONE:
            return action
    return first_legal(mask, start, start + 8 * OWN_SLOTS, 1)


@compiled
def greedy(seen: Array, mask: Array, players: int) -> int:
    """Build if you can. Else fetch the next color, or dig for it. Never think of a partner."""
    act = ACTIONS[players]
    action = first_legal(mask, act.build, act.end, 1)
    if action == NONE:
        action = spare_card(mask, act.partner)
    if action == NONE and first_legal(mask, act.swap, act.swap + 8 * OWN_SLOTS, 1) != NONE:
        action = first_legal(mask, act.swap + 8 * OWN_SLOTS, act.partner, 8)
    if action == NONE:
        action = spare_card(mask, act.last_resort)
    if action == NONE:
        action = act.end if mask[act.end] else first_legal(mask, 0, act.end, 1)
    return int(action)


@inlined
def copies_at_hand(seen: Array, players: int, slot: int, steps: int) -> int:
    """How many cards of a color the owner of a slot is known to hold."""
    at, seat = FIELDS[players], max(slot - 1, 0)
    face_down = at.known + 8 * seat if seat else at.face_down
    return int(seen[at.face_up + 8 * seat + steps] + seen[face_down + steps])


@compiled
def usefulness(seen: Array, players: int, slot: int, steps: int) -> float:
    """How much a card helps in a slot: most in the hand of whoever moves when its color is due."""
    at = FIELDS[players]
    if slot > players:  # a row in time burns what lies in it
        danger = 0.004 * seen[at.row_sizes + slot - players - 1]
        return float(-danger * (RAINBOW if steps == WILD else RAINBOW - steps))
    own_builds = int(seen[at.actions_left] > 1)  # after this swap
    if slot < OWN_SLOTS and steps == NEXT and own_builds:
        return 3.0
    if steps == WILD:
        return 0.3
    turns_away = slot - 1 if slot >= OWN_SLOTS else players
    late = steps - own_builds - 1.5 * (turns_away - 1)
    return float(0.6 ** (turns_away - 1) * (1.0 if -1 < late < 2 else 0.2 if 2 <= late < 3 else 0))


@inlined
def gain_in(seen: Array, players: int, slot: int, leaving: int, arriving: int) -> float:
    """A hand gains nothing from a second copy of a color, and loses nothing by giving one up."""
    in_row = slot > players
    gain = 0.0
    if in_row or copies_at_hand(seen, players, slot, arriving) == 0:
        gain += usefulness(seen, players, slot, arriving)
    if in_row or copies_at_hand(seen, players, slot, leaving) == 1:
        gain -= usefulness(seen, players, slot, leaving)
    return gain


@compiled
def best_partner(
    seen: Array, mask: Array, players: int, card: int, start: int
) -> tuple[int, float]:
    """Among the cards that the actions from `start` name, the best to swap with `card`."""
    best, best_gain = NONE, -100.0
    for other in range(8 * (1 + players + NUM_POWERS)):
        is_own_pair = max(card, other) < 8 * OWN_SLOTS
        if mask[start + other] and other >> 3 != card >> 3:
            gain = 0.0
            if not is_own_pair and other & 7 != card & 7:
                gain = gain_in(seen, players, card >> 3, card & 7, other & 7)
                gain += gain_in(seen, players, other >> 3, other & 7, card & 7)
            if gain > best_gain:
                best, best_gain = other, gain
    return best, best_gain


@compiled
def finish_move(seen: Array, mask: Array, players: int) -> int:
    at, act = FIELDS[players], ACTIONS[players]
    slot = first_legal(seen, at.picked_place, at.picked_for, 1) - at.picked_place
    steps = first_legal(seen, at.picked_color, at.picked_place, 1) - at.picked_color
    if seen[at.picked_for] and min(slot, steps) >= 0:
        return int(
            act.partner + best_partner(seen, mask, players, 8 * slot + steps, act.partner)[0]
        )
    for row in range(NUM_POWERS):
        start = act.partner + 8 * (1 + players + row)
        if seen[at.row_sizes + row] == 1 and first_legal(mask, start, start + 8, 1) != NONE:
            return first_legal(mask, start, start + 8, 1)
    return first_legal(mask, act.partner, act.build, 1)


@compiled
def timely_power(seen: Array, mask: Array, players: int) -> int:
    at, act = FIELDS[players], ACTIONS[players]
    for power in range(NUM_POWERS):
        too_early = (
            (power == PRISM and copies_at_hand(seen, players, 0, NEXT) > 0)
            or (power == SECOND_WIND and seen[at.actions_left] > 0)
            or (power == STILLNESS and seen[at.row_sizes] == 0)
        )
        if mask[act.power + power] and not too_early:
            return int(act.power + power)
    return NONE


@compiled
def row_clearing_karma(seen: Array, mask: Array, players: int) -> int:
    at, act = FIELDS[players], ACTIONS[players]
    for row in range(NUM_POWERS):
        for steps in range(RAINBOW if seen[at.row_sizes + row] == 1 else 0):
            action = first_legal(mask, act.karma + steps, act.swap, 8)
            if seen[at.rows + 8 * row + steps] and action != NONE:
                return action
    return NONE


@compiled
def heuristic(seen: Array, mask: Array, players: int) -> int:
    """Build; clear a row of one; pass cards to whoever needs them next; dig only when stuck."""
    at, act = FIELDS[players], ACTIONS[players]
    if first_legal(mask, act.partner, act.build, 1) != NONE:
        return finish_move(seen, mask, players)
    action = timely_power(seen, mask, players)
    if action == NONE:
        action = first_legal(mask, act.build, act.power, 2)  # a plain card
    if action == NONE:
        action = row_clearing_karma(seen, mask, players)
    is_in_sight = first_legal(seen, at.face_up, at.beneath, 8) != NONE
    if action == NONE and (not is_in_sight or 0 < seen[at.final_turns] <= players):
        action = first_legal(mask, act.build, act.power, 1)  # the wild
    is_held = first_legal(seen, at.known, at.unseen, 8) != NONE
    no_row_will_show_it = seen[at.row_sizes] == 0 and seen[at.actions_left] > 1
    if action == NONE and not is_in_sight and not is_held and no_row_will_show_it:
        action = spare_card(mask, act.last_resort)
    if action != NONE:
        return action

    action, best_gain = act.end, 0.0
    for card in range(act.partner - act.swap):
        if mask[act.swap + card]:
            gain = best_partner(seen, mask, players, card, act.swap)[1]
            if gain > best_gain:
                action, best_gain = act.swap + card, gain
    return int(action)


class Greedy(ScriptedPolicy):
    choose = staticmethod(greedy)


class Heuristic(ScriptedPolicy):
    choose = staticmethod(heuristic)
