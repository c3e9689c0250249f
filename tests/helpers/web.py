"""Our own web server in a thread of the test, and a client that speaks to it as a page does."""

import asyncio
import inspect
import json
import threading
import time
from contextlib import contextmanager

import aiohttp

from rainbow_agents.watching.hints import Adviser
from rainbow_agents.watching.lineup import Lineup
from rainbow_agents.web.address import Address
from rainbow_agents.web.series import Rematches
from rainbow_agents.web.server import Server
from rainbow_agents.web.study import Study
from rainbow_envs.core.catalog import find_game

PATIENCE = 120  # seconds; enough to compile a game


def _table(game_id, options):
    spec = find_game(game_id)
    return spec, spec.options_type.from_dict({"num_players": 2} | options)


def rematches(game_id, *names, people=(0,), seed=1, pace=0, hint="heuristic", save=None, **options):
    table = _table(game_id, options)
    adviser = hint and Adviser(hint, *table)
    return Rematches(Lineup(*table, names, people), seed, adviser, pace, save)


def study(folder, game_id, *names, games=1, pace=0, seed=1, **options):
    return Study(folder, *_table(game_id, options), names, 0, games, pace, seed)


@contextmanager
def serving(host):
    server, stop = Server(host, Address.of(None, 0, None)), threading.Event()
    thread = threading.Thread(target=lambda: asyncio.run(server.run(stop, False)))
    thread.start()
    try:
        while not server.links:
            assert thread.is_alive()
            time.sleep(0.005)
        yield server
    finally:
        stop.set()
        thread.join()


def in_a_session(test):
    """Runs an `async` test, with an HTTP client as its first argument."""

    async def with_a_session(**arguments):
        async with aiohttp.ClientSession() as session:
            await test(session, **arguments)

    def running(**arguments):
        asyncio.run(with_a_session(**arguments))

    running.__signature__ = inspect.Signature([*inspect.signature(test).parameters.values()][1:])
    return running


class Client:
    """`heard` is every message as it came, and `state` is the latest state."""

    def __init__(self, socket):
        self.socket, self.heard, self.state = socket, [], None

    @classmethod
    async def at(cls, session, link):
        client = cls(await session.ws_connect(f"{link}/socket"))
        await client.next("state")
        return client

    async def send(self, do, **more):
        await self.socket.send_json({"do": do, **more})

    async def ask(self, do, **more):
        await self.send(do, step=self.state["step"], **more)

    async def next(self, kind):
        while True:
            self.heard.append(await self.socket.receive_str(timeout=PATIENCE))
            message = json.loads(self.heard[-1])
            if message["type"] == "state":
                self.state = message
            if message["type"] == kind:
                return message
            assert message["type"] != "refusal", message

    async def until(self, is_so):
        while not is_so(self.state):
            await self.next("state")

    async def turn(self):
        """Wait for the person's turn, and say whether it came before the game's end."""
        await self.until(lambda state: state["choices"] or state["result"])
        return not self.state["result"]

    async def move(self, move=None):
        """Play it, or else the first move on offer, and wait for the next position."""
        step = self.state["step"]
        await self.ask("move", move=move or eager_choice(self.state)[0])
        await self.until(lambda state: state["step"] != step or state["result"])

    async def play_out(self):
        await self.send("ready")
        while await self.turn():
            await self.move()

    async def go_on(self):
        await self.ask("next")
        await self.until(lambda state: not state["result"])


def eager_choice(state):
    """A card is played if it can be."""
    liked = ("Play", "Build", "Match", "Flip", "End turn")
    return min(state["choices"], key=lambda c: liked.index(c[2]) if c[2] in liked else len(liked))


async def joined(session, invitation):
    """A new participant's link."""
    async with session.post(invitation) as response:
        assert response.status == 200, await response.text()
        return str(response.url)
