"""Stable-Baselines3 vector environments, directly over a batch.

SB3 keeps observations and `dones` across a step and edits rewards in place, so every array that
leaves here is new.
"""

import time
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from rainbow_envs.adapters.multi_agent import position_in
from rainbow_envs.adapters.rendering import RENDER_FPS, RENDER_MODES, Renderer
from rainbow_envs.core.batch import MAX_ENVS, Batch, Seeds, Step
from rainbow_envs.core.game import BaseGame, engine_of, game_at
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import checked_seed, independent_seeds
from rainbow_envs.seating.policy import resolve_pool
from rainbow_envs.seating.seat_batch import SeatBatch, SeatStep
from rainbow_envs.support.checks import whole_number
from rainbow_envs.support.errors import IllegalMoveError, InputError, ResetNeededError
from rainbow_training.sb3.episodes import RECENT_GAMES, EpisodeSums
from rainbow_training.sb3.single_env import OneEnv

Games = list[BaseGame[Any, Any]]

_EPISODES_KEPT = 1 << 16  # for `get_episode_rewards` and its like


class Turn(NamedTuple):
    """One step of every env: arrays, or for the learner tensors. Ended games are dealt anew."""

    observation: Any
    action_mask: Any
    seat: Any  # that acts next
    reward: Any
    done: Any
    truncated: Any
    score: Any
    final_observation: Any  # where a game ended


class FloatBox(spaces.Box):
    """The space of int8 observations, declared as float32. Users' saved models name this class.

    SB3 stores whatever its wrappers compute in the space's dtype, so int8 would truncate
    normalized values. It equals its int8 twin, so a model moves to and from the Gymnasium env.
    """

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, spaces.Box)
            and other.dtype in (np.int8, np.float32)
            and np.array_equal(self.low, other.low)
            and np.array_equal(self.high, other.high)
        )


def nearest_legal(actions: Array, masks: Array) -> Array:
    """Each action if it is legal, or else the next legal one, wrapping round."""
    distances = (np.arange(masks.shape[1]) - actions[:, None]) % masks.shape[1]
    return np.asarray(np.where(masks, distances, masks.shape[1]).argmin(axis=1))


def seeds_for(seed: int, games: int) -> list[int]:
    return [checked_seed(seed)] if games == 1 else independent_seeds(seed, games)


class RainbowVecEnv(VecEnv):
    """Each of SB3's envs is one trajectory. A subclass says whose."""

    def __init__(self, batch: Batch, per_game: int, masked: bool, renderer: Renderer) -> None:
        self.batch, self.per_game, self.renderer = batch, per_game, renderer
        self.render_mode = renderer.mode
        self.envs = [OneEnv(self, index) for index in range(batch.num_envs * per_game)]
        self.episodes = EpisodeSums(["r", "l", "t", "score", "env"], len(self.envs), _EPISODES_KEPT)
        #: Once `keep_final_states` is called: where a game has just ended, its last state.
        self.final_states: Array | None = None
        self._began = time.time()
        self._masked = masked
        self._masks: Array | None = None
        self._idle_mask = np.zeros(batch.encoding.num_actions, np.int8)
        self._idle_mask[batch.encoding.action_from_text(batch.spec.idle_action)] = 1
        seen = FloatBox(0, batch.encoding.observation.high, dtype=np.float32)
        actions = spaces.Discrete(batch.encoding.num_actions)
        super().__init__(len(self.envs), seen, actions)
        self.metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # type: ignore[dict-item]

    @abstractmethod
    def _deal(self, seed: Seeds, games: Games | None) -> SeatStep:
        """Start every game."""

    @abstractmethod
    def _play(self, actions: Array) -> tuple[SeatStep, Array]:
        """The step, with ended games dealt anew, and those games' final observations."""

    @abstractmethod
    def _standing(self) -> tuple[Array, Array]:
        """Each env's seat, and its score so far."""

    # Starting games

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Each env's seed for the next reset. SB3's `seed + i` would overlap for nearby seeds."""
        root = checked_seed(super().seed()[0] if seed is None else seed)
        seeds = seeds_for(root, self.batch.num_envs)
        self._seeds = [own for own in seeds for _ in range(self.per_game)]
        return self._seeds

    def reset(self) -> Array:
        seeds = [seed for seed in self._seeds[:: self.per_game] if seed is not None]
        seed = seeds[0] if len(seeds) == 1 else seeds or None
        step = self._deal(seed, self._games_from_options(seed))
        self._masks = step.action_mask
        self._reset_seeds()
        self._reset_options()
        self.episodes.restart()
        self._note_deals(range(self.num_envs), step.action_mask)
        self._show()
        return step.observation

    def _games_from_options(self, seed: Seeds) -> Games | None:
        """Each game's deal, or its position in place of it, so that the deals after it differ."""
        if len(self._options) != self.num_envs:
            given = len(self._options)
            raise InputError(f"set_options takes one dict or {self.num_envs}, not {given}")
        positions = [position_in(options) for options in self._options]
        if all(position is None for position in positions):
            return None
        dealt = self.batch.clone()
        dealt.reset(seed)
        games = [dealt.game(index) for index in range(dealt.num_envs)]
        for index, deal in enumerate(games):
            envs = range(index * self.per_game, (index + 1) * self.per_game)
            chosen = [
                game_at(positions[env], dealt.spec, dealt.options, deal.seed)
                for env in envs
                if positions[env] is not None
            ]
            if any(game.to_dict() != chosen[0].to_dict() for game in chosen[1:]):
                raise InputError(
                    f"envs {envs[0]} to {envs[-1]} are the seats of one game; "
                    "give them one position, or use others="
                )
            if chosen:
                games[index] = chosen[0]
                engine_of(games[index]).states["seed"] = deal.seed
        return games

    def _note_deals(self, envs: Sequence[int], masks: Array) -> None:
        seats, scores = self._standing()
        for env in envs:
            self.reset_infos[env] = _info(masks[env], scores[env], seats[env], False)

    # Playing

    def step_async(self, actions: Array) -> None:
        self._actions = np.asarray(actions)

    def advance(self, actions: Any) -> Turn:
        """A step of actions that are known to be legal, with no infos."""
        step, finals = self._play(torch.as_tensor(actions).cpu().numpy())
        self._masks = step.action_mask
        dones = step.terminated | step.truncated
        at_end = round(time.time() - self._began, 6), step.score, np.arange(self.num_envs)
        amounts = step.reward, np.ones(self.num_envs), *(dones * each for each in at_end)
        self._ended = self.episodes.add(np.column_stack(amounts), dones)
        self._show()
        outcome = step.reward, dones, step.truncated, step.score, finals
        return Turn(step.observation, step.action_mask, self.acting_seats(), *outcome)

    def step_wait(self) -> VecEnvStepReturn:
        """An info is empty until its game ends: filling each would cost more than the step."""
        actions, seats = self._legal(self._actions), self.acting_seats().copy()
        turn = RainbowVecEnv.advance(self, actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        ended = np.flatnonzero(turn.done).tolist()
        for env, (reward, length, seconds, *_) in zip(ended, self._ended.tolist(), strict=True):
            was_illegal = actions[env] != self._actions[env]
            infos[env] = _info(self._idle_mask, turn.score[env], seats[env], was_illegal) | {
                "terminal_observation": turn.final_observation[env].copy(),
                "TimeLimit.truncated": bool(turn.truncated[env]),
                "episode": {"r": reward, "l": int(length), "t": seconds},
            }
        self._note_deals(ended, turn.action_mask)
        return turn.observation, turn.reward, turn.done, infos

    def acting_seats(self) -> Array:
        return self._standing()[0]

    @property
    def recent_scores(self) -> list[int]:
        return [int(score) for score in self.episodes.last(RECENT_GAMES)["score"]]

    def states(self) -> Array:
        """Each env's `state()`, hidden cards included, for a centralized critic."""
        return self.batch.state().repeat(self.per_game, 0)

    def keep_final_states(self) -> None:
        """A critic needs them to value a truncated game. So games are dealt in a second call."""
        self.batch.auto_reset, self.final_states = False, self.states()

    def _note_final_states(self) -> None:
        if self.final_states is not None:
            self.final_states = self.states()

    @property
    def seats_per_env(self) -> int:
        """How many seats one trajectory passes through."""
        return 1

    def _legal(self, actions: Array) -> Array:
        masks = self._current_masks()
        is_shaped = actions.dtype.kind in "iu" and actions.shape == (self.num_envs,)
        if not is_shaped or actions.min() < 0 or actions.max() >= masks.shape[1]:
            wanted = f"{self.num_envs} whole numbers from 0 to {masks.shape[1] - 1}"
            raise IllegalMoveError(f"actions must be {wanted}")
        if not self._masked:
            return nearest_legal(actions.astype(np.int64), masks)
        for env in np.flatnonzero(masks[np.arange(self.num_envs), actions] == 0)[:1].tolist():
            game, seat = env // self.per_game, int(self._standing()[0][env])
            raise IllegalMoveError(
                f"game {game}: {self.batch.game(game).why_illegal(seat, int(actions[env]))}. "
                "Use sb3-contrib's MaskablePPO, evaluate_policy and MaskableEvalCallback, "
                "or make the env with masked=False"
            )
        return actions

    def action_masks(self) -> Array:
        return self._current_masks().astype(bool)

    def _current_masks(self) -> Array:
        if self._masks is None:
            raise ResetNeededError("call reset() before using the environment")
        return self._masks

    # Reaching into the envs, as through a DummyVecEnv

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "action_masks" and indices is None:  # asked at every step
            return list(self.action_masks())
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [self.envs[env].get_wrapper_attr(attr_name) for env in self._get_indices(indices)]

    def has_attr(self, attr_name: str) -> bool:
        return self.envs[0].has_wrapper_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for env in self._get_indices(indices):
            self.envs[env].set_wrapper_attr(attr_name, value)

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        """`evaluate_policy` trusts the true returns in the infos only if a Monitor wrote them."""
        return [issubclass(Monitor, wrapper_class) for _ in self._get_indices(indices)]

    # Drawing

    def get_images(self) -> Sequence[Array | None]:
        if self.render_mode != "rgb_array":
            warnings.warn('images need make_vec_env(render_mode="rgb_array")', stacklevel=2)
            return [None] * self.num_envs
        return self.env_method("render")

    def _show(self) -> None:
        if self.renderer.is_live:  # there is one window, for the first game
            self.envs[0].render()

    def close(self) -> None:
        self.renderer.close()


def _info(mask: Array, score: Any, seat: Any, was_illegal: Any) -> dict[str, Any]:
    """The Gymnasium env's keys."""
    return {
        "action_mask": mask.copy(),
        "score": int(score),
        "seat": int(seat),
        "illegal_move": bool(was_illegal),
    }


class SelfPlayVecEnv(RainbowVecEnv):
    """The learner plays every seat.

    Partners share one trajectory, since they share every reward. Rivals have one each, or the
    learner would be paid for its rivals' wins.
    """

    def __init__(self, batch: Batch, masked: bool, renderer: Renderer) -> None:
        super().__init__(batch, batch.spec.num_actors(batch.options), masked, renderer)

    @property
    def seats_per_env(self) -> int:
        return self.batch.options.num_players // self.per_game

    def _deal(self, seed: Seeds, games: Games | None) -> SeatStep:
        step = self._by_env(self.batch.reset(None if games else seed, positions=games))
        self._scores = step.score
        return step

    def _play(self, actions: Array) -> tuple[SeatStep, Array]:
        whole = self.batch.step(actions.reshape(self.batch.action_shape))
        if not self.batch.auto_reset and (ended := whole.terminated | whole.truncated).any():
            self._note_final_states()
            dealt = self.batch.restart(ended)
            new = {name: getattr(dealt, name) for name in ("observation", "action_mask", "player")}
            whole = whole._replace(**new, final_observation=whole.observation)
        step = self._by_env(whole)
        self._scores = np.where(step.terminated | step.truncated, 0, step.score)
        return step, whole.final_observation.reshape(self.num_envs, -1)

    def _by_env(self, step: Step) -> SeatStep:
        self._seats = (step.player[:, None] + np.arange(self.per_game)).ravel()
        return SeatStep(
            step.observation.reshape(self.num_envs, -1),
            step.action_mask.reshape(self.num_envs, -1),
            step.reward.ravel(),
            step.terminated.repeat(self.per_game),
            step.truncated.repeat(self.per_game),
            step.score.ravel(),
        )

    def _standing(self) -> tuple[Array, Array]:
        return self._seats, self._scores


class SeatVecEnv(RainbowVecEnv):
    """The learner plays one seat of each game, and is paid what arrives on the others' turns."""

    def __init__(self, seats: SeatBatch, masked: bool, renderer: Renderer) -> None:
        self.seats = seats
        super().__init__(seats.batch, 1, masked, renderer)

    def _deal(self, seed: Seeds, games: Games | None) -> SeatStep:
        self.seats.reset(seed, games)
        step = self.seats.report()
        self._scores = step.score
        return step

    def _play(self, actions: Array) -> tuple[SeatStep, Array]:
        self.seats.play(actions)
        step = fresh = self.seats.report()
        if (ended := self.seats.ended).any():
            self._note_final_states()
            self.seats.restart(ended)
            fresh = self.seats.report()
        self._scores = fresh.score
        going_on = step._replace(observation=fresh.observation, action_mask=fresh.action_mask)
        return going_on, step.observation

    def _standing(self) -> tuple[Array, Array]:
        return self.seats.seats, self._scores


def make_vec_env(
    game: str,
    num_envs: int = 512,
    *,
    others: Any = None,
    masked: bool = True,
    seed: int | None = None,
    seat: int | None = None,
    render_mode: str | None = None,
    render_seat: int | None = None,
    **options: Any,
) -> RainbowVecEnv:
    """Make an SB3 `VecEnv` over a batch of games, for self-play or for one seat among others.

    Args:
        others: A policy, a name or a population, from which each other seat of each game is drawn.
            `None` is self-play, in which the learner has every seat.
        masked: `False` is for algorithms that use no action masks. An illegal action is then
            replaced by the next legal one, so none is ever played.
        seed: The seed from which each game gets an unrelated one. `None` draws a fresh one.
    """
    games = whole_number(num_envs, "num_envs", 1, MAX_ENVS)
    seeds = seeds_for(checked_seed(seed), games)
    batch = Batch(game, games, seed=seeds, auto_reset=others is None, **options)
    renderer = Renderer(render_mode, render_seat, batch.options.num_players)
    if others is not None:
        pool = resolve_pool(others, batch.spec, batch.options)
        return SeatVecEnv(SeatBatch(batch, pool, seat), masked, renderer)
    if seat is not None:
        raise InputError("in self-play the learner has every seat; give others=, or leave out seat")
    return SelfPlayVecEnv(batch, masked, renderer)
