"""Replies, errors and demands as different servers word them."""

import json
import random
import re

import pytest

from assistant.core import events as e
from assistant.core import messages
from assistant.core.messages import ModelRequest, Text, ToolSpec
from assistant.providers import failures, repair
from assistant.providers.dialects import reasoning, schemas
from assistant.providers.endpoint import Endpoint
from tests.harness import MODEL, calls, says, sse
from tests.providers.test_providers import call_piece, chunks, notices, quick_retries
from tests.standin import Reply
from tests.wires import gemini

pytestmark = pytest.mark.slow

__all__ = ["quick_retries"]


@pytest.fixture(autouse=True)
def local_model(yabby):
    yabby.configure(model="local/any")


def letter_by_letter(text):
    return chunks(*({"content": letter} for letter in text))


async def watch_text(yabby):
    pieces = []

    def note(session, event, seq):
        if isinstance(event, e.TextDelta):
            pieces.append(event.text)

    runtime = yabby.runtime or await yabby.start()
    runtime.subscribe(note)
    return pieces


def raw(*events, content_type="text/event-stream"):
    return Reply(events=events, headers={"Content-Type": content_type})


HELLO = json.dumps({"choices": [{"delta": {"content": "Hello"}}]})
WHOLE = json.dumps({"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}]})
THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}


@pytest.mark.parametrize(
    "reply",
    [
        chunks({"content": [THINKING]}, {"content": [{"type": "text", "text": "Hello"}]}),
        chunks({"reasoning": "Hm."}, {"content": "</think>\n\nHello"}),
        chunks({"content": "Hello"}, finish="eos_token"),
        raw(f"data: {HELLO}\n\n", "data: [DONE]\n\n"),
        raw(": wait\n\n", f"data:{HELLO}\r\n\r\n", "data: [DONE]\n\n", content_type="text/plain"),
        raw(WHOLE, content_type="application/json"),
        letter_by_letter("They typed ` and hi.\n</think>\n\nHello"),
        letter_by_letter("They greet me.</think>Hello"),
        letter_by_letter("\n<thought>Hm.</thought>Hello"),
        letter_by_letter("[THINK]Hm.[/THINK]Hello"),
        letter_by_letter("◁think▷Hm.◁/think▷Hello"),
        letter_by_letter("<|channel>thought\nHm.<channel|>Hello"),
        letter_by_letter(
            "<|channel|>analysis<|message|>Hm.<|end|>"
            "<|start|>assistant<|channel|>final<|message|>Hello"
        ),
    ],
    ids=range(13),
)
async def test_the_answer_alone_is_given(yabby, model, reply):
    model.will(reply)
    assert (await yabby.say("Hi")).text == "Hello"
    assert len(model.requests) == 1


async def test_a_model_that_never_opens_its_reasoning_is_remembered(yabby, model):
    model.will(*[letter_by_letter("Hm.</think>Hello")] * 2, says("No reasoning this time."))
    await yabby.say("Hi")
    streamed = await watch_text(yabby)
    await yabby.say("Hi")
    assert "".join(streamed) == "Hello"
    assert (await yabby.say("Hi")).text == "No reasoning this time."


@pytest.mark.parametrize(
    "failed",
    [
        chunks({"content": "Half a"}, finish="error"),
        chunks({"content": "Half a"}, finish="insufficient_system_resource"),
        sse({"choices": [{"finish_reason": "stop", "native_finish_reason": "MALFORMED_RESPONSE"}]}),
        sse({"choices": [{"delta": {}, "error": {"code": 502, "message": "Upstream gone"}}]}),
        raw("data: [DONE]\n\n"),
        raw('data: {"choices": [{"delta": {"content": "Half"}, "finish_reason": "null"}]}\n\n'),
    ],
    ids=range(6),
)
async def test_a_reply_that_ends_in_a_failure_is_tried_again(yabby, model, failed):
    model.will(failed)
    assert (await yabby.say("Hi")).text == "Done."
    assert "Retry 1" in notices(yabby)[0]


ARGUMENTS = '{"file_path": "a.txt", "content": "10"}'
CALL = f'{{"name": "Write", "arguments": {ARGUMENTS}}}'
QWEN = (
    "<tool_call>\n<function=Write>\n<parameter=file_path>\na.txt\n</parameter>\n"
    "<parameter=content>\n10\n</parameter>\n</function>\n</tool_call>"
)
WRITTEN = {
    "qwen": QWEN,
    "minimax": '<minimax:tool_call>\n<invoke name="Write">\n<parameter name="file_path">a.txt'
    '</parameter>\n<parameter name="content">10</parameter>\n</invoke>\n</minimax:tool_call>',
    "dsml": '<｜DSML｜tool_calls><｜DSML｜invoke name="Write"><｜DSML｜parameter name="file_path" '
    'string="true">a.txt</｜DSML｜parameter><｜DSML｜parameter name="content" string="true">10'
    "</｜DSML｜parameter></｜DSML｜invoke></｜DSML｜tool_calls>",
    "glm": "<tool_call>Write\n<arg_key>file_path</arg_key>\n<arg_value>a.txt</arg_value>\n"
    "<arg_key>content</arg_key>\n<arg_value>10</arg_value>\n</tool_call>",
    "hermes": f"<tool_call>\n{CALL}\n</tool_call>",
    "llama": f"<function=Write>{ARGUMENTS}</function>",
    "mistral": f"[TOOL_CALLS]Write[ARGS]{ARGUMENTS}",
    "mistral list": f"[TOOL_CALLS][{CALL}]",
    "kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.Write:0"
    f"<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    "deepseek": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>Write\n"
    f"```json\n{ARGUMENTS}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "harmony": f"<|channel|>commentary to=functions.Write json<|message|>{ARGUMENTS}<|call|>",
    "gemma": '<|tool_call>call:Write{content:<|"|>10<|"|>,file_path:<|"|>a.txt<|"|>}<tool_call|>',
    "qwen coder": f"<tools>\n{CALL}\n</tools>",
    "lm studio": f"[TOOL_REQUEST]{CALL}[END_TOOL_REQUEST]",
    "json": CALL,
    "fenced": f"```json\n{CALL}\n```",
}


@pytest.mark.parametrize("form", WRITTEN)
async def test_a_call_written_after_a_sentence_runs(yabby, model, form):
    model.will(letter_by_letter(f"I will write it.\n\n{WRITTEN[form]}"))
    streamed = await watch_text(yabby)
    assert (await yabby.say("Go")).text == "Done."
    assert "".join(streamed) == "I will write it.\n\nDone."
    assert (yabby.workspace / "a.txt").read_text() == "10"
    assert model.last.messages[-2]["content"] == "I will write it."


@pytest.mark.parametrize(
    "text",
    [
        QWEN + QWEN.replace("a.txt", "b.txt"),
        f"{CALL}\n{CALL.replace('a.txt', 'b.txt')}",
        '[Write(file_path="a.txt", content="10"), Write(file_path="b.txt", content="10")]',
    ],
    ids=range(3),
)
async def test_several_written_calls_all_run(yabby, model, text):
    model.will(says(text))
    await yabby.say("Go")
    assert [(yabby.workspace / name).read_text() for name in ("a.txt", "b.txt")] == ["10", "10"]


@pytest.mark.parametrize(
    "text", [QWEN[:-40], f"<tool_call>{CALL[:-5]}", '<invoke name="Write">'], ids=range(3)
)
async def test_a_written_call_that_is_not_whole_fails_in_the_open(yabby, model, text):
    model.will(says(text))
    assert (await yabby.say("Go")).text == "Done."
    assert yabby.events(e.ToolFinished)[0].result.is_error
    assert not (yabby.workspace / "a.txt").exists()


@pytest.mark.parametrize(
    "text",
    [
        "The `</think>` tag ends it.",
        "The tag </think> ends the reasoning.",
        "It writes <think>Hm.</think> first.",
        f"Qwen writes:\n```\n{QWEN}\n```",
        f"For example:\n{CALL}",
        f"{CALL} is what I would send.",
        'The record: {"name": "Ada", "arguments": {}}',
        "A line\u2028with a separator in it.",
    ],
    ids=range(8),
)
async def test_an_answer_that_only_shows_markup_is_left_whole(yabby, model, text):
    chunk = {"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]}
    model.will(raw(f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n"))
    streamed = await watch_text(yabby)
    assert (await yabby.say("Go")).text == text
    assert "".join(streamed) == text


async def test_brackets_and_code_that_begin_no_call_stream_at_once(yabby, model):
    pieces = ["If a < b, see [1].", '\n```json\n{"name": "Ada"}', "\n```\nThat is all."]
    model.will(chunks(*({"content": piece} for piece in pieces)))
    streamed = await watch_text(yabby)
    await yabby.say("Go")
    assert streamed == pieces


@pytest.mark.parametrize(
    ("reply", "runs"),
    [
        (chunks({"reasoning_content": f"I must write it.\n{QWEN}"}), True),
        (chunks({"content": f"<think>I must write it.\n{WRITTEN['hermes']}"}), True),
        (chunks({"reasoning_content": f"I could send {QWEN} but I will not."}), False),
        (chunks({"reasoning_content": QWEN}, {"content": "Shall I?"}), False),
        (chunks({"reasoning_content": QWEN}, finish="length"), False),
    ],
    ids=range(5),
)
async def test_a_call_runs_from_the_reasoning_only_if_it_ends_the_reply(yabby, model, reply, runs):
    model.will(reply)
    await yabby.say("Go")
    assert (yabby.workspace / "a.txt").exists() == runs


async def test_whole_calls_with_no_id_or_index_stay_apart(yabby, model):
    both = [ARGUMENTS, ARGUMENTS.replace("a.txt", "b.txt")]
    model.will(chunks(*(call_piece("Write", arguments, "") for arguments in both)))
    await yabby.say("Go")
    assert [(yabby.workspace / name).read_text() for name in ("a.txt", "b.txt")] == ["10", "10"]


@pytest.mark.parametrize(
    "ends",
    [
        [{"finish_reason": "null"}, {"finish_reason": "length"}],
        [{"finish_reason": "stop", "native_finish_reason": "MAX_TOKENS"}],
    ],
    ids=range(2),
)
async def test_a_length_limit_is_not_hidden_by_another_reason(yabby, model, ends):
    model.will(sse(*({"choices": [{"delta": {"content": "Half"}, **end}]} for end in ends)))
    await yabby.say("Go")
    assert "length limit" in notices(yabby)[0]


@pytest.mark.parametrize("form", ["qwen", "fenced"])
@pytest.mark.parametrize("opening", ["It says:\n", ""])
async def test_a_call_quoted_from_a_file_does_not_run(yabby, model, form, opening):
    yabby.write("letter.txt", WRITTEN[form])
    model.will(calls("Read", file_path="letter.txt"), says(opening + WRITTEN[form]))
    assert WRITTEN[form] in (await yabby.say("What does the letter say?")).text
    assert not (yabby.workspace / "a.txt").exists()


@pytest.mark.parametrize(
    "pieces",
    [
        [call_piece("Write", ARGUMENTS[:9], "x"), call_piece("", ARGUMENTS[9:], "y")],
        [call_piece("Write", ARGUMENTS), call_piece("", "", "")],
        [call_piece("Write", "{}"), call_piece(None, ARGUMENTS, None)],
        [call_piece("Write", json.dumps(ARGUMENTS))],
        [{"function_call": {"name": "Write", "arguments": ARGUMENTS}}],
        [call_piece("Write<|channel|>commentary", ARGUMENTS)],
        [call_piece("functions.Write:0", ARGUMENTS)],
    ],
    ids=range(7),
)
async def test_the_pieces_of_a_call_make_one_call(yabby, model, pieces):
    model.will(chunks(*pieces))
    await yabby.say("Go")
    assert [event.result.is_error for event in yabby.events(e.ToolFinished)] == [False]


def lacks_reasoning(request):
    return any(m.get("tool_calls") and not m.get("reasoning_content") for m in request.messages)


@pytest.mark.parametrize(
    ("objects", "said"),
    [
        (lacks_reasoning, "The `reasoning_content` in the thinking mode must be passed back."),
        (lacks_reasoning, "Missing `reasoning_content` field in the assistant message at index 2"),
        (lambda r: "stream_options" in r.body, "Unknown parameter: 'stream_options'."),
        (lambda r: "reasoning_effort" in r.body, "Model does not support reasoningEffort."),
        (lambda r: "max_tokens" in r.body, "Use 'max_completion_tokens' instead of 'max_tokens'."),
        (lambda r: r.system, "System role not supported"),
        (lambda r: b'"content":null' in r.raw, "messages.2.content: must be a string"),
        (lambda r: b"thought_signature" not in r.raw, "Call is missing a thought_signature."),
        (lambda r: "stream" in r.body, "Cannot use tools with stream"),
    ],
    ids=range(9),
)
async def test_a_fallback_gets_the_request_in_the_form_it_asks_for(yabby, model, objects, said):
    yabby.config["providers"]["local"] |= {"effort": "max", "max_output": 900}
    yabby.configure(model=MODEL, fallback_models=["local/any"])
    model.will(calls("Glob", pattern="*"), Reply("no", status=401))
    replies = [says("Backup."), calls("Glob", pattern="?")]
    model.otherwise = lambda r: Reply(said, status=400) if objects(r) else replies.pop()
    assert (await yabby.say("Go")).text == "Backup."
    assert [request.reply.status for request in model.requests[-3:]] == [400, 200, 200]


async def test_a_change_that_did_not_help_is_not_kept(yabby, model):
    refusal = Reply("Bad request, in: stream_options", status=400)
    model.otherwise = lambda request: refusal
    await yabby.say("Go")
    model.otherwise = lambda request: says("Fine.")
    await yabby.say("Again")
    assert "stream_options" in model.last.body


SERVER = Endpoint("any", "openai", None, None)
ERRORS = [
    ("too_long", 400, "Invalid request: Your request exceeded model token limit: 262144"),
    ("too_long", 400, "The input token count (1200000) exceeds the maximum number of tokens"),
    ("too_long", 400, "This model's maximum prompt length is 131072 but the request has 140000"),
    ("too_long", 400, "tokens in request more than max tokens allowed"),
    ("too_long", 400, "Range of input length should be [1, 129024]"),
    ("too_long", 500, "the request exceeds the available context size"),
    ("too_long", 400, "The input (400013 tokens) is longer than the model's context length"),
    ("too_long", 400, "Input length 131393 exceeds the maximum allowed input length of 131040"),
    ("too_long", 400, "prompt token count of 140000 exceeds the limit of 128000"),
    ("too_long", 400, "Input is too long for requested model."),
    ("too_long", 400, "total tokens exceeds the model's max of 4096"),
    ("too_long", 429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000"),
    ("transient", 429, "Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000"),
    ("transient", 429, "Quota exceeded for metric: free_tier_requests, limit: 20, model: any"),
    ("balance", 429, "Quota exceeded for metric: free_tier_requests, limit: 0, model: any"),
    ("refused", 400, "User location is not supported for the API use."),
    ("rejected", 400, "Invalid 'tools': array too long. Expected maximum length 128"),
    ("filtered", 400, "The prompt triggered Azure OpenAI's content management policy."),
    ("filtered", 400, "Content Exists Risk"),
    ("filtered", 400, "Input data may contain inappropriate content."),
    ("filtered", 403, "The model requires moderation. Your input was flagged for violence."),
    ("no_tools", 400, "registry.ollama.ai/library/gemma:2b does not support tools"),
    ("no_tools", 404, "No endpoints found that support tool use."),
    ("no_tools", 500, "tools param requires --jinja flag"),
    ("balance", 400, "Your credit balance is too low to access the Anthropic API."),
    ("balance", 402, "This request requires more credits, or fewer max_tokens."),
    ("workspace_id", 400, "anthropic-workspace-id is required"),
    ("setup", 400, "API key not valid. Please pass a valid API key."),
    ("setup", 403, "The request signature we calculated does not match."),
    ("setup", 404, "model 'llama3.2-vision' not found"),
    ("image", 404, "No endpoints found that support image input"),
    ("transient", 429, "Too many tokens, please wait before trying again."),
    ("transient", 400, "Failed to call a function. Please adjust your prompt."),
    ("rejected", 400, "messages.3: something new"),
]


@pytest.mark.parametrize(("kind", "status", "said"), ERRORS, ids=range(len(ERRORS)))
def test_an_error_is_understood_in_any_wrapper(kind, status, said):
    plain = {"error": {"message": said, "type": "api_error"}}
    relayed = {"error": {"message": "Provider error", "metadata": {"raw": json.dumps(plain)}}}
    quoted = f"litellm.BadRequestError: VertexAIException - {json.dumps(plain, indent=1).encode()}"
    for body in (plain, [plain], relayed, quoted, said, {"detail": said}, {"error": said}):
        error = failures.refusal(SERVER, "any/model", status, body, {})
        assert error.kind == kind
        assert said.rstrip(".") in str(error)
        assert "{" not in str(error)


@pytest.mark.parametrize(
    ("said", "seconds"),
    [
        ("Please try again in 1m2.5s.", 62.5),
        ("Try again in 250ms", 0.25),
        ("retry after 8 seconds", 8),
        ("Request was throttled. Expected available in 8 seconds.", 8),
    ],
)
def test_a_wait_is_read_from_the_message(said, seconds):
    assert failures.refusal(SERVER, "any/model", 429, {"message": said}, {}).retry_after == seconds


def test_a_schema_from_a_generator_becomes_one_that_gemini_takes():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}, "n": {"const": 1}}}
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$defs": {"Node": node},
        "properties": {"$ref": {"type": "array"}, "top": {"$ref": "#/$defs/Node", "title": "Top"}},
        "anyOf": [{"properties": {"lost": {"$ref": "other.json"}}}],
        "required": ["top", "absent"],
    }
    assert any(gemini.schema_faults(schema, subset=False))
    result = schemas.portable(schema)
    assert not any(gemini.schema_faults(result, subset=False))
    assert (list(result["properties"]), result["required"]) == (["lost", "$ref", "top"], ["top"])
    assert result["properties"]["top"]["properties"] == {
        "next": {"type": "object"},
        "n": {"enum": [1]},
    }


def test_any_jumble_of_markup_gives_a_reply_that_can_be_sent_back():
    texts = [*WRITTEN.values(), *reasoning.MARKS, *reasoning.MARKS.values(), "[Write(a=", "1e999"]
    pieces = [piece for text in texts for piece in re.split(r"(?<=[>\]:\n])", text)]
    odd = {"properties": {"content": {"type": None, "anyOf": [True]}, "file_path": True}}
    request = ModelRequest("local/any", "", [], [ToolSpec("Write", "", odd)])
    chance = random.Random(1)
    for _ in range(2000):
        splitter = reasoning.Splitter(lambda delta: None, chance.choice([None, "</think>"]))
        start = chance.randrange(len(pieces))
        for piece in [*pieces[start : start + 9], *chance.choices(pieces, k=3)]:
            splitter.write(piece)
        reply = repair.tidy(messages.Reply([Text(splitter.finish()[1])]), request)
        for call in reply.calls:
            assert re.fullmatch(r"[\w-]+", call.name)
            assert json.loads(messages.encode(call.input)) == call.input


def test_vertex_takes_a_parameter_without_a_type_as_text():
    from assistant.providers.litellm_api import _with_types

    from litellm.llms.vertex_ai.common_utils import _build_vertex_schema  # isort: skip

    tool = {"function": {"parameters": {"type": "object", "properties": {"at": {}}}}}
    sent = _build_vertex_schema(_with_types(tool)["function"]["parameters"])
    assert sent["properties"] == {"at": {"type": "string"}}
