"""Masked rollouts of whole games in TorchRL, through the AEC interface."""

import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import MarlGroupMapType, PettingZooWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor

from rainbow_envs import bunny_bop_v1, celestial_rainbows_v0

torch.manual_seed(0)
torch.set_num_threads(1)
for game in (celestial_rainbows_v0, bunny_bop_v1):
    table = game.raw_env(num_players=2)  # raises on an illegal action
    one_group = MarlGroupMapType.ALL_IN_ONE_GROUP  # which is called "agents"
    env = PettingZooWrapper(table, use_mask=True, group_map=one_group, done_on_any=True, seed=0)
    network = torch.nn.Linear(table.encoding.observation.size, table.encoding.num_actions)
    actor = ProbabilisticActor(
        TensorDictModule(
            lambda seen, network=network: network(seen.float()),
            in_keys=[("agents", "observation", "observation")],
            out_keys=[("agents", "logits")],
        ),
        in_keys={"logits": ("agents", "logits"), "mask": ("agents", "action_mask")},
        out_keys=[env.action_key],
        distribution_class=MaskedCategorical,
        default_interaction_type="random",
    )
    with torch.no_grad():
        rollout = env.rollout(10_000, actor)
    returns = rollout["next", "agents", "reward"].sum(0).flatten().tolist()
    print(f"{table.metadata['name']}: {len(rollout)} steps, over: {table.game.is_over}, {returns}")
