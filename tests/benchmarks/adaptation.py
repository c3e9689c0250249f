"""What `teammate` does beside different partners, with its past and without: docs/champions.md."""

import argparse

import numpy as np

from rainbow_agents import evaluate
from rainbow_agents.networks.weights import Network, shipped_file
from rainbow_agents.policies.network import NetworkPolicy
from rainbow_agents.reports.cells import interval, style_of
from rainbow_envs.celestial_rainbows.game import SPEC

PARTNERS = "heuristic", "training-pool/devotee", "training-pool/pupil", "held-out/master"


class Watched(NetworkPolicy):
    """Counts its own picks. If it forgets, its state and the last moves are blank at each step."""

    def __init__(self, network, forgets):
        super().__init__(network)
        self.wants_observation = {key: network.options[key] for key in ("history", "pad_to")}
        self.encoding = SPEC.encoding(SPEC.options_type.from_dict(network.options))
        self.forgets, self.counts = forgets, np.zeros(self.encoding.num_actions, int)

    def __call__(self, observations, masks, memory):
        if self.forgets:
            observations = observations.copy()
            observations[:, self.encoding.observation.slices["past_players"].start :] = 0
            memory[:, : self.network.memory_size] = 0
        actions = super().__call__(observations, masks, memory)
        np.add.at(self.counts, actions, 1)
        return actions

    def made(self, kind):
        return self.counts[self.encoding.actions.slices[kind]].sum()


def row(network, partner, games):
    pair = {"whole": Watched(network, False), "forgetful": Watched(network, True)}
    table = {"num_players": 2, "magic_powers": "inert", "rotate": False, "workers": 1}
    results = evaluate(SPEC.id, pair, against=partner, games=games, seed=1, **table)
    cells = [f"`{partner}`"]
    for policy, result in zip(pair.values(), results, strict=True):
        cells += [interval(result.mean, result.ci95, style_of(SPEC))]
        cells += [f"{policy.made(kind) / games:.1f}" for kind in ("karma", "swap")]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", nargs="?", default=shipped_file(SPEC, "teammate"))
    parser.add_argument("--games", type=int, default=4000)
    args = parser.parse_args()
    print("| partner | rainbows | karma | swaps | forgetting: rainbows | karma | swaps |")
    print("|---" * 7 + "|")
    network = Network.load(args.weights)
    for partner in PARTNERS:
        print(row(network, partner, args.games))
