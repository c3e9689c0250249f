"""Replaced powers reach Ray's workers, and RLlib's connectors are not dropped from a policy."""

from helpers.envs import run_python

SCRIPT = """
from pathlib import Path
import pytest, ray
from ray.rllib.connectors.env_to_module import FlattenObservations
from rainbow_agents.cluster import Cluster, start_local
from rainbow_agents.networks.weights import Network
from rainbow_envs import InputError, celestial_rainbows_v0
from rainbow_envs.core.house_rules import rules_in_force
from rainbow_training.runs.cluster import start_seeds
from rainbow_training.rllib import network_of, ppo_config
from rainbow_training.runs.configuring import make_config

celestial_rainbows_v0.replace_power("prism", lambda state: None)
start_local(cpus=2)

tiny = {"steps": 256, "num_envs": 16, "n_steps": 16, "evaluations": 1, "evaluation_games": 4}
with Cluster("auto") as cluster:
    config = make_config("celestial-rainbows", "quick", None, tiny)
    (run,) = start_seeds(cluster, config, 1, Path("run"))
print(list(Network.load(run.path / "policy.safetensors").house_rules))

algorithm = ppo_config("celestial-rainbows").env_runners(num_env_runners=1).build_algo()
runners = algorithm.env_runner_group
print(*runners.foreach_env_runner(lambda _: list(rules_in_force()), local_env_runner=False))
print(list(network_of(algorithm).house_rules))
algorithm.config = algorithm.config.copy(copy_frozen=False).env_runners(
    env_to_module_connector=lambda env, spaces, device: FlattenObservations(multi_agent=True)
)
with pytest.raises(InputError, match="cannot hold FlattenObservations"):
    network_of(algorithm)
ray.shutdown()
"""


def test_runs_and_env_runners_play_the_drivers_rules(tmp_path):
    assert run_python("-c", SCRIPT, cwd=tmp_path).stdout.count("['prism']\n") == 3
