"""Steps a second, ours beside the peers': `python tests/benchmarks/speed.py`.

A step is one agent's action with its observation, its mask, uniform legal sampling and auto-reset.
Contenders take turns in short rounds, so that a busy moment slows them all, and each ratio is
taken within a round. The peers come from `pip install --group peers`.
"""

import argparse
import os
import platform
import random
import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from seat_speed import gymnasium_env, gymnasium_vector_env

from rainbow_envs import bunny_bop_v1, celestial_rainbows_v0, make_batch
from rainbow_envs.core.stepping import LARGE_BATCH
from rainbow_envs.jit.threads import available_cores

GAMES = 4096
PLAYERS = 4
CELESTIAL, BUNNY = "celestial_rainbows_v0", "bunny_bop_v1"


class Contender(NamedTuple):
    run: object  # plays a little, and returns how many steps that was
    sizes: str = ""
    games: int = 1


def aec(env, plain_sampler=False):
    from gymnasium.spaces import Discrete

    env.reset(seed=0)
    first = env.last()[0]
    spaces = {agent: env.action_space(agent) for agent in env.possible_agents}
    if plain_sampler:
        spaces = {agent: Discrete(space.n) for agent, space in spaces.items()}

    def run():
        steps = 0
        env.reset()
        for agent in env.agent_iter():
            seen, _, terminated, truncated, _ = env.last()
            is_over = terminated or truncated
            env.step(None if is_over else spaces[agent].sample(seen["action_mask"]))
            steps += not is_over
        return steps

    return Contender(run, f"{first['observation'].size} / {first['action_mask'].size}")


def pettingzoo_hanabi():
    import pettingzoo

    return aec(pettingzoo.make("aec", "classic/hanabi-v5", players=PLAYERS, hand_size=4))


def openspiel_hanabi():
    import pyspiel

    game = pyspiel.load_game("hanabi", {"players": PLAYERS})

    def run():
        state, steps = game.new_initial_state(), 0
        while not state.is_terminal():
            if state.is_chance_node():
                state.apply_action(random.choices(*zip(*state.chance_outcomes(), strict=True))[0])
            else:
                state.observation_tensor()
                state.apply_action(random.choice(state.legal_actions()))
                steps += 1
        return steps

    return Contender(run, f"{game.observation_tensor_size()} / {game.num_distinct_actions()}")


def pgx_leduc(games):
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make("leduc_holdem")
    step_all = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def step(state, key):
        key, for_actions, for_games = jax.random.split(key, 3)
        logits = jax.numpy.where(state.legal_action_mask, 0.0, -np.inf)
        actions = jax.random.categorical(for_actions, logits)
        return step_all(state, actions, jax.random.split(for_games, games)), key

    key = jax.random.PRNGKey(0)
    carried = [jax.vmap(env.init)(jax.random.split(key, games)), key]

    def run():
        for _ in range(10):
            carried[:] = step(*carried)
        carried[0].observation.block_until_ready()
        return 10 * games

    return Contender(run, f"{np.prod(env.observation_shape)} / {env.num_actions}", games)


def envpool_game(task, games):
    import envpool

    env = envpool.make_gymnasium(task, num_envs=games, num_threads=2, seed=0)
    (_, info), rng = env.reset(), np.random.default_rng(0)
    all_legal = np.ones((games, env.action_space.n), bool)

    def run():
        nonlocal info
        mask = info.get("legal_action_mask", all_legal)
        *_, info = env.step((mask * (1 + rng.random(mask.shape, np.float32))).argmax(axis=1))
        return np.count_nonzero(info["elapsed_step"])  # a game that is reset ignores its action

    return Contender(run, f"{np.prod(env.observation_space.shape)} / {env.action_space.n}", games)


def batch(game, threads, games=GAMES, reuse=False, specialized=True, **options):
    """Compiling is left out of the time, as it is for Pgx."""
    played = make_batch(game, games, seed=0, threads=threads, num_players=PLAYERS, **options)
    if specialized:
        played._stepper.kernel_for(LARGE_BATCH)  # as long play would, in the middle of a round
    else:
        played._stepper = SimpleNamespace(kernel_for=lambda games: played.spec.kernels.step_many)
    step = played.reset()
    for _ in range(300):  # until the games are spread over all their stages
        played.step(played.sample_actions(), out=step)

    def run():
        nonlocal step
        step = played.step(played.sample_actions(), out=step if reuse else None)
        return step.reward.size

    return Contender(run, f"{step.observation.shape[-1]} / {step.action_mask.shape[-1]}", games)


def separate_halves(game):
    """What the second core is worth here: two threads, each with half the games to itself."""
    halves, pool = [batch(game, 1, GAMES // 2) for _ in range(2)], ThreadPoolExecutor(2)

    def play(half):
        steps, _ = run_for(half, 0.05)
        return steps

    return Contender(lambda: sum(pool.map(play, halves)), halves[0].sizes, GAMES)


def writing_alone(game):
    """The limit: two threads that only fill the bytes of a step's outputs."""
    step = make_batch(game, GAMES, seed=0, num_players=PLAYERS).reset()
    size = sum(array.nbytes for array in step) - step.final_observation.nbytes
    halves, pool = np.empty((2, size // 2), np.uint8), ThreadPoolExecutor(2)

    def fill(half):
        for value in range(100):
            half.fill(value)

    def run():
        list(pool.map(fill, halves))
        return 100 * step.reward.size

    return Contender(run, games=GAMES)


def at_its_best_size(make, sizes):
    """Chosen in rounds of their own, so that the choice does not favor a lucky measurement."""
    contenders = dict(enumerate(map(make, sizes)))
    rates = take_turns(contenders, rounds=5, seconds=0.2)
    return contenders[max(rates, key=lambda index: np.median(rates[index]))]


def ours(title, game, module):
    best = partial(at_its_best_size, sizes=(2048, 4096, 16_384, 65_536))
    return {
        f"{title} env()": lambda: aec(module.env(PLAYERS)),
        f"{title}, Gymnasium env": lambda: Contender(*gymnasium_env(game)),
        f"{title}, vector env": lambda: Contender(*gymnasium_vector_env(game), 512),
        f"{title}, 512 games": lambda: batch(game, 1, 512, reuse=True),
        f"{title}, 1 thread": lambda: batch(game, 1),
        f"{title}, 1 thread, at first": lambda: batch(game, 1, specialized=False),
        f"{title}, 1 thread, history=8": lambda: batch(game, 1, history=8),
        f"{title}, 2 threads": lambda: best(partial(batch, game, 2)),
        f"{title}, 2 threads, out=": lambda: best(partial(batch, game, 2, reuse=True)),
        f"{title}, separate halves": lambda: separate_halves(game),
        f"{title}, writing alone": lambda: writing_alone(game),
    }


PGX, ENVPOOL = "Pgx leduc_holdem", "EnvPool LeducHoldem-v1"
CONTENDERS = {
    "hanabi_v5": pettingzoo_hanabi,
    "OpenSpiel Hanabi": openspiel_hanabi,
    PGX: lambda: at_its_best_size(pgx_leduc, (2048, 4096, 16_384, 65_536)),
    **{
        f"EnvPool {task}": partial(at_its_best_size, partial(envpool_game, task), (512, 4096))
        for task in ("LeducHoldem-v1", "KuhnPoker-v1", "SparrowMahjong-v1", "Blackjack-v1")
    },
    "Celestial env(), Gymnasium's sampler": lambda: aec(celestial_rainbows_v0.env(PLAYERS), True),
    **ours("Celestial", CELESTIAL, celestial_rainbows_v0),
    **ours("Bunny Bop", BUNNY, bunny_bop_v1),
}
RATIOS = [
    ("Celestial env()", "hanabi_v5"),
    ("Celestial env(), Gymnasium's sampler", "hanabi_v5"),
    ("Celestial env()", "OpenSpiel Hanabi"),
    *(
        (f"{game}, {one}", other.format(game))
        for game in ("Celestial", "Bunny Bop")
        for one, other in (
            ("Gymnasium env", "{} env()"),
            ("vector env", "{}, 512 games"),
            ("1 thread, history=8", "{}, 1 thread"),
            ("1 thread", "{}, 1 thread, at first"),
            ("2 threads", PGX),
            ("2 threads", ENVPOOL),
            ("2 threads", "{}, 2 threads, out="),
            ("2 threads", "{}, 1 thread"),
            ("separate halves", "{}, 1 thread"),
            ("2 threads", "{}, writing alone"),
        )
    ),
]


def run_for(contender, seconds):
    steps, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        steps += contender.run()
    return steps, elapsed


def spread(values, style):
    low, middle, high = np.percentile(values, [25, 50, 75])
    return f"{middle:{style}} ({low:{style}} to {high:{style}})"


def take_turns(contenders, rounds, seconds):
    rates = {name: [] for name in contenders}
    for contender in contenders.values():
        contender.run()
    for _ in range(rounds):
        for name, contender in contenders.items():
            steps, elapsed = run_for(contender, seconds)
            rates[name].append(steps / elapsed)
    return rates


def compare(rounds, seconds, only):
    contenders = {}
    for name in filter(re.compile(only).search, CONTENDERS):
        try:
            contenders[name] = CONTENDERS[name]()
        except ImportError as error:
            print(f"{name} is left out ({error.name} is missing): pip install --group peers")
    rates = take_turns(contenders, rounds, seconds)
    print("\n| | games | observation / actions | steps a second |\n|---|---|---|---|")
    for name, (_, sizes, games) in contenders.items():
        print(f"| {name} | {games:,} | {sizes} | {spread(rates[name], ',.0f')} |")
    print("\n| | against | ratio |\n|---|---|---|")
    for one, other in RATIOS:
        if one in rates and other in rates:
            print(f"| {one} | {other} | {spread(np.divide(rates[one], rates[other]), '.3g')} |")
    if "Celestial, 2 threads" in rates:
        whole_moves(np.median(rates["Celestial, 2 threads"]))


def whole_moves(rate):
    played = make_batch(CELESTIAL, GAMES, seed=0, num_players=PLAYERS)
    played.reset()
    steps = (played.step(played.sample_actions()) for _ in range(1000))
    whole = 1 - np.mean([played.encoding.decode(s.observation)["picked_for"].sum(1) for s in steps])
    moves = whole * rate
    print(f"\n{whole:.1%} of Celestial steps complete a move: {moves:,.0f} whole moves a second")


def busy(rounds):
    """Two threads against one, beside processes that never rest."""
    for count in (1, 2, 4):
        hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
        try:
            rates = take_turns({n: batch(CELESTIAL, n) for n in (1, 2)}, rounds // 2, seconds=0.5)
        finally:
            for hog in hogs:
                hog.kill()
                hog.wait()
        print(f"beside {count} busy processes: {spread(np.divide(rates[2], rates[1]), '.2f')}")


def start_up():
    def seconds(code, cache):
        started = time.perf_counter()
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        subprocess.run(
            [sys.executable, "-c", code], env=environment, check=True, capture_output=True
        )
        return time.perf_counter() - started

    for game in (CELESTIAL, BUNNY):
        code = (
            f"from rainbow_envs import {game} as game; env = game.env(); env.reset(seed=0);"
            "env.step(env.last()[0]['action_mask'].argmax())"
        )
        with tempfile.TemporaryDirectory() as cache:
            first, *later = (seconds(code, cache) for _ in range(6))
        print(f"{game}: import and a step, {first:.1f} s at first, then {spread(later, '.2f')} s")


def memory(steps):
    for game in (CELESTIAL, BUNNY):
        batch(game, 2, 8)  # so that loading the code is not counted
        tracemalloc.start()
        contender = batch(game, 2, reuse=True)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        before, done = resident_megabytes(), 0
        while done < steps:
            done += contender.run()
        grown = resident_megabytes() - before
        print(f"{game}: {held / GAMES:,.0f} bytes a game, {grown:+.1f} MB after {done:,} steps")


def resident_megabytes():
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", default="compare,busy,start-up,memory")
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--seconds", type=float, default=0.25, help="a contender, in each round")
    parser.add_argument("--only", default="", help="a regular expression for the contenders' names")
    arguments = parser.parse_args()
    print(f"{platform.platform()}, {available_cores()} cores, Python {platform.python_version()}")
    if "compare" in arguments.parts:
        compare(arguments.rounds, arguments.seconds, arguments.only)
    if "busy" in arguments.parts:
        busy(arguments.rounds)
    if "start-up" in arguments.parts:
        start_up()
    if "memory" in arguments.parts:
        memory(100_000_000)
