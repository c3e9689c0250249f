"""Where the server listens, and the names under which it answers."""

import ipaddress
import socket
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from rainbow_envs import InputError
from rainbow_envs.support.checks import shown, whole_number

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8765
_EVERY_INTERFACE = ("0.0.0.0", "::")


class Address(NamedTuple):
    host: str
    port: int
    url: str | None  # of a proxy in front of the server

    @classmethod
    def of(cls, host: str | None, port: int | None, url: str | None) -> Self:
        if host is not None and not (host := host.strip().strip("[]")):
            raise InputError("--host is empty; 0.0.0.0 listens on every interface")
        if url is not None:
            scheme, _, name = (url := url.strip().rstrip("/")).partition("://")
            if scheme not in ("http", "https") or not _name_in(name) or set(name) & set("/?#@"):
                raise InputError(
                    f"--url must be like https://example.org, with no path, not {shown(url)}"
                )
        port = whole_number(DEFAULT_PORT if port is None else port, "--port", 0, 65535)
        return cls(host or DEFAULT_HOST, port, url)

    @property
    def base(self) -> str:
        """What every link begins with."""
        name = socket.gethostname() if self.host in _EVERY_INTERFACE else self.host
        return self.url or f"http://{f'[{name}]' if ':' in name else name}:{self.port}"

    def answers_to(self, host_header: str) -> bool:
        """Another site can point a name of its own at this machine, so no other name will do."""
        name = _name_in(host_header)
        if name in ("localhost", self.host.lower(), urlsplit(self.base).hostname):
            return True
        try:
            return ipaddress.ip_address(name).is_loopback or self.host in _EVERY_INTERFACE
        except ValueError:
            return False

    def is_ours(self, origin: str, host_header: str) -> bool:
        """Whether a request comes from one of our own pages."""
        return origin.lower() in (f"http://{host_header.lower()}", self.base.lower())


def _name_in(host_and_port: str) -> str:
    try:
        return urlsplit(f"//{host_and_port}").hostname or ""
    except ValueError:
        return ""
