"""PPO with masks in one file, on the CPU or a GPU. One network plays every seat, at every table.

python ppo.py celestial_rainbows_v0 --out mine.onnx     # needs torch, and the `onnx` extra
rainbow benchmark mine.onnx --suite 2
"""

import argparse
import json
from pathlib import Path

import torch
from torch import nn

from rainbow_envs import independent_seeds, make_batch

parser = argparse.ArgumentParser(description="Train a policy in self-play, and save it as ONNX.")
parser.add_argument("game", help="celestial_rainbows_v0 or bunny_bop_v1")
parser.add_argument("--out", default="ppo.onnx")
parser.add_argument("--players", type=int, nargs="+", default=[2, 4])
parser.add_argument("--steps", type=float, default=10e6, help="actions, over all seats")
parser.add_argument("--games", type=int, default=256, help="played at once, at each table size")
parser.add_argument("--minibatch", type=int, default=1024)
parser.add_argument("--width", type=int, default=128)
parser.add_argument("--learning-rate", type=float, default=2e-3)
parser.add_argument("--device", default="cpu", help="cpu or cuda")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
HORIZON, GAMMA, LAMBDA, CLIP, ENTROPY = 32, 0.997, 0.8, 0.2, 0.02
torch.manual_seed(args.seed)
Path(args.out).parent.mkdir(parents=True, exist_ok=True)

# `pad_to` gives every table the same arrays. The options are those of suite 2.
options = {"pad_to": max(args.players)}
if "celestial" in args.game:
    options["magic_powers"] = "inert"
seeds = independent_seeds(args.seed, args.games * len(args.players))
settings = {"device": args.device, "reward": "cards", **options}
batches = [
    make_batch(args.game, args.games, seed=seeds[n :: len(args.players)], num_players=p, **settings)
    for n, p in enumerate(args.players)
]
encoding = batches[0].encoding


def joined(steps, name):
    """A field of each batch's step, with a row for each trajectory.

    A team that takes turns shares one trajectory. In a race, each seat has its own.
    """
    parts = []
    for batch, step in zip(batches, steps, strict=True):
        array = torch.from_dlpack(getattr(step, name))
        if batch.spec.simultaneous and array.ndim == 1:  # one flag for all the seats of a game
            array = array[:, None].expand(batch.action_shape)
        parts.append(array.flatten(0, len(batch.action_shape) - 1))
    return torch.cat(parts)


def play(actions):
    shapes = [torch.Size(batch.action_shape) for batch in batches]
    parts = actions.split([shape.numel() for shape in shapes])
    return [b.step(part.view(s)) for b, part, s in zip(batches, parts, shapes, strict=True)]


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("scale", (3 / torch.tensor(encoding.observation.high)).clamp(max=1))
        first = nn.Linear(encoding.observation.size, args.width)
        second = nn.Linear(args.width, args.width)
        self.body = nn.Sequential(first, nn.ReLU(), second, nn.ReLU())
        self.actor = nn.Linear(args.width, encoding.num_actions)
        self.critic = nn.Linear(args.width, 1)
        for layer, gain in (first, 1.4), (second, 1.4), (self.actor, 0.01), (self.critic, 1):
            nn.init.orthogonal_(layer.weight, gain)
            nn.init.zeros_(layer.bias)

    def forward(self, observation, action_mask):
        features = self.body(observation * self.scale)
        logits = self.actor(features).masked_fill(action_mask == 0, -1e9)
        return logits, self.critic(features)[:, 0]


@torch.no_grad()
def rollout(steps, scores):
    """Play on from `steps`, and give the last steps and the samples. Ended games add a score."""
    log = []
    for _ in range(HORIZON):
        seen, masks = joined(steps, "observation"), joined(steps, "action_mask")
        logits, values = agent(seen, masks)
        actions = torch.multinomial(logits.softmax(1), 1)
        steps = play(actions[:, 0])
        rewards, truncated = joined(steps, "reward"), joined(steps, "truncated")
        ended = joined(steps, "terminated") | truncated
        # A game that is cut short had a future, which the critic stands in for.
        last_seen = joined(steps, "final_observation")[truncated]
        rewards[truncated] += GAMMA * agent(last_seen, masks[truncated])[1]
        log_probs = logits.log_softmax(1).gather(1, actions)[:, 0]
        log.append((seen, masks, actions, log_probs, values, rewards, ended))
        scores.append(joined(steps, "score")[ended])
    for batch in batches:
        batch.synchronize()  # on a GPU, this is where an illegal action is reported

    *samples, values, rewards, ended = map(torch.stack, zip(*log, strict=True))
    next_value = agent(joined(steps, "observation"), joined(steps, "action_mask"))[1]
    advantages, advantage = torch.zeros_like(values), 0
    for t in reversed(range(HORIZON)):
        discount = GAMMA * ~ended[t]
        surprise = rewards[t] + discount * next_value - values[t]
        advantages[t] = advantage = surprise + discount * LAMBDA * advantage
        next_value = values[t]
    samples += [(advantages - advantages.mean()) / (advantages.std() + 1e-8), advantages + values]
    return steps, [column.flatten(0, 1) for column in samples]


def learn(samples, entropy_weight):
    for rows in torch.randperm(len(samples[0]), device=args.device).split(args.minibatch):
        seen, masks, actions, old_log_probs, advantages, returns = (s[rows] for s in samples)
        logits, values = agent(seen, masks)
        log_probs = logits.log_softmax(1)
        ratio = (log_probs.gather(1, actions)[:, 0] - old_log_probs).exp()
        gain = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
        entropy = -(logits.softmax(1) * log_probs).sum(1)
        loss = ((values - returns) ** 2 - gain - entropy_weight * entropy).mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
        optimizer.step()


agent = Agent().to(args.device)
optimizer = torch.optim.Adam(agent.parameters(), eps=1e-5, fused=True)
steps = [batch.reset() for batch in batches]
steps_an_update = HORIZON * len(joined(steps, "reward"))
updates = max(1, round(args.steps / steps_an_update))
curve, scores = ["steps,score"], []
for update in range(updates):
    optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - update / updates)
    steps, samples = rollout(steps, scores)
    learn(samples, ENTROPY * 0.1 ** (update / updates))
    if (updates - 1 - update) % 25 == 0 and len(recent := torch.cat(scores)):
        curve.append(f"{(update + 1) * steps_an_update},{recent.float().mean():.3f}")
        print("steps and score:", curve[-1])
        scores.clear()
if batches[0].spec.cooperative:  # a race against itself stays at par, and so draws no curve
    Path(args.out).with_suffix(".csv").write_text("\n".join(curve) + "\n", "utf-8")

program = torch.onnx.export(
    agent.cpu().eval(),
    (samples[0][:2].cpu().float(), samples[1][:2].cpu().bool()),
    input_names=["observation", "action_mask"],
    output_names=["logits", "value"],
    dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}] * 2,
    dynamo=True,
    verbose=False,
)
# The label lets it play smaller tables. Drawing its actions keeps it from going in circles.
label = {"version": 1, "game": args.game, "options": options, "temperature": 1}
program.model.metadata_props["rainbow"] = json.dumps(label)
program.save(args.out, external_data=False)
print(f"Wrote {args.out}")
