"""One thought is one message, and the model gets what the owner sees."""

import asyncio
import time

import pytest

from assistant.core.events import MessageReceived
from gateways.receiver import Receiver
from tests.gateways.chats.helpers import connect, heard, photo, quiet
from tests.harness import says, until

pytestmark = pytest.mark.slow

LONG = "A line of the paste.\n" * 120 + "And so on."  # where the desktop app may well cut


@pytest.fixture(autouse=True)
def still_clock(yabby, whatever_the_time, monkeypatch):
    """A wait ends only when a test moves the clock, so a message that is answered did not wait."""
    monkeypatch.setattr("gateways.pieces.CUT_WAIT", 0.02)
    monkeypatch.setattr("gateways.pieces.BUNDLE_WAIT", 0.02)
    yabby.frozen = time.time()


async def stored(yabby, count):
    await until(lambda: yabby.runtime.db.value("select count(*) from arrivals") == count)


async def run_clock_until(yabby, condition):
    """One jump would not do, since a wait may begin after it."""
    async with asyncio.timeout(30):
        while not condition():
            yabby.skew += 0.02
            await asyncio.sleep(0.01)


async def answered(yabby, service, count, chat=None):
    """Let the wait run out once `count` messages have arrived."""
    await stored(yabby, count)
    await run_clock_until(yabby, lambda: service.chat(chat))
    await quiet(yabby)


def texts(yabby):
    yabby.runtime.sessions.open("main")
    return [message.text for message in yabby.events(MessageReceived)]


@pytest.mark.parametrize(
    ("parts", "gap"), [([LONG, LONG, "/mode bypassPermissions"], "\n"), (["😀" * 2048, "end"], "")]
)
async def test_a_split_paste_gets_one_answer(yabby, model, telegram, parts, gap):
    await connect(yabby, telegram)
    for number, part in enumerate(parts, 1):
        await telegram.say(part)
        await stored(yabby, number)
    await telegram.wait("Done.")
    assert texts(yabby) == [gap.join(parts)]


async def test_a_long_message_is_not_joined_to_a_later_one(yabby, telegram):
    await telegram.say(LONG, date=1000)
    await telegram.say("/status", date=1060)
    await telegram.say(LONG, date=1120)
    await connect(yabby, telegram)
    await telegram.wait("Session")
    yabby.skew += 2
    await until(lambda: texts(yabby) == [LONG, LONG])


@pytest.mark.parametrize("name", ["telegram", "slack"])  # Discord makes a file of a long text
async def test_only_the_first_piece_in_a_group_needs_the_mention(yabby, model, start, name):
    fake = await start(name)
    await connect(yabby, fake, groups=[fake.group])
    await fake.say(LONG + LONG[:1000], fake.guest, fake.group, mention=True)
    await fake.say("Lunch, anyone?", fake.stranger, fake.group)
    await fake.say("The end.", fake.guest, fake.group)
    await fake.wait("Done.", fake.group)
    assert "And so on." in heard(model) and "The end." in heard(model)
    assert "Lunch" not in heard(model)


async def test_a_paste_stays_whole_across_a_restart(yabby, telegram):
    await connect(yabby, telegram)
    await telegram.say(LONG, date=1000)
    await stored(yabby, 1)
    await yabby.close()
    await telegram.say("The end.", date=1001)
    yabby.skew += 600
    await connect(yabby)
    await telegram.wait("Done.")
    assert texts(yabby) == [f"{LONG}\nThe end."]


async def test_a_piece_after_those_queued_before_a_kill_is_not_lost(yabby, telegram, monkeypatch):
    def killed(*_):
        raise asyncio.CancelledError

    await connect(yabby, telegram)
    with monkeypatch.context() as patch:
        patch.setattr(Receiver, "_finish", killed)
        for colour in ("red", "green"):
            await telegram.say(colour, file=photo(colour), media_group_id="5")
        await stored(yabby, 2)
        await run_clock_until(yabby, telegram.chat)
        await telegram.say("blue", file=photo("blue"), media_group_id="5")
        await stored(yabby, 3)
        await yabby.close()
    await connect(yabby)
    await run_clock_until(yabby, lambda: len(texts(yabby)) == 2)
    assert texts(yabby) == ["red\ngreen", "blue"]


@pytest.mark.parametrize("user", ["11", "22"])
async def test_a_comment_does_not_wait_and_is_answered_with_its_forward(
    yabby, model, telegram, user
):
    await connect(yabby, telegram, guests=["22"])
    model.will(says("Is what true?", delay=20), says("It is."))
    await telegram.say("Is this true?", user)
    await until(lambda: model.requests)
    await telegram.forward("The ferry is cancelled.", user=user, file=photo("red"))
    await telegram.forward("Buses run instead.", user=user)
    await answered(yabby, telegram, 3, user)
    assert telegram.texts(user) == ["It is."]
    for words in ("Is this true?", "ferry", "Buses", "Harbour News (@harbour)", "2026-06-15"):
        assert words in str(model.last.messages)


async def test_a_comment_and_its_forward_stay_together_across_a_restart(yabby, model, telegram):
    await connect(yabby, telegram)
    model.otherwise = lambda request: (
        says("It is.") if "ferry" in str(request.messages) else says("Is what true?", delay=20)
    )
    await telegram.say("Is this true?")
    await until(lambda: model.requests)
    await yabby.close()
    await telegram.forward("The ferry is cancelled.")
    yabby.skew += 60
    await connect(yabby)
    await answered(yabby, telegram, 2)
    assert telegram.texts() == ["It is."]


async def test_stop_ends_a_turn_that_waits_for_a_forward(yabby, model, telegram):
    await connect(yabby, telegram)
    model.will(says("Is what true?", delay=20))
    await telegram.say("Is this true?")
    await until(lambda: model.requests)
    await telegram.forward("The ferry is cancelled.")
    await stored(yabby, 2)
    await yabby.say("/stop")
    await telegram.wait("Stopped.")
    await run_clock_until(yabby, lambda: "Done." in telegram.texts())
    assert "Is what true?" not in telegram.texts()


async def test_a_forward_waits_for_the_comment_after_it(yabby, model, start):
    discord = await start("discord")
    await connect(yabby, discord)
    card = {"type": "rich", "title": "Storm", "fields": [{"name": "Wind", "value": "30 m/s"}]}
    await discord.forward("The ferry is cancelled.", embeds=[card])
    await stored(yabby, 1)
    await discord.say("Is this true?")
    await discord.wait("Done.")
    assert texts(yabby) == ["Is this true?"]
    for words in ("ferry", "Wind: 30 m/s", "discord.com/channels/800/801/5", "2026-06-15"):
        assert words in heard(model)


async def test_a_command_takes_no_forward_with_it(yabby, model, telegram):
    await telegram.say("/new")
    await telegram.forward("The ferry is cancelled.")
    await telegram.say("/model")
    await connect(yabby, telegram)
    await telegram.wait("The model is")
    await telegram.wait("Done.")
    assert "ferry" in heard(model)


async def test_slacks_forward_has_its_origin_and_files(yabby, model, start):
    slack = await start("slack")
    await connect(yabby, slack)
    slack.files["t"] = b"Sailings: none"
    file = {"name": "times.txt", "url_private": f"{slack.url}/files/t"}
    await slack.forward("The ferry is cancelled.", "Is this true?", files=[file])
    await slack.wait("Done.")
    assert texts(yabby) == ["Is this true?"]
    for words in ("From Ada in #harbour on Mon 2026-06-15", "ferry", "Sailings: none"):
        assert words in heard(model)


def entity(kind, offset, length, **more):
    return {"type": kind, "offset": offset, "length": length, **more}


AT = {"latitude": 59.9, "longitude": 10.75}
SHOWN = [
    (
        {"location": AT, "venue": {"location": AT, "title": "The Opera", "address": "Quay 1"}},
        "[location: The Opera, Quay 1, 59.9, 10.75]",
    ),
    (
        {"contact": {"first_name": "Ada", "last_name": "Berg", "phone_number": "+4712"}},
        "[contact: Ada Berg, +4712]",
    ),
    (
        {"poll": {"question": "Lunch?", "options": [{"text": "Ramen", "voter_count": 2}]}},
        "[poll: Lunch?]\n- Ramen (votes: 2)",
    ),
    (
        {"checklist": {"title": "Pack", "tasks": [{"text": "Tent", "completion_date": 5}]}},
        "[checklist: Pack]\n- [x] Tent",
    ),
    (
        {
            "text": "😀 Not Monday, see the map\nGo\nnorth\nls -l",
            "entities": [
                entity("strikethrough", 7, 6),
                entity("text_link", 19, 7, url="https://example.org/m"),
                entity("bold", 19, 3),
                entity("blockquote", 27, 8),
                entity("pre", 36, 5, language="sh"),
            ],
        },
        "😀 Not ~~Monday~~, see **the** map [link: https://example.org/m]\n"
        "> Go\n> north\n```sh\nls -l\n```",
    ),
    (
        {
            "text": "Why?",
            "quote": {"text": "No ferry"},
            "external_reply": {"origin": {"type": "hidden_user", "sender_user_name": "Kim"}},
        },
        "From Kim:\nNo ferry",
    ),
]


async def test_the_model_gets_what_telegram_shows(yabby, telegram):
    await connect(yabby, telegram)
    for count, (fields, shown) in enumerate(SHOWN, 1):
        await telegram.say(**{"text": None} | fields)
        await until(lambda count=count: len(texts(yabby)) == count)
        message = yabby.events(MessageReceived)[-1]
        assert shown in message.text + message.attached


async def test_an_id_that_was_copied_as_code_still_makes_a_command(yabby, telegram):
    await connect(yabby, telegram)
    await telegram.say("/mode plan", entities=[entity("bot_command", 0, 5), entity("code", 6, 4)])
    await telegram.wait("The mode is plan.")


async def test_the_model_gets_discords_polls_and_stickers(yabby, model, start):
    discord = await start("discord")
    await connect(yabby, discord)
    answers = [{"answer_id": 1, "poll_media": {"text": "Ramen"}}]
    poll = {"question": {"text": "Lunch?"}, "answers": answers, "allow_multiselect": False}
    poll |= {"expiry": "2027-01-02T00:00:00+00:00", "layout_type": 1}
    stickers = [{"id": "3", "name": "Wave", "format_type": 1}]
    await discord.say("", fields={"poll": poll, "sticker_items": stickers})
    await discord.wait("Done.")
    assert texts(yabby) == ["[sticker: Wave]\n[poll: Lunch?]\n- Ramen"]


async def test_a_kind_that_cannot_be_read_is_named(yabby, model, telegram):
    await connect(yabby, telegram)
    await telegram.forward(None, story={"id": 3})
    await answered(yabby, telegram, 1)
    assert "a story" in telegram.texts()[0] and not model.requests


async def test_an_anonymous_admin_is_told_why_they_are_not_the_owner(yabby, model, telegram):
    await connect(yabby, telegram, groups=["-1002"])
    bot = {"id": 1087968824, "is_bot": True, "first_name": "Group", "username": "GroupAnonymousBot"}
    for chat, text in [(telegram.group, "/allow@yabby_bot"), ("-1002", "@yabby_bot Hi")]:
        group = {"id": int(chat), "type": "supergroup", "title": "Club"}
        await telegram.say(text, chat=chat, sender_chat=group, **{"from": bot})
    await telegram.wait("Remain Anonymous", telegram.group)
    await telegram.wait("Done.", "-1002")
    assert yabby.runtime.config.gateways.telegram.groups == ["-1002"]
    assert "From Club" in heard(model) and not model.last.tools
