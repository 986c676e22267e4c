import asyncio
import math

import pytest
from textual import events
from textual.driver import Driver

from assistant.core import events as e
from assistant.core.messages import Reply, Text, Thinking, ToolCall, ToolResult
from assistant.tui.app import YabbyApp
from assistant.tui.composer import PASTE_END_SECONDS
from assistant.tui.parts import after_keys
from assistant.tui.views import VIEWS
from tests.harness import calls, says, until
from tests.terminal import held_reply
from tests.tui.window import opened, running, serving

pytestmark = pytest.mark.slow


def said(yabby, session="main"):
    return [event.text for event in yabby.events(e.MessageReceived, session)]


async def fill(yabby, turns):
    session = (yabby.runtime or await yabby.start()).sessions.open("main")
    for n in range(turns):
        reply = e.ModelReplied(Reply([Text(f"Answer {n}.")]))
        message = e.MessageReceived(f"Question {n}?", source="app")
        session.record(e.TurnStarted(), message, reply, e.TurnEnded("done"))


async def test_a_turn_shows_its_calls_its_diff_and_what_really_changed(yabby, model):
    yabby.write("todo.md", "milk\neggs\n")
    model.will(
        calls("Read", file_path="todo.md"),
        calls("Edit", file_path="todo.md", old_string="eggs", new_string="bread"),
        says("It is **done**."),
        says("I saved the script."),
    )
    async with running(yabby) as window:
        await window.send("Swap the eggs")
        screen = await window.shows("It is done.", "└ edited todo.md · $")
        assert all(line in screen for line in ("✓ Read todo.md", "2 - eggs", "2 + bread", "+1 −1"))
        assert '"file_path"' not in screen
        await window.send("Save it")
        await window.shows("I saved the script.", "└ nothing changed")
        await window.press("ctrl+o")
        await window.shows('"file_path": "todo.md"')


async def test_undo_and_redo_each_report_once(yabby, model):
    model.will(calls("Write", file_path="todo.md", content="milk"), says("Written."))
    async with running(yabby) as window:
        await window.send("Write it down")
        await window.shows("Written.", "└ ")
        for command in ("/undo ", "/redo "):
            before = window.screen.count("todo.md")
            await window.send(command)
            await window.settle()
            assert window.screen.count("todo.md") == before + 2  # the change, and what was done


async def test_an_event_that_cannot_be_read_does_not_hide_the_rest(yabby):
    await fill(yabby, 2)
    damage = "update events set body = json_remove(body, '$.text') where body like '%Question 0%'"
    yabby.runtime.db.run(damage)
    async with running(yabby) as window:
        await window.shows("An event cannot be shown", "Answer 0.", "Question 1?")


async def test_a_subagents_calls_nest_as_it_works_and_a_handover_shows(yabby, model):
    yabby.write("agents/scout.md", "---\ndescription: Finds things\n---\nLook.")
    model.will(calls("Agent", subagent_type="scout", prompt="Look"), calls("Glob", pattern="*.pdf"))
    go = held_reply(model)
    async with running(yabby) as window:
        await window.send("Find my scans")
        await window.shows("● Agent", "│ ✓ Glob *.pdf")
        go.set()
        await window.shows("✓ Agent", "│ ✓ Glob *.pdf", "nothing changed")
        await window.send("/agent scout")
        await window.shows("main · with scout")


async def test_a_window_follows_a_rename_or_a_deletion_made_elsewhere(yabby):
    await yabby.say("About the roof", "house")
    async with running(yabby, session="house") as window:
        await window.type("my draft")
        await yabby.call("sessions.rename", name="house", to="roof")
        await window.shows("  roof ", "About the roof", "│ my draft")
        assert not yabby.runtime.sessions.find("house")
        await yabby.call("sessions.delete", name="roof")
        await window.tells("roof was deleted")
        await window.shows("  main ", "│ my draft")
    assert [session["name"] for session in await yabby.call("sessions.list")] == ["main"]


async def test_thinking_and_origins_show(yabby):
    main = (await yabby.start()).sessions.open("main")
    async with running(yabby) as window:
        main.record(
            e.MessageReceived("From the bus", source="telegram"),
            e.Delivered("Two invoices came in.", "job:post"),
            e.ModelReplied(Reply([Thinking("Let me ponder")])),
        )
        screen = await window.shows("via telegram", "job:post", "▸ Thinking")
        assert "ponder" not in screen
        await window.press("tab", "enter")
        await window.shows("Let me ponder")


async def test_text_is_never_markup(yabby, model):
    nasty = "[bold]x[/bold] [@click=app.quit]y[/] [/oops] :smile: List<int>"
    model.will(says(f"{nasty} [here](http://a.example) &#x202e;"))
    async with running(yabby) as window:
        await window.send(nasty)
        screen = await window.shows("nothing changed")
    assert screen.count(nasty) == 2
    assert "http://a.example" in screen
    assert "\u202e" not in screen


@pytest.mark.parametrize("working", [False, True], ids=["idle", "working"])
@pytest.mark.parametrize("bracketed", [False, True], ids=["raw", "bracketed"])
async def test_a_paste_is_one_message(yabby, model, working, bracketed):
    async with running(yabby) as window:
        if working:
            go = held_reply(model)
            await window.send("Start")
            await window.until(lambda: model.requests)
        if bracketed:
            window.app.post_message(events.Paste("one\rtwo\r\nthree"))
        else:
            keys = [window.key(k) for k in [*"one", "enter", *"two", "enter", "ctrl+j", *"three"]]
            for number, key in enumerate(keys):
                key.time = keys[0].time + number * 0.005
                window.app.post_message(key)
        await window.until(lambda: window.chat.composer.text == "one\ntwo\nthree")
        # This timer starts after any that would send a lone line, so it also ends after them.
        paste_over = asyncio.Event()
        window.app.call_later(after_keys, window.chat.composer, PASTE_END_SECONDS, paste_over.set)
        await paste_over.wait()
        assert window.chat.composer.text == "one\ntwo\nthree"
        await window.press("enter")
        if working:
            await window.shows("queued  one two three")
            go.set()
        await window.shows("Done.")
    assert said(yabby) == ["Start"] * working + ["one\ntwo\nthree"]


async def test_wide_characters_wrap_and_are_sent_as_shown(yabby):
    async with running(yabby, size=(40, 20)) as window:
        for _ in range(6):
            await window.type("ok ")
            await window.type("今天天气很好")
        composer = window.chat.composer
        await window.until(lambda: composer.size.height == 3)
        await window.type(["left", "left", "backspace"])
        await window.shows("│ 今天天气很好ok 今天天很好")
        assert composer.cursor_screen_offset.x == 2 + len("ok ") + 2 * 9
        await window.press("enter")
        await window.shows("Done.", "Message Yabby")
    assert said(yabby) == ["ok 今天天气很好" * 5 + "ok 今天天很好"]


async def test_the_reader_keeps_their_place_through_a_stream_and_a_resize(yabby):
    await fill(yabby, 25)
    async with running(yabby, size=(120, 40)) as window:
        main = yabby.runtime.sessions.get("main")
        await window.type("my draft")
        main.emit(e.TextDelta("Streaming.\n\n"))
        await window.shows("Streaming.")
        await window.press("pageup")
        await window.hides("Streaming.")
        await window.settle()
        before = window.screen
        for _ in range(20):
            main.emit(e.TextDelta("More words.\n\n"))
        await window.settle()
        await window.pilot.resize_terminal(50, 15)
        await window.settle()
        await window.shows("my draft")
        await window.pilot.resize_terminal(120, 40)
        await window.until(lambda: words(window.screen) == words(before))
        assert window.screen.count("claude-sonnet") == 1

        await window.until(lambda: window.chat.kept == "my draft")
        await window.settle()
        await window.until(lambda: not running_timers(window.app))  # so nothing paints when idle
        painted = []
        window.app._display = lambda screen, update: painted.append(update)
        window.app.post_message(Driver.SignalResume())  # as after `fg`, to an empty screen
        await window.until(lambda: painted)

        await window.press(*["pagedown"] * 3)
        await window.settle()
        main.emit(e.TextDelta("The end."))
        await window.shows("The end.")


def words(screen):
    return [word for word in screen.split() if word.isascii()]


async def test_a_long_history_loads_as_it_is_read_and_can_be_searched(yabby):
    await fill(yabby, 150)
    async with running(yabby) as window:
        await window.shows("Answer 149.")
        assert len(window.chat.transcript.blocks) < 50
        await window.press(*["pageup"] * 6)
        await window.until(lambda: len(window.chat.transcript.blocks) > 50)
        await window.press("ctrl+f")
        await window.shows("Search all")
        await window.type("Question 60")
        await window.shows("Question 60?")
        await window.press("enter")
        await window.shows("▎ ┃ Question 60?", "Answer 60.")
        assert len(window.chat.transcript.blocks) < 150
        await window.press("escape")
        await window.shows("Answer 149.")


async def test_a_streamed_reply_looks_like_the_finished_one(yabby):
    items = "".join(f"- item {n}\n" for n in range(16))
    source = f"# Title\n\nSome *words*.\n\n{items}\n```python\n{'x = 1' + chr(10)}" + "y = 2\n" * 16
    source += "```\n\nThe end."
    async with running(yabby, size=(80, 60)) as window:
        main = yabby.runtime.sessions.get("main")
        for start in range(0, len(source), 23):
            main.emit(e.TextDelta(source[start : start + 23]))
            await window.settle()
        streamed = await window.shows("The end.")
        main.record(e.ModelReplied(Reply([Text(source)])))
        await window.until(lambda: not window.chat.transcript.fold.reply)
        await window.settle()
        assert window.screen == streamed


async def test_an_earlier_message_is_copied_or_edited_into_a_fork(yabby):
    await fill(yabby, 3)
    async with running(yabby) as window:
        await window.press("tab", "c")
        await window.until(lambda: window.app.clipboard == "Answer 2.")
        await window.press("up", "up", "up", "e")
        await window.tells("Forked to")
        await window.send(" Really?")
        await window.shows("Done.")
        assert said(yabby, window.chat.session) == ["Question 0?", "Question 1? Really?"]
    assert len(said(yabby)) == 3


async def test_escape_stops_the_turn_and_hands_back_what_was_queued(yabby, model):
    go = held_reply(model)
    async with running(yabby) as window:
        await window.send("Start")
        await window.until(lambda: model.requests)
        await window.send("Afterwards", "alt+enter")
        await window.shows("queued  Afterwards")
        assert not yabby.runtime.sessions.get("main").has_steering()
        await window.press("escape")
        await window.shows("Stopped.", "│ Afterwards")
        go.set()
    assert said(yabby) == ["Start"]


async def test_commands_and_files_complete_and_a_named_file_is_attached(yabby, model):
    yabby.write("trips/Lisbon plan.md", "Tram 28")
    async with running(yabby) as window:
        await window.type("/stat")
        await window.shows("Show the model")
        await window.press("tab", "enter")
        await window.shows("Session main is idle")
        await window.type("Ask @bob about @lisb")
        await window.shows("trips/Lisbon plan.md")
        await window.press("enter")
        await window.shows("attach  Lisbon plan.md")
        await window.press("enter")
        await window.shows("+ Lisbon plan.md", "Done.")
    assert b"Tram 28" in model.last.raw


async def test_a_refused_message_goes_back_into_the_box(yabby):
    async with running(yabby) as window:
        await window.send("/zzz")
        await window.shows("There is no command /zzz", "│ /zzz")


async def test_the_draft_and_the_input_history_outlive_the_window(yabby):
    await fill(yabby, 2)
    async with serving(yabby):
        async with opened(yabby) as window:
            await window.type("half a thought")
            await window.press("ctrl+q")
            await until(lambda: not window.app.is_running)
        async with opened(yabby) as window:
            await window.shows("│ half a thought")
            await window.press("up", "up")
            await window.shows("│ Question 0?")
            await window.press("down", "down")
            await window.shows("│ half a thought")


async def test_each_session_keeps_its_own_draft(yabby):
    async with running(yabby) as window:
        await window.type("for main")
        await window.press("ctrl+n")
        await window.hides("for main")
        await window.pick("ctrl+p", ("Do anything", "open session main"))
        await window.shows("│ for main")


async def test_the_window_catches_up_after_the_daemon_restarts(yabby):
    await fill(yabby, 1)
    first = serving(yabby)
    await first.__aenter__()
    async with opened(yabby) as window:
        await window.type("still here")
        await first.__aexit__(None, None, None)
        await window.shows("The daemon is away")
        await yabby.restart(daemon=False)
        await yabby.say("Sent meanwhile")
        async with serving(yabby):
            screen = await window.shows("Sent meanwhile", "Done.", "│ still here")
            assert screen.count("Answer 0.") == 1


async def test_keys_and_colours_follow_the_config(yabby):
    keys = {"sessions": "Ctrl+B", "pallete": "ctrl+k", "palette": "control k", "jobs.run": "g"}
    yabby.configure(app={"keys": keys, "colors": {"accent": "#123456"}})
    async with running(yabby) as window:
        await window.tells("Did you mean palette?")
        await window.tells("'control k'")
        assert len(window.told) == 2
        window.app.clear_notifications()
        assert window.app.current_theme.accent == "#123456"
        await window.press("ctrl+t")
        await window.until(lambda: not window.app.current_theme.dark)
        assert "theme: light" in yabby.home.config.read_text()
        await window.press("ctrl+b")
        await window.shows("CONVERSATIONS")
        await window.press("?")
        await window.shows("Help: Sessions", "sessions.rename")
        await window.press("escape", "ctrl+p")
        await window.shows("Do anything")
        await window.send("go chat")
        await window.shows("Message Yabby")
    assert not YabbyApp(yabby.home, "main", None).current_theme.dark  # before any daemon answers


async def test_the_mouse_selects_text_and_changes_the_view(yabby):
    await fill(yabby, 1)
    async with running(yabby, size=(100, 24)) as window:
        row = (await window.shows("Answer 0.")).split("\n").index("    Answer 0.")
        await window.pilot.mouse_down(offset=(4, row))
        await window.pilot.hover(offset=(20, row))
        await window.pilot.mouse_up(offset=(20, row))
        await window.press("ctrl+c")
        await window.until(lambda: window.app.clipboard == "Answer 0.")
        await window.pilot.click(offset=(16, 0))
        await window.shows("CONVERSATIONS")


@pytest.mark.parametrize("size", [(20, 6), (300, 12)])
async def test_odd_content_in_an_odd_window_breaks_nothing(yabby, size):
    odd = ["", "\n\n", "```", "| a |\n|---|", "> " * 200, "- " * 60, "a\tb\u200b"]
    odd.append("x" * 240 * size[0])  # in the wide window, too long to be formatted
    main = (await yabby.start()).sessions.open("main")
    for number, text in enumerate(odd):
        call = ToolCall(str(number), text[:9], {"command": number, "x": text})
        main.record(
            e.MessageReceived(text),
            e.ModelReplied(Reply([Text(text), Thinking(text)])),
            e.ToolFinished(call, ToolResult(text, details={"diff": text})),
        )
    async with running(yabby, size=size) as window:
        await window.press("ctrl+o")
        for view in (*VIEWS, "chat"):
            await window.visit(view)
        await window.shows("Message Yabby")


async def test_a_finished_turn_rings_only_when_the_owner_is_away(yabby):
    async with running(yabby) as window:
        rings = []
        window.app.bell = lambda: rings.append(window.app.app_focus)
        window.app._last_key = math.inf
        await yabby.say("Here")
        await window.shows("nothing changed")
        window.app.post_message(events.AppBlur())
        await window.until(lambda: not window.app.app_focus)
        await yabby.say("Away")
        await window.until(lambda: rings)
    assert rings == [False]


async def test_a_dropped_file_is_attached(yabby, tmp_path):
    (file := tmp_path / "my scan.txt").write_text("Total: 12")
    async with running(yabby) as window:
        window.app.post_message(events.Paste(f"'{file}' "))
        await window.shows("attach  my scan.txt")


async def test_the_folder_that_it_was_started_in_may_go(yabby, tmp_path, monkeypatch):
    (folder := tmp_path / "gone").mkdir()
    monkeypatch.chdir(folder)
    async with running(yabby) as window:
        folder.rmdir()
        await window.send("Ask @bob now")
        await window.shows("Done.")


def running_timers(app):
    timers = (
        timer for node in (app, *app.screen.walk_children(with_self=True)) for timer in node._timers
    )
    return [
        timer
        for timer in timers
        if timer._active.is_set() and timer._task and not timer._task.done()
    ]
