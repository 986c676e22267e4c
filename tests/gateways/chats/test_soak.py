import pytest

from tests.gateways.chats.soak import FAULTS, soak

pytestmark = pytest.mark.slow


@pytest.mark.timeout(400)
async def test_a_thousand_messages_in_twenty_chats_survive_kills_and_trouble(yabby, telegram):
    found = await soak(yabby, telegram)
    assert not any(found[fault] for fault in FAULTS), found


@pytest.mark.timeout(400)
async def test_a_linked_device_loses_nothing_though_its_program_acknowledges_first(yabby, linked):
    found = await soak(yabby, linked)
    assert not any(found[fault] for fault in FAULTS), found
    assert linked.starts == 1  # it was never stopped, so it never dropped a message in hand
