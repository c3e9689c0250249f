"""Games of every size in which the expert practises, and tries moves out from its own positions."""

from typing import Any, NamedTuple

import numpy as np

from rainbow_agents.bunny_bop.v1.habits import RIVAL, draw_move, table_kind
from rainbow_agents.bunny_bop.v1.search import Search
from rainbow_agents.bunny_bop.v1.situations import write_situations
from rainbow_agents.bunny_bop.win_chances import TITLE, chance_to_win
from rainbow_envs.bunny_bop.encoding import write_observation
from rainbow_envs.bunny_bop.legality import legal_moves
from rainbow_envs.bunny_bop.rules import deal, play_tick
from rainbow_envs.bunny_bop.state import NOBODY
from rainbow_envs.bunny_bop_v1 import SPEC, Options
from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.record import MAX_PLAYERS, PLAYING, Array, State
from rainbow_envs.core.rng import next_seed, seed_game
from rainbow_envs.jit.compiling import compiled, inlined, kernel
from rainbow_training.champions.bunny_bop_judge import facts_of
from rainbow_training.champions.bunny_bop_v1.habits import tally

OPTIONS = Options(pad_to=MAX_PLAYERS)
GREEDY = 0  # the first of the styles. The expert is the last
UNDECIDED = -2  # as a winner
HORIZON = 6  # ticks
TRIES = 3  # of each move

#: Options, and how many games are against `greedy`, against other styles, and in self-play.
Tables = tuple[tuple[dict[str, Any], int, int, int], ...]
TABLES: Tables = (
    ({"num_players": 2}, 24, 36, 230),
    ({"num_players": 2, "wild_cards": True}, 4, 4, 8),
    ({"num_players": 3}, 24, 12, 12),
    ({"num_players": 4}, 660, 90, 70),
    ({"num_players": 4, "wild_cards": True}, 16, 8, 3),
    ({"num_players": 4, "cards_per_color": 1}, 6, 4, 2),
    ({"num_players": 4, "cards_per_color": 6, "reshuffle": True}, 8, 4, 2),
    ({"num_players": 5}, 24, 8, 3),
    ({"num_players": 6}, 24, 8, 3),
    ({"num_players": 7}, 20, 8, 2),
    ({"num_players": 8}, 24, 8, 2),
)


class Games(NamedTuple):
    states: Array
    blanks: Array
    styles: Array  # [game, seat]
    winners: Array  # of the first game to end in each slot, since this was last cleared
    game_of: Array  # for each seat of the expert: a *row*
    seat_of: Array
    stranger: Array  # one `RIVAL` of whom nothing is known, so that no habit is bent


class Practice:
    """The expert's seats are played by the caller, and all others by their style's habits."""

    def __init__(self, expert: int, rng: np.random.Generator, tables: Tables = TABLES) -> None:
        blanks, styles = [], []
        for options, *counts in tables:
            blank = SPEC.blank_state(Options(pad_to=MAX_PLAYERS, **options))
            for rivals, count in zip((GREEDY, None, expert), counts, strict=True):
                for _ in range(count):
                    drawn = rng.integers(GREEDY + 1, expert + 1, MAX_PLAYERS - 1)
                    blanks.append(blank)
                    styles.append([expert, *(drawn if rivals is None else [rivals] * len(drawn))])
        order = rng.permutation(len(blanks))
        blank_states = np.concatenate(blanks, dtype=blank.dtype)[order]
        seating = np.array(styles)[order]
        self.seated = np.arange(MAX_PLAYERS) < blank_states["num_players"][:, None]
        game_of, seat_of = np.array(np.nonzero(self.seated & (seating == expert)))
        winners, stranger = np.full(len(seating), UNDECIDED), np.zeros(1, RIVAL)
        self.games = Games(
            blank_states.copy(), blank_states, seating, winners, game_of, seat_of, stranger
        )
        _deal_all(self.games, rng.integers(1 << 63, size=len(seating)))

    def observe(self, encoding: Encoding) -> tuple[Array, Array]:
        """Each row's observation and mask."""
        rows = len(self.games.game_of)
        seen = np.empty((rows, encoding.observation.size), np.int8)
        masks = np.empty((rows, encoding.num_actions), np.bool_)
        _observe(self.games, seen, masks)
        return seen, masks

    def leads(self, rows: Array, pairs: Array, seed: int, search: Search) -> Array:
        """By how much each row's first move wins more often than its second, and how often."""
        found = np.zeros((2, len(rows)), np.float32)
        _try_pairs(self.games, self.games.states[:1].copy(), rows, pairs, seed, search, found)
        return found

    def play(self, moves: Array, search: Search, counts: Array) -> None:
        """One tick, with a move a row. They are added to the expert's `counts`."""
        _play(self.games, moves, search, counts)

    def facts(self, games: Array, judged_as: Array) -> Array:
        return facts_of(self.games.states[games], judged_as[self.games.styles[games]])

    def take_winners(self, games: Array) -> Array:
        """A seat, MAX_PLAYERS for a draw, or UNDECIDED."""
        winners = self.games.winners[games]
        self.games.winners[games] = UNDECIDED
        return np.where(winners == NOBODY, MAX_PLAYERS, winners)


@inlined
def _deal(games: Games, game: int, seed: int) -> None:
    games.states[game] = games.blanks[game]
    seed_game(games.states[game], seed)
    deal(games.states[game])


@kernel(TITLE)
def _deal_all(games: Games, seeds: Array) -> None:
    for game in range(len(seeds)):
        _deal(games, game, seeds[game])


@kernel(TITLE)
def _observe(games: Games, seen: Array, masks: Array) -> None:
    for row in range(len(seen)):
        state, seat = games.states[games.game_of[row]], games.seat_of[row]
        write_observation(state, seat, seen[row])
        legal = legal_moves(state, seat)
        for move in range(masks.shape[1]):
            masks[row, move] = legal >> move & 1


@compiled
def _draw_moves(state: State, styles: Array, stranger: State, search: Search) -> None:
    habits = search.habits[table_kind(state.num_players)]
    write_situations(state, search.situations)
    for seat in range(state.num_players):
        situation = search.situations[seat]
        search.moves[seat] = draw_move(state, seat, situation, habits, stranger, styles[seat])


@kernel(TITLE)
def _play(games: Games, moves: Array, search: Search, counts: Array) -> None:
    row = 0
    for game in range(len(games.states)):
        state = games.states[game]
        _draw_moves(state, games.styles[game], games.stranger[0], search)
        while row < len(moves) and games.game_of[row] == game:
            seat = games.seat_of[row]
            search.moves[seat] = moves[row]
            tally(state, seat, search.situations[seat], moves[row], counts)
            row += 1
        play_tick(state, search.moves)
        if state.status != PLAYING:
            if games.winners[game] == UNDECIDED:
                games.winners[game] = state.winner
            _deal(games, game, next_seed(state.seed))


@kernel(TITLE)
def _try_pairs(
    games: Games, copies: Array, rows: Array, pairs: Array, seed: int, search: Search, found: Array
) -> None:
    """The decks are the true ones. The network never sees them, so it learns their average."""
    state = copies[0]
    for index in range(len(rows)):
        game, seat = games.game_of[rows[index]], games.seat_of[rows[index]]
        for other in range(MAX_PLAYERS):
            search.judged_styles[other] = search.judged_as[games.styles[game, other]]
        for attempt in range(2 * TRIES):
            copies[0] = games.states[game]
            seed_game(state, seed + index * TRIES + attempt // 2)  # both moves meet the same luck
            for tick in range(HORIZON):
                if state.status == PLAYING:
                    _draw_moves(state, games.styles[game], games.stranger[0], search)
                    if tick == 0:
                        search.moves[seat] = pairs[index, attempt % 2]
                    play_tick(state, search.moves)
            chance = chance_to_win(state, seat, search.judged_styles, search.judge)
            found[0, index] += (-chance if attempt % 2 else chance) / TRIES
            found[1, index] += (0.0 if attempt % 2 else chance) / TRIES
