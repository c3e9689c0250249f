"""The web server: its routes, its guards, and its life from the first link to Ctrl-C."""

import asyncio
import sys
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from importlib.resources import files

from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler
from threadpoolctl import threadpool_limits

from rainbow_agents.web import limits
from rainbow_agents.web.address import Address
from rainbow_agents.web.connection import Connection
from rainbow_agents.web.series import Host, Series, is_key, new_key
from rainbow_agents.web.table import Table, tell_the_host
from rainbow_envs import InputError, RainbowError
from rainbow_envs.support.signals import deferring_signals

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FILES = {
    file.name: file
    for file in (
        *files("rainbow_agents.web").joinpath("static").iterdir(),
        files("rainbow_agents.watching") / "painter.js",
    )
}
_FULL = f"All {limits.MAX_TABLES} tables are taken. Please try again in a few minutes."
_UNKNOWN = "This link opens no seat. Ask the host for a new one."
#: Closes a socket for good. The page shows the reason, and does not connect again.
_FINAL = 4000
#: A policy in pure Python holds the interpreter for this long, whenever another thread wants it.
_SWITCH_SECONDS = 0.0002


class Server:
    def __init__(self, host: Host, address: Address) -> None:
        self.address, self._host = address, host
        self.links: dict[str, str] = {}  # by whom each is for, once the server listens
        self.tables: dict[str | None, Table] = {}  # by the participant's code
        self._dealing: dict[str | None, asyncio.Task[None]] = {}
        self._loops: dict[str | None, asyncio.Task[None]] = {}
        self._pages: dict[str, asyncio.Event] = {}  # by key; setting one dismisses that page
        self._joins = limits.RateLimit(limits.JOINS_A_SECOND, limits.JOINS_AT_ONCE)

    async def run(self, stop: threading.Event, opens_browser: bool) -> None:
        # A thread for every table, so that none waits behind a slow one.
        threads = ThreadPoolExecutor(2 * limits.MAX_TABLES)
        asyncio.get_running_loop().set_default_executor(threads)
        runner = web.AppRunner(self._application(), access_log=None, shutdown_timeout=0.2)
        await runner.setup()
        try:
            await self._listen(runner)
            with self._host.opened() as paths:
                self.links = {whom: self.address.base + path for whom, path in paths.items()}
                lines = [f"{whom}: {link}" for whom, link in self.links.items()]
                print(*lines, "Press Ctrl-C to stop.", sep="\n", flush=True)
                if opens_browser:
                    first = next(iter(self.links.values()))
                    threading.Thread(target=webbrowser.open, args=[first], daemon=True).start()
                while not stop.is_set():
                    await asyncio.sleep(0.1)
        finally:
            await runner.cleanup()

    async def _listen(self, runner: web.AppRunner) -> None:
        host, port, _ = self.address
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", error)
            raise InputError(
                f"cannot listen on {host}, port {port}: {reason}; choose another --port or --host"
            ) from None
        self.address = self.address._replace(port=runner.addresses[0][1])

    def _application(self) -> web.Application:
        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            host = request.headers.get("Host", "")
            if not self.address.answers_to(host):
                raise web.HTTPMisdirectedRequest(text="This server does not go by that name.")
            origin = request.headers.get("Origin")
            # A link on another site may be followed, but nothing may be fetched or sent from one.
            is_followed = (
                request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
            )
            is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
            if (origin and not self.address.is_ours(origin, host)) or (
                is_foreign and not is_followed
            ):
                raise web.HTTPForbidden(text="Requests from other sites are refused.")
            return await handler(request)

        application = web.Application(middlewares=[guard])
        application.add_routes(
            [
                web.get("/static/{name}", self._static),
                web.get("/join/{key}", self._invitation),
                web.post("/join/{key}", self._join),
                web.get("/seat/{key}", self._page),
                web.get("/seat/{key}/socket", self._socket),
                web.get("/", self._front),
            ]
        )
        return application

    async def _front(self, request: web.Request) -> web.Response:
        raise web.HTTPNotFound(text="Open the link that you were given.")

    async def _static(self, request: web.Request) -> web.Response:
        return _file(request.match_info["name"])

    async def _invitation(self, request: web.Request) -> web.Response:
        self._require_invitation(request)
        return _file("join.html")

    async def _join(self, request: web.Request) -> web.Response:
        self._require_invitation(request)
        key = request.query.get("seat", new_key())  # join.js repeats it for one visit
        if not is_key(key):
            raise web.HTTPBadRequest(text=_UNKNOWN)
        if not self._host.seat_for(key):
            self._admit(key)
        raise web.HTTPSeeOther(f"/seat/{key}")

    def _admit(self, key: str) -> None:
        if len(self.tables) >= limits.MAX_TABLES:
            raise web.HTTPServiceUnavailable(text=_FULL)
        if not self._joins.allows_one():
            raise web.HTTPTooManyRequests(text="Too many people are joining. Please try again.")
        try:
            self._host.admit(key)
        except RainbowError as error:
            tell_the_host(error)
            raise web.HTTPServiceUnavailable(text="This study takes nobody new.") from None

    def _require_invitation(self, request: web.Request) -> None:
        if not self._host.is_invitation(request.match_info["key"]):
            raise web.HTTPNotFound(text=_UNKNOWN)

    async def _page(self, request: web.Request) -> web.Response:
        self._seat_for(request)
        return _file("play.html")

    def _seat_for(self, request: web.Request) -> tuple[Series, int]:
        if found := self._host.seat_for(request.match_info["key"]):
            return found
        raise web.HTTPNotFound(text=_UNKNOWN)

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        (series, seat), key = self._seat_for(request), request.match_info["key"]
        socket = web.WebSocketResponse(
            max_msg_size=limits.MAX_MESSAGE_BYTES, heartbeat=20, compress=False, timeout=1
        )
        await socket.prepare(request)
        if (table := await self._table_for(series)) is None:
            await socket.close(code=_FINAL, message=b"No table is free, or yours could not be set.")
            return socket
        if older := self._pages.get(key):
            older.set()
        connection = Connection(table, seat, narrow="narrow" in request.query)
        self._pages[key] = connection.dismissed
        if series.code not in self._loops:  # only now, or it could find the table deserted
            self._loops[series.code] = asyncio.create_task(self._keep(table))
        try:
            await _relay(socket, connection)
        finally:
            connection.close()
            if is_latest := self._pages.get(key) is connection.dismissed:
                del self._pages[key]
        if not is_latest:
            await socket.close(code=_FINAL, message=b"This seat is now open in another window.")
        return socket

    async def _table_for(self, series: Series) -> Table | None:
        # Two pages of one table may come at once, and it is dealt only for the first.
        if series.code not in self.tables and series.code not in self._dealing:
            if len(self.tables) + len(self._dealing) >= limits.MAX_TABLES:
                return None
            self._dealing[series.code] = asyncio.create_task(self._open(series))
        if dealing := self._dealing.get(series.code):
            await asyncio.shield(dealing)
        return self.tables.get(series.code)

    async def _open(self, series: Series) -> None:
        try:
            self.tables[series.code] = Table(series, await asyncio.to_thread(series.deal))
        except RainbowError as error:
            tell_the_host(error)
        finally:
            del self._dealing[series.code]

    async def _keep(self, table: Table) -> None:
        await table.run()
        del self.tables[table.series.code], self._loops[table.series.code]


async def _relay(socket: web.WebSocketResponse, connection: Connection) -> None:
    """Pass messages both ways, until the page leaves or is dismissed."""

    async def read() -> None:
        async for message in socket:
            if message.type != WSMsgType.ERROR:
                await connection.receive(message.data)

    async def write() -> None:
        with suppress(ConnectionError):
            while True:
                await socket.send_str(await connection.outbox.get())

    jobs = [asyncio.create_task(job) for job in (read(), write(), connection.dismissed.wait())]
    try:
        for job in (await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED))[0]:
            job.result()
    finally:
        for job in jobs:
            job.cancel()


def _file(name: str) -> web.Response:
    if name not in _FILES:
        raise web.HTTPNotFound
    kind = _TYPES[name.rpartition(".")[2]]
    return web.Response(text=_FILES[name].read_text("utf-8"), content_type=kind, headers=_HEADERS)


def serve(host: Host, address: Address, *, opens_browser: bool) -> None:
    """Until Ctrl-C or a signal to stop. Unfinished games are saved then."""
    server = Server(host, address)
    with ExitStack() as undoing, deferring_signals(absorb=True) as stop, threadpool_limits(1):
        undoing.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_SECONDS)
        asyncio.run(server.run(stop, opens_browser))
        for table in server.tables.values():
            table.saved.bring_up_to_date()
            if table.saved.is_written and not table.is_over:
                table.series.on_ended(table.saved)
