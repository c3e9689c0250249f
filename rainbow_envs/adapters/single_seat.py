"""What the Gymnasium env and its vector form share: one learner a game, and lenient steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rainbow_envs.adapters.illegal import PENALTY, is_strict, stand_in, warn_illegal
from rainbow_envs.adapters.multi_agent import position_in
from rainbow_envs.adapters.other_seats import others_given
from rainbow_envs.adapters.rendering import Renderer
from rainbow_envs.adapters.supersuit_copies import is_being_vectorized
from rainbow_envs.core.batch import Batch, Seeds, checked_where
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.game import BaseGame, engine_of, game_at
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import checked_seed, next_seed
from rainbow_envs.seating.kernel import STAND
from rainbow_envs.seating.policy import resolve_pool
from rainbow_envs.seating.seat_batch import SeatBatch
from rainbow_envs.support.checks import is_whole, whole_number
from rainbow_envs.support.errors import IllegalMoveError, InputError, ResetNeededError


def _step_limit(steps: object) -> int | None:
    """`gymnasium.make` wraps an env in `TimeLimit`, but leaves a vector env to limit itself."""
    if steps is None or (is_whole(steps) and steps == -1):
        return None
    return whole_number(steps, "max_episode_steps", 1, 1 << 62)


class SingleSeats:
    def __init__(
        self,
        game: str,
        num_envs: int,
        /,
        *,
        seed: Seeds = None,
        partners: Any = None,
        opponents: Any = None,
        seat: int | None = None,
        on_illegal: str = "warn",
        render_mode: str | None = None,
        render_seat: int | None = None,
        threads: int = 1,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        options = find_game(game).options_type.from_dict(options).to_dict()
        batch = Batch(game, num_envs, seed=seed, threads=threads, auto_reset=False, **options)
        self.batch = batch
        others = others_given(batch.spec, partners, opponents)
        self.seats = SeatBatch(batch, resolve_pool(others, batch.spec, batch.options), seat)
        self.renderer = Renderer(render_mode, render_seat, batch.options.num_players)
        self._is_strict = is_strict(on_illegal)
        self.illegal = np.zeros(num_envs, bool)  # whether each game's last action was
        self._was_reset = False
        self._is_seeded = seed is not None  # until a seed is given, each reset draws a fresh one
        self._steps = np.zeros(num_envs, np.int64)  # the learner's, in each game
        self._max_steps = _step_limit(max_episode_steps)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if is_being_vectorized():
            self._is_seeded = False

    def require_reset(self) -> None:
        if not self._was_reset:
            raise ResetNeededError("call reset() before using the environment")

    def reset(self, seed: Any, options: Any) -> None:
        position = position_in(options, ("position", "reset_mask"))
        if isinstance(seed, list | tuple):
            seed = self._without_gaps(seed)
        if (where := (options or {}).get("reset_mask")) is not None:
            self._reset_some(where, is_plain=seed is None and position is None)
            return
        is_seeded = self._is_seeded or seed is not None
        seed = seed if is_seeded else checked_seed(None)
        games = None if position is None else self._games_at(position, seed)
        self.seats.reset(seed, games)
        self.illegal[:], self._steps[:] = False, 0
        self._was_reset, self._is_seeded = True, is_seeded

    def _without_gaps(self, seeds: Sequence[Any]) -> Sequence[Any] | None:
        """Among a seed for each game, `None` stands for that game's next deal."""
        gaps = [index for index, seed in enumerate(seeds) if seed is None]
        if not gaps or len(seeds) != self.batch.num_envs:
            return seeds
        if len(gaps) == len(seeds):
            return None
        filled = list(seeds)
        for index in gaps:
            filled[index] = (
                next_seed(self.batch.game(index).seed) if self._is_seeded else checked_seed(None)
            )
        return filled

    def _reset_some(self, where: Array, is_plain: bool) -> None:
        if not is_plain:
            raise InputError("reset_mask deals each game's next deal; leave out seed and position")
        self.require_reset()
        where = checked_where(where, self.batch.num_envs)
        self.seats.restart(where)
        self.illegal[where], self._steps[where] = False, 0

    def _games_at(self, position: Any, seed: Any) -> list[BaseGame[Any, Any]]:
        """The position in place of each game's deal, so that the deals after it still differ."""
        dealt = self.batch.clone()
        dealt.reset(seed)
        seeds = [dealt.game(index).seed for index in range(dealt.num_envs)]
        games = [game_at(position, dealt.spec, dealt.options, own) for own in seeds]
        for game, own in zip(games, seeds, strict=True):
            engine_of(game).states["seed"] = own
        return games

    def step(self, actions: Array) -> None:
        """Step the games in progress, and restart those that had ended."""
        self.require_reset()
        seats, had_ended = self.seats, self.seats.ended
        illegal = seats.illegal(actions) & ~had_ended
        orders = actions.astype(np.int64)
        orders[had_ended] = STAND
        if len(offenders := illegal.nonzero()[0]):
            reason = seats.why_illegal(offenders[0], actions[offenders[0]])
            if self._is_strict:
                raise IllegalMoveError(f"game {offenders[0]}: {reason}")
            warn_illegal(self.batch.spec, reason)
            forgiven = stand_in(seats.action_mask[offenders], seats.idle_action)
            orders[offenders] = forgiven if self.batch.spec.forgives_illegal else STAND
        seats.play(orders)
        if had_ended.any():
            seats.restart(had_ended)
        if len(offenders) and not self.batch.spec.forgives_illegal:
            seats.forfeit(offenders, PENALTY)
        if self._max_steps is not None:
            self._steps = np.where(had_ended, 0, self._steps + 1)
            seats.learners["truncated"] |= self._steps >= self._max_steps
        self.illegal = illegal

    def step_one(self, action: int) -> bool:
        """`step` for a lone game in progress, if it only has to play: arrays would cost more."""
        if self._max_steps is not None or not self.seats.action_mask[0, action]:
            return False
        self.seats.play(action)
        self.illegal[0] = False
        return True
