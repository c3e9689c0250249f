"""A policy of your own, reading named fields: it plays for the learner and for its partners."""

import gymnasium
import numpy as np

from rainbow_envs import celestial_rainbows_v0

encoding = celestial_rainbows_v0.Game(num_players=4).encoding


def fetch_and_build(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Build if you can; else swap the next color into your hand; else discard a distant color."""
    worth = np.zeros(masks.shape)
    of = encoding.actions.decode(worth)  # named views into `worth`
    has_action_to_spare = encoding.decode(observations)["actions_left"] > 1
    of["build"][:] = 5
    of["swap"][:, 2:, 0] = 4 * has_action_to_spare[:, None]  # others' places, the next color
    of["partner"][:, :2, :7] = 1 + np.arange(7)  # pay with your own most distant color
    of["last_resort"][:, :, 4:7] = 2
    of["end"][:] = 1
    return np.where(masks, worth, -1).argmax(axis=1)


env = gymnasium.make("rainbow/CelestialRainbows-v0", partners=fetch_and_build)
scores = []
for seed in range(20):
    observation, info = env.reset(seed=seed)
    terminated = truncated = False
    while not (terminated or truncated):
        (action,) = fetch_and_build(observation[None], info["action_mask"][None])
        observation, reward, terminated, truncated, info = env.step(action)
    scores.append(info["score"])
print("mean rainbows:", np.mean(scores))
