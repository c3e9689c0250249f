"""What the Gymnasium env and its vector form share: one learner a game, and lenient steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rainbow_envs.adapters.callers import is_being_vectorized, warn_if_scaled_as_integers
from rainbow_envs.adapters.illegal import PENALTY, is_strict, stand_in, warn_illegal
from rainbow_envs.adapters.multi_agent import position_in
from rainbow_envs.adapters.rendering import Renderer
from rainbow_envs.core.batch import Batch, checked_where
from rainbow_envs.core.game import BaseGame, engine_of, game_at
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import checked_seed, next_seed
from rainbow_envs.seating.policy import RandomPolicy, resolve_pool
from rainbow_envs.seating.seat_batch import SeatBatch, SeatStep
from rainbow_envs.support.checks import is_whole, whole_number
from rainbow_envs.support.errors import InputError, ResetNeededError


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
        *,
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
        self.batch = batch = Batch(game, num_envs, threads=threads, auto_reset=False, **options)
        others, unwanted = (
            (partners, opponents) if batch.spec.cooperative else (opponents, partners)
        )
        if unwanted is not None:
            word = "partners" if batch.spec.cooperative else "opponents"
            raise InputError(f"the other seats of {batch.spec.title} are given as {word}=")
        others = RandomPolicy() if others is None else others
        self.seats = SeatBatch(batch, resolve_pool(others, batch.spec, batch.options), seat)
        self.renderer = Renderer(render_mode, render_seat, batch.options.num_players)
        self._is_strict = is_strict(on_illegal)
        self._idle_action = batch.encoding.action_from_text(batch.spec.idle_action)
        self._last: SeatStep | None = None
        self._illegal = np.zeros(num_envs, bool)
        self._is_seeded = False  # until a seed is given, each reset draws a fresh one
        self._steps = np.zeros(num_envs, np.int64)  # the learner's, in each game
        self._max_steps = _step_limit(max_episode_steps)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Defaults for pickles that lack them.
        self._is_seeded, self._max_steps = state["_last"] is not None, None
        self._steps = np.zeros(len(state["_illegal"]), np.int64)
        vars(self).update(state)
        if is_being_vectorized():
            self._is_seeded = False

    @property
    def last(self) -> SeatStep:
        if self._last is None:
            raise ResetNeededError("call reset() before using the environment")
        return self._last

    @property
    def ended(self) -> Array:
        return np.asarray(self.last.terminated | self.last.truncated)

    def reset(self, seed: Any, options: Any) -> None:
        warn_if_scaled_as_integers()
        position = position_in(options)
        if isinstance(seed, list | tuple):
            seed = self._without_gaps(seed)
        if (where := (options or {}).get("reset_mask")) is not None:
            self._reset_some(where, is_plain=seed is None and position is None)
            return
        is_seeded = self._is_seeded or seed is not None
        seed = seed if is_seeded else checked_seed(None)
        games = None if position is None else self._games_at(position, seed)
        self._last = self.seats.reset(seed, games)
        self._illegal[:], self._steps[:] = False, 0
        self._is_seeded = is_seeded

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
        before, where = self.last, checked_where(where, self.batch.num_envs)
        self._last = self.seats.restart(where)
        # A game that an illegal action ended has ended here, but not in the batch.
        for now, kept in zip(self._last, before, strict=True):
            now[~where] = kept[~where]
        self._illegal[where], self._steps[where] = False, 0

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
        had_ended = self.ended
        illegal = self.seats.illegal(actions, ~had_ended) & (not self._is_strict)
        for game in np.flatnonzero(illegal)[:1]:
            warn_illegal(self.batch.spec, self.seats.why_illegal(game, actions[game]))
        forfeited = illegal & (not self.batch.spec.forgives_illegal)
        actions = actions.astype(np.int64)
        if illegal.any():
            actions[illegal] = stand_in(self.last.action_mask[illegal], self._idle_action)
        step = self.seats.step(actions, ~had_ended & ~forfeited)
        if had_ended.any():
            step = self.seats.restart(had_ended)._replace(reward=step.reward)
        step.reward[forfeited], step.terminated[forfeited] = PENALTY, True
        step.action_mask[step.terminated | step.truncated] = 0
        step.action_mask[step.terminated | step.truncated, self._idle_action] = 1
        if self._max_steps is not None:
            self._steps = np.where(had_ended, 0, self._steps + 1)
            step.truncated[self._steps >= self._max_steps] = True
        self._last, self._illegal = step, illegal

    def info(self) -> dict[str, Array]:
        return {
            "action_mask": self.last.action_mask.copy(),
            "score": self.last.score.astype(np.int64),
            "seat": self.seats.seats.copy(),
            "illegal_move": self._illegal.copy(),
        }
