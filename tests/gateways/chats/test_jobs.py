"""Jobs as an owner meets them on their phone."""

import pytest

from tests.gateways.chats.helpers import connect, quiet
from tests.harness import calls

pytestmark = pytest.mark.slow


async def test_a_card_and_its_receipt_name_the_chat_in_words(yabby, model, telegram):
    await connect(yabby, telegram)
    model.will(calls("Schedule", action="add", name="rain", text="Rain?", cron="45 6 * * *"))
    await telegram.say("Tell me each morning")
    card = await telegram.wait("Results go to: your Telegram")
    await telegram.press(card, "Allow once")
    await telegram.wait("Results go to your Telegram")
    await quiet(yabby)
    said = "\n".join(telegram.texts())
    assert not any(jargon in said for jargon in ("cron", "deliver", "telegram:"))
    assert said.count("yabby service install") == 1


async def test_what_the_owners_chat_has_got_is_no_longer_new(yabby, telegram):
    await connect(yabby, telegram, groups=[telegram.group])
    places = {"Phone": "owner", "Inbox": "inbox", "Group": f"telegram:{telegram.group}"}
    for text, to in places.items():
        yabby.runtime.notify_owner(text, "job:post", to=to, for_others=True)
    await quiet(yabby)
    assert (telegram.texts(), telegram.texts(telegram.group)) == (["Phone"], ["Group"])
    new = await yabby.call("inbox.list", unseen=True)
    assert [item["text"] for item in new] == ["Inbox", "Group"]


async def test_what_could_not_be_sent_stays_new(yabby, telegram):
    await connect(yabby, telegram)
    yabby.runtime.notify_owner("Lost", "job:post", to="slack")
    await telegram.wait("could not be delivered")
    await quiet(yabby)
    assert [item["text"] for item in await yabby.call("inbox.list", unseen=True)] == ["Lost"]
