"""These tests start Ray, so they refuse to run where anything could leave the machine."""

import socket

import pytest


@pytest.fixture(autouse=True, scope="session")
def _only_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("run these with make test-ecosystem, or under .ci/offline", returncode=1)
