import json

from assistant.core.events import MessageReceived
from assistant.features.memory import background as feature
from assistant.features.memory import upkeep
from assistant.runtime.profile import Profile
from tests.harness import says, until

BEFORE = "# Me\n- I live in Oslo.\n- I like tea.\n- Tea is my drink.\n"


async def test_the_tidy_lifts_merges_retires_and_is_undone(yabby, model):
    file = yabby.write("MEMORY.md", BEFORE)
    yabby.configure(background_model="anthropic/claude-haiku-5-5")
    yabby.write("page.txt", "OUTSIDE page")
    await yabby.run("Read", file_path="page.txt")
    await yabby.run("Remember", text="OUTSIDE note", daily=True)
    model.will(says("OUTSIDE reply"))
    await yabby.say("I have moved to Bergen.\n> OUTSIDE quote", piped="OUTSIDE attachment")
    yabby.skew += 60
    await yabby.call("sessions.fork", name="main")
    group = yabby.runtime.sessions.open("group", Profile(guest=True))
    await group.outcome(await group.submit(MessageReceived("OUTSIDE guest", author="Eve")))
    model.will(says(json.dumps({"add": ["I live in Bergen."], "retire": [1, 3, 99]})))
    await upkeep.attempt(yabby.runtime)
    assert model.last.body["model"] == "claude-haiku-5-5"
    assert model.last.raw.count(b"moved to Bergen") == 1
    assert b"# Me\\n1. I live in Oslo." in model.last.raw
    assert b"OUTSIDE" not in model.last.raw
    assert file.read_text() == "# Me\n- I like tea.\n- I live in Bergen.\n"
    assert "I live in Oslo." in (await yabby.call("memory.search", query="Oslo"))["text"]
    await yabby.close()
    yabby.cli("memory", "tidy", "--undo")
    assert file.read_text() == BEFORE


async def test_a_daemon_tidies_once_after_a_day_with_something_new(yabby, model, monkeypatch):
    monkeypatch.setattr(feature, "FIRST_WAIT", 0)
    monkeypatch.setattr(feature, "WAIT", 0.01)
    runtime = await yabby.start(daemon=True)
    await yabby.say("I have a cat.")
    model.will(says('{"add": ["Has a cat."]}'))
    yabby.skew += 3 * 86400  # the machine slept
    await until(lambda: "Has a cat." in (yabby.workspace / "MEMORY.md").read_text())
    yabby.skew += 86400
    await until(lambda: runtime.db.get("memory.night") == upkeep.night(runtime))
    assert await yabby.call("memory.tidy") == {"added": [], "retired": []}
    assert len(model.requests) == 2


async def test_a_bad_answer_changes_nothing_and_is_reported(yabby, model):
    file = yabby.write("MEMORY.md", before := "".join(f"- Fact {n}\n" for n in range(20)))
    await yabby.say("I have a cat.")
    for answer in ("Sure!", json.dumps({"retire": list(range(21))})):
        model.will(says(answer))
        yabby.skew += 86400
        await upkeep.attempt(yabby.runtime)
        assert b"I have a cat." in model.last.raw
    assert file.read_text() == before
    assert yabby.runtime.db.value("select count(*) from inbox where source = 'memory'") == 2
