"""A fair Monte Carlo search: try each move in many guesses at the hidden cards, and play on."""

import numpy as np

from rainbow_envs import celestial_rainbows_v0, make_batch

GUESSES = 200
game = celestial_rainbows_v0.Game(num_players=2, seed=2)
batch = make_batch("celestial_rainbows_v0", GUESSES, auto_reset=False, num_players=2)
builds = batch.encoding.actions.slices["build"]


def mean_score(move: celestial_rainbows_v0.Move) -> float:
    batch.reset(positions=game)
    step = batch.resample(game.player, seed=0)  # the same guesses for every move
    for (action,) in game.actions_for(move):
        step = batch.step(np.full(GUESSES, action))
    while not (step.terminated | step.truncated).all():
        can_build = step.action_mask[:, builds]
        build = builds.start + can_build.argmax(axis=1)
        step = batch.step(np.where(can_build.any(axis=1), build, batch.sample_actions()))
    return float(step.score.mean())


scores = {move: mean_score(move) for move in game.legal_moves()}
best = max(scores, key=scores.__getitem__)
print(f"best of {len(scores)} moves: {best}, for {scores[best]:.2f} rainbows")
