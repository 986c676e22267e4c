"""Sharing a folder from a chat."""

from tests.gateways.chats.helpers import connect, quiet
from tests.harness import calls


async def test_a_card_shares_a_folder(yabby, model, telegram):
    await connect(yabby, telegram)
    model.will(calls("Write", file_path="~/Notes/a.txt", content="words"))
    await telegram.say("Go")
    card = await telegram.wait("Share lets it read and change ~/Notes")
    await telegram.press(card, "Share folder")
    await telegram.wait("Done.")
    await quiet(yabby)
    assert yabby.runtime.config.permissions.writable == ["~/Notes"]
    assert card.text.endswith("Allowed and shared (telegram).")
