import asyncio

import httpx2
import openai
import pytest

from tests.harness import free_port

TOKEN = "owner-token-for-tests"


@pytest.fixture
async def url(yabby, monkeypatch):
    """Where a daemon in this process serves."""
    monkeypatch.setattr("assistant.runtime.retry.PAUSES", (0, 0, 0))
    tokens = {"token": TOKEN, "hook_token": "hook-token-1", "guest_token": "guest-token-1"}
    for _ in range(3):  # another program may take the port first, and must not get our requests
        port = free_port()
        yabby.configure(gateways={"http": {"port": port, **tokens}})
        await yabby.restart()
        await asyncio.sleep(0)
        health = (await yabby.call("daemon.status"))["health"]
        if any(row["detail"] == f"listening on 127.0.0.1:{port}" for row in health):
            return f"http://127.0.0.1:{port}"
    pytest.fail(f"the gateway did not start: {health}")


@pytest.fixture
async def http(url):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with httpx2.AsyncClient(base_url=url, headers=headers, timeout=60) as client:
        yield client


@pytest.fixture
async def client(url):
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=TOKEN) as client:
        yield client
