"""One game of Rainbow Bunny Bop with random legal actions, in PettingZoo's simultaneous loop."""

from rainbow_envs import bunny_bop_v1

env = bunny_bop_v1.parallel_env(num_players=4)
observations, infos = env.reset(seed=0)
while env.agents:
    actions = {
        agent: env.action_space(agent).sample(observations[agent]["action_mask"])
        for agent in env.agents
    }
    observations, rewards, terminations, truncations, infos = env.step(actions)
print("rewards:", rewards)
