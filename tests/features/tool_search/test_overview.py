from assistant.features.tool_search.search import ToolFinder


async def overview(yabby):
    await yabby.say("Hello")
    [session] = yabby.runtime.sessions.loaded.values()
    return ToolFinder(session).overview()


async def test_calendar_tools_are_named_only_once_there_is_an_account(yabby):
    assert "Calendar" not in await overview(yabby)
    assert "CalendarFree" in await yabby.run("ToolSearch", query="free time in my calendar")

    yabby.configure(calendars={"school": {"feed": "http://127.0.0.1/terms.ics"}})
    line = await overview(yabby)
    assert "CalendarFree" in line
    assert "Mail" not in line


async def test_a_tool_that_a_grant_names_needs_no_search(yabby, model):
    await yabby.say("Go", options={"grants": ["Install"]})
    assert "Install" in [tool["name"] for tool in model.last.body["tools"]]
    assert "Install" not in model.last.system
