"""Contenders for `speed.py`: one learner, who plays at random, among policies in the other seats.

A step is one action of the learner's, with all that the other seats do before its next.
"""

import gymnasium

from rainbow_envs.core.catalog import find_game

GAMES = 512
PLAYERS = 4


def _settings(game, others):
    spec = find_game(game)
    name = f"rainbow/{spec.name.title().replace('_', '')}-v{spec.version}"
    return name, {"partners" if spec.cooperative else "opponents": others, "num_players": PLAYERS}


def gymnasium_env(game, others="greedy"):
    name, settings = _settings(game, others)
    env = gymnasium.make(name, **settings)
    observation, info = env.reset(seed=0)

    def run():
        steps, is_over = 0, False
        _, info = env.reset()
        while not is_over:
            action = env.action_space.sample(info["action_mask"])
            _, _, terminated, truncated, info = env.step(action)
            steps, is_over = steps + 1, terminated or truncated
        return steps

    return run, f"{observation.size} / {info['action_mask'].size}"


def gymnasium_vector_env(game, others="greedy", games=GAMES):
    name, settings = _settings(game, others)
    envs = gymnasium.make_vec(name, games, **settings)
    observations, infos = envs.reset(seed=0)

    def run():
        nonlocal infos
        infos = envs.step(envs.action_space.sample(infos["action_mask"]))[4]
        return games

    for _ in range(300):  # until the games are spread over all their stages
        run()
    return run, f"{observations.shape[1]} / {infos['action_mask'].shape[1]}"
