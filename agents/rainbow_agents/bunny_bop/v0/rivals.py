"""How the champion expects a rival to play: like the ladder's player that it has most resembled."""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from rainbow_agents.bunny_bop.scripted import greedy, heuristic
from rainbow_agents.bunny_bop.win_chances import GREEDY, HEURISTIC, TRAINED
from rainbow_agents.networks.compiled import Layers, forward, packed, units_for
from rainbow_agents.networks.weights import Network, shipped_ppo
from rainbow_envs.bunny_bop.encoding import write_observation
from rainbow_envs.bunny_bop.game import SPEC
from rainbow_envs.bunny_bop.legality import legal_moves
from rainbow_envs.bunny_bop.state import FLIP, START, WAIT
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.options import without_additions
from rainbow_envs.core.record import Array, State
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import lowest_bit

STYLE_NAMES = ("greedy", "heuristic", "ppo")
STYLES = len(STYLE_NAMES)

#: What the champion remembers of a seat. Policies' memories are rows of float32.
RIVAL = np.dtype(
    (
        np.record,
        [
            ("total", "f4"),  # as the last tick began
            ("pile_size", "f4"),
            ("predicted", "f4", STYLES),  # each style's move in the last tick
            ("misses", "f4", STYLES),
            ("ticks", "f4"),
            ("style", "f4"),  # the one with the fewest misses
            ("surprise", "f4"),  # the share of its moves that even that style missed
        ],
    )
)


@cache
def _packed_ppo(players: int) -> Layers:
    path = shipped_ppo(SPEC, players)
    return packed(Network.load(path)) if path.exists() else ()


class Predictor(NamedTuple):
    styles: int  # TRAINED is left out at a table that has no `ppo`
    ppo: Layers
    seen: Array  # the rest is room to work in
    mask: Array
    units: Array

    @classmethod
    def at(cls, game: BaseGame[Any, Any]) -> Self:
        ppo = _packed_ppo(game.options.num_players)
        layers = ppo or _packed_ppo(4)  # never run, but it spares compiling for another type
        plain = replace(without_additions(game.options), pad_to=None)
        seen = np.zeros(game.spec.encoding(plain).observation.size, np.int8)
        mask = np.zeros(game.encoding.num_actions, np.int8)
        return cls(STYLES if ppo else TRAINED, layers, seen, mask, units_for(layers))


@compiled
def predict(state: State, seat: int, style: int, predictor: Predictor) -> int:
    seen, mask, players = predictor.seen, predictor.mask, int(state.num_players)
    write_observation(state, seat, seen)
    legal = legal_moves(state, seat)
    for move in range(len(mask)):
        mask[move] = legal >> move & 1
    if style == GREEDY:
        return greedy(seen, mask, players)
    if style == HEURISTIC:
        return heuristic(seen, mask, players)
    forward(predictor.ppo, seen, predictor.units)
    logits, best = predictor.units[0], lowest_bit(legal)
    for move in range(len(mask)):
        if mask[move] and logits[move] > logits[best]:
            best = move
    return best


@inlined
def _explains(move: float, rival: State, total: int, pile_size: int, anyone_shed: bool) -> bool:
    """Whether this move could have changed the rival's cards to these."""
    if total < rival.total:
        return move >= START
    if pile_size != rival.pile_size:
        return move == FLIP
    if move == FLIP:
        return total == 1
    return move == WAIT or anyone_shed  # it may have lost a race


@compiled
def watch(state: State, rivals: Array, predictor: Predictor) -> None:
    """Score the last tick's predictions against the table, and make this tick's."""
    anyone_shed = False
    for seat in range(state.num_players):
        anyone_shed |= state.total[seat] < rivals[seat].total
    for seat in range(state.num_players):
        rival, total, pile_size = rivals[seat], int(state.total[seat]), int(state.pile_size[seat])
        best = GREEDY
        for style in range(predictor.styles):
            if rival.ticks and not _explains(
                rival.predicted[style], rival, total, pile_size, anyone_shed
            ):
                rival.misses[style] += 1
            if rival.misses[style] < rival.misses[best]:
                best = style
            rival.predicted[style] = predict(state, seat, style, predictor)
        rival.total, rival.pile_size, rival.ticks = total, pile_size, rival.ticks + 1
        rival.style, rival.surprise = best, rival.misses[best] / rival.ticks
