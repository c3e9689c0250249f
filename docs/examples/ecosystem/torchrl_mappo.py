"""PPO in TorchRL with a centralized critic: actors see their own seat, the critic `state()`."""

import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

from rainbow_envs import celestial_rainbows_v0

PLAYERS = 2

torch.manual_seed(0)
torch.set_num_threads(1)
table = celestial_rainbows_v0.parallel_env(PLAYERS, reward="cards", on_illegal="raise")
env = PettingZooWrapper(table, return_state=True, seed=0)  # its seats form the group "player"


class Head(MLP):
    def forward(self, counts):
        return super().forward(counts.float())


class TeamValue(Head):
    def forward(self, state):  # one value, given to every seat
        return super().forward(state).unsqueeze(-2).expand(*state.shape[:-1], PLAYERS, 1)


actor = ProbabilisticActor(
    TensorDictModule(
        Head(table.encoding.observation.size, table.encoding.num_actions, num_cells=[64]),
        in_keys=[("player", "observation", "observation")],
        out_keys=[("player", "logits")],
    ),
    in_keys={"logits": ("player", "logits"), "mask": ("player", "action_mask")},
    out_keys=[env.action_key],
    distribution_class=MaskedCategorical,
    default_interaction_type="random",
    return_log_prob=True,
)
critic = TensorDictModule(
    TeamValue(table.encoding.state.size, 1, num_cells=[64]),
    in_keys=["state"],
    out_keys=[("player", "state_value")],
)
ppo = ClipPPOLoss(actor, critic)
ppo.set_keys(
    action=env.action_key,
    reward=env.reward_key,
    value=("player", "state_value"),
    done=("player", "done"),
    terminated=("player", "terminated"),
)
ppo.make_value_estimator(ValueEstimators.GAE, gamma=0.99, lmbda=0.8)
optimizer = torch.optim.Adam(ppo.parameters(), 1e-3)

for _ in range(3):
    with torch.no_grad():
        game = env.rollout(10_000, actor)
        ppo.value_estimator(game)
    errors = []
    for _ in range(4):
        losses = ppo(game)
        optimizer.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        optimizer.step()
        errors.append(losses["loss_critic"].item())
    print(f"over: {table.game.is_over}, critic's loss {errors[0]:.4f} -> {errors[-1]:.4f}")
