"""How long `env.render()` takes, in CPU time, over whole random games."""

import time

import numpy as np

from rainbow_envs import bunny_bop_v0, celestial_rainbows_v0

FRAMES = 1000


def milliseconds(game, players: int, mode: str) -> list[float]:
    env = game.parallel_env(num_players=players, render_mode=mode)
    rng, times = np.random.default_rng(0), []
    observations, _ = env.reset(seed=0)
    for _ in range(FRAMES):
        started = time.process_time()
        env.render()
        times.append(1000 * (time.process_time() - started))
        if not env.agents:
            observations, _ = env.reset()
        legal = {agent: seen["action_mask"].nonzero()[0] for agent, seen in observations.items()}
        observations, *_ = env.step({agent: rng.choice(legal[agent]) for agent in env.agents})
    return times


if __name__ == "__main__":
    print("| game | players | mode | median ms | 99th percentile ms | first frame ms |")
    print("|---|---|---|---|---|---|")
    for game in (celestial_rainbows_v0, bunny_bop_v0):
        for players in (2, 8):
            for mode in ("rgb_array", "ansi"):
                times = milliseconds(game, players, mode)
                figures = (*np.percentile(times, [50, 99]), times[0])
                cells = [game.SPEC.title, str(players), mode, *(f"{ms:.2f}" for ms in figures)]
                print(f"| {' | '.join(cells)} |")
