"""What arrives over a connection: a model's stream, the socket and HTTP."""

import asyncio
import json
import random
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistant.daemon.server import Server
from assistant.providers.chat_reply import ChatDraft
from assistant.providers.endpoint import Endpoint
from tests.fuzz.parsers import REQUEST
from tests.gateways.http.conftest import (
    http,  # noqa: F401 (fixtures)
    url,  # noqa: F401 (fixtures)
)

pytestmark = pytest.mark.slow

ENDPOINT = Endpoint("local", "openai", None, None)
ODD = [None, True, -1, 10**30, 1.5, "", "a", "\0", [], [None], [[]], {}, {"a": None}]
WORDS = st.lists(st.sampled_from(["<think>", "</think>", "<", "\n", " ", "a", "é"])).map("".join)


def pieces(text, sizes):
    for size in sizes:
        yield text[:size]
        text = text[size:]
    yield text


def damaged(value):
    """Each way of replacing one part of a JSON value by an odd one."""
    yield from ODD
    if isinstance(value, dict):
        for key, part in value.items():
            yield from (value | {key: other} for other in damaged(part))
    elif isinstance(value, list):
        yield from ([other, *value[1:]] for other in damaged(value[0]))


@given(WORDS, st.dictionaries(st.text(), st.text()), st.lists(st.integers(0, 9)))
def test_a_reply_is_the_same_however_its_stream_is_cut(text, input, sizes):
    def read(sizes):
        draft = ChatDraft(ENDPOINT, REQUEST, lambda event: None)
        for piece in pieces(text, sizes):
            draft.add({"choices": [{"delta": {"content": piece}}]})
        for piece in pieces(json.dumps(input), sizes):
            call = {"index": 0, "id": "a", "function": {"name": "Read", "arguments": piece}}
            draft.add({"choices": [{"delta": {"tool_calls": [call]}}]})
        draft.add({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]})
        return draft.reply()

    assert read(sizes) == read([])
    assert read(sizes).calls[0].input == input


async def test_any_line_on_the_socket_is_answered_without_a_crash(yabby):
    server = Server(await yabby.start())
    await yabby.say("Hi")
    sound = {
        "sessions.history": {"name": "main", "after": 0, "limit": 5},
        "sessions.search": {"query": "hi"},
        "cost.list": {"by": "day", "days": 3},
        "inbox.mark_seen": {"ids": [1]},
        "turn.send": {"session": "main", "text": "/help"},
        "watch": {"session": "none", "after": 0},
    }
    requests = [
        {"id": 1, "method": method, "params": other}
        for method, params in sound.items()
        for other in damaged(params)
    ]
    requests += damaged({"id": 1, "method": "daemon.status"})
    deep = b'{"id": 1, "method": "a", "params": {"a": ' + b"[" * 100_000
    crashes = []
    for line in [*(json.dumps(one).encode() for one in requests), deep, b"\xff", b"{"]:
        ours, theirs = socket.socketpair()
        served = asyncio.create_task(server.adopt(theirs))
        reader, writer = await asyncio.open_unix_connection(sock=ours, limit=2**24)
        writer.write(line + b"\n")
        while "id" not in (answer := json.loads(await reader.readline() or '{"id": 0}')):
            pass
        if answer == {"id": 0} or "Details are in" in answer.get("error", ""):
            crashes.append((line[:100], answer))
        writer.close()
        await asyncio.gather(served, return_exceptions=True)
    assert not crashes


async def test_any_http_body_is_answered_without_a_crash(http):  # noqa: F811
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    shape = {"type": "json_schema", "json_schema": {"schema": {"type": 5}}}
    sound = {"messages": [{"role": "user", "content": [picture]}], "response_format": shape}
    bodies = [json.dumps(one).encode() for one in random.Random(1).sample([*damaged(sound)], 60)]
    deep = b'{"response_format": {"type": "json_schema", "json_schema": {"schema": {"a": '
    for body in [*bodies, deep + b"[" * 100_000, b'{"model": "\xff"}', b""]:
        answer = await http.post("/v1/chat/completions", content=body)
        assert answer.status_code < 500 and answer.json(), body[:200]
