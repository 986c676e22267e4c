import os

import pytest

from assistant.features.mcp import requests, servers
from tests.features.mcp.servers import LONG_TIMEOUT, PARTS


@pytest.fixture(autouse=True)
def node(monkeypatch):
    """Where the system's Node.js is too old, CI installs another."""
    monkeypatch.setenv("PATH", f"{PARTS}/node/bin:{os.environ['PATH']}")


@pytest.fixture(autouse=True)
def long_timeouts(monkeypatch):
    """So that what a search finds does not depend on how fast a server starts."""
    monkeypatch.setattr(servers, "SEARCH_TIMEOUT", LONG_TIMEOUT / 1000)
    monkeypatch.setattr(requests, "PROBE_SECONDS", LONG_TIMEOUT / 1000)
