"""Steps a second on a GPU, ours beside the peers': `python tests/benchmarks/gpu_speed.py`.

A step is one agent's action with its observation, its mask, uniform legal sampling and auto-reset.
Each contender is tried at every batch size. Then they take turns in short rounds, each at its best
size, and each ratio is taken within a round. The peers come from `pip install --group gpu-peers`.
"""

import argparse
import os
import time
from functools import partial
from typing import NamedTuple

import numpy as np

from rainbow_envs import DeviceError, make_batch
from rainbow_envs.jit.cuda.driver import call

PLAYERS = 4
CELESTIAL, BUNNY = "celestial_rainbows_v0", "bunny_bop_v0"
STEPS_A_RUN = 20  # between two waits for the device
SETTLING_STEPS = 300  # until the games are spread over all their stages


class Contender(NamedTuple):
    run: object  # plays a little, waits for the device, and returns how many steps that was
    sizes: str = ""


def settled(game, games):
    from cuda.bindings.driver import CUstream_flags

    batch = make_batch(game, games, seed=0, device="cuda", num_players=PLAYERS)
    batch.stream = int(call("cuStreamCreate", CUstream_flags.CU_STREAM_NON_BLOCKING))
    step = batch.reset()
    for _ in range(SETTLING_STEPS):
        batch.step(batch.sample_actions(), out=step)
    return batch, step


def repeated(batch, work, as_graph):
    """A function that does `work` STEPS_A_RUN times, and waits."""
    from cuda.bindings.driver import CUstreamCaptureMode

    def queue():
        for _ in range(STEPS_A_RUN):
            work()

    if as_graph:
        mode = CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
        call("cuStreamBeginCapture", batch.stream, mode)
        queue()
        graph = call("cuGraphInstantiate", call("cuStreamEndCapture", batch.stream), 0)
        queue = partial(call, "cuGraphLaunch", graph, batch.stream)

    def run():
        queue()
        batch.synchronize()

    return run


def ours(game, games, *, reuse=True, as_graph=False):
    batch, step = settled(game, games)
    out = step if reuse else None
    run = repeated(batch, lambda: batch.step(batch.sample_actions(), out=out), as_graph)
    sizes = f"{step.observation.shape[-1]} / {step.action_mask.shape[-1]}"
    return Contender(lambda: run() or STEPS_A_RUN * step.reward.size, sizes)


def writing_alone(game, games):
    """The limit: only filling the bytes of a step's outputs."""
    batch, step = settled(game, games)
    written = [(a.__cuda_array_interface__["data"][0], a.nbytes) for a in step[:-1]]

    def fill():
        for address, size in written:
            call("cuMemsetD8Async", address, 1, size, batch.stream)

    run = repeated(batch, fill, as_graph=True)
    return Contender(lambda: run() or STEPS_A_RUN * step.reward.size)


def in_jax(games, start, advance, sizes):
    """`advance(carried, key)` steps one game. All that it returns is carried, so all is made."""
    import jax

    @partial(jax.jit, donate_argnums=0)
    def play(carried, key):
        def step(carried, key):
            return jax.vmap(advance)(carried, jax.random.split(key, games)), None

        key, *keys = jax.random.split(key, 1 + STEPS_A_RUN)
        return jax.lax.scan(step, carried, jax.numpy.stack(keys))[0], key

    key = jax.random.PRNGKey(0)
    dealt = jax.jit(jax.vmap(start))(jax.random.split(key, games))
    held = [jax.tree.map(jax.numpy.copy, dealt), key]  # no two donated arrays may be one

    def run():
        held[:] = jax.block_until_ready(play(*held))
        return STEPS_A_RUN * games

    return Contender(run, f"{sizes}, {jax.default_backend()}")


def any_legal(key, mask):
    import jax

    return jax.random.categorical(key, jax.numpy.where(mask, 0.0, -np.inf))


def pgx_leduc(games):
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make("leduc_holdem")

    def advance(state, key):
        for_action, for_game = jax.random.split(key)
        action = any_legal(for_action, state.legal_action_mask)
        return auto_reset(env.step, env.init)(state, action, for_game)

    return in_jax(games, env.init, advance, f"{np.prod(env.observation_shape)} / {env.num_actions}")


def jaxmarl_hanabi(games):
    """It makes every seat's observation in each step. Only the mover's action counts as a step."""
    import jax
    import jaxmarl

    env = jaxmarl.make("hanabi", num_agents=PLAYERS)

    def advance(carried, key):
        *for_actions, for_game = jax.random.split(key, PLAYERS + 1)
        masks = env.get_legal_moves(carried[1])
        actions = {a: any_legal(k, masks[a]) for a, k in zip(env.agents, for_actions, strict=True)}
        return env.step(for_game, carried[1], actions)[:2]

    return in_jax(games, env.reset, advance, f"{env.obs_size} / {env.num_moves}")


CONTENDERS = {"JaxMARL Hanabi": jaxmarl_hanabi, "Pgx leduc_holdem": pgx_leduc}
RATIOS = []
for title, game, peer in (
    ("Celestial", CELESTIAL, "JaxMARL Hanabi"),
    ("Bunny Bop", BUNNY, "Pgx leduc_holdem"),
):
    ways = {
        f"{title}, new arrays": partial(ours, game, reuse=False),
        f"{title}, out=step": partial(ours, game),
        f"{title}, as a graph": partial(ours, game, as_graph=True),
    }
    CONTENDERS |= ways | {f"{title}, writing alone": partial(writing_alone, game)}
    RATIOS += [(way, peer) for way in ways]
    RATIOS.append((f"{title}, as a graph", f"{title}, writing alone"))


def rate(contender, seconds):
    steps, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        steps += contender.run()
    return steps / elapsed


def at_its_best(name, sizes, seconds):
    """Its best batch size, and itself at that size."""
    best = None
    for games in sizes:
        try:
            contender = CONTENDERS[name](games)
            for _ in range(3):  # JAX compiles again once its first outputs come back in
                contender.run()
        except RuntimeError as error:
            if best is None or "memory" not in str(error).lower():
                raise
            print(f"{name}, {games:,} games: out of memory")
            break
        measured = rate(contender, seconds)
        print(f"{name}, {games:,} games: {measured:,.0f}", flush=True)
        if best is None or measured > best[0]:
            best = measured, games, contender
    return best[1:]


def spread(values, style):
    low, middle, high = np.percentile(values, [25, 50, 75])
    return f"{middle:{style}} ({low:{style}} to {high:{style}})"


def compare(sizes, rounds, seconds):
    chosen = {}
    for name in CONTENDERS:
        # Small batches fit in the GPU's cache, so the limit is taken at the size that it limits.
        limited = chosen.get(name.replace("writing alone", "as a graph"))
        try:
            chosen[name] = at_its_best(name, [limited[0]] if limited else sizes, 4 * seconds)
        except ImportError as error:
            print(f"{name} is left out ({error.name} is missing): pip install --group gpu-peers")
    rates = {name: [] for name in chosen}
    for _ in range(rounds):
        for name, (_, contender) in chosen.items():
            rates[name].append(rate(contender, seconds))
    print("\n| | observation / actions | games | steps a second: median (quartiles) |")
    print("|---|---|---|---|")
    for name, (games, contender) in chosen.items():
        print(f"| {name} | {contender.sizes} | {games:,} | {spread(rates[name], ',.0f')} |")
    print("\n| | against | ratio |\n|---|---|---|")
    for one, other in RATIOS:
        if other in rates:
            print(f"| {one} | {other} | {spread(np.divide(rates[one], rates[other]), '.2f')} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, nargs="+", default=[4**n for n in range(6, 11)])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.1, help="a contender, in each round")
    arguments = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        make_batch(BUNNY, 1, device="cuda")
    except DeviceError as error:
        raise SystemExit(f"error: {error}") from None
    device = call("cuDeviceGet", 0)
    call("cuCtxPushCurrent", call("cuDevicePrimaryCtxRetain", device))  # for streams and graphs
    print(call("cuDeviceGetName", 100, device).partition(b"\0")[0].decode())
    compare(sorted(arguments.games), arguments.rounds, arguments.seconds)
