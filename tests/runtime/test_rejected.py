"""Whatever a provider refuses in the history, the conversation goes on."""

import pytest

from assistant.core import events as e
from tests.harness import MODEL, Model, calls, says
from tests.standin import Reply

BOTH = pytest.mark.parametrize("name", [MODEL, "local/any"])
WORDINGS = pytest.mark.parametrize("words", ["Content Exists Risk", "Bad request (code 1214)"])


def refuse(model, words, when):
    model.otherwise = lambda request: Reply(words, status=400) if when(request) else says("Fine.")


def refuse_marker(model, words):
    refuse(model, words, lambda request: b"zebra" in request.raw)


def warning(yabby):
    [text] = [notice.text for notice in yabby.events(e.Notice) if notice.level == "warning"]
    return text


@BOTH
@WORDINGS
async def test_only_the_file_that_is_refused_is_left_out(yabby, model, name, words):
    yabby.configure(model=name)
    yabby.write("good.txt", "giraffe")
    yabby.write("news.txt", "zebra")
    model.will(calls("Read", file_path="good.txt"), calls("Read", file_path="news.txt"))
    refuse_marker(model, words)
    assert (await yabby.say("Read both")).text == "Fine."
    assert "news.txt" in warning(yabby)
    await yabby.restart()
    before = len(model.requests)
    assert (await yabby.say("And now?")).text == "Fine."
    assert len(model.requests) == before + 1
    assert b"giraffe" in model.last.raw


@WORDINGS
async def test_a_refused_message_does_not_block_the_next(yabby, model, words):
    refuse_marker(model, words)
    await yabby.say("My cat is Momo")
    assert words in (await yabby.say("About the zebra")).reason
    assert (await yabby.say("Something else")).text == "Fine."
    assert b"Momo" in model.last.raw
    assert "Going on without what came just before" in warning(yabby)


@WORDINGS
@pytest.mark.parametrize("place", range(4))
async def test_an_old_exchange_that_is_refused_now_is_left_out(yabby, model, words, place):
    for number in range(4):
        await yabby.say("A zebra" if number == place else f"Message {number}")
    refuse_marker(model, words)
    assert (await yabby.say("Go on")).text == "Fine."
    assert "Going on without" in warning(yabby)


async def test_the_owner_hears_what_a_job_had_to_leave_out(yabby, model):
    yabby.home.create()
    (yabby.home.jobs / "news.md").write_text("---\nevery: 1d\n---\nRead the news.")
    yabby.write("news.txt", "zebra")
    model.will(calls("Read", file_path="news.txt"))
    refuse_marker(model, "Content Exists Risk")
    await yabby.start(daemon=True)
    await yabby.call("jobs.run", name="news")
    told = str(yabby.runtime.db.rows("select text from inbox"))
    assert "news.txt" in told


async def test_a_call_that_is_refused_is_left_out(yabby, model):
    model.will(calls("Read", file_path="zebra.txt"))
    refuse_marker(model, "Bad request")
    assert (await yabby.say("Go")).text == "Fine."
    assert "everything but this message" in warning(yabby)


@pytest.mark.parametrize("words", ["Your request exceeded model token limit: 9000", "Error 20015"])
async def test_an_overflow_in_any_wording_is_compacted(yabby, model, words):
    for number in range(8):
        await yabby.say(f"Part {number}. " + "word " * 1500)
    most = len(model.last.raw)
    refuse(model, words, lambda request: request.body.get("tools") and len(request.raw) > most)
    assert (await yabby.say("Go on")).text == "Fine."
    assert yabby.events(e.EpochStarted)[-1].reason == "compaction"


async def test_an_overflow_whose_summary_is_refused_is_cut(yabby, model):
    for number in range(8):
        await yabby.say(f"Part {number}. " + "word " * 1500)
    most = len(model.last.raw)

    def answer(request):
        if not request.body.get("tools"):
            return Reply("Content Exists Risk", status=400)
        return Reply("prompt is too long", status=400) if len(request.raw) > most else says("Fine.")

    model.otherwise = answer
    assert (await yabby.say("Go on")).text == "Fine."
    assert "its summary was refused" in warning(yabby)


async def test_nothing_is_left_out_when_the_history_is_not_the_cause(yabby, model):
    yabby.write("long.txt", "giraffe\n" * 1500)
    await yabby.run("Read", file_path="long.txt")
    refuse(model, "Unknown parameter", lambda request: True)
    assert "Unknown parameter" in (await yabby.say("Go on")).reason
    assert len(yabby.events(e.EpochStarted)) == 1


async def test_a_fallback_with_a_wrong_key_does_not_hide_the_refusal(yabby, model):
    with Model() as other:
        other.otherwise = lambda request: Reply("bad key", status=401)
        yabby.config["providers"]["local"]["base_url"] = f"{other.url}/v1"
        yabby.configure(fallback_models=["local/any"])
        yabby.write("news.txt", "zebra")
        model.will(calls("Read", file_path="news.txt"))
        refuse_marker(model, "Content Exists Risk")
        assert (await yabby.say("Read it")).text == "Fine."
