"""The way that macOS changes files, run here with plain copies for clones.

bubblewrap does not apply the write rules, so those are checked as the profile spells them.
"""

import errno
import json
import os
import random
import re
import shutil
import subprocess

import pytest

from assistant.features.shell import background, capture, clones, hints
from assistant.permissions import sandbox
from assistant.permissions.sandbox import macos
from tests.harness import calls, until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("jail")]


@pytest.fixture
def shop(yabby, monkeypatch):
    monkeypatch.setattr(capture, "MAC", True)
    monkeypatch.setattr(clones, "clone_folder", lambda a, b: shutil.copytree(a, b, symlinks=True))
    yabby.configure(permissions={"writable": ["~/shop"]})
    for name in ("a", "b", "c/a", "c/b", "d/c/a"):
        yabby.write(yabby.user_home / "shop" / name, f"first {name}")
    return yabby.user_home / "shop"


def run(yabby, line):
    return yabby.run("Bash", command=f"cd ~/shop; {line}", folders=["~/shop"])


def contents(folder):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {path: (path.lstat().st_mode, content(path)) for path in folder.rglob("*")}


def told(yabby):
    return str(yabby.runtime.db.rows("select * from inbox"))


@pytest.mark.parametrize("seed", range(12))
async def test_random_commands_are_undone_and_redone_exactly(yabby, shop, seed):
    pick = random.Random(seed).choice
    names = ["a", "b", "c", "d", "e", "c/a", "c/b", "d/c", "d/c/a", "e/a", "e/f/g"]
    forms = ["echo more >> {}", "rm -r {}", "mv -T {} {}", "mv -T {} {}", "mkdir -p {}"]
    forms += ["chmod 700 {}", "cp -rT {} {}", "ln -sT nowhere{1:.1} {0}"]
    steps = (pick(forms).format(pick(names), pick(names)) for _ in range(12))
    before = contents(shop)
    assert "What differs" in await run(yabby, "; ".join(steps))
    after = contents(shop)
    for command, expected in [("/undo", before), ("/redo", after), ("/undo", before)]:
        assert "Left" not in await yabby.say(command)
        assert contents(shop) == expected
    assert not list(yabby.home.root.glob("clones/*"))


async def test_the_owners_edit_meanwhile_is_never_rolled_back_unasked(yabby, model, shop):
    line = "cd ~/shop; mv a z; until [ -e go ]; do sleep 0.01; done; exit 1"
    model.will(calls("Bash", command=line, folders=["~/shop"]))
    await yabby.send("Go")
    await until((shop / "z").exists)
    (shop / "b").write_text("the owner's words")
    (shop / "go").touch()
    await yabby.runtime.sessions.get("main").settled()
    assert "moved" in model.results[-1] and "changed" in model.results[-1]
    assert (shop / "z").exists() and (shop / "b").read_text() == "the owner's words"
    await yabby.say("/undo")
    assert (shop / "b").read_text() == "first b"
    await yabby.say("/redo")
    assert (shop / "b").read_text() == "the owner's words"


async def test_a_stopped_command_can_be_undone(yabby, model, shop):
    model.will(calls("Bash", command="rm ~/shop/a; sleep 60", folders=["~/shop"]))
    await yabby.send("Go")
    await until(lambda: not (shop / "a").exists())
    await yabby.say("/stop")
    await until(lambda: not list(yabby.home.root.glob("clones/*")))
    await yabby.say("/undo")
    assert (shop / "a").read_text() == "first a"


async def test_a_commit_is_undone_and_its_objects_stay(yabby, shop):
    def git(*words):
        return subprocess.check_output(["git", *words], cwd=shop, text=True).strip()

    yabby.write(yabby.user_home / ".gitconfig", "[user]\nname = A\nemail = a@example.org")
    for words in ("init -q", "add .", "commit -qm One"):
        git(*words.split())
    assert "differs" not in await run(yabby, "touch a; git status")
    await run(yabby, "echo more >> a; git commit -qam Two")
    second = git("rev-parse", "HEAD")
    await yabby.say("/undo")
    assert git("log", "--format=%s") == "One" and git("status", "--short") == ""
    assert git("show", f"{second}:a") == "first amore"
    assert "approval" not in told(yabby)


async def test_the_profile_refuses_what_would_need_a_question(yabby, shop, monkeypatch):
    yabby.configure(permissions={"writable": ["~/shop"], "ask": ["Edit(~/shop/taxes/**)"]})
    for name in ("HEAD", "objects/a", "refs/a"):
        yabby.write(shop / "bare" / name, "")
    yabby.write(shop / "c/AGENTS.md", "@house-rules.md")
    views = []
    confine = sandbox.confine
    monkeypatch.setattr(sandbox, "confine", lambda view: views.append(view) or confine(view))
    await run(yabby, "touch a")
    lines = macos.profile(views[-1], views[-1].in_place, None).splitlines()

    def may_write(path):
        for line in reversed([line for line in lines if "file-write*" in line]):
            filters = dict(re.findall(r'\((subpath|regex) (".*?")\)', line))
            folder, pattern = (json.loads(filters.get(k, '""')) for k in ("subpath", "regex"))
            if folder and path.is_relative_to(folder) and re.match(pattern, str(path)):
                return line.startswith("(allow")
        return False

    free = "a c/new.txt c/.gitignore .git/index.lock .git/refs/heads/x .git/objects/ab/tmp_obj_1"
    asking = """.envrc c/.vscode/tasks.json .git/config .git/hooks/pre-commit c/claude.MD prod.env
    .git/objects/info/alternates .hidden/.gitignore node_modules/a c/HEAD bare/config taxes/a
    ../a c/house-rules.md"""
    assert [name for name in free.split() if not may_write(shop / name)] == []
    paths = [type(shop)(os.path.normpath(shop / name)) for name in asking.split()]
    assert list(filter(may_write, paths)) == []


async def test_the_owner_hears_of_a_write_that_got_past_the_rules(yabby, shop):
    await run(yabby, "echo obey > .envrc")
    assert ".envrc changed while a command ran" in told(yabby)


@pytest.mark.parametrize("cause", ["a hook", "the rule", "cannot be cloned"])
async def test_a_folder_stays_read_only_and_the_model_is_told(yabby, shop, monkeypatch, cause):
    def refuse(source, target):
        raise OSError(errno.EXDEV, "Cross-device link")

    if cause == "a hook":
        yabby.configure(
            hooks={"PreToolUse": [{"matcher": "Write", "hooks": [{"command": "true"}]}]}
        )
    elif cause == "the rule":
        yabby.configure(permissions={"writable": ["~/shop"], "deny": ["Edit(**/*.key)"]})
    else:
        monkeypatch.setattr(clones, "clone_folder", refuse)
    assert cause in await run(yabby, "rm a")
    assert (shop / "a").exists()


async def test_a_clone_that_a_kill_left_is_named_once(yabby):
    (left := yabby.home.root / "clones/0-abc").mkdir(parents=True)
    await yabby.start()
    for _ in range(2):
        await background.serve(yabby.runtime)
    assert told(yabby).count(str(left)) == 1


async def test_the_hints_follow_the_words_that_macos_uses(yabby, shop, monkeypatch):
    monkeypatch.setattr(hints, "MAC", True)
    for path, advice in [("/tmp/a", "$TMPDIR"), ("/Users/a/b", "the `folders` that you name")]:
        line = f"echo 'touch: {path}: Operation not permitted' >&2; false"
        assert advice in await yabby.run("Bash", command=line)
