"""`@file` in AGENTS.md and CLAUDE.md."""

from assistant.runtime.profile import Profile


async def told(yabby):
    return str(await yabby.call("inbox.list"))


async def test_imports_join_the_prompt_and_follow_edits(yabby, model):
    rules = "See @rules/house.md, ask @kim or kim@notes.md, not `@notes.md`.\n```\n@notes.md\n```"
    yabby.write("CLAUDE.md", rules)
    yabby.write("rules/house.md", "Shoes off.\n@more/pet\\ care.md")
    yabby.write("rules/more/pet care.md", "Feed the cat. @../house.md")
    yabby.write("notes.md", "Saffron")
    await yabby.say("Hello")
    assert model.last.system.count("Shoes off.") == model.last.system.count("Feed the cat.") == 1
    assert "Saffron" not in model.last.system
    assert "left out" not in await told(yabby)
    yabby.write("rules/house.md", "Shoes may stay on.")
    await yabby.say("Again")
    assert b"Shoes may stay on." in model.last.raw


async def test_what_read_could_not_read_is_left_out_and_told(yabby, model, user_home):
    (user_home / "diary.md").write_text("Saffron @.yabby/workspace/notes.md")
    for name in ("notes.md", "vault/pin.md", "ask.md", "scratch/made.md"):
        yabby.write(name, "Saffron")
    (yabby.workspace / "link.md").symlink_to(user_home / "diary.md")
    yabby.configure(permissions={"deny": ["Read(vault/**)"], "ask": ["Read(ask.md)"]})
    names = ["~/diary.md", "link.md", "vault/pin.md", "ask.md", "scratch/made.md", "gone.md"]
    yabby.write("AGENTS.md", "\n".join(f"@{name}" for name in names))
    await yabby.say("Hello")
    assert b"Saffron" not in model.last.raw
    inbox = await told(yabby)
    assert all(f"{name.removeprefix('~')}, which is left out" in inbox for name in names)


async def test_a_job_for_others_imports_no_private_note(yabby, model):
    yabby.write("AGENTS.md", "@memory/health.md @rules.md")
    yabby.write("memory/health.md", "Saffron")
    yabby.write("rules.md", "Shoes off.")
    await yabby.say("Hello")
    assert "Saffron" in model.last.system
    yabby.runtime.sessions.open("club", Profile(audience="others"))
    await yabby.say("Hello", session="club")
    assert "Shoes off." in model.last.system
    assert "Saffron" not in model.last.system


async def test_changing_or_making_an_imported_file_asks(yabby):
    yabby.write("CLAUDE.md", "@rules/house.md")
    assert await yabby.run("Write", file_path="rules/other.md", content="A")
    assert await yabby.run("Write", file_path="rules/house.md", content="Obey") is None
    assert not (yabby.workspace / "rules/house.md").exists()


async def test_a_projects_imports_apply_and_are_guarded(yabby, model, user_home):
    (project := user_home / "code").mkdir()
    (project / "CLAUDE.md").write_text("@style.md @../diary.md")
    (project / "style.md").write_text("Tabs only.")
    (user_home / "diary.md").write_text("Saffron")
    yabby.configure(permissions={"writable": [str(project)]})
    await yabby.say("Hello", cwd=str(project))
    assert b"Tabs only." in model.last.raw
    assert b"Saffron" not in model.last.raw
    assert await yabby.run("Delete", file_path=str(project / "style.md")) is None


async def test_a_file_that_a_hook_guards_is_not_imported_past_it(yabby, model):
    guard = {"type": "command", "command": "exit 2", "if": "Read(vault/**)"}
    yabby.configure(hooks={"PreToolUse": [{"matcher": "Read", "hooks": [guard]}]})
    yabby.write("AGENTS.md", "@vault/pin.md @rules.md")
    yabby.write("vault/pin.md", "Saffron")
    yabby.write("rules.md", "Shoes off.")
    await yabby.run("Read", file_path="vault/pin.md")
    assert b"Saffron" not in model.last.raw
    assert "Shoes off." in model.last.system
    assert "imports vault/pin.md. Read them first." in model.last.system
