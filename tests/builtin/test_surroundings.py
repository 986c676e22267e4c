"""What the model is told about where it is."""

import pytest

from tests.harness import calls


@pytest.fixture
def shop(user_home):
    for name in (".git", "src"):
        (user_home / "shop" / name).mkdir(parents=True)
    (user_home / "shop/CLAUDE.md").write_text("Test with make check.")
    return user_home / "shop"


async def test_a_projects_instructions_arrive_once_it_is_shared(yabby, model, shop):
    model.will(calls("Glob", pattern="*.py", path="~/shop"))
    await yabby.say("Fix it.", cwd=str(shop / "src"))
    first = model.last
    assert "terminal is in ~/shop. " in first.system
    assert b"In a shell." in first.raw
    assert b"make check" not in first.raw
    await yabby.answer(scope="share")
    assert b"make check" in model.last.raw
    assert (model.last.system, model.last.tools) == (first.system, first.tools)


async def test_they_count_as_outside_text_and_end_with_the_project(yabby, model, shop, user_home):
    yabby.configure(permissions={"directories": ["~/shop"]})
    await yabby.say("Hello.", cwd=str(shop))
    assert "make check" in model.last.system
    assert yabby.runtime.sessions.get("main").conversation.outside
    await yabby.say("Hello.", cwd=str(user_home))
    assert b"guide is gone" in model.last.raw


@pytest.mark.parametrize("how", ["denied", "linked"])
async def test_instructions_that_read_could_not_open_are_left_out(yabby, model, shop, how):
    deny = ["Read(CLAUDE.md)"] if how == "denied" else []
    yabby.configure(permissions={"writable": ["~/shop"], "deny": deny})
    if how == "linked":
        (shop / "AGENTS.md").symlink_to((shop / "CLAUDE.md").rename(shop.parent / "private"))
    await yabby.say("Hello.", cwd=str(shop))
    assert "terminal is in ~/shop" in model.last.system
    assert b"make check" not in model.last.raw
