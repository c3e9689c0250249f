"""One game of Celestial Rainbows with random legal actions, in PettingZoo's turn-based loop."""

from rainbow_envs import celestial_rainbows_v0

env = celestial_rainbows_v0.env(num_players=4)
env.reset(seed=0)
for agent in env.agent_iter():
    observation, reward, terminated, truncated, info = env.last()
    if terminated or truncated:
        env.step(None)
    else:
        env.step(env.action_space(agent).sample(observation["action_mask"]))
print("rainbows:", info["score"])
