"""MaskablePPO in one seat of Bunny Bop. Needs the `train` extra; `rainbow train` is far faster."""

import gymnasium
import torch
from sb3_contrib import MaskablePPO

import rainbow_envs  # noqa: F401  (registers the environments)

torch.set_num_threads(1)  # a network this small is fastest on one thread
env = gymnasium.make("rainbow/BunnyBop-v1", opponents="greedy", reward="cards")
model = MaskablePPO("MlpPolicy", env, n_steps=256, seed=0, device="cpu")
model.learn(512)  # only a taste: learning to win takes far more steps
observation, info = env.reset(seed=1)
print("action:", model.predict(observation, action_masks=info["action_mask"])[0])
