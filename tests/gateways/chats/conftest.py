"""`service` is each bot in turn, `fake` each that can misbehave, `linked` each linked device."""

import time

import pytest

from tests.gateways.chats.fake_discord import FakeDiscord
from tests.gateways.chats.fake_signal import FakeSignal
from tests.gateways.chats.fake_slack import FakeSlack
from tests.gateways.chats.fake_telegram import FakeTelegram
from tests.gateways.chats.fake_whatsapp import FakeWhatsApp
from tests.gateways.chats.synapse import RealMatrix, synapse
from tests.gateways.chats.typist import Typist

FAKES = {"telegram": FakeTelegram, "discord": FakeDiscord, "slack": FakeSlack}
BOTS = [*FAKES, "matrix"]
LINKED = {"signal": FakeSignal, "whatsapp": FakeWhatsApp}  # on the owner's own number


@pytest.fixture(scope="session")
def homeserver(tmp_path_factory):
    with synapse(tmp_path_factory.mktemp("synapse")) as url:
        yield url


@pytest.fixture(autouse=True)
def whatever_the_time(yabby, monkeypatch):
    """No draft from a slow machine, and a clock far from midnight and the jobs of the night."""
    monkeypatch.setattr("gateways.sender.DRAFT_EVERY", 86400)
    yabby.skew = (10 * 3600 - time.time()) % 86400


@pytest.fixture
async def typist(yabby, monkeypatch):
    """A model that writes only what the test dictates."""
    monkeypatch.setattr("gateways.sender.DRAFT_EVERY", 0.02)
    server = await Typist().start()
    yabby.config["providers"]["typist"] = {"base_url": server.url}
    yabby.configure(model="typist/any")
    yield server
    await server.stop()


@pytest.fixture
async def start(request, yabby, tmp_path):
    started = []

    async def start(name, others=False, **options):
        if name == "matrix":
            url = request.getfixturevalue("homeserver")
            started.append(await RealMatrix(url, tmp_path, **options).start(others))
        else:
            started.append(await (FAKES | LINKED)[name]().start())
        return started[-1]

    yield start
    await yabby.close()
    for service in started:
        await service.stop()
    assert not any(service.refusals for service in started)


@pytest.fixture(params=BOTS)
async def service(request, start):
    return await start(request.param, others="crowd" in request.fixturenames)


@pytest.fixture
def crowd():
    """Asks for the guest, the stranger and the group, which take time to make on a real server."""


@pytest.fixture(params=FAKES)
async def fake(request, start):
    return await start(request.param)


@pytest.fixture(params=LINKED)
async def linked(request, start):
    return await start(request.param)


@pytest.fixture
async def telegram(start):
    return await start("telegram")
