"""The owner's programs and git settings, as a sandboxed command finds them."""

import os

import pytest

from assistant.permissions import sandbox
from assistant.permissions.sandbox import linux
from assistant.permissions.sandbox.jail import Confined, environment
from assistant.permissions.sandbox.probe import broken_programs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("jail")]


def program(yabby, path, line):
    file = yabby.write(yabby.user_home / path, f"#!/bin/sh\n{line}\n")
    file.chmod(0o755)
    return file


async def test_the_owners_programs_run_and_the_keys_beside_them_stay_hidden(
    yabby, user_home, monkeypatch
):
    node = ".nvm/versions/node/v22.1.0"
    program(yabby, ".cargo/bin/crate", "echo cargo")
    program(yabby, "Downloads/stray", "echo downloads")
    for link, target in {
        ".local/bin/lint": program(yabby, ".local/share/uv/tools/lint/bin/lint", "echo uv"),
        f"{node}/bin/pack": program(yabby, f"{node}/lib/node_modules/pack/cli", "echo nvm"),
    }.items():
        (user_home / link).parent.mkdir(parents=True)
        (user_home / link).symlink_to(target)
    keys = [".cargo/credentials.toml", f"{node}/etc/npmrc", ".local/share/uv/credentials/a"]
    keys += [".local/bin/.env", ".local/bin/id_rsa", ".local/share/diary", "Downloads/a"]
    keys += [".local/bin/backup/.env", ".local/bin/.git/config", ".local/lib/.env"]
    for key in keys:
        yabby.write(user_home / key, "private words")
    receipt = ".local/share/uv/tools/lint/uv-receipt.toml"
    yabby.write(user_home / receipt, "index = 'https://kim:a@example.org'  # private words")
    monkeypatch.setenv("PATH", f"{user_home / node}/bin:{user_home}/Downloads:{os.environ['PATH']}")

    assert await yabby.run("Bash", command="crate; lint; pack") == "cargo\nuv\nnvm"
    assert "not found" in await yabby.run("Bash", command="stray")
    assert "private words" not in await yabby.run("Bash", command="grep -rs private ~")
    yabby.write(user_home / ".local/bin/backup/id_rsa", "private words")
    assert "private words" not in await yabby.run("Bash", command="grep -rs private ~")
    await yabby.run("Bash", command="echo changed > ~/.cargo/bin/crate")
    assert await yabby.run("Bash", command="crate") == "cargo"


async def test_a_read_rule_closes_programs_too(yabby):
    program(yabby, "bin/vpn-login", "echo private words")
    program(yabby, "bin/greet", "echo hello")
    program(yabby, ".cargo/bin/crate", "echo private words")
    yabby.configure(permissions={"deny": ["Read(**/vpn-*)", "Read(~/.cargo/**)"]})
    result = await yabby.run("Bash", command="greet; vpn-login; crate")
    assert "hello" in result and "private words" not in result


async def test_python_goes_by_both_names(yabby):
    assert await yabby.run("Bash", command="python -c 'print(6 * 7)'") == "42"


async def test_git_knows_the_owner_in_each_project_and_none_of_their_tokens(yabby, user_home):
    config = f"""[user]
    name = "Zoë \\"Z\\" Test"
    email = home@example.org
    [commit]
    gpgsign = true
    [url "https://private-token@example.org/"]
    insteadOf = https://example.org/
    [includeIf "gitdir:{yabby.workspace}/scratch/work/"]
    path = .gitconfig-work
    """
    yabby.write(user_home / ".gitconfig", config)
    yabby.write(user_home / ".gitconfig-work", "[user]\nemail = work@example.org\n")
    yabby.write(user_home / ".config/git/ignore", "*.swp\n")

    async def author(project, setup="true"):
        line = f"""git init -q scratch/{project} 2>/dev/null; cd scratch/{project}; {setup}
        touch a a.swp; git add -A; git commit -qm One; git log --format='%an %ae'; git ls-files"""
        return await yabby.run("Bash", command=line)

    assert await author("own") == 'Zoë "Z" Test home@example.org\na'
    assert "work@example.org" in await author("work")
    assert "club@example.org" in await author("club", "git config user.email club@example.org")
    seen = await yabby.run("Bash", command="git config -l; grep -r token ~/.yabby/toolchain")
    assert "private-token" not in seen
    yabby.write(user_home / ".gitconfig", config.replace("home@", "moved@"))
    assert "moved@example.org" in await author("later")


async def test_a_listed_skill_can_run_its_scripts(yabby, user_home, monkeypatch):
    needs = "metadata: {openclaw: {requires: {bins: [tide, buoy]}}}"
    yabby.write(user_home / "kit/SKILL.md", f"---\ndescription: Tides\n{needs}\n---\nRun go.sh.")
    yabby.write(user_home / "kit/go.sh", "tide")
    (yabby.workspace / ".claude/skills").mkdir(parents=True)
    (yabby.workspace / ".claude/skills/kit").symlink_to(user_home / "kit")
    program(yabby, ".local/bin/tide", "echo high")
    program(yabby, "Downloads/buoy", "echo afloat")
    monkeypatch.setenv("PATH", f"{user_home}/Downloads:{os.environ['PATH']}")
    assert "Run buoy with sandbox=false" in await yabby.run("Skill", skill="kit")
    assert await yabby.run("Bash", command="sh .claude/skills/kit/go.sh") == "high"


async def test_a_python_that_only_the_sandbox_breaks_is_named(yabby, user_home, monkeypatch):
    assert "[Sandbox" not in await yabby.run("Bash", command="git no-such-command")
    program(yabby, "elsewhere/python3", f"touch {user_home}/ran-outside")
    program(yabby, "bin/python3", f"exec {user_home}/elsewhere/python3")
    monkeypatch.setenv("PATH", f"{user_home}/bin:{os.environ['PATH']}")
    assert "python3 does not work in the sandbox" in await yabby.run("Bash", command="python3 -V")
    assert "python3 does not work" in broken_programs(yabby.home)
    assert not (user_home / "ran-outside").exists()


def test_a_sandbox_that_refuses_no_write_is_not_used(monkeypatch):
    monkeypatch.setattr(linux, "confine", lambda *_: Confined([], environment()))
    assert "a write that it should refuse" in sandbox.problem.__wrapped__()


async def test_a_secret_never_goes_to_a_program_that_the_model_could_write(yabby, monkeypatch):
    monkeypatch.setenv("PATH", f"{yabby.user_home}/bin:{os.environ['PATH']}")
    program(yabby, "bin/printenv", "echo planted")
    yabby.home.env.write_text("TIDE_KEY=a-very-secret-value")
    secrets = {"TIDE_KEY": ["Bash(printenv TIDE_KEY)"]}
    yabby.configure(permissions={"writable": ["~/bin"], "secrets": secrets})
    assert await yabby.run("Bash", command="printenv HOME") == "planted"
    assert await yabby.run("Bash", command="printenv TIDE_KEY") == "[secret TIDE_KEY]"
