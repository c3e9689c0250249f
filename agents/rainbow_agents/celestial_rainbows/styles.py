"""Scripted partners for Celestial Rainbows: one way of choosing, steered by a `Style`.

Cards are numbered as in `scripted.py`. Benchmark suite 2 rests on this play, so it never changes.
"""

from typing import ClassVar, NamedTuple

import numpy as np

from rainbow_agents.celestial_rainbows.scripted import (
    NEXT,
    NONE,
    copies_at_hand,
    first_legal,
    spare_card,
    timely_power,
)
from rainbow_agents.policies.scripted import ScriptedPolicy
from rainbow_envs.celestial_rainbows.actions import ACTIONS
from rainbow_envs.celestial_rainbows.encoding import FIELDS, observation_layout
from rainbow_envs.celestial_rainbows.history import KINDS
from rainbow_envs.celestial_rainbows.legality import OWN_SLOTS
from rainbow_envs.celestial_rainbows.moves import BUILD, END, KARMA, SWAP
from rainbow_envs.celestial_rainbows.state import NUM_POWERS
from rainbow_envs.core.cards import RAINBOW, WILD
from rainbow_envs.core.layout import offsets_by_players
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import compiled, inlined, kernel

MOVES_READ = 8  # by a partner with a convention
RELUCTANTLY, WHEN_STUCK, WHEN_IDLE, ALWAYS = range(4)

_PAST = offsets_by_players(lambda players: observation_layout(players, MOVES_READ))
_HOPELESS = -100.0


class Style(NamedTuple):
    feeds: float = 1.0  # what a useful card is worth in the next seat's hand
    foresight: float = 0.6  # the share of that which is left for each seat after it
    hoards: float = 0.0  # what any of the coming colors is worth in its own hand
    rescues: float = 1.0  # how much it minds a coming color lying in a row
    least_gain: float = 0.0  # of a swap that is worth an action
    karma_rows: int = 0  # the longest row on which it plays Good Karma
    discards: int = WHEN_STUCK
    saves_wild: bool = True
    slips: int = 0  # the percentage of its moves that start at random
    # The conventions:
    signal: int = 0  # ending a turn early means "I hide the color this far past the next"
    reciprocates: bool = False  # it hoards, unless it was lately handed a card
    follows: bool = False  # it plays Good Karma only if another seat lately has


# Reading the last moves


@inlined
def _was_kind(seen: Array, players: int, age: int, kind: int) -> bool:
    return bool(seen[_PAST[players].past_kinds + KINDS * age + kind - BUILD])


@inlined
def _was_by(seen: Array, players: int, age: int, seat: int) -> bool:
    return bool(seen[_PAST[players].past_players + players * age + seat])


@compiled
def _another_played_karma(seen: Array, players: int) -> bool:
    has_played = False
    for age in range(MOVES_READ):
        has_played |= _was_kind(seen, players, age, KARMA) and not _was_by(seen, players, age, 0)
    return has_played


@compiled
def _was_handed_a_card(seen: Array, players: int) -> bool:
    places, was_handed = 1 + players + NUM_POWERS, False
    for age in range(MOVES_READ):
        own_face_up = _PAST[players].past_places + 2 * places * age + 1
        if _was_kind(seen, players, age, SWAP) and not _was_by(seen, players, age, 0):
            was_handed |= seen[own_face_up] + seen[own_face_up + places] > 0
    return was_handed


@compiled
def _signaled_color(seen: Array, players: int, signal: int) -> int:
    """What the next seat hides, if its last move was a signal."""
    steps = signal
    for age in range(MOVES_READ):
        if _was_by(seen, players, age, 1):
            return steps if steps >= 0 and _was_kind(seen, players, age, END) else NONE
        steps -= int(_was_kind(seen, players, age, BUILD))
    return NONE


# Swapping


#: The style; whether it is hoarding for want of a card; and the color that the next seat hides.
Aims = tuple[Style, bool, int]


@compiled
def _worth(seen: Array, players: int, aims: Aims, slot: int, steps: int, copies: int) -> float:
    """Of a card in a slot whose owner is known to hold `copies` of its color, once it is there."""
    at, (style, sulks, next_seat_hides) = FIELDS[players], aims
    feeds, hoards = (0.0, 1.0) if sulks else (style.feeds, style.hoards)
    soonness = 1.0 if steps == WILD else 1 - steps / RAINBOW
    if slot > players:
        return float(-0.03 * style.rescues * seen[at.row_sizes + slot - players - 1] * soonness)
    if copies > 1 or (slot == OWN_SLOTS and steps == next_seat_hides):
        return 0.0
    builds = int(seen[at.actions_left] > 1)  # after this swap
    if slot < OWN_SLOTS:
        return 3.0 if steps == NEXT and builds else (0.05 + hoards) * soonness
    for _ in range(slot - OWN_SLOTS):
        feeds *= style.foresight
    late = steps - builds - 1.5 * (slot - OWN_SLOTS)
    return feeds * (0.3 if steps == WILD else 1.0 if -1 < late < 2 else 0.2 * (2 <= late < 3))


@compiled
def _gain(seen: Array, players: int, aims: Aims, card: int, other: int) -> float:
    """What the place of `card` gains by getting `other` for it."""
    at, slot, leaving, arriving = FIELDS[players], card >> 3, card & 7, other & 7
    held = min(slot, players)  # a row's copies do not matter
    gain = _worth(
        seen, players, aims, slot, arriving, 1 + copies_at_hand(seen, players, held, arriving)
    ) - _worth(seen, players, aims, slot, leaving, copies_at_hand(seen, players, held, leaving))
    is_short_row = slot > players and seen[at.row_sizes + slot - players - 1] < aims[0].karma_rows
    if is_short_row and seen[at.actions_left] > 1 and not aims[0].follows:
        gain += 1.5 * (copies_at_hand(seen, players, 0, arriving) > int(other >> 3 < OWN_SLOTS))
    return gain


@compiled
def _best_partner(
    seen: Array, mask: Array, players: int, aims: Aims, card: int, start: int
) -> tuple[int, float]:
    best, best_gain = NONE, _HOPELESS
    for other in range(8 * (1 + players + NUM_POWERS)):
        if mask[start + other] and other >> 3 != card >> 3:
            gain = 0.0
            if max(card, other) >= 8 * OWN_SLOTS and other & 7 != card & 7:
                gain = _gain(seen, players, aims, card, other)
                gain += _gain(seen, players, aims, other, card)
            if gain > best_gain:
                best, best_gain = other, gain
    return best, best_gain


@compiled
def _best_swap(seen: Array, mask: Array, players: int, aims: Aims) -> tuple[int, float]:
    act, best, best_gain = ACTIONS[players], NONE, _HOPELESS
    for card in range(act.partner - act.swap):
        if mask[act.swap + card]:
            gain = _best_partner(seen, mask, players, aims, card, act.swap)[1]
            if gain > best_gain:
                best, best_gain = act.swap + card, gain
    return int(best), best_gain


# The other moves


@compiled
def _karma(seen: Array, mask: Array, players: int, longest: int) -> int:
    """The card to match in the shortest row: the color that is needed last."""
    at, act = FIELDS[players], ACTIONS[players]
    for size in range(1, longest + 1):
        for row in range(NUM_POWERS):
            for steps in range(RAINBOW - 1 if seen[at.row_sizes + row] == size else NONE, NONE, -1):
                action = first_legal(mask, act.karma + steps, act.swap, 8)
                if seen[at.rows + 8 * row + steps] and action != NONE:
                    return action
    return NONE


@compiled
def _finish_move(seen: Array, mask: Array, players: int, aims: Aims) -> int:
    at, act = FIELDS[players], ACTIONS[players]
    slot = first_legal(seen, at.picked_place, at.picked_for, 1) - at.picked_place
    steps = first_legal(seen, at.picked_color, at.picked_place, 1) - at.picked_color
    if seen[at.picked_for] and min(slot, steps) >= 0:
        partner = _best_partner(seen, mask, players, aims, 8 * slot + steps, act.partner)[0]
        return int(act.partner + partner)
    best, shortest = first_legal(mask, act.partner, act.build, 1), RAINBOW
    for row in range(NUM_POWERS):
        start = act.partner + 8 * (1 + players + row)
        action = first_legal(mask, start, start + 8, 1)
        if action != NONE and seen[at.row_sizes + row] < shortest:
            best, shortest = action, int(seen[at.row_sizes + row])
    return best


@compiled
def _slip(seen: Array, mask: Array, players: int, percentage: int) -> int:
    """Now and then, any legal action. The table is the dice, so that a game can be replayed."""
    dice, legal = 0, 0
    for index in range(FIELDS[players].all_face_down):
        dice = (dice * 131 + int(seen[index]) + 7) % 1_000_003
    if dice % 100 >= percentage:
        return NONE
    for action in range(len(mask)):
        legal += int(mask[action] != 0)
    skipped = dice // 100 % max(legal, 1)
    for action in range(len(mask)):
        skipped -= int(mask[action] != 0)
        if skipped < 0:
            return action
    return NONE


@compiled
def _pressing_move(seen: Array, mask: Array, players: int, style: Style, karma_rows: int) -> int:
    """A slip, a power, a row that can be cleared in this turn, or a build."""
    at, act = FIELDS[players], ACTIONS[players]
    action = _slip(seen, mask, players, style.slips) if style.slips else NONE
    if action == NONE:
        action = timely_power(seen, mask, players)
    if action == NONE:
        action = _karma(seen, mask, players, min(karma_rows, int(seen[at.actions_left])))
    if action == NONE:
        action = first_legal(mask, act.build, act.power, 2)  # a plain card
    is_in_sight = first_legal(seen, at.face_up, at.beneath, 8) != NONE
    is_last_turn = 0 < seen[at.final_turns] <= players
    if action == NONE and (not style.saves_wild or not is_in_sight or is_last_turn):
        action = first_legal(mask, act.build, act.power, 1)
    return action


@compiled
def play(seen: Array, mask: Array, players: int, style: Style) -> int:
    at, act = FIELDS[players], ACTIONS[players]
    sulks = style.reciprocates and not _was_handed_a_card(seen, players)
    aims = style, sulks, _signaled_color(seen, players, style.signal) if style.signal else NONE
    if first_legal(mask, act.partner, act.build, 1) != NONE:
        return _finish_move(seen, mask, players, aims)
    waits = style.follows and not _another_played_karma(seen, players)
    karma_rows = 0 if waits else style.karma_rows
    action = _pressing_move(seen, mask, players, style, karma_rows)
    if action != NONE:
        return action

    swap, gain = _best_swap(seen, mask, players, aims)
    discard = spare_card(mask, act.last_resort)
    if gain > 2:  # it fetches the next color
        return swap
    karma = _karma(seen, mask, players, karma_rows)
    if karma != NONE:
        return karma
    is_stuck = seen[at.row_sizes] == 0 and first_legal(seen, at.face_up, at.rows, 8) == NONE
    # Without a row, only a discard moves the game on.
    may_dig = style.discards > RELUCTANTLY or seen[at.actions_left] == 1 or gain <= style.least_gain
    if discard != NONE and (style.discards == ALWAYS or (is_stuck and may_dig)):
        return discard
    if gain > style.least_gain:
        return swap
    if discard != NONE and style.discards == WHEN_IDLE:
        return discard
    if style.signal and swap != NONE and not seen[at.face_down + style.signal]:
        return swap  # ending now would be a false signal
    return int(act.end) if mask[act.end] else first_legal(mask, 0, act.end, 1)


@kernel("the scripted partners of Celestial Rainbows")
def _play_all(seen: Array, masks: Array, players: int, style: Style, actions: Array) -> None:
    for row in range(len(actions)):
        actions[row] = play(seen[row], masks[row], players, style)


class Partner(ScriptedPolicy):
    """A subclass gives `style`."""

    style: ClassVar[Style]

    def __init_subclass__(cls) -> None:
        style = cls.style

        def choose(seen: Array, mask: Array, players: int) -> int:
            return play(seen, mask, players, style)

        choose.__module__, choose.__qualname__ = cls.__module__, f"{cls.__qualname__}.choose"
        cls.choose = compiled(choose)
        cls.history = MOVES_READ if style.signal or style.reciprocates or style.follows else 0

    def _choose(self, observations: Array, masks: Array) -> Array:
        """Every style shares one kernel, so that a pool compiles once."""
        actions = np.empty(len(masks), np.int64)
        _play_all(observations, masks, self._players, self.style, actions)
        return actions
