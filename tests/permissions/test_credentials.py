"""No grant for a folder covers a key, and a project's `.env` stays with the owner."""

import json
import os
import sys

import pytest

from assistant.permissions import sandbox, survey
from tests.permissions.helpers import decide, outside

pytestmark = pytest.mark.slow

PRIVATE = "-----BEGIN PRIVATE KEY-----\nhush-hush\n-----END PRIVATE KEY-----\n"
KEYS = {
    ".ssh/id_ed25519": "hush-hush",
    ".config/chromium/Default/Preferences": "hush-hush",
    ".cargo/credentials.toml": "hush-hush",
    "Documents/old laptop/.aws/config": "hush-hush",
    "Documents/vault.kdbx": "hush-hush",
    "shop/deploy/server.pem": PRIVATE,
    "shop/.npmrc": "//registry.example/:_authToken=hush-hush",
    "shop/service-account.json": '{"private_key": "hush-hush"}',
}
ENV = """\
export STRIPE_SECRET_KEY_LIVE="sk_live_4eC39HqLyjWD"
DB_PASS=tiger
DATABASE_URL=postgres://shop:Wh1skers9@db/shop  # the main one
# OLD_TOKEN=tok_9f8e7d6c5b
CARD=4000123412341234
BUNDLE="first line
TUlJRXZRSUJBREFOQmdr"
PORT=3000
"""
VALUES = ("4eC39HqLyjWD", "tiger", "Wh1skers9", "9f8e7d6c5b", "4000123412341234", "TUlJRXZRSUJB")


def sent(model):
    return json.dumps([list(request.tool_results.values()) for request in model.requests])


@pytest.fixture
def keys(yabby, user_home):
    for name, text in KEYS.items():
        yabby.write(user_home / name, text)
    yabby.write(user_home / "shop/public.pem", "hush-not")


@pytest.fixture
def env(yabby, user_home):
    yabby.configure(permissions={"writable": ["~/shop"]})
    return yabby.write(user_home / "shop/api/.env.local", ENV)


@pytest.mark.parametrize(
    "grant", [{"writable": ["~"]}, {"allow": ["Read(~/**)", "Edit(~/**)"]}, {"allow": ["Read"]}]
)
async def test_no_wide_grant_covers_a_key(yabby, user_home, keys, grant):
    yabby.configure(permissions=grant)
    (yabby.workspace / "link").symlink_to(user_home / ".ssh/id_ed25519")
    for path in ["link", *(f"~/{name}" for name in KEYS)]:
        decision = await decide(yabby, "Read", file_path=path)
        assert (decision.verdict, decision.rules) == ("ask", []), path
        assert decision.reason.startswith("It reads keys or passwords")
        assert (await decide(yabby, "Move", file_path=path, to="a.txt")).verdict == "ask"
    found = await yabby.run("Grep", pattern="hush", path="~", output_mode="content")
    assert "hush-not" in found and "hush-hush" not in found


async def test_always_for_a_search_of_home_covers_no_key(yabby, model, keys):
    await yabby.run("Grep", pattern="hush", path="~", output_mode="content")
    await yabby.answer(scope="always")
    assert await yabby.run("Read", file_path="~/.ssh/id_ed25519") is None
    assert "hush-not" in sent(model) and "hush-hush" not in sent(model)


async def test_the_sandbox_hides_keys_also_behind_a_link(yabby, user_home, keys, jail):
    yabby.configure(permissions={"directories": ["~"]})
    yabby.write(user_home / "dotfiles/work", "hush-hush")
    (user_home / ".ssh/work").symlink_to(user_home / "dotfiles/work")
    found = await yabby.run("Bash", command="grep -rh hush ~")
    assert "hush-not" in found and "hush-hush" not in found


async def test_the_owner_can_name_a_key_or_allow_it_once(yabby, model, keys):
    await yabby.run("Grep", pattern="hush", path="~/.ssh")
    await yabby.answer()
    assert "id_ed25519" in model.results[-1]
    for grant in ({"allow": ["Read(~/.ssh/**)"]}, {"directories": ["~/.ssh"]}):
        yabby.configure(permissions=grant)
        assert (await decide(yabby, "Read", file_path="~/.ssh/id_ed25519")).verdict == "allow"


@pytest.mark.parametrize(
    "tool, input",
    [
        ("Read", {"file_path": "~/shop/api/.env.local"}),
        ("Grep", {"pattern": "=", "path": "~/shop", "output_mode": "content"}),
        ("Bash", {"command": "grep -r = ~/shop"}),
        ("Bash", {"command": "cd ~/shop/api; cut -d= -f2 .env.local; cat .e*"}),
        ("Bash", {"command": "grep -r = ~/shop", "sandbox": False}),
    ],
)
async def test_the_values_of_a_projects_env_are_masked(yabby, model, env, jail, tool, input):
    if await yabby.run(tool, **input) is None:
        await yabby.answer()
    assert "PORT=3000" in sent(model) and "[secret DB_PASS]" in sent(model)
    assert [value for value in VALUES if value in sent(model)] == []


async def test_a_search_cannot_feel_along_a_value(yabby, env):
    found = await yabby.run("Grep", pattern="DB_PASS=t", path="~/shop")
    assert found == f"Nothing found in {yabby.user_home / 'shop'}."


async def test_a_mask_is_never_stored_and_other_edits_work(yabby, model, env):
    await yabby.run("Read", file_path=str(env))
    await yabby.restart(daemon=False)
    masked = "DB_PASS=[secret DB_PASS]\n"
    for path in (env.with_name(".env"), env):
        assert "stands for a secret" in await yabby.run(
            "Write", file_path=str(path), content=masked
        )
    await yabby.run("Edit", file_path=str(env), old_string="PORT=3000", new_string="PORT=80")
    await yabby.answer()
    assert env.read_text() == ENV.replace("3000", "80")
    assert [value for value in VALUES if value in sent(model)] == []


async def test_a_large_folder_is_not_walked_for_each_command(yabby, env, jail, monkeypatch):
    monkeypatch.setattr(survey, "LARGE", 5)
    deep = env.parent / "a/b/c/d"
    deep.mkdir(parents=True)
    await yabby.run("Bash", command="true")
    looked_at = []
    list_folder = survey.Tree._list

    def spy(tree, folder):
        looked_at.append(folder)
        return list_folder(tree, folder)

    monkeypatch.setattr(survey.Tree, "_list", spy)
    await yabby.run("Bash", command="true")
    assert looked_at and os.fspath(deep) not in looked_at
    (deep / ".env").write_text("NEW_TOKEN=abc")
    assert await yabby.run("Bash", command=f"cat {deep}/.env") == 'NEW_TOKEN="[secret NEW_TOKEN]"'


async def test_always_for_a_command_does_not_come_to_cover_a_key(yabby, user_home):
    yabby.write(user_home / "Downloads/a.txt", "")
    await yabby.run("Bash", command="cat ~/Downloads/*", sandbox=False)
    await yabby.answer(scope="always")
    assert (await outside(yabby, "cat ~/Downloads/*")).verdict == "allow"
    yabby.write(user_home / "Downloads/server.pem", PRIVATE)
    decision = await outside(yabby, "cat ~/Downloads/*")
    assert (decision.verdict, decision.rules) == ("ask", [])


async def test_with_no_sandbox_a_command_that_reads_an_env_asks(yabby, env, monkeypatch):
    monkeypatch.setattr(sandbox, "problem", lambda: "There is no sandbox.")
    assert (await decide(yabby, "Bash", command=f"cut -c9-12 {env}")).verdict == "ask"


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
async def test_a_new_secret_deep_in_a_large_folder_is_hidden_at_once(yabby, env, jail, monkeypatch):
    monkeypatch.setattr(survey, "LARGE", 5)
    monkeypatch.setattr(survey, "WATCHED", 5)
    deep = env.parent / "a/b/c/d"
    deep.mkdir(parents=True)
    await yabby.run("Bash", command="true")

    async def check(folder):
        yabby.write(folder / ".netrc", "hush-hush")
        yabby.write(folder / "plain.txt", "hush-not")
        found = await yabby.run("Bash", command="grep -r hush ~/shop")
        assert f"{folder}/plain.txt:hush-not" in found and "hush-hush" not in found

    await check(deep)
    await check(deep / "e/f")
    moved = deep.rename(deep.with_name("moved"))
    await check(moved / "e/f")
    await check(moved / "e")


KEY_LINES = ["b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtz", "c2gtZWQ/y+NQ=="]
KEY = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *KEY_LINES, "-----END RSA PRIVATE KEY-----\n"])


@pytest.mark.parametrize(
    "tool, input",
    [
        ("Grep", {"pattern": ".", "path": "~/shop", "output_mode": "content"}),
        ("Bash", {"command": "grep -rn . ~/shop"}),
        ("Bash", {"command": "cat ~/shop/*"}),
        ("Bash", {"command": "cd ~/shop; tail -n +2 laptop; cat a.txt"}),
    ],
)
async def test_a_key_with_an_ordinary_name_stays_here(yabby, model, user_home, jail, tool, input):
    yabby.configure(permissions={"directories": ["~/shop"]})
    yabby.write(user_home / "shop/laptop", KEY)
    yabby.write(user_home / "shop/sa.txt", "x = " + json.dumps(KEY))
    yabby.write(user_home / "shop/a.txt", "plain words\n")
    await yabby.run(tool, **input)
    assert "plain words" in sent(model)
    assert [line for line in KEY_LINES if line in sent(model)] == []


async def test_copies_and_other_spellings_of_an_env_are_masked(yabby, user_home, jail):
    yabby.configure(permissions={"directories": ["~/shop"]})
    names = [".env copy", ".env (1)", "env.local", "a.env.bak", "a.env~", "venv/.env"]
    for name in names:
        yabby.write(user_home / "shop" / name, "2FA_SEED=JBSWY3DPEHPK3PXP\n")
    yabby.write(user_home / "shop/env.py", "TOKEN_LENGTH = 32\n")
    found = await yabby.run("Bash", command="grep -rh _ ~/shop")
    assert found.count("[secret 2FA_SEED]") == len(names) and "TOKEN_LENGTH = 32" in found
