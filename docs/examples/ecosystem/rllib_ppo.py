"""Masked PPO on RLlib, with two env runners: `python rllib_ppo.py GAME [ITERATIONS]`."""

import sys

import ray

from rainbow_agents import evaluate
from rainbow_agents.cluster import start_local
from rainbow_training.rllib import network_of, ppo_config

game = sys.argv[1] if len(sys.argv) > 1 else "celestial-rainbows"
iterations = int(sys.argv[2]) if len(sys.argv) > 2 else 8

start_local(cpus=2)  # or ray.init(address), to put the env runners on a cluster
algorithm = (
    ppo_config(game, num_players=2, reward="cards")
    .env_runners(num_env_runners=2, num_envs_per_env_runner=8, sample_timeout_s=600)
    .training(
        train_batch_size_per_learner=2048,
        minibatch_size=256,
        num_epochs=4,
        lr=2e-3,
        gamma=0.97,
        lambda_=0.7,
        use_kl_loss=False,
    )
    .debugging(seed=0)
    .build_algo()
)
network_of(algorithm).save("untrained.safetensors")
for _ in range(iterations):
    sampled = algorithm.train()["env_runners"]
    print(f"{sampled['num_env_steps_sampled_lifetime']:,.0f} steps")
network_of(algorithm).save("trained.safetensors")
algorithm.stop()
ray.shutdown()

policies = ["random", "untrained.safetensors", "trained.safetensors"]
against = "random" if game == "bunny-bop" else None
for result in evaluate(game, policies, against=against, num_players=2, games=2000, workers=1):
    print(f"{result.policy}: {result.mean:.3f} ({result.ci95[0]:.3f} to {result.ci95[1]:.3f})")
