"""Masked, epsilon-greedy rollouts of whole games into a Tianshou replay buffer."""

import numpy as np
import torch
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentPolicy
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net

from rainbow_envs import bunny_bop_v1, celestial_rainbows_v0

np.random.seed(0)
torch.manual_seed(0)
torch.set_num_threads(1)
for game in (celestial_rainbows_v0, bunny_bop_v1):
    table = game.raw_env(num_players=2)  # raises on an illegal action
    envs = DummyVectorEnv([lambda table=table: PettingZooEnv(table)])
    envs.seed(0)
    sizes = table.encoding.observation.size, table.encoding.num_actions
    shared = DiscreteQLearningPolicy(
        model=Net(state_shape=sizes[0], action_shape=sizes[1], hidden_sizes=[64]),
        action_space=table.action_space("player_0"),
        eps_inference=0.5,
    )
    policy = MultiAgentPolicy(dict.fromkeys(table.possible_agents, shared))
    buffer = VectorReplayBuffer(20_000, 1)
    collector = Collector(policy, envs, buffer, exploration_noise=True)
    played = collector.collect(n_episode=2, reset_before_collect=True)
    ended = buffer.terminated.sum()
    print(f"{table.metadata['name']}: {ended} games played out, returns {played.returns.tolist()}")
