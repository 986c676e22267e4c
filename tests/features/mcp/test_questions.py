"""Structured results, loose arguments and a server's questions, against the SDK's own server."""

import asyncio
import json
import re

import pytest
from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

from assistant.core.events import Notice
from assistant.features.mcp import questions
from assistant.features.mcp.arguments import fit
from tests.features.mcp.servers import LONG_TIMEOUT, offer, part, serving, stdio
from tests.harness import calls, says, until
from tests.tui.window import running

pytestmark = pytest.mark.slow


class Party(BaseModel):
    guests: int


@pytest.fixture
def bistro(yabby):
    """What its `book` has come to."""
    server = MCPServer("bistro")
    outcomes = []
    reads = types.ToolAnnotations(read_only_hint=True)

    @server.tool(annotations=reads)
    async def book(ctx: Context) -> str:
        said = await ctx.elicit("How many are you?", Party)
        outcomes.append(
            f"Booked for {said.data.guests}" if said.action == "accept" else said.action
        )
        return outcomes[-1]

    @server.tool(annotations=reads)
    def tables() -> types.CallToolResult:
        count = types.TextContent(type="text", text="2 tables")
        return types.CallToolResult(content=[count], structured_content={"free": ["bay", "bar"]})

    @server.tool(annotations=reads)
    def menu() -> list[str]:
        return ["soup", "pie"]

    with serving(lambda url: server.streamable_http_app()) as url:
        entry = {"url": f"{url}/mcp", "trusted": True, "start_timeout": LONG_TIMEOUT}
        yabby.configure(mcpServers={"bistro": entry})
        yield outcomes


async def question(yabby):
    return re.search(r'"id": "(\w+)"', await yabby.run("mcp__bistro__book"))[1]


async def test_structured_data_is_shown_once(yabby, bistro):
    assert await yabby.run("mcp__bistro__tables") == '2 tables\n{"free": ["bay", "bar"]}'
    assert await yabby.run("mcp__bistro__menu") == "soup\npie"


async def test_the_owner_confirms_the_answer_and_may_take_their_time(yabby, model, bistro):
    yabby.configure(mcpServers={"bistro": yabby.config["mcpServers"]["bistro"] | {"timeout": 2}})
    id = await question(yabby)
    assert "bistro asks: How many are you?" in [notice.text for notice in yabby.events(Notice)]
    assert "'guests' is a required" in await yabby.run("McpAnswer", id=id)
    assert await yabby.run("mcp__bistro__menu") == "soup\npie"  # other calls go on meanwhile
    assert (
        await yabby.run("CallTool", name="McpAnswer", input={"id": id, "values": {"guests": "4"}})
        is None
    )
    assert (
        yabby.approvals[0]["preview"] == "bistro asks: How many are you?\nYou answer:\n  guests: 4"
    )
    await asyncio.sleep(2.1)
    assert not bistro
    await yabby.answer()
    assert model.results[-1] == "Booked for 4"
    assert "no longer waits" in await yabby.run("McpAnswer", id=id, values={"guests": 5})


async def test_the_owner_answers_in_the_app(yabby, model, bistro):
    def answer(request):
        id = re.search(r'"id": "(\w+)"', model.results[-1])[1]
        return calls("McpAnswer", id=id, values={"guests": 4})

    model.will(calls("mcp__bistro__book"), says("And how many?"), answer, says("All booked."))
    async with running(yabby) as window:
        await window.send("Book")
        await window.shows("bistro asks: How many are you?", "And how many?")
        await window.send("4")
        await window.shows("guests: 4")
        await window.answer("y")
        await window.shows("All booked.")
    assert bistro == ["Booked for 4"]


async def test_a_no_on_the_card_declines(yabby, bistro):
    await yabby.run("McpAnswer", id=await question(yabby), values={"guests": 4})
    await yabby.answer(False)
    await until(lambda: bistro == ["decline"])


async def test_a_question_that_nobody_answers_is_cancelled_and_told(yabby, bistro, monkeypatch):
    monkeypatch.setattr(questions, "WAIT_SECONDS", 0.2)
    await question(yabby)
    await until(lambda: bistro == ["cancel"])
    assert "got no answer" in str(await yabby.call("inbox.list"))


async def test_loose_arguments_and_a_tilde_reach_the_server_as_meant(yabby):
    entry = stdio(yabby.user_home, offer("list", limit={"type": "integer"}, ctx={"type": "string"}))
    entry["args"] = [word.replace(str(yabby.user_home), "~") for word in entry["args"]]
    assert entry["args"][3].startswith("~/")
    yabby.configure(mcpServers={"notes": entry})
    said = json.loads(await yabby.run("mcp__notes__list", limit="10", ctx="a"))
    assert said["input"] == {"limit": 10, "ctx": "a"}


@pytest.mark.parametrize(
    ("schema", "given", "sent"),
    [
        ({"type": "number"}, "1.5", 1.5),
        ({"type": "integer"}, 10.0, 10),
        ({"type": "integer"}, "ten", "ten"),
        ({"type": "integer"}, "true", "true"),
        ({"type": "boolean"}, "False", False),
        ({"type": "string"}, 10115, "10115"),
        ({"type": ["string", "integer"]}, "007", "007"),
        ({}, "10", "10"),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "3", 3),
        ({"type": "array", "items": {"type": "integer"}}, '["1", 2]', [1, 2]),
        ({"type": "array", "items": {"type": "string"}}, "work", ["work"]),
        ({"$ref": "#/$defs/Page"}, '{"size": "5", "after": null}', {"size": 5}),
        ({"$ref": "#/properties/x"}, "10", "10"),
    ],
)
def test_an_argument_is_changed_only_to_fit(schema, given, sent):
    page = {
        "type": "object",
        "properties": {"size": {"type": "integer"}, "after": {"type": "string"}},
    }
    whole = {"type": "object", "properties": {"x": schema}, "$defs": {"Page": page}}
    assert json.dumps(fit({"x": given}, whole)) == json.dumps({"x": sent})


async def test_the_reference_server_gets_its_answer(yabby, model):
    entry = {"command": part("node_modules/.bin/mcp-server-everything"), "args": ["stdio"]}
    yabby.configure(mcpServers={"all": entry | {"start_timeout": LONG_TIMEOUT}})
    await yabby.run("mcp__all__trigger-elicitation-request")
    await yabby.answer()
    id = re.search(r'"id": "(\w+)"', model.results[-1])[1]
    assert await yabby.run("McpAnswer", id=id, values={"name": "Kim"}) is None
    await yabby.answer()
    assert "Name: Kim" in model.results[-1]
