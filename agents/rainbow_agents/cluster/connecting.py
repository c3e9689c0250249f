"""Starting a private Ray on this machine, or joining a running cluster."""

import logging
import os
import re
import socket
import threading

from rainbow_envs.jit.threads import available_cores
from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError, RainbowError, require_extra

ANSWER_SECONDS = 10

_ADDRESS = re.compile(r"(?:ray://)?(?:\[([\da-fA-F:]+)\]|([\w.-]+)):(\d{1,5})")
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0"
_HTTP2_SETTINGS = b"\x04"  # the type of the frame that a gRPC server answers with
_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}
_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, makes the node's address loopback
}


class ClusterError(RainbowError, RuntimeError):
    """A Ray cluster cannot be reached, or cannot do the work."""


def checked_address(address: object) -> str:
    """The address, once something that could be Ray has answered there."""
    text = address.strip() if isinstance(address, str) else ""
    if text not in ("local", "auto") and (problem := _why_unreachable(*_host_and_port(text))):
        raise ClusterError(
            f"cannot reach a Ray cluster at {text}: {problem}. Check the address that "
            "ray start --head printed, or start one on this machine with local"
        )
    return text


def connect(address: str) -> None:
    if address == "local":
        start_local()
    else:
        _join(checked_address(_running_here()) if address == "auto" else address)


def start_local(cpus: int | None = None) -> None:
    """Start Ray as `ray.init()` does, but so that it reports no usage and contacts no other host.

    Args:
        cpus: How many cores Ray may use. `None` is all that are available.
    """
    require_extra("ray", "ray")
    import ray
    from ray._private import node, ray_constants

    # Ray reads the first when it is imported. The second is a process that asks three clouds'
    # metadata addresses where it runs, even with the dashboard and usage reports off. Ray has no
    # setting against that, and tasks do not need it.
    before = ray_constants.ENABLE_RAY_CLUSTER, node.Node.start_api_server
    ray_constants.ENABLE_RAY_CLUSTER, node.Node.start_api_server = False, lambda *_, **__: None
    environment = os.environ.copy()
    os.environ.update(_PRIVATE)
    try:
        ray.init("local", num_cpus=cpus or available_cores(), include_dashboard=False, **_QUIET)
    except Exception as error:
        raise ClusterError(
            f"Ray did not start: {error} On a busy machine, try again; its logs say more"
        ) from error
    finally:
        ray_constants.ENABLE_RAY_CLUSTER, node.Node.start_api_server = before
        os.environ.clear()
        os.environ.update(environment)


def _running_here() -> str:
    from ray._private.services import get_ray_address_from_environment

    try:
        return str(get_ray_address_from_environment("auto", None))
    except ConnectionError:
        raise ClusterError(
            "no Ray cluster runs on this machine; name one as HOST:PORT, or start one with local"
        ) from None


def _join(address: str, tries: int = 3) -> None:
    import ray

    try:
        ray.init(address, **_QUIET)
    except Exception as error:
        # The head forks a server for each Ray Client, and gRPC now and then crashes in the child.
        if tries > 1 and "Starting Ray client server failed" in str(error):
            ray.shutdown()
            _join(address, tries - 1)
            return
        raise ClusterError(
            f"cannot join the Ray cluster at {address}: {error}. It needs the same Python, Ray and "
            "token as here; from a machine that is not one of its nodes, use ray://HOST:10001"
        ) from error


def _host_and_port(address: str) -> tuple[str, int]:
    parts = _ADDRESS.fullmatch(address)
    if not parts or not 0 < int(parts[3]) < 2**16:
        raise InputError(
            f"a Ray address is local, auto, HOST:PORT or ray://HOST:PORT, not {shown(address)}"
        )
    return parts[1] or parts[2], int(parts[3])


def _why_unreachable(host: str, port: int) -> str:
    """Empty if a gRPC server answers. Ray itself would retry for minutes."""
    problems = [f"no answer in {ANSWER_SECONDS} s"]

    def greet() -> None:
        try:
            with socket.create_connection((host, port), 2 * ANSWER_SECONDS) as peer:
                is_grpc = os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true")
                if not is_grpc:
                    peer.sendall(_HTTP2_GREETING)
                    is_grpc = peer.recv(9)[3:4] == _HTTP2_SETTINGS
            problems.append("" if is_grpc else "what listens there is not Ray")
        except (OSError, UnicodeError) as error:
            problems.append(getattr(error, "strerror", None) or str(error))

    # A thread, because a socket's time-out does not cover looking up the name.
    thread = threading.Thread(target=greet, daemon=True)
    thread.start()
    thread.join(ANSWER_SECONDS)
    return problems[-1]
