import pytest

from assistant.core import events as e
from assistant.core.tools import Tool
from assistant.runtime.presence import Presence
from tests.harness import calls, until
from tests.standin import Call, Reply
from tests.tui.window import opened, running, serving

pytestmark = pytest.mark.slow


async def ask(yabby, command="touch ~/made", session="main"):
    yabby.model.will(calls("Bash", command=command, sandbox=False))
    assert await yabby.say("Go", session) is None


async def answers(yabby):
    return [event.answer for event in await until(lambda: yabby.events(e.ApprovalAnswered))]


@pytest.mark.parametrize(
    ("key", "allow", "scope"),
    [("y", True, "once"), ("t", True, "turn"), ("a", True, "always"), ("n", False, "once")],
)
async def test_one_key_answers(yabby, key, allow, scope):
    await ask(yabby)
    async with running(yabby) as window:
        await window.shows("asked in your main chat", "touch ~/made", "sandbox", "choose Always")
        await window.answer(key)
        assert await answers(yabby) == [e.Answer(allow, scope, surface="app")]
        await window.hides("Allow once")
        await window.shows("Message Yabby")


async def test_no_frame_offers_the_choices_without_the_command(yabby):
    async with running(yabby) as window:
        frames, display = [], window.app._display
        window.app._display = lambda *what: frames.append(window.screen) or display(*what)
        await ask(yabby)
        await window.until(lambda: "Allow once" in "".join(frames))
    assert all("│   touch ~/made" in frame for frame in frames if "Allow once" in frame)


async def test_a_sentence_that_starts_with_a_choice_is_only_text(yabby):
    await ask(yabby)
    async with running(yabby) as window:
        await window.read()
        await window.type("ya1 ")
        await window.press("enter")
        await window.shows("Done.")
    assert yabby.events(e.MessageReceived)[-1].text == "ya1 "
    assert len(yabby.approvals) == 1


async def test_a_key_that_lands_as_the_panel_opens_is_only_text(yabby):
    async with running(yabby) as window:
        early = window.key("y")
        await ask(yabby)
        await window.shows("Allow once")
        window.app.post_message(early)
        await window.shows("│ y ")
    assert len(yabby.approvals) == 1


async def test_with_a_draft_it_takes_tab_first_and_the_draft_stays(yabby):
    await ask(yabby)
    async with running(yabby) as window:
        await window.type("wh")
        await window.shows("│ wh")
        await window.read()
        await window.press("y")
        await window.shows("│ why", "Tab to answer")
        await window.press("tab")
        await window.answer("n")
        assert not (await answers(yabby))[0].allow
        await window.shows("│ why")


async def test_a_saved_draft_is_not_offered_for_editing(yabby):
    await yabby.add_tool(Tool(lambda draft: "Sent.", "MailSend"))
    await yabby.run("MailSend", draft="m1")
    async with running(yabby) as window:
        await window.shows("Allow once", "This turn")
        assert "Edit" not in window.screen


async def test_a_call_is_edited_before_it_runs(yabby, user_home):
    await ask(yabby)
    async with running(yabby) as window:
        await window.answer("e")
        await window.shows("Edit Bash")
        await window.press("end", "2", "ctrl+s")
        await window.shows("Done.")
    assert [file.name for file in user_home.glob("made*")] == ["made2"]


async def test_a_denial_can_say_why(yabby, model):
    await ask(yabby)
    async with running(yabby) as window:
        await window.answer("m")
        await window.shows("What should it do instead?")
        await window.send("Use scratch")
        await window.shows("Done.")
    assert "Use scratch" in model.results[-1]


async def test_questions_queue_and_an_answer_in_one_window_clears_the_other(yabby):
    await ask(yabby, "touch ~/first", "other")
    await ask(yabby, "touch ~/second", "another")
    async with serving(yabby), opened(yabby) as one, opened(yabby) as two:
        await one.shows("1 of 2", "touch ~/first")
        await one.answer("l")
        await one.shows("touch ~/second", "2 waiting")
        await two.read()
        await two.pilot.click("#choices", offset=(5, 0))
        await two.shows("touch ~/second")
        await one.shows("1 waiting")
    assert [card["session"] for card in yabby.approvals] == ["another"]


async def test_a_long_command_says_how_much_is_out_of_sight(yabby):
    await ask(yabby, "\n".join(f"echo {n}" for n in range(9)) + "\ntouch ~/last")
    async with running(yabby, size=(80, 24)) as window:
        await window.shows("4 more lines", "Allow once")
        await window.press("pagedown")
        await window.shows("touch ~/last", "Allow once")
        await window.hides("more lines")


async def test_so_does_a_long_list_of_rules_that_always_would_save(yabby):
    await ask(yabby, "; ".join(f"echo {n} {'long words ' * 11}" for n in range(3)))
    async with running(yabby, size=(80, 24)) as window:
        await window.shows("more line")
        await window.press(*["pagedown"] * 8)
        await window.shows("words)].")
        await window.hides("more line")


async def test_one_key_shares_a_folder_and_the_receipt_opens(yabby, model, user_home):
    (user_home / "Downloads").mkdir()
    for name in "ab":
        (user_home / "Downloads" / name).write_text(name)
    model.will(calls("Delete", file_paths=["~/Downloads/a", "~/Downloads/b"]))
    await yabby.say("Tidy up.")
    async with running(yabby) as window:
        await window.shows("Share lets it read and change ~/Downloads", "s Share", "Later")
        await window.answer("s")
        await window.shows("▸ deleted 2 files")
        await window.press("ctrl+o")
        await window.shows("▾ deleted 2 files")
    assert yabby.runtime.config.permissions.writable == ["~/Downloads"]


async def test_two_changes_of_settings_are_one_question(yabby, model):
    changes = [{"app.notify": False}, {"timezone": "Asia/Tokyo"}]
    model.will(Reply(calls=[Call("Settings", {"set": own}) for own in changes]))
    await yabby.say("Go")
    async with running(yabby) as window:
        await window.shows("Do these 2 things?", "from true to false", "+timezone: Asia/Tokyo")
        await window.answer("y", "Allow all")
        await window.shows("Done.")
    assert (yabby.runtime.config.app.notify, yabby.runtime.config.timezone) == (False, "Asia/Tokyo")


async def test_always_on_a_mixed_card_says_what_it_saves_for_each_call(yabby, model, user_home):
    read = Call("Read", {"file_path": str(yabby.write(user_home / "Notes/a", "x"))})
    model.will(Reply(calls=[read, Call("Bash", {"command": "whoami", "sandbox": False})]))
    await yabby.say("Go")
    async with running(yabby, size=(200, 44)) as window:
        await window.shows("for number 1 (Read this file), read", "for number 2 (Run this")


async def ask_twice(yabby):
    commands = [{"command": f"touch ~/{name}", "sandbox": False} for name in ("one", "two")]
    yabby.model.will(Reply(calls=[Call("Bash", input) for input in commands]))
    assert await yabby.say("Go") is None


async def test_one_key_answers_all_the_calls_of_a_reply(yabby, user_home):
    await ask_twice(yabby)
    async with running(yabby) as window:
        await window.shows("Do these 2 things?", "touch ~/one", "touch ~/two", "Allow all")
        await window.answer("y", "Allow all")
        await window.shows("Done.")
    assert (user_home / "one").exists()
    assert (user_home / "two").exists()


async def test_the_calls_of_a_reply_can_be_answered_one_by_one(yabby, user_home):
    await ask_twice(yabby)
    async with running(yabby) as window:
        await window.shows("One by one")
        await window.answer("o", "Allow all")
        await window.shows("1 of 2", "Allow once")
        await window.answer("n")
        await window.hides("1 of 2")
        await window.answer("y")
        await window.shows("Done.")
    assert [(user_home / name).exists() for name in ("one", "two")] == [False, True]


async def test_the_daemon_knows_while_the_app_is_in_use(yabby):
    async with running(yabby):
        presence = yabby.runtime.service(Presence)
        await until(lambda: presence.is_at_terminal)
    await until(lambda: not presence.is_at_terminal)
