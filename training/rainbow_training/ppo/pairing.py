"""Paired rollouts: a few actions are each played on from the same position, with the same luck.

Most of an advantage estimate is the luck of the draw, which cancels between such rollouts. They use
the true deck. The policy never sees it, and so learns what is best on average.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from rainbow_agents.networks.repeats import without_repeats
from rainbow_envs.core.batch import Batch, copy_records, records_of
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import derive_seed
from rainbow_training.events import IDLE, PROGRESS, Played, events_of
from rainbow_training.ppo.rollout import Rollout
from rainbow_training.ppo.shaping import Shaping
from rainbow_training.sb3.vec_env import RainbowVecEnv

CANDIDATES = 3
REACH = 2.0  # logits behind the best action, over which the chance of a try falls by e

#: From observations and masks, the logits and the values.
Outputs = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class Pairing:
    """For self-play in a cooperative game of turns. A rollout ends as a turn does."""

    def __init__(
        self, envs: Sequence[RainbowVecEnv], turns: int, gamma: float, shaping: Shaping, seed: int
    ) -> None:
        self._envs, self._turns, self._gamma, self._shaping = envs, turns, gamma, shaping
        self._rng = np.random.default_rng(derive_seed("pairing", seed))
        self._streaks = torch.zeros(sum(env.num_envs for env in envs))  # of idle steps

    def try_out(self, rollout: Rollout, step: int, outputs: Outputs) -> None:
        """Fill in `rollout.tried` and `rollout.worths`, before the games move on."""
        self._streaks *= ~rollout.episode_starts[step]
        masks = rollout.action_masks[step]
        logits = outputs(rollout.observations[step], masks)[0].numpy()
        actions, is_tried = self._candidates(np.where(masks.numpy(), logits, -np.inf))
        worths, first = np.full(actions.shape, np.nan, np.float32), 0
        for env in self._envs:
            own = slice(first, first := first + env.num_envs)
            games, places = is_tried[own].nonzero()
            if len(games):
                tries = _copies(env.batch, games), actions[own][games, places]
                worths[own][games, places] = self._worths(
                    *tries, self._streaks[own][games], outputs
                )
        rollout.tried[step], rollout.worths[step] = map(torch.from_numpy, (actions, worths))
        # Idling shows in the action alone, so what the step leads to need not be known.
        seen, chosen = rollout.observations[step, None], rollout.actions[step, None]
        self._streaks[:] = self._pay(seen, chosen, seen, torch.zeros(chosen.shape), self._streaks)

    def _candidates(self, logits: Array) -> tuple[Array, Array]:
        """Each row's likeliest actions, with some noise, and which of them to try."""
        noisy, is_legal = logits.copy(), np.isfinite(logits)
        noisy[is_legal] += self._rng.gumbel(size=is_legal.sum())
        actions = torch.from_numpy(noisy).topk(CANDIDATES).indices.numpy()
        own = np.take_along_axis(logits, actions, axis=1)
        is_tried = own.max(1, keepdims=True) - own <= self._rng.exponential(REACH, (len(own), 1))
        return actions, is_tried & (is_tried.sum(1, keepdims=True) > 1)

    def _worths(self, copies: Batch, actions: Array, streaks: Tensor, outputs: Outputs) -> Array:
        """The discounted reward of each action and the best ones after it, and then the value."""
        steps, taken, were_on = [copies.observe()], [], []
        turns_left, to_come = np.full(len(actions), self._turns), np.zeros(len(actions))
        goes_on = np.ones(len(actions), bool)
        while goes_on.any():
            steps.append(step := copies.step(actions, where=goes_on))
            taken.append(actions.copy())
            were_on.append(goes_on)
            turns_left -= step.player != steps[-2].player
            if len(rows := np.flatnonzero(goes_on & ~step.terminated)):
                kept, which = without_repeats(step.observation, step.action_mask, rows)
                seen, masks = step.observation[kept], step.action_mask[kept]
                logits, values = outputs(torch.from_numpy(seen), torch.from_numpy(masks))
                actions[rows] = np.where(masks, logits.numpy(), -np.inf).argmax(1)[which]
                to_come[rows] = values.numpy()[which] * self._gamma ** len(taken)
            goes_on = goes_on & (turns_left > 0) & ~step.terminated & ~step.truncated

        shown = torch.from_numpy(np.array([each.observation for each in steps]))
        rewards = torch.from_numpy(np.array([each.reward.ravel() for each in steps[1:]]))
        self._pay(shown[:-1], torch.from_numpy(np.array(taken)), shown[1:], rewards, streaks)
        discounts = self._gamma ** np.arange(len(taken))
        return np.asarray(discounts @ (rewards.numpy() * were_on) + to_come * ~step.terminated)

    def _pay(
        self, seen: Tensor, actions: Tensor, following: Tensor, rewards: Tensor, streaks: Tensor
    ) -> Tensor | float:
        """Add to `rewards` what the learner is paid for events. Returns the streaks after them."""
        batch = self._envs[0].batch
        played, known = Played(batch.encoding, seen, actions, following), events_of(batch.spec)
        events = {name: known[name](played) for name in (*self._shaping.bonuses, IDLE, PROGRESS)}
        return self._shaping.pay_for(events, rewards, torch.zeros(rewards.shape).bool(), streaks)


def _copies(batch: Batch, games: Array) -> Batch:
    copies = Batch(batch.spec.id, len(games), seed=0, auto_reset=False, **batch.options.to_dict())
    copies.reset()
    copy_records(records_of(batch).take(games), records_of(copies))
    return copies
