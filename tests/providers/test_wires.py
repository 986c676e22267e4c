"""Each provider on its own wire, and a conversation that moves between them."""

import io
import itertools
import json
import subprocess
import sys

import httpx2
import pytest
from PIL import Image

from assistant.core.messages import Usage
from assistant.providers import catalog
from assistant.providers.endpoint import DIRECT, KNOWN
from tests.harness import KEY, MODEL, calls, says, sse
from tests.providers.test_providers import (
    THOUGHT,
    chunks,
    message,
    notices,
    quick_retries,
    text,
    use,
)
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow

__all__ = ["quick_retries"]

OPENAI = "openai/gpt-6-sol"
GEMINI = "gemini/gemini-3.8-flash"
OPENROUTER = "openrouter/anthropic/claude-sonnet-5.6"
WIRES = {OPENAI: "responses", GEMINI: "gemini", MODEL: "anthropic", "deepseek/any": "openai"}
NEW_WIRES = pytest.mark.parametrize("name", [OPENAI, GEMINI])


def choose(yabby, name, **settings):
    provider = name.partition("/")[0]
    path = {"anthropic": "", "gemini": "/v1beta"}.get(provider, "/v1")
    own = {"api_key": KEY, "base_url": yabby.model.url + path, **settings}
    yabby.configure(model=name, providers=yabby.config["providers"] | {provider: own})


def two_reads():
    return Reply("Looking.", [Call("Read", {"file_path": name}) for name in ("a.txt", "b.txt")])


def gemini(*parts, finish="STOP", **more):
    candidate = {"content": {"role": "model", "parts": list(parts)}, "finishReason": finish}
    return sse({"candidates": [candidate], **more})


def response(*items, kind="completed", **more):
    done = [{"type": "response.output_item.done", "item": item} for item in items]
    return sse(*done, {"type": f"response.{kind}", "response": {"status": kind, **more}})


def output(part):
    return {"type": "message", "id": "msg_1", "content": [part]}


@NEW_WIRES
async def test_parallel_calls_and_sealed_reasoning_survive_a_restart(yabby, model, name):
    choose(yabby, name, effort="xhigh")
    model.only = WIRES[name]
    yabby.write("a.txt", "alpha")
    yabby.write("b.txt", "beta")
    model.will(two_reads())
    assert (await yabby.say("Go")).text == "Done."
    assert ["alpha" in model.results[0], "beta" in model.results[1]] == [True, True]
    await yabby.restart()
    assert (await yabby.say("Again")).text == "Done."
    assert [request.reply.status for request in model.requests] == [200] * 3
    seal = b'"encrypted_content":' if name == OPENAI else b'"thoughtSignature":'
    assert [request.raw.count(seal) for request in model.requests] == [0, 1, 2]
    assert b"skip_thought" not in model.last.raw
    for before, after in itertools.pairwise(model.requests):
        assert after.raw.startswith(before.raw.removesuffix(b"]}"))


async def test_openai_stores_nothing_and_gets_each_phase_back(yabby, model):
    choose(yabby, OPENAI)
    model.will(two_reads())
    await yabby.say("Go")
    assert [request.body["store"] for request in model.requests] == [False, False]
    assert len({request.body["prompt_cache_key"] for request in model.requests}) == 1
    assert [item["phase"] for item in model.last.messages if "phase" in item] == ["commentary"]


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(WIRES, 2)))
async def test_a_fallback_takes_over_in_the_middle_of_a_turn(yabby, model, first, second):
    choose(yabby, second)
    choose(yabby, first)
    yabby.configure(fallback_models=[second])
    model.will(message(THOUGHT, use("Glob", '{"pattern": "*"}')) if first == MODEL else two_reads())
    model.will(Reply("no", status=401), calls("Glob", pattern="?"))
    assert (await yabby.say("Go")).text == "Done."
    assert model.last.wire == WIRES[second]
    assert (await yabby.say("And back")).text == "Done."
    assert [request.reply.status for request in model.requests] == [200, 401, 200, 200, 200]


@NEW_WIRES
async def test_pictures_arrive_from_the_owner_and_from_a_tool(yabby, model, name):
    choose(yabby, name)
    Image.new("RGB", (9, 9)).save(data := io.BytesIO(), "gif")
    model.will(calls("Read", file_path="a.gif"))
    await yabby.say("Look", files=[str(yabby.write("a.gif", data.getvalue()))])
    assert model.last.reply.status == 200
    assert model.last.raw.count(b"input_image" if name == OPENAI else b"inlineData") == 2


@NEW_WIRES
def test_structured_output(yabby, model, name):
    choose(yabby, name)
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    model.will(says('{"n": "three"}'), says('{"n": 3}'))
    done = yabby.cli("run", "--json-schema", json.dumps(schema), "Count")
    assert json.loads(done.stdout) == {"n": 3}
    assert [answer_schema(request) for request in model.requests] == [schema] * 2


def answer_schema(request):
    at_google = request.body.get("generationConfig", {}).get("responseJsonSchema")
    return at_google or request.body.get("text", {}).get("format", {}).get("schema")


CLOSED = {
    "type": "object",
    "properties": {"n": {"type": "integer"}},
    "required": ["n"],
    "additionalProperties": False,
}


@pytest.mark.parametrize(
    ("name", "said"),
    [
        (OPENAI, "Invalid schema for response_format 'answer': 'not' is not permitted."),
        (GEMINI, "Request contains an invalid argument."),
    ],
)
def test_an_answers_schema_that_is_refused_stays_in_the_prompt(yabby, model, name, said):
    choose(yabby, name)
    model.will(Reply(said, status=400), says('{"n": 3}'))
    assert json.loads(yabby.cli("run", "--json-schema", json.dumps(CLOSED), "Go").stdout)["n"] == 3
    assert [answer_schema(request) for request in model.requests] == [CLOSED, None]
    assert json.dumps(CLOSED) in model.last.system
    assert (b'"strict":true' in model.requests[0].raw) == (name == OPENAI)


@pytest.mark.parametrize(
    ("name", "schema", "answer"),
    [
        (OPENAI, {"type": "array"}, [3]),
        (GEMINI, {"type": "object", "properties": {"n": {"type": "object"}}}, {"n": {"any": 3}}),
        ("gemini/gemini-2.5-flash", CLOSED, {"n": 3}),
    ],
    ids=range(3),
)
def test_a_schema_that_the_api_cannot_hold_to_is_not_sent(yabby, model, name, schema, answer):
    choose(yabby, name)
    model.will(says(json.dumps(answer)))
    assert json.loads(yabby.cli("run", "--json-schema", json.dumps(schema), "Go").stdout) == answer
    assert [answer_schema(request) for request in model.requests] == [None]


@pytest.mark.parametrize("name", ["gpt-4o", "gpt-5-mini", "o3", "gpt-6-sol", "not-yet-known"])
async def test_openais_own_address_gets_responses_for_every_model(yabby, model, monkeypatch, name):
    addresses = []
    send = httpx2.AsyncClient.send

    async def to_the_stand_in(client, request, **options):
        addresses.append(str(request.url))
        request.url = httpx2.URL(model.url + request.url.path)
        return await send(client, request, **options)

    monkeypatch.setattr(httpx2.AsyncClient, "send", to_the_stand_in)
    yabby.configure(model=f"openai/{name}", providers={"openai": {"api_key": KEY}})
    model.will(two_reads())
    assert (await yabby.say("Go")).text == "Done."
    assert addresses == ["https://api.openai.com/v1/responses"] * 2


@pytest.mark.parametrize(
    ("name", "variables", "header"),
    [
        (GEMINI, "GOOGLE_API_KEY={key}\nGEMINI_API_BASE={url}/v1beta", "x-goog-api-key"),
        (GEMINI, "GEMINI_API_KEY={key}\nGEMINI_BASE_URL={url}/v1beta/openai/", "authorization"),
        ("groq/any", "GROQ_API_KEY={key}\nGROQ_API_BASE={url}/v1", "authorization"),
        ("xai/any", "XAI_API_KEY={key}\nXAI_BASE_URL={url}/v1", "authorization"),
        (OPENAI, "OPENAI_ORG_ID={key}\nOPENAI_BASE_URL={url}/v1", "openai-organization"),
    ],
    ids=range(5),
)
async def test_a_providers_usual_variables_count(yabby, model, name, variables, header):
    yabby.home.env.write_text(variables.format(key=KEY, url=model.url))
    yabby.configure(model=name, providers={})
    assert (await yabby.say("Go")).text == "Done."
    assert model.last.headers[header].endswith(KEY)
    assert (model.last.wire == "gemini") == (header == "x-goog-api-key")


@NEW_WIRES
async def test_cached_and_reasoning_tokens_are_counted(yabby, model, name):
    choose(yabby, name)
    at_openai = {"input_tokens": 900, "input_tokens_details": {"cached_tokens": 800}}
    at_google = {"promptTokenCount": 900, "cachedContentTokenCount": 800, "thoughtsTokenCount": 40}
    model.will(
        response(output({"text": "Hi"}), usage=at_openai | {"output_tokens": 50})
        if name == OPENAI
        else gemini({"text": "Hi"}, usageMetadata=at_google | {"candidatesTokenCount": 10})
    )
    usage = (await yabby.say("Go")).usage
    assert (usage.input, usage.cache_read, usage.output) == (100, 800, 50)


WRITE = Call("Write", {"file_path": "a.txt", "content": "hi"})
WRITE_PART = {"functionCall": {"name": WRITE.name, "args": WRITE.arguments}}


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        (OPENAI, Reply(calls=[WRITE], cut_after=9)),
        (OPENAI, sse({"type": "response.output_text.delta", "delta": "Half"})),
        (OPENAI, response(kind="failed", error={"code": "server_error", "message": "Oops"})),
        (OPENAI, sse({"type": "error", "code": "server_error", "message": "Oops"})),
        (GEMINI, Reply(calls=[WRITE], cut_after=2)),
        (GEMINI, gemini(WRITE_PART, finish=None)),
        (GEMINI, gemini(finish="MALFORMED_FUNCTION_CALL")),
        (GEMINI, sse({"error": {"code": 503, "message": "The model is overloaded."}})),
    ],
    ids=range(8),
)
async def test_a_failed_stream_runs_nothing_and_is_tried_again(yabby, model, name, broken):
    choose(yabby, name)
    model.will(broken)
    assert (await yabby.say("Go")).text == "Done."
    assert not (yabby.workspace / "a.txt").exists()
    assert "Retry 1" in notices(yabby)[0]


TOO_LONG = {"reason": "max_output_tokens"}


@pytest.mark.parametrize(
    ("name", "reply", "notice"),
    [
        (OPENAI, response(output({"type": "refusal", "refusal": "No."})), "declined"),
        (OPENAI, response(kind="incomplete", incomplete_details=TOO_LONG), "length limit"),
        (GEMINI, gemini(WRITE_PART, finish="PROHIBITED_CONTENT"), "declined"),
        (GEMINI, sse({"candidates": [{"finishReason": "SAFETY"}]}), "declined"),
        (GEMINI, gemini({"text": "Half"}, finish="MAX_TOKENS"), "length limit"),
    ],
    ids=range(5),
)
async def test_a_refusal_or_a_limit_is_said(yabby, model, name, reply, notice):
    choose(yabby, name)
    model.will(reply)
    await yabby.say("Go")
    assert notice in notices(yabby)[0]
    assert not (yabby.workspace / "a.txt").exists()
    assert (await yabby.say("Again")).text == "Done."
    assert len(model.requests) == 2


async def test_a_prompt_that_gemini_blocks_is_said(yabby, model):
    choose(yabby, GEMINI)
    model.otherwise = lambda request: sse({"promptFeedback": {"blockReason": "SAFETY"}})
    assert "content filter" in (await yabby.say("Go")).reason


async def test_geminis_retry_delay_is_obeyed(yabby, model):
    choose(yabby, GEMINI)
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.05s"}]
    said = "You exceeded your current quota, please check your plan and billing details."
    error = {"code": 429, "message": said, "status": "RESOURCE_EXHAUSTED", "details": details}
    model.will(Reply(status=429, body={"error": error}))
    assert (await yabby.say("Go")).text == "Done."
    assert notices(yabby)[0].endswith("in 0.05 s.")
    assert "{" not in notices(yabby)[0]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        (OPENAI, "The encrypted content for item rs_1 could not be verified."),
        (GEMINI, "Corrupted thought signature."),
    ],
)
async def test_reasoning_that_is_refused_is_left_out(yabby, model, name, said):
    choose(yabby, name)
    model.will(two_reads(), Reply(said, status=400))
    assert (await yabby.say("Go")).text == "Done."
    assert b'"encrypted_content":' not in model.last.raw
    assert model.last.raw.count(b"thoughtSignature") == model.last.raw.count(b"skip_thought")


@pytest.mark.parametrize(
    ("name", "only", "wires"),
    [
        ("openai/gpt-4o", "openai", ["openai"] * 2),
        ("openai/gpt-oss-20b", "openai", ["openai"] * 2),
        ("local/gpt-6-sol", "openai", ["openai"] * 2),
        ("openai/gpt-5.1-codex", "responses", ["responses"] * 2),
        (OPENAI, "openai", ["responses", "openai", "openai"]),
    ],
)
async def test_a_server_of_ones_own_keeps_chat_completions(yabby, model, name, only, wires):
    choose(yabby, name)
    model.only = only
    model.will(two_reads())
    assert (await yabby.say("Go")).text == "Done."
    assert [request.wire for request in model.requests] == wires


@pytest.mark.parametrize("name", ["azure/gpt-6-sol", "azure/gpt-4.1"])
async def test_a_server_that_asks_for_responses_gets_it(yabby, model, name):
    choose(yabby, name)
    model.will(Reply("To use function tools, use /v1/responses.", status=400), two_reads())
    assert (await yabby.say("Go")).text == "Done."
    assert {request.wire for request in model.requests[1:]} == {"responses"}


async def test_an_organisation_that_is_not_verified_goes_without_summaries(yabby, model):
    choose(yabby, OPENAI)
    said = "Your organization must be verified to generate reasoning summaries."
    model.will(Reply(said, status=400), two_reads())
    assert (await yabby.say("Go")).text == "Done."
    assert ["summary" in r.body["reasoning"] for r in model.requests] == [True, False, False]


async def test_an_organisation_that_may_not_stream_gets_whole_replies(yabby, model):
    choose(yabby, OPENAI)
    said = "Your organization must be verified to stream this model."
    model.will(Reply(said, status=400), two_reads())
    assert (await yabby.say("Go")).text == "Done."
    assert ["stream" in request.body for request in model.requests] == [True, False, False]


async def test_openrouter_gets_an_output_limit_and_its_model_is_known(yabby, model):
    choose(yabby, OPENROUTER)
    await yabby.say("Go")
    assert model.last.body["max_tokens"] == 32_000
    assert catalog.describe(OPENROUTER) == catalog.describe(MODEL)


@pytest.mark.parametrize(("own_key", "cost"), [(True, 0.021), (False, 0.001)])
async def test_a_reported_cost_is_whole_and_needs_no_price(yabby, model, own_key, cost):
    choose(yabby, "openrouter/maker/new")
    upstream = {"upstream_inference_cost": 0.02 if own_key else 0.001}
    usage = {"prompt_tokens": 9, "cost": 0.001, "is_byok": own_key, "cost_details": upstream}
    model.will(chunks({"content": "Hi"}, usage=usage))
    assert (await yabby.say("Go")).usage.cost == pytest.approx(cost)
    assert notices(yabby) == []


def test_a_price_changes_on_its_day():
    changes = [("2999-01-01T08:00:00Z", 3), ("2020-01-01T08:00:00Z", 2)]
    schedule = [{"effective_at": day} | catalog.rates(input=usd) for day, usd in changes]
    entry = catalog.rates(input=1) | {"scheduled_pricing": schedule}
    assert catalog.price(entry, Usage(1_000_000)) == pytest.approx(2)


@pytest.mark.parametrize(("name", "sent"), [(MODEL, True), ("anthropic/claude-haiku-4-5", False)])
async def test_claude_streams_tool_input_and_gets_only_an_effort_it_takes(yabby, model, name, sent):
    choose(yabby, name, effort="low")
    await yabby.say("Go")
    assert ("output_config" in model.last.body) == sent
    streamed = {tool["name"] for tool in model.last.tools if tool.get("eager_input_streaming")}
    assert streamed == {"Write", "Edit", "CallTool"}


def test_gemini_through_litellm_tells_a_whole_stream_from_a_failed_one(yabby, model):
    choose(yabby, GEMINI, protocol="litellm")
    yabby.write("a.txt", "alpha")
    cut = gemini(WRITE_PART, finish=None)
    model.will(cut, two_reads(), gemini(finish="MALFORMED_FUNCTION_CALL"))
    assert yabby.cli("run", "Go").stdout == "Done.\n"
    assert len(model.requests) == 4
    assert b"alpha" in model.last.raw


def test_claude_through_litellm_is_cached_and_keeps_its_thinking(yabby, model):
    choose(yabby, MODEL, protocol="litellm")
    usage = {"input_tokens": 9, "output_tokens": 1}
    first = message(THOUGHT, text("Looking."), use("Glob", '{"pattern": "*"}'), usage=usage)
    model.will(first)
    assert yabby.cli("run", "Go").stdout == "Done.\n"
    assert [request.breakpoints for request in model.requests] == [2, 2]
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "sig-a"}
    assert model.last.messages[1]["content"][0] == thought
    assert model.last.body["thinking"]["type"] == "adaptive"


HOSTS_LOOKED_UP = """
import asyncio, socket, sys
hosts = set()
look_up = socket.getaddrinfo
socket.getaddrinfo = lambda host, *rest, **named: hosts.add(host) or look_up(host, *rest, **named)
from assistant.core.messages import Message, ModelRequest, Text
from assistant.providers.endpoint import Endpoint
from assistant.providers.litellm_api import Adapter

request = ModelRequest(sys.argv[2], "", [Message("user", [Text("Hi")])])
adapter = Adapter(Endpoint("anthropic", "litellm", sys.argv[1], "dummy-key", effort="low"))
print(asyncio.run(adapter.stream(request, lambda delta: None)).text, *hosts - {"127.0.0.1"})
"""


def test_litellm_contacts_no_other_host(model):
    command = [sys.executable, "-c", HOSTS_LOOKED_UP, model.url, MODEL]
    assert subprocess.check_output(command, text=True) == "Done.\n"


LIGHT = """
import sys
import assistant.providers.openai_api, assistant.providers.gemini_api
print(*{"openai", "litellm", "anthropic", "pydantic"} & set(sys.modules))
"""


def test_the_usual_providers_load_no_sdk():
    assert "litellm" not in {known.protocol for known in (KNOWN | DIRECT).values()}
    assert subprocess.check_output([sys.executable, "-c", LIGHT], text=True) == "\n"
