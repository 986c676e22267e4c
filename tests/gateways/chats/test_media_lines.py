"""OpenClaw's `MEDIA:` lines attach files, but only those that may be read unasked."""

from tests.gateways.chats.helpers import connect, quiet
from tests.harness import says


async def test_the_file_is_sent_in_place_of_its_path(yabby, model, telegram):
    yabby.write(yabby.workspace / "my report.txt", "figures")
    await connect(yabby, telegram)
    model.will(says(f"Here it is.\nMEDIA:{yabby.workspace}/my report.txt"))
    await telegram.say("Send the report")
    await telegram.wait("Here it is.")
    await quiet(yabby)
    assert [seen.file or seen.text for seen in telegram.chat()] == [
        "Here it is.",
        ("my report.txt", b"figures"),
    ]
    assert len(model.requests) == 1


async def test_a_file_that_needs_a_question_is_not_sent(yabby, model, telegram, user_home):
    yabby.write(user_home / "Documents/diary.txt", "private")
    await connect(yabby, telegram)
    model.will(says("MEDIA: `~/Documents/diary.txt`"))
    await telegram.say("Hello")
    await telegram.wait("~/Documents/diary.txt was not attached")
    await quiet(yabby)
    assert not any(seen.file for seen in telegram.chat())


async def test_prose_and_code_that_only_look_like_such_a_line_stay_text(yabby, model, telegram):
    yabby.write("report.txt", "figures")
    await connect(yabby, telegram)
    prose = "MEDIA: oil on canvas\nMEDIA: Kim, press@example.org"
    model.will(says(f"{prose}\n```\nMEDIA:example.txt\n```\nMEDIA: `report.txt`"))
    await telegram.say("Hello")
    await telegram.wait("canvas")
    await quiet(yabby)
    text, file = telegram.chat()
    assert prose in text.text and "MEDIA:example.txt" in text.text
    assert file.file == ("report.txt", b"figures")
