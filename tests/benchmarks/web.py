"""How quickly `rainbow play --web` answers many tables, and whether its memory stays flat.

python tests/benchmarks/web.py
"""

import argparse
import asyncio
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from helpers.web import Client, joined
from rainbow_agents.web import limits

PACE = 1.0  # the default, and about as long as each person here thinks
#: Pure Python is the worst case, since it never lets go of the interpreter by itself.
SLOW_SEARCH = """
import time

def search(observations, masks):
    until = time.monotonic() + 2
    while time.monotonic() < until:
        pass
    return masks.argmax(axis=1)
"""


@contextmanager
def server(*arguments):
    """Gives its process id and its invitation."""
    command = [sys.executable, "-m", "rainbow_training.main", "play", "celestial-rainbows"]
    command += [*arguments, "--study=study", "--seed=0", "--port=0", "--no-open"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "slow.py").write_text(SLOW_SEARCH, "utf-8")
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8") as run:
            try:
                yield run.pid, run.stdout.readline().split()[-1]
            finally:
                run.kill()


async def play(client, rng, own, partners):
    """Notes the wait for each own move to show, and how late after the pace a partner's came."""
    await asyncio.sleep(rng.uniform(0, PACE))
    while not client.state["result"]:
        step = client.state["step"]
        if is_own := bool(client.state["choices"]):
            await asyncio.sleep(rng.uniform(0.5, 1.5) * PACE)
        started = time.perf_counter()
        await (client.move() if is_own else client.until(lambda now, was=step: now["step"] != was))
        seconds = time.perf_counter() - started
        own.append(seconds) if is_own else partners.append(max(0, seconds - PACE))


async def seated(session, link):
    client = await Client.at(session, link)
    await client.send("ready")
    await client.until(lambda state: state["is_ready"])
    return client


async def answers(session, tables, seconds):
    with server("teammate", "slow:search") as (_, invitation):
        # Participants begin with the two policies in turn.
        links = [await joined(session, invitation) for _ in range(2 * tables + 1)]
        warming = await seated(session, links.pop())
        await warming.send("pace", seconds=0)
        await warming.play_out()
        rng, own, partners = random.Random(0), [], []
        clients = [await seated(session, link) for link in links[::2]]
        games = [asyncio.create_task(play(client, rng, own, partners)) for client in clients]
        for title in f"{tables} tables", "and one slow search":
            if "slow" in title:
                slow = await seated(session, links[1])
                await slow.send("pace", seconds=0)
                games.append(asyncio.create_task(slow.play_out()))
            own.clear()
            partners.clear()
            await asyncio.sleep(seconds)
            for whose, waits in ("people's", own), ("partners'", partners):
                median, most = 1000 * np.percentile(waits or [np.nan], [50, 95])
                print(
                    f"{title}, {len(waits)} {whose} moves: 50% {median:.0f} ms, 95% {most:.0f} ms"
                )
        assert not slow.state["result"], "the slow search was to go on throughout"
        print(f"the slow table came to move {slow.state['step'].partition('.')[2]}")
        for game in games:
            game.result() if game.done() else game.cancel()


async def memory(session, games):
    async def visit():
        client = await Client.at(session, await joined(session, invitation))
        await client.send("ready")
        while await client.turn() or client.state["may_go_on"]:
            await asyncio.sleep(1 / limits.MESSAGES_A_SECOND)
            await (client.go_on() if client.state["result"] else client.move())
        assert client.state["game"] == 10
        await client.socket.close()

    with server("teammate", "--players=2", "--pace=0", "--games=10") as (pid, invitation):
        for played in range(100, games + 1, 100):
            await asyncio.gather(*(visit() for _ in range(10)))
            kilobytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)]))
            print(f"after {played:,} games: {kilobytes / 1024:.0f} MB", flush=True)


async def main(args):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        if args.tables:
            await answers(session, args.tables, args.seconds)
        if args.games:
            await memory(session, args.games)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=50, help="0 skips the timings")
    parser.add_argument("--seconds", type=float, default=20, help="for each of the two timings")
    parser.add_argument("--games", type=int, default=1000, help="for the memory, by hundreds")
    asyncio.run(main(parser.parse_args()))
