"""The chat protocol, through the real `openai` client."""

import asyncio
import base64
import io
import socket
from unittest.mock import patch

import openai
import pytest
from PIL import Image

from assistant.config.settings import Settings
from assistant.core.errors import ConfigError
from assistant.permissions import sandbox
from tests.documents import samples
from tests.harness import calls, free_port, require, says, until
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow


def user(content):
    return {"role": "user", "content": content}


def ask(client, *messages, key=None, **options):
    headers = {"Idempotency-Key": key} if key else {}
    return client.chat.completions.create(
        model="yabby", messages=messages, extra_headers=headers, **options
    )


async def streamed(client, *messages, **options):
    chunks = [chunk async for chunk in await ask(client, *messages, stream=True, **options)]
    return "".join(c.choices[0].delta.content or "" for c in chunks if c.choices), chunks


async def test_a_front_end_lists_the_model_and_keeps_one_session(client, model):
    assert [each.id async for each in client.models.list()] == ["yabby"]
    system = {"role": "system", "content": "Answer in rhyme."}
    model.will(calls("Glob", pattern="SOUL*"), says("One."), says("Two."))
    first = await ask(client, system, user("Hi"))
    assert (first.choices[0].message.content, first.usage.total_tokens > 0) == ("One.", True)
    second = await ask(client, system, user("Hi"), first.choices[0].message, user("More"))
    assert second.yabby["session"] == first.yabby["session"]
    assert "SOUL.md" in model.results[0]
    assert "Answer in rhyme." in model.last.system


async def test_a_history_that_is_new_to_yabby_reaches_the_model(client, model):
    await ask(client, user("I am Ada"), {"role": "assistant", "content": "Hello"}, user("Who?"))
    assert b"user: I am Ada" in model.last.raw


async def test_a_stream_holds_each_step_once_and_the_usage(client, model):
    model.will(Reply("Looking.", [Call("Glob", {"pattern": "*"})]), says("Found it all."))
    text, chunks = await streamed(client, user("Hi"), stream_options={"include_usage": True})
    assert text == "Looking.\n\nFound it all."
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].usage.total_tokens > 0) == (
        "stop",
        True,
    )
    after = await ask(client, user("Hi"), {"role": "assistant", "content": text}, user("And?"))
    assert after.yabby["session"] == chunks[-2].yabby["session"]


async def test_one_key_is_one_run_in_the_sandbox(yabby, client, model, user_home):
    require(not sandbox.problem(), "a working sandbox")
    command = f"echo x >> scratch/count; echo x > {user_home}/escaped"
    model.will(calls("Bash", command=command), says("Ran."))
    both = await asyncio.gather(*(ask(client, user("Run it"), key="k1") for _ in range(2)))
    await yabby.restart()
    text, chunks = await streamed(client, user("Run it"), key="k1")
    assert {each.choices[0].message.content for each in both} == {text} == {"Ran."}
    assert len({each.id for each in [*both, *chunks]}) == 1
    assert ((yabby.workspace / "scratch/count").read_text(), len(model.requests)) == ("x\n", 2)
    assert not (user_home / "escaped").exists()
    with pytest.raises(openai.UnprocessableEntityError):
        await ask(client, user("Something else"), key="k1")


async def test_one_key_runs_a_command_once(yabby, http, model):
    for name in ("a.md", "b.md"):
        await yabby.run("Write", file_path=name, content="x")
    body = '\ufeff{"messages": [{"role": "user", "content": "/undo"}]}'  # as PowerShell saves it
    headers = {"X-Yabby-Session": "main", "Idempotency-Key": "k"}
    for _ in range(2):
        response = await http.post("/v1/chat/completions", content=body, headers=headers)
        assert "b.md" in response.text
    assert (yabby.workspace / "a.md").exists()


async def test_what_is_forgotten_leaves_the_reply_that_a_key_would_repeat(yabby, http):
    await yabby.run("Write", file_path="Zyx4711.md", content="x")
    body = {"messages": [user("/undo")]}
    headers = {"X-Yabby-Session": "main", "Idempotency-Key": "k"}
    assert "Zyx4711" in (await http.post("/v1/chat/completions", json=body, headers=headers)).text
    await yabby.call("memory.forget", text="Zyx4711")
    again = await http.post("/v1/chat/completions", json=body, headers=headers)
    assert "[forgotten]" in again.text
    assert "Zyx4711" not in again.text


async def test_a_request_that_needs_approval_is_answered_at_once(yabby, client, model):
    model.will(calls("Bash", command="touch marker", sandbox=False), says("Touched."))
    waiting = await ask(client, user("Go"), key="k")
    [card] = yabby.approvals
    assert (waiting.yabby["status"], waiting.yabby["approvals"]) == ("waiting", [card["id"]])
    assert card["id"] in (await streamed(client, user("Go"), key="k"))[0]
    assert not (yabby.workspace / "marker").exists()
    await yabby.answer()
    assert (await ask(client, user("Go"), key="k")).choices[0].message.content == "Touched."
    asked, result = await yabby.call("inbox.list")
    assert ("approval" in asked["text"], result["text"]) == (True, "Touched.")


async def test_a_failed_turn_is_an_error_that_the_client_does_not_repeat(client, model):
    model.otherwise = lambda request: Reply("bad key", status=401)
    with pytest.raises(openai.InternalServerError, match="rejected the key"):
        await ask(client, user("Hi"))
    assert len(model.requests) == 1
    with pytest.raises(openai.APIError, match="rejected the key"):
        await streamed(client, user("Hi"))


async def test_pictures_commands_and_named_sessions(yabby, client, http, model):
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "png")
    link = {"url": f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"}
    await ask(client, user([{"type": "image_url", "image_url": link}]))
    assert b'"image"' in model.last.raw
    assert (await streamed(client, user("/jobs")))[0] == "There are no jobs."
    await yabby.say("The word is plum.")
    body = {"messages": [user("Which word?")]}
    await http.post("/v1/chat/completions", json=body, headers={"X-Yabby-Session": "main"})
    assert b"plum" in model.last.raw


async def test_a_file_part_is_read_also_from_an_earlier_message(client, model):
    encoded = base64.b64encode(samples.pdf("Rent: 950")).decode()
    file = {"filename": "../lease.pdf", "file_data": f"data:application/pdf;base64,{encoded}"}
    first = user([{"type": "file", "file": file}])
    await ask(client, first)
    assert b"Rent: 950" in model.last.raw
    await ask(client, first, {"role": "assistant", "content": "Edited."}, user("How much?"))
    assert b"Rent: 950" in model.last.raw


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"\xff",
        b'{"x":' + b"[" * 100_000,
        b'{"messages": []}',
        b'{"messages": [{"role": "user", "content": " "}]}',
        b'{"messages": [{"role": "user", "content": 3}]}',
        b'{"messages": [{"role": "user", "content": [{"type": "file"}]}]}',
    ],
    ids=range(7),
)
async def test_a_bad_request_names_its_fault(http, model, body):
    response = await http.post("/v1/chat/completions", content=body)
    assert (response.status_code, model.requests) == (400, [])
    assert response.json()["error"]["message"]


async def test_a_wrong_path_names_the_right_one(http):
    assert "/v1/chat/completions" in (await http.post("/chat/completions")).text
    assert "no job" in (await http.post("/hooks/none")).text


async def test_each_token_opens_only_its_own_routes(http):
    for token, opened in [
        ("", []),
        ("wrong", []),
        ("hook-token-1", ["/hooks/a"]),
        ("guest-token-1", ["/a2a"]),
    ]:
        for path in ("/v1/chat/completions", "/v1/models", "/hooks/a", "/a2a", "/v1/workflows/a"):
            response = await http.post(path, headers={"Authorization": f"Bearer {token}".strip()})
            assert (response.status_code != 401) == (path in opened), (token, path, response.text)


@pytest.mark.parametrize("http", [{"port": 1}, {"host": "0.0.0.0", "token": "short"}])
def test_there_is_no_gateway_without_a_good_token(yabby, http):
    yabby.configure(gateways={"http": http})
    with pytest.raises(ConfigError, match="token"):
        Settings(yabby.home)


async def test_a_taken_port_is_reported_once_and_used_when_free(yabby, monkeypatch):
    async def health():
        rows = (await yabby.call("daemon.status"))["health"]
        return [row["ok"] for row in rows if row["name"] == "http"]

    monkeypatch.setattr("gateways.http.listener.RETRY_SECONDS", 0.02)
    runtime = await yabby.start(daemon=True)
    with socket.create_server(("127.0.0.1", free_port())) as taken:
        yabby.configure(gateways={"http": {"port": taken.getsockname()[1], "token": "a-token-1"}})
        await until(lambda: runtime.config and runtime.db.rows("select * from inbox"))
        with patch.object(socket, "create_server", wraps=socket.create_server) as bind:
            await until(lambda: bind.call_count > 1)
        assert await health() == [False]
    async with asyncio.timeout(30):
        while await health() != [True]:
            await asyncio.sleep(0.02)
    [told] = await yabby.call("inbox.list")
    assert "already in use" in told["text"]


CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


@pytest.mark.parametrize(
    "shape",
    [
        {"type": "json_object"},
        {"type": "json_schema", "json_schema": {"name": "a", "schema": CITY}},
    ],
)
async def test_a_response_format_gives_bare_json_streamed_or_not(client, model, shape):
    model.will(*[says("Oslo."), says('Here:\n```json\n{"city": "Oslo"}\n```')] * 2)
    whole = await ask(client, user("Where?"), response_format=shape)
    pieces, _ = await streamed(client, user("Where?"), response_format=shape)
    assert whole.choices[0].message.content == pieces == '{"city":"Oslo"}'


async def test_a_bad_schema_is_refused(client, model):
    shape = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "city"}}}
    with pytest.raises(openai.BadRequestError, match="not a JSON schema"):
        await ask(client, user("Where?"), response_format=shape)
    assert model.requests == []
