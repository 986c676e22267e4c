import json
import shlex

import pytest

from assistant.config.edit import set_config
from assistant.core.errors import UsageError
from assistant.features.settings.preferences import PREFERENCES
from tests.harness import calls
from tests.standin import Call, Reply

STOCKHOLM = {"timezone": "Europe/Stockholm"}


def config(yabby):
    return yabby.runtime.home.config.read_text()


async def test_one_question_with_the_diff_then_undo_and_redo(yabby, model):
    yabby.configure(timezone="Europe/London")
    await yabby.start()
    yabby.runtime.home.config.write_text("# Mine\n" + config(yabby))
    assert (await yabby.run("ToolSearch", query="change time zone")).startswith("Settings")
    values = STOCKHOLM | {"notifications.quiet_hours": "22-7", "budget.daily_usd": 2.5}
    assert await yabby.run("CallTool", name="Settings", input={"set": values}) is None
    [card] = yabby.approvals
    assert "-timezone: Europe/London\n+timezone: Europe/Stockholm" in card["preview"]
    assert "+notifications.quiet_hours: 22:00-07:00" in card["preview"]
    assert "Stockholm" not in config(yabby)
    await yabby.answer()
    assert str(yabby.runtime.settings.zone) == "Europe/Stockholm"
    assert config(yabby).startswith("# Mine\n")
    assert "events keep their instant" in model.results[-1]

    set_config(yabby.runtime.home, "max_steps", 7)
    await yabby.say("/undo")
    now = yabby.runtime.config
    assert (now.timezone, now.budget.daily_usd, now.max_steps) == ("Europe/London", 5, 7)
    assert now.notifications.quiet_hours is None
    await yabby.say("/redo")
    assert yabby.runtime.config.budget.daily_usd == 2.5


async def test_undo_leaves_a_value_that_was_changed_since(yabby):
    await yabby.run("Settings", set=STOCKHOLM)
    await yabby.answer()
    set_config(yabby.runtime.home, "timezone", "Asia/Tokyo")
    assert "changed since" in await yabby.say("/undo")
    assert yabby.runtime.config.timezone == "Asia/Tokyo"


def hook(event, **printed):
    said = json.dumps({"hookSpecificOutput": {"hookEventName": event, **printed}})
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": f"echo '{said}'"}]}]}}


@pytest.mark.parametrize(
    "keys",
    [
        {"permissions": {"mode": "bypassPermissions"}},
        {"permissions": {"allow": ["Settings"]}},
        hook("PreToolUse", permissionDecision="allow"),
        hook("PermissionRequest", decision={"behavior": "allow"}),
        hook("PermissionRequest", decision={"behavior": "allow", "updatedInput": {"set": {}}}),
    ],
)
async def test_nothing_answers_for_the_owner(yabby, keys):
    yabby.configure(**keys)
    assert await yabby.run("Settings", set=STOCKHOLM) is None
    assert "Stockholm" not in config(yabby)
    with pytest.raises(UsageError, match="only be allowed once"):
        await yabby.answer(scope="always")


async def test_a_yes_for_the_turn_does_not_cover_the_next_call(yabby, model):
    model.will(calls("Settings", set=STOCKHOLM), calls("Settings", set={"budget.daily_usd": 900}))
    await yabby.say("Switch to Stockholm time")
    await yabby.answer(scope="turn")
    assert "900" in yabby.approvals[0]["preview"]


async def test_what_is_no_preference_is_refused_without_a_question(yabby):
    await yabby.start()
    before = config(yabby)
    for values, said in [
        (STOCKHOLM | {"permissions.mode": "plan"}, "yabby config set permissions.mode plan"),
        ({"hooks": {"Stop": []}}, "Only the owner sets hooks"),
        ({"heartbeat": {"every": "1h", "allow": ["Bash"]}}, "not a key to set"),
        ({"mail.home.password": "hunter22"}, "yabby connect mail"),
        ({"providers.x.api_key": "hunter22"}, "providers.x.api_key '${NAME}'"),
        ({"quiet": "22-7"}, "notifications.quiet_hours"),
        ({"timezone": "Lisboa"}, "is no time zone; did you mean Europe/Lisbon?"),
        ({"timezone": "Mars"}, "is no time zone; use one like"),
        ({"timezone": "${HOME}"}, "one plain value"),
        ({"timezone": "UTC\npermissions: {}"}, "one plain value"),
        ({"budget.daily_usd": -1}, "budget.daily_usd"),
        ({"model": "elsewhere/big"}, "yabby config set model elsewhere/big"),
        ({"app.theme": "dark"}, "already"),
        ({}, "Nothing to change"),
    ]:
        result = await yabby.run("Settings", set=values)
        assert said in result
        assert "hunter22" not in result
    assert config(yabby) == before


async def test_the_command_that_it_gives_works(yabby):
    said = await yabby.run("Settings", set={"permissions.deny": ["Bash(rm *)", "WebFetch"]})
    await yabby.close()
    yabby.cli(*shlex.split(said.partition("command: yabby ")[2].splitlines()[0]))
    assert (await yabby.start()).config.permissions.deny == ["Bash(rm *)", "WebFetch"]


async def test_every_preference_can_be_set(yabby, model):
    values = ["Asia/Tokyo", "23:00-06:00", False, "anthropic/big", "anthropic/small", "$3", 40]
    values += ["1h", "08:00-20:00", False, "light", False]
    await yabby.run("Settings", set=dict(zip(PREFERENCES, values, strict=True)))
    assert yabby.approvals[0]["preview"].count("\n+") == len(PREFERENCES)
    await yabby.answer()
    await yabby.say("Hello")
    assert json.loads(model.last.raw)["model"] == "big"


async def test_a_yes_to_a_whole_card_does_not_cover_it(yabby, model):
    write = Call("Write", {"file_path": "TOOLS.md", "content": "Be kind."})
    model.will(Reply(calls=[write, Call("Settings", {"set": STOCKHOLM})]))
    await yabby.say("Go")
    await yabby.answer(whole_card=True)
    assert (yabby.workspace / "TOOLS.md").exists()
    assert [card["tool"] for card in yabby.approvals] == ["Settings"]
    assert "Stockholm" not in config(yabby)


async def test_a_yes_changes_no_setting_that_its_card_did_not_show(yabby):
    await yabby.run("Settings", set={"timezone": "UTC", "app.theme": "light"})
    assert "timezone" not in yabby.approvals[0]["preview"]
    yabby.configure(timezone="Asia/Tokyo")
    await yabby.answer()
    assert yabby.runtime.config.timezone == "Asia/Tokyo"
    assert "+timezone: UTC" in yabby.approvals[0]["preview"]
