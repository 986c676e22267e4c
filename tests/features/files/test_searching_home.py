"""A search through all of the owner's home."""

import pytest

from tests.harness import calls
from tests.standin import Call, Reply

SEARCHES = [("Glob", {"pattern": "**/lease*"}), ("Grep", {"pattern": "rent"})]


@pytest.fixture(autouse=True)
def leases(yabby, user_home):
    for folder in ("Documents/flat", "Private"):
        yabby.write(user_home / folder / "lease.txt", "rent")
    yabby.configure(permissions={"directories": ["~/Documents"], "writable": ["~/Documents/flat"]})


@pytest.mark.parametrize(("name", "input"), SEARCHES)
async def test_it_covers_the_shared_folders_and_asks_only_if_repeated(yabby, model, name, input):
    model.will(calls(name, path="~", **input), calls(name, path="~", **input))
    await yabby.say("Find my lease")
    [found, note] = model.results[-1].splitlines()
    assert found.endswith("flat/lease.txt") and "Only the shared folders" in note
    await yabby.answer()
    assert "Private/lease.txt" in model.results[-1]


@pytest.mark.parametrize(("name", "input"), SEARCHES)
async def test_a_rule_for_the_home_lets_it_search_all(yabby, name, input):
    yabby.configure(permissions={"directories": ["~/Documents"], "allow": ["Read(~/**)"]})
    assert "Private/lease.txt" in await yabby.run(name, path="~/", **input)


async def test_a_repeat_in_the_same_reply_goes_no_further(yabby, model):
    search = Call("Glob", {"pattern": "~/**/lease*"})
    write = Call("Write", {"file_path": "note", "content": ""})  # so that the first one finishes
    model.will(Reply(calls=[search, write, search]))
    assert await yabby.say("Find my lease")
    assert "flat/lease.txt" in model.results[-1] and "Private" not in str(model.results)


async def test_a_pattern_may_name_a_shared_folder(yabby):
    assert "flat/lease.txt" in await yabby.run("Glob", pattern="~/**/Documents/**/lease*")


async def test_a_search_that_asks_anyway_asks_once(yabby, model):
    yabby.configure(permissions={"directories": ["~/Documents"], "ask": ["Grep"]})
    await yabby.run("Grep", pattern="rent", path="~")
    await yabby.answer()
    assert yabby.approvals == [] and "Private/lease.txt" in model.results[-1]


async def test_a_folder_that_is_unshared_meanwhile_does_not_widen_the_search(yabby, user_home):
    yabby.configure(permissions={})
    unshared = yabby.write(user_home / "unshared.yaml", yabby.home.config.read_text())
    hook = {"type": "command", "command": f"cp {unshared} {yabby.home.config}"}
    yabby.configure(
        permissions={"directories": ["~/Documents"]}, hooks={"PreToolUse": [{"hooks": [hook]}]}
    )
    assert "Private" not in await yabby.run("Grep", pattern="rent", path="~")
