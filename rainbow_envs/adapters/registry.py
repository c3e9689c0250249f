"""Entries in PettingZoo's and Gymnasium's registries. They name modules, and import no game."""

import gymnasium
import pettingzoo

from rainbow_envs.core.catalog import GAME_IDS

_GYMNASIUM = "rainbow_envs.adapters.gymnasium_env"


def register_all() -> None:
    for game_id in GAME_IDS:
        name, _, version = game_id.rpartition("_")
        module = f"rainbow_envs.{game_id}"
        # Unless it is registered, PettingZoo takes a bare name to mean the newest version.
        for env_id in (f"{name}-{version}", name) if version == "v0" else (f"{name}-{version}",):
            pettingzoo.register("aec", f"rainbow/{env_id}", f"{module}:env")
            pettingzoo.register("parallel", f"rainbow/{env_id}", f"{module}:parallel_env")
        gymnasium.register(
            f"rainbow/{name.title().replace('_', '')}-{version}",
            entry_point=f"{_GYMNASIUM}:RainbowEnv",
            vector_entry_point=f"{_GYMNASIUM}:RainbowVectorEnv",
            kwargs={"game": game_id},
            # The env makes these checks itself, and unwrapped it shows `action_masks`.
            order_enforce=False,
            disable_env_checker=True,
        )
