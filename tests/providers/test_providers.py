import io
import json
import random
import socket
import subprocess
import sys

import pytest
from PIL import Image

from assistant.core import events as e
from assistant.runtime import retry
from tests.harness import MODEL, calls, says, sse
from tests.standin import Call, Reply, blocks_of

pytestmark = pytest.mark.slow

BOTH = pytest.mark.parametrize("name", [MODEL, "local/any"])


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(retry, "PAUSES", (0, 0, 0))


def chunks(*deltas, finish="stop", **last):
    ending = [{"choices": [{"delta": {}, "finish_reason": finish}], **last}] if finish else []
    return sse(*({"choices": [{"delta": delta}]} for delta in deltas), *ending)


def call_piece(name, arguments, id="call_0"):
    return {
        "tool_calls": [{"index": 0, "id": id, "function": {"name": name, "arguments": arguments}}]
    }


def message(*blocks, stop="end_turn", usage=None, whole=True):
    """An Anthropic stream of (start, delta, ...) blocks."""
    events = [{"type": "message_start", "message": {"usage": usage or {"input_tokens": 9}}}]
    for index, (start, *deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}})
    return sse(*events, *[{"type": "message_stop"}] * whole)


def text(words):
    return {"type": "text", "text": ""}, {"type": "text_delta", "text": words}


def use(name, arguments):
    start = {"type": "tool_use", "id": "toolu_1", "name": name, "input": {}}
    return start, {"type": "input_json_delta", "partial_json": arguments}


THOUGHT = (
    {"type": "thinking", "thinking": ""},
    {"type": "thinking_delta", "thinking": "Hm."},
    {"type": "signature_delta", "signature": "sig-a"},
)


def notices(yabby):
    return [notice.text for notice in yabby.events(e.Notice)]


async def test_thinking_goes_back_unaltered_after_a_restart(yabby, model):
    model.will(message(THOUGHT, text("One.")))
    await yabby.say("First")
    await yabby.restart()
    await yabby.say("Second")
    sent = {"type": "thinking", "thinking": "Hm.", "signature": "sig-a"}
    assert model.last.messages[1]["content"][0] == sent


@pytest.mark.parametrize("other", ["anthropic/claude-opus-5-6", "local/any"])
async def test_a_change_of_model_leaves_signed_thinking_out(yabby, model, other):
    model.will(message(THOUGHT, use("Glob", '{"pattern": "*"}')))
    await yabby.say("First")
    await yabby.say(f"/model {other}")
    assert (await yabby.say("Second")).status == "done"
    assert b"sig-a" not in model.last.raw
    assert b"First" in model.last.raw


async def test_a_refused_signature_is_tried_once_without(yabby, model):
    refusal = Reply("thinking block is bound to a different conversation", status=400)
    model.will(message(THOUGHT, text("One.")))
    model.otherwise = lambda request: refusal if b"sig-a" in request.raw else says("Fine.")
    await yabby.say("First")
    assert (await yabby.say("Second")).text == "Fine."
    await yabby.say("Third")
    assert [b"sig-a" in request.raw for request in model.requests] == [False, True, False, False]


async def test_empty_reasoning_content_goes_back_after_a_restart(yabby, model):
    yabby.configure(model="local/any")
    model.will(chunks({"reasoning_content": ""}, call_piece("Glob", '{"pattern": "*"}')))
    await yabby.say("First")
    await yabby.restart()
    await yabby.say("Second")
    for request in model.requests[1:]:
        assert request.messages[2]["reasoning_content"] == ""


@pytest.fixture
def photo(tmp_path):
    noise = Image.frombytes("RGB", (1800, 1200), random.Random(1).randbytes(1800 * 1200 * 3))
    noise.save(file := tmp_path / "photo.png", compress_level=1)
    assert file.stat().st_size > 6_000_000
    return str(file)


async def test_a_large_photo_is_shrunk(yabby, model, photo):
    await yabby.say("Look", files=[photo])
    [image] = [b for b in model.last.messages[0]["content"] if b["type"] == "image"]
    assert len(image["source"]["data"]) < 2_000_000


@BOTH
async def test_a_refused_photo_is_never_sent_again(yabby, model, name):
    yabby.configure(model=name)
    Image.new("RGB", (9, 9)).save(data := io.BytesIO(), "png")
    refusal = Reply("image exceeds 5 MB maximum", status=400)
    model.otherwise = lambda request: refusal if b"base64" in request.raw else says("Fine.")
    await yabby.say("Look", files=[str(yabby.write("a.png", data.getvalue()))])
    await yabby.restart()
    assert (await yabby.say("Plain text")).text == "Fine."
    assert [b"base64" in request.raw for request in model.requests] == [True, False, False]
    assert "image exceeds" in notices(yabby)[0]


WRITE = '{"file_path": "a.txt", "content": "hi"}'


@pytest.mark.parametrize("protocol", ["anthropic", "openai"])
@pytest.mark.parametrize(
    ("name", "arguments", "runs"),
    [
        ("Write", WRITE[:-1], False),
        ("Write", WRITE * 2, True),
        ("Write", WRITE + WRITE.replace("hi", "ho"), False),
        ("Write", "[" * 5000, False),
        ("Write", '["a.txt"]', False),
        ("WriteWrite", WRITE, True),
        ("", WRITE, False),
        ("no such tool!", WRITE, False),
    ],
    ids=range(8),
)
async def test_a_call_is_mended_only_if_it_has_one_reading(
    yabby, model, protocol, name, arguments, runs
):
    if protocol == "openai":
        yabby.configure(model="local/any")
    model.will(
        chunks(call_piece(name, arguments))
        if protocol == "openai"
        else message(use(name, arguments))
    )
    assert (await yabby.say("Go")).status == "done"
    assert (yabby.workspace / "a.txt").exists() == runs
    assert yabby.events(e.ToolFinished)[0].result.is_error != runs
    sent = model.last.messages[-2]
    if protocol == "openai":
        function = sent["tool_calls"][0]["function"]
        assert function["name"] and isinstance(json.loads(function["arguments"]), dict)
    else:
        assert sent["content"][0]["name"] and isinstance(sent["content"][0]["input"], dict)


async def test_a_call_cut_off_at_the_length_limit_never_runs(yabby, model):
    model.will(message(use("Write", WRITE), stop="max_tokens"))
    await yabby.say("Go")
    assert "cut off" in model.results[0]
    assert not (yabby.workspace / "a.txt").exists()


async def test_a_call_written_as_text_passes_the_gate(yabby, model, user_home):
    yabby.configure(model="local/any")
    arguments = {"file_path": str(user_home / "out.txt"), "content": "hi"}
    model.will(says(json.dumps({"name": "Write", "arguments": arguments})))
    assert await yabby.say("Go") is None
    assert yabby.approvals[0]["input"] == arguments


async def test_calls_that_share_an_index_or_an_id_stay_apart(yabby, model):
    yabby.configure(model="local/any")
    first, second = ({"file_path": name, "content": "x"} for name in "ab")
    both = chunks(call_piece("Write", first, "x"), call_piece("Write", second, "y"))
    model.will(both, chunks(call_piece("Glob", '{"pattern": "?"}', "x")))
    await yabby.say("Go")
    await yabby.say(f"/model {MODEL}")
    await yabby.say("Again")
    assert model.results[2].split() == ["a", "b"]


async def test_a_long_id_is_replaced_by_one_that_every_api_takes(yabby, model):
    yabby.configure(model="local/any")
    model.will(chunks(call_piece("Glob", '{"pattern": "?"}', f"chatcmpl-tool-{'a' * 32}")))
    await yabby.say("Go")
    [id] = model.last.tool_results
    assert len(id) <= 40


async def test_mistral_gets_its_kind_of_ids_and_order_of_roles(yabby, model):
    model.will(calls("Bash", command="true", sandbox=False))
    await yabby.say("Go")
    await yabby.say("/model local/Devstral-Small")
    assert (await yabby.say("Never mind")).text == "Done."
    roles = [sent["role"] for sent in model.last.messages]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    [id] = model.last.tool_results
    assert (len(id), id.isalnum()) == (9, True)


async def test_odd_usage_figures_do_not_lose_the_reply(yabby, model):
    usage = {"prompt_tokens": 7.0, "completion_tokens": "n/a", "cost": {"total_cost": 0.01}}
    model.will(chunks({"content": "One."}, usage=usage))
    ended = await yabby.say("Go", options={"model": "local/any"})
    assert (ended.text, ended.usage.input) == ("One.", 7)
    model.will(message(text("Two."), usage={"input_tokens": [9], "output_tokens": 10**30}))
    assert (await yabby.say("Go")).text == "Two."


async def test_reasoning_between_split_tags_is_never_shown_as_text(yabby, model):
    yabby.configure(model="local/any")
    model.will(chunks(*({"content": c} for c in ["<th", "ink>sec", "ret</thi", "nk>\nHel", "lo"])))
    seen = []
    (await yabby.start()).subscribe(lambda session, event, seq: seen.append(event))
    assert (await yabby.say("Go")).text == "Hello"
    assert "".join(event.text for event in seen if isinstance(event, e.TextDelta)) == "Hello"


@pytest.mark.parametrize(
    "fault", [Reply("busy", status=503), Reply("late", delay=30)], ids=["503", "silent"]
)
async def test_a_fallback_answers_and_no_tool_runs_again(yabby, model, fault):
    def first(request):  # only the later ones are to time out
        yabby.config["providers"]["anthropic"]["idle_timeout"] = "1s"
        yabby.configure(fallback_models=["local/any"])
        return calls("Bash", command="echo x >> scratch/ran")

    model.will(first)
    model.otherwise = lambda request: fault if request.wire == "anthropic" else says("Backup.")
    assert (await yabby.say("Go")).text == "Backup."
    assert (yabby.workspace / "scratch/ran").read_text() == "x\n"
    assert "Switching to local/any" in notices(yabby)[-1]
    assert len(model.requests) <= 6


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        (MODEL, Reply(calls=[Call("Write", json.loads(WRITE))], cut_after=4)),
        (MODEL, message(use("Write", WRITE), whole=False)),
        (MODEL, sse(OVERLOADED)),
        (MODEL, message((None,), use("Write", WRITE))),
        (MODEL, Reply(events=["event: message_start\ndata: {oops\n\n"])),
        (MODEL, Reply("slow down", status=429, headers={"retry-after": "0"})),
        ("local/any", Reply(calls=[Call("Write", json.loads(WRITE))], cut_after=3)),
        ("local/any", chunks(call_piece("Write", WRITE), finish=None)),
        ("local/any", sse({"error": {"message": "upstream gone"}})),
    ],
    ids=range(9),
)
async def test_a_broken_stream_runs_nothing_and_is_retried_visibly(yabby, model, name, broken):
    yabby.configure(model=name)
    model.will(broken)
    assert (await yabby.say("Go")).text == "Done."
    assert not (yabby.workspace / "a.txt").exists()
    assert "Retry 1" in notices(yabby)[0]


async def test_a_wait_of_hours_is_not_obeyed(yabby, model):
    model.will(Reply("later", status=429, headers={"retry-after": "7200"}))
    assert "429: later" in (await yabby.say("Go")).reason
    assert (await yabby.say("Again")).status == "done"


@BOTH
@pytest.mark.parametrize("reply", [says(""), says(" \n"), says("half \ud83d pair")], ids=range(3))
async def test_an_odd_reply_leaves_the_conversation_usable(yabby, model, name, reply):
    yabby.configure(model=name)
    model.will(reply)
    assert (await yabby.say("NUL \0 and \udc80")).status == "done"
    await yabby.restart()
    assert (await yabby.say("Again")).text == "Done."


async def test_an_oversized_message_is_cut_and_kept_whole(yabby, model):
    await yabby.say("start " + "word " * 400_000 + "end")
    assert len(model.last.raw) < 250_000
    [kept] = (yabby.workspace / ".yabby").rglob("*.txt")
    assert kept.stat().st_size == 2_000_009
    assert kept.name in str(blocks_of(model.last.messages[0]["content"]))


async def test_usage_is_priced_with_the_cache(yabby, model):
    counts = {"input_tokens": 1000, "cache_read_input_tokens": 10_000, "output_tokens": 100}
    model.will(message(text("Hi"), usage=counts | {"cache_creation_input_tokens": 2000}))
    ended = await yabby.say("Go")
    assert ended.usage.cost == pytest.approx(
        (1000 * 2 + 10_000 * 0.1 + 2000 * 2.5 + 100 * 10) / 1e6
    )
    assert (await yabby.call("sessions.list"))[0]["cost"] == pytest.approx(ended.usage.cost)
    assert model.last.breakpoints == 2


@BOTH
@pytest.mark.parametrize(("status", "said"), [(401, "rejected the key"), (404, "does not know")])
async def test_a_wrong_key_or_name_is_said_once_with_the_fix(yabby, model, name, status, said):
    yabby.configure(model=name)
    model.will(Reply("no", status=status))
    reason = (await yabby.say("Go")).reason
    assert said in reason
    assert "config.yaml" in reason
    assert len(model.requests) == 1


async def test_an_unreachable_server_is_named(yabby):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        yabby.configure(providers={"anthropic": {"base_url": url}})
        reason = (await yabby.say("Go")).reason
    assert url in reason
    assert "Is the server running?" in reason


def test_a_missing_key_or_model_exits_2_with_the_fix(yabby):
    yabby.configure(providers={})
    assert "ANTHROPIC_API_KEY=" in yabby.cli("run", "Hi", code=2).stderr
    yabby.home.config.unlink()
    assert "No model is set up" in yabby.cli("run", "Hi", code=2).stderr


async def test_the_usual_variables_work_with_no_file(yabby, model, monkeypatch):
    yabby.home.config.unlink()
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-from-the-environment")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    assert (await yabby.say("Hi")).text == "Done."
    assert model.last.headers["authorization"] == "Bearer sk-from-the-environment"


def test_other_providers_go_through_litellm(yabby, model):
    provider = {"protocol": "litellm", "base_url": f"{model.url}/v1", "api_key": "dummy-key"}
    yabby.configure(model="deepseek/deepseek-chat", providers={"deepseek": provider})
    yabby.write("a.txt", "alpha")
    cut = chunks(call_piece("Write", WRITE), finish=None)
    model.will(cut, Reply("busy", status=503), calls("Read", file_path="a.txt"))
    assert yabby.cli("run", "Go").stdout == "Done.\n"
    assert "alpha" in model.results[0]


OWN_USE_OF_THE_SDK = """
import sys
from assistant.providers import lazy
lazy.allowed = sys.argv[2] == "daemon"
import assistant.providers.anthropic_api
if not lazy.allowed:
    import anthropic.lib.threads
import anthropic.resources

client = anthropic.Anthropic(api_key="none", base_url=sys.argv[1])
question = {"model": "any", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
with client.messages.stream(**question) as stream:
    assert isinstance(stream, anthropic.MessageStream)
    answer = stream.get_final_message()
assert isinstance(answer, anthropic.types.Message)
from anthropic import *
print(answer.content[0].text, NotFoundError.__module__, hasattr(anthropic, "nothing"))
"""


@pytest.mark.parametrize("host", ["daemon", "program"])
def test_an_extension_or_a_program_can_use_the_sdk_beside_yabby(model, host):
    command = [sys.executable, "-c", OWN_USE_OF_THE_SDK, model.url, host]
    assert subprocess.check_output(command, text=True) == "Done. anthropic False\n"


def test_a_turn_loads_little_of_the_sdk(yabby, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imports = yabby.cli("run", "Hi").stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "anthropic._base_client" in loaded
    assert not loaded & {"aiohttp", "h2", "litellm"}
    assert sum(name.startswith("anthropic.") for name in loaded) < 100


@pytest.mark.parametrize("url", ["http://127.0.0.1:80v1", "http://[::1", "http://", "box:8080"])
async def test_a_mistyped_address_is_named(yabby, url):
    yabby.configure(model="local/any", providers={"local": {"base_url": url}})
    ended = await yabby.say("Hi")
    assert (ended.exit_code, "base_url of local" in ended.reason) == (2, True)


@BOTH
async def test_a_web_page_in_place_of_the_api_is_said_once(yabby, model, name):
    yabby.configure(model=name)
    model.will(Reply(events=["<html>Chat</html>"], headers={"Content-Type": "text/html"}))
    assert "is a web page" in (await yabby.say("Hi")).reason
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("name", "end", "path"),
    [(MODEL, "/v1/", "/v1/messages"), ("local/any", *["/v1/chat/completions"] * 2)],
)
async def test_an_address_may_be_pasted_with_its_route(yabby, model, name, end, path):
    yabby.configure(model=name, providers={name.split("/")[0]: {"base_url": model.url + end}})
    await yabby.say("Hi")
    assert model.last.path == path


async def test_openrouters_reasoning_goes_back_whole(yabby, model):
    yabby.configure(model="local/any")
    pieces = [{"text": "Let me "}, {"text": "see."}, {"signature": "sig"}]
    kind = {"type": "reasoning.text", "index": 0}
    model.will(chunks(*({"reasoning_details": [kind | p]} for p in pieces), {"content": "Hm."}))
    await yabby.say("Hi")
    await yabby.say("Go on")
    whole = kind | {"text": "Let me see.", "signature": "sig"}
    assert model.last.messages[-2]["reasoning_details"] == [whole]
    await yabby.say("With other tools, in a new epoch", options={"tools": ["Read"]})
    assert b"reasoning_details" not in model.last.raw
    model.will(Reply("Invalid `signature` in `thinking` block", status=400))
    assert (await yabby.say("And now?")).status == "done"
    assert b"reasoning_details" not in model.last.raw


@pytest.mark.parametrize(("protocol", "path"), [("anthropic", ""), ("openai", "/v1")])
async def test_a_protocol_with_no_address_uses_its_makers(
    yabby, model, monkeypatch, protocol, path
):
    monkeypatch.setenv(f"{protocol.upper()}_BASE_URL", model.url + path)
    yabby.configure(model="work/any", providers={"work": {"protocol": protocol, "api_key": "k"}})
    assert (await yabby.say("Hello")).text == "Done."
