"""One question for a folder."""

import pytest

from assistant.cli.shared.approval import describe
from assistant.core.errors import UsageError
from assistant.core.events import MessageReceived
from tests.harness import calls, says
from tests.permissions.helpers import decide
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow


@pytest.fixture
def put(user_home):
    def put(name, text="words"):
        (file := user_home / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return f"~/{name}"

    return put


async def test_the_question_is_about_the_project_or_the_folder_below_home(yabby, put):
    put("code/shop/.git/HEAD")
    put("code/shop/web/package.json")
    put("code/tool/pyproject.toml")
    put(".config/app/.git/HEAD")
    put(".git/HEAD")  # dotfiles, kept in the home folder itself
    for name, folders in {
        "Documents/taxes/2026/a.txt": ["~/Documents"],
        "code/shop/web/src/a.js": ["~/code/shop"],
        "code/tool/src/a.py": ["~/code/tool"],
        "todo.txt": [],
        ".config/app/a.toml": [],
        ".ssh/config": [],
        "Library/Notes/a.txt": [],
        "Documents/id_ed25519": [],
    }.items():
        decision = await decide(yabby, "Read", file_path=put(name))
        assert (decision.verdict, [own.folder for own in decision.shares]) == ("ask", folders), name


async def test_share_opens_the_folder_to_every_tool_but_not_its_keys(yabby, put, jail):
    key = put("Documents/id_ed25519", "the key itself")
    assert await yabby.run("Read", file_path=put("Documents/taxes/a.txt")) is None
    assert yabby.approvals[0]["folders"] == ["~/Documents"]
    await yabby.answer(scope="share")
    assert yabby.runtime.config.permissions.writable == ["~/Documents"]
    assert "Created" in await yabby.run("Write", file_path="~/Documents/b.txt", content="more")
    shown = await yabby.run("Bash", command=f"cat ~/Documents/b.txt {key}")
    assert "more" in shown
    assert "the key itself" not in shown
    for name in (key, "~/Documents/.git/hooks/pre-commit", "~/Documents/AGENTS.md"):
        decision = await decide(yabby, "Write", file_path=name, content="x")
        assert (decision.verdict, decision.shares) == ("ask", [])


async def test_always_shares_it_for_just_what_the_call_needs(yabby, put):
    await yabby.run("Read", file_path=put("Documents/a.txt"))
    assert yabby.approvals[0]["saves"] == "read the files in ~/Documents"
    await yabby.answer(scope="always")
    own = yabby.runtime.config.permissions
    assert (own.directories, own.writable, own.allow) == (["~/Documents"], [], [])
    assert await yabby.run("Delete", file_path="~/Documents/a.txt") is None
    assert "which you share only for reading" in yabby.approvals[0]["reason"]
    await yabby.answer(scope="always")
    own = yabby.runtime.config.permissions
    assert (own.writable, own.allow) == (["~/Documents"], [])


async def test_always_is_not_offered_beside_a_share_that_does_the_same(yabby, put):
    await yabby.run("Read", file_path=put("Documents/a.txt"))
    assert "Always" in describe(yabby.approvals)
    await yabby.answer(scope="always")
    await yabby.run("Delete", file_path="~/Documents/a.txt")
    shown = describe(yabby.approvals)
    assert "Share lets it" in shown and "Always" not in shown


@pytest.mark.parametrize("scope", ["always", "share"])
async def test_a_lasting_yes_frees_the_calls_that_wait_elsewhere(yabby, model, put, scope):
    await yabby.run("Read", file_path="SOUL.md")  # starts the runtime
    runtime = yabby.runtime
    sessions = []
    for name in ("Documents/a.txt", "Documents/b.txt", "Downloads/c.txt"):
        model.will(calls("Read", file_path=put(name, f"all about {name}")))
        sessions.append(session := runtime.sessions.open())
        await session.submit(MessageReceived(f"Read {name}"))
        await session.settled()
    first, _, third = runtime.approvals.waiting()
    assert first["asker"] == 'chat "Read Documents/a.txt"'
    model.will(says("Read."), says("Read."))
    await yabby.call("approvals.answer", id=first["id"], allow=True, scope=scope)
    for session in sessions:
        await session.settled()
    assert runtime.approvals.waiting() == [third]
    assert "all about Documents/b.txt" in str(sessions[1].conversation.messages)


async def test_a_freed_call_still_waits_for_the_one_before_it(yabby, model, put):
    await yabby.run("Read", file_path=put("Documents/a.txt"))
    [first] = yabby.approvals
    names = (put("todo.txt"), put("Documents/b.txt", "the second file"))
    model.will(Reply(calls=[Call("Read", {"file_path": name}) for name in names]))
    other = yabby.runtime.sessions.open()
    await other.submit(MessageReceived("Read both."))
    await other.settled()
    before, freed = other.waiting_approvals()
    model.will(says("Read."), says("Read."))
    await yabby.call("approvals.answer", id=first["id"], allow=True, scope="always")
    await yabby.runtime.sessions.get(first["session"]).settled()
    assert yabby.runtime.approvals.card(freed["id"])["state"] == "cancelled"
    assert other.waiting_approvals() == [before]
    await yabby.call("approvals.answer", id=before["id"], allow=False)
    await other.settled()
    assert "the second file" in str(other.conversation.messages)


async def test_a_move_between_two_folders_is_one_question(yabby, put):
    put("Downloads/tool/pyproject.toml")
    names = ["~/Downloads/tool", *(put(f"Downloads/{number}.txt") for number in range(20))]
    await yabby.run("Move", file_paths=names, to="~/Documents/sorted")
    assert yabby.approvals[0]["folders"] == ["~/Documents", "~/Downloads"]
    await yabby.answer(scope="always")
    assert yabby.model.results[-1].startswith("Moved 21 files")
    assert not yabby.runtime.config.permissions.allow


async def test_a_card_with_no_folder_cannot_be_shared(yabby, put):
    await yabby.run("Read", file_path=put("todo.txt"))
    with pytest.raises(UsageError, match="no folder to share"):
        await yabby.answer(scope="share")
    assert yabby.approvals


async def test_a_folder_allowed_once_is_seen_by_that_command_alone(yabby, put, jail):
    command = f"cat {put('Documents/taxes/a.txt', 'a refund')} {put('Documents/diary', 'dear')}"
    assert await yabby.run("Bash", command=command, folders=["~/Documents/taxes"]) is None
    [card] = yabby.approvals
    assert card["reason"].startswith("It may change files in ~/Documents, outside the folders")
    await yabby.answer()
    assert "a refund" in yabby.model.results[-1]
    assert "dear" not in yabby.model.results[-1]
    assert "a refund" not in await yabby.run("Bash", command=command)


async def test_a_command_is_never_lent_all_of_home_or_a_place_for_keys(yabby, put, jail):
    put(".ssh/config")
    for folder, fault in {
        "~": "cannot have all of",
        "~/.ssh": "holds keys",
        "~/.yabby": "closed to the model",
        "~/nowhere": "is not a folder",
    }.items():
        assert fault in await yabby.run("Bash", command="ls", folders=[folder])


async def test_a_link_in_scratch_lends_nothing(yabby, put, user_home, jail):
    command = f"cat {put('Documents/diary', 'dear')}"
    yabby.write("scratch/a", "").with_name("link").symlink_to(user_home / "Documents")
    assert "No such file" in await yabby.run("Bash", command=command, folders=["scratch/link"])


async def test_the_sandbox_sees_what_a_rule_or_the_turn_opens_to_read(yabby, model, put, jail):
    yabby.configure(permissions={"allow": ["Read(~/Notes/**)", "Read(~/Mail/*.txt)"]})
    files = [put("Notes/a", "noted"), put("Documents/b", "filed"), put("Mail/c.eml", "mailed")]
    command = f"cat {' '.join(files)}"
    model.will(calls("Read", file_path=files[1]), calls("Bash", command=command))
    await yabby.say("Look.")
    await yabby.answer(scope="turn")
    assert "notedfiled" in model.results[-1]
    assert "mailed" not in model.results[-1]
    assert "filed" not in await yabby.run("Bash", command=command)


async def test_a_folder_granted_for_the_turn_keeps_its_dot_names_guarded(yabby, model, put):
    put("shop/.git/HEAD")
    for name in ("a.py", "src/b.py", ".git/hooks/pre-commit"):
        model.will(calls("Write", file_path=f"~/shop/{name}", content="x"))
    await yabby.say("Go.")
    await yabby.answer(scope="turn")
    assert "pre-commit, which holds instructions" in yabby.approvals[0]["reason"]


@pytest.mark.slow
def test_from_a_shell_in_a_project(yabby, model, put, user_home, monkeypatch):
    put("shop/.git/HEAD")
    put("shop/AGENTS.md", "Test with make check.")
    monkeypatch.chdir(user_home / "shop")
    model.will(calls("Read", file_path=put("shop/a.py")))
    yabby.cli("run", "What is this?", code=None)
    assert "terminal is in ~/shop" in model.last.system
    assert "Share lets it read and change ~/shop" in yabby.cli("approvals").stdout
    yabby.cli("approve", yabby.json("approvals")[0]["id"], "--share")
    assert b"make check" in model.last.raw


@pytest.mark.parametrize("scope", ["once", "turn", "share"])
@pytest.mark.parametrize("folder", ["~/Downloads", '"$HOME/Downloads"'])
async def test_a_command_that_enters_an_unshared_folder_asks_for_it(
    yabby, put, jail, scope, folder
):
    put("Downloads/a.txt", "a refund")
    assert await yabby.run("Bash", command=f"cd {folder} && cat a.txt && touch b") is None
    [card] = yabby.approvals
    assert "~/Downloads" in card["title"]
    await yabby.answer(scope=scope)
    assert "a refund" in yabby.model.results[-1]
    assert (yabby.user_home / "Downloads/b").exists()


async def test_entering_asks_for_no_folder_that_is_readable_or_never_offered(yabby, put, jail):
    for name in (".ssh/a", ".config/a", "Notes/a", "Ruled/a"):
        put(name, "found")
    yabby.configure(permissions={"directories": ["~/Notes"], "allow": ["Read(~/Ruled/**)"]})
    for folder in ("~/", "~/.ssh", "~/.config", "~/Absent"):
        assert "No such file" in await yabby.run("Bash", command=f"cd {folder} && cat a")
    for folder in ("~/Notes", "~/Ruled"):
        assert await yabby.run("Bash", command=f"cd {folder} && cat a") == "found"


async def test_a_folder_that_the_owner_takes_out_of_the_call_is_not_lent(yabby, put, jail):
    put("Downloads/a.txt", "a refund")
    command = "cd ~/Downloads && cat a.txt"
    assert await yabby.run("Bash", command=command) is None
    await yabby.answer(input={"command": command})
    assert "No such file" in yabby.model.results[-1]
