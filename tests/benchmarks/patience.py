"""Count Bunny Bop's truncated games among players who stall: `python tests/benchmarks/patience.py`.

Each seat of each game draws one of three styles. A quarter of the games have one style throughout.
"""

import argparse

import numpy as np

from rainbow_envs import independent_seeds, make_batch

FLIP, WAIT, START = range(3)
RANDOM, SPOILING, NEVER_PLAYING = range(3)
CHUNK = 2000


def actions_of(styles, batch, step):
    """A spoiler races while it leads, and else sits on a card that fits."""
    masks, seen = step.action_mask, batch.encoding.decode(step.observation)
    play = START + masks[..., START:].argmax(axis=-1)
    can_play, may_wait = masks[..., START:].any(axis=-1), masks[..., WAIT] == 1
    eager = np.where(can_play, play, FLIP)
    leads = seen["cards_left"][..., 0] < seen["cards_left"][..., 1:].min(axis=-1)
    spoiling = np.where(can_play & may_wait & ~leads, WAIT, eager)
    return np.choose(styles, [batch.sample_actions(), spoiling, np.where(may_wait, WAIT, eager)])


def play(game, games, seed=0, **options):
    """Each game's length in ticks, and whether it was truncated."""
    seeds, rng = independent_seeds(seed, games), np.random.default_rng(seed)
    ticks, truncated = [], []
    for first in range(0, games, CHUNK):
        chunk = seeds[first : first + CHUNK]
        batch = make_batch(game, len(chunk), seed=chunk, auto_reset=False, **options)
        styles = rng.integers(3, size=batch.action_shape)
        styles[::4] = styles[::4, :1]
        step, length = batch.reset(), np.zeros(len(chunk), int)
        while (playing := ~(step.terminated | step.truncated)).any():
            length += playing
            step = batch.step(actions_of(styles, batch, step), out=step)
        ticks += length.tolist()
        truncated += step.truncated.tolist()
    return np.array(ticks), np.array(truncated)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--game", default="bunny_bop_v1")
    parser.add_argument("--games", type=int, default=100_000, help="in each row")
    args = parser.parse_args()
    print("| players | wilds | truncated | ticks: median | longest |\n|---|---|---|---|---|")
    for players in (2, 4, 8):
        for wilds in (False, True):
            ticks, truncated = play(args.game, args.games, num_players=players, wild_cards=wilds)
            row = (
                players,
                "yes" if wilds else "no",
                truncated.sum(),
                int(np.median(ticks)),
                ticks.max(),
            )
            print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()
