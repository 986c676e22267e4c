"""Tool calls that reach us as text, because the server did not parse its model's markup."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from assistant.core.messages import Json, ModelRequest, ToolResult
from assistant.core.patterns import lazy_pattern
from assistant.providers.dialects.reasoning import ends_in_code

MAX_CALLS = 100  # places in one reply that are looked at


class Written(NamedTuple):
    name: str
    arguments: Any


# A reader starts after a form's opening. It gives the calls and where they end.
Reader = Callable[[re.Match[str], ModelRequest], tuple[list[Written], int]]

_NAME = r"(?P<name>[\w.-]{1,64})"
_PREFIX = r"(?:\w{1,20}:|[|｜]{1,2}DSML[|｜]{1,2} ?)?"  # MiniMax's and DeepSeek's tags have one
_GEMMA_PIECE = lazy_pattern(
    r'<\|"\|>(?P<text>.*?)<\|"\|>|"(?:[^"\\]|\\.)*"|(?P<key>[\w-]{1,100})(?=\s*:)', re.DOTALL
)
_DECODER = json.JSONDecoder(strict=False)


def _tags(parameter: str, close: str) -> Reader:
    """For markup with a tag for each argument."""
    one_argument = lazy_pattern(rf"\s*{parameter}", re.DOTALL)
    ending = lazy_pattern(rf"\s*{close}")

    def read(opening: re.Match[str], request: ModelRequest) -> tuple[list[Written], int]:
        text = opening.string
        name = opening["name"]
        position = opening.end()
        arguments = {}
        while found := one_argument.match(text, position):
            value = found["value"].removeprefix("\n").removesuffix("\n")
            arguments[found["key"]] = _typed(value, _schema_of(request, name, found["key"]))
            position = found.end()
        if end := ending.match(text, position):
            return [Written(name, arguments)], end.end()
        return _unreadable(name, opening)

    return read


def _schema_of(request: ModelRequest, name: str, key: str) -> Any:
    tool = next((tool for tool in request.tools if tool.name == name), None)
    return tool.schema.get("properties", {}).get(key) if tool else None


def _typed(value: str, schema: Any) -> Any:
    """Tags hold only text, so the tool's schema says whether `10` is a number."""
    options = [schema, *schema.get("anyOf", [])] if isinstance(schema, dict) else []
    types = [option.get("type") for option in options if isinstance(option, dict)]
    if "string" not in str(types):
        with suppress(ValueError, RecursionError):
            return json.loads(value.lower() if value in ("True", "False") else value)
    return value


def _json_arguments(opening: re.Match[str], request: ModelRequest) -> tuple[list[Written], int]:
    try:
        arguments, end = _DECODER.raw_decode(opening.string, opening.end())
    except (ValueError, RecursionError):
        return _unreadable(opening["name"], opening)
    return [Written(opening["name"], arguments)], end


def _json_calls(opening: re.Match[str], request: ModelRequest) -> tuple[list[Written], int]:
    with suppress(ValueError, RecursionError):
        value, end = _DECODER.raw_decode(opening.string, opening.end())
        if calls := _calls_in(value):
            return calls, end
    name = re.search(rf'"name":\s*"{_NAME}"', opening.string[opening.end() :])
    return _unreadable(name["name"] if name else "", opening)


def _gemma_arguments(opening: re.Match[str], request: ModelRequest) -> tuple[list[Written], int]:
    """JSON, but with bare keys and a token of its own for the quotation mark."""

    def as_json(piece: re.Match[str]) -> str:
        if piece["key"]:
            return json.dumps(piece["key"])
        return piece[0] if piece["text"] is None else json.dumps(piece["text"])

    end = opening.string.find("<tool_call|>", opening.end())
    if end < 0:
        return _unreadable(opening["name"], opening)
    arguments = _GEMMA_PIECE.sub(as_json, opening.string[opening.end() : end])
    return [Written(opening["name"], arguments)], end + len("<tool_call|>")


def _unreadable(name: str, opening: re.Match[str]) -> tuple[list[Written], int]:
    """A call whose arguments are no JSON. It fails, and the model is told so."""
    return [Written(name, "unreadable")], len(opening.string)


def _calls_in(value: Any) -> list[Written]:
    """The calls, if the value holds nothing else."""
    if isinstance(value, dict):
        value = value.get("tool_calls", [value])
    calls = []
    for entry in value if isinstance(value, list) else []:
        if not isinstance(entry, dict):
            return []
        call = entry["function"] if isinstance(entry.get("function"), dict) else entry
        name = call.get("name") or call.get("tool") or call.get("tool_name")
        keys = [key for key in ("arguments", "parameters", "input", "args") if key in call]
        if not isinstance(name, str) or len(keys) != 1 or "description" in call:
            return []
        calls.append(Written(name, call[keys[0]]))
    return calls


# How each family's call opens, and how the rest of it is read.
FORMS: dict[str, Reader] = {
    # Qwen, Nemotron, Seed
    rf"<function={_NAME}>(?=\s*<)": _tags(
        r"<parameter=(?P<key>[^>]+)>(?P<value>.*?)(?:</parameter>|(?=<parameter=|</function>))",
        r"</function>",
    ),
    # MiniMax, DeepSeek, Claude
    rf"<{_PREFIX}invoke name=[\"']?{_NAME}[\"']?>": _tags(
        rf"<{_PREFIX}parameter name=[\"']?(?P<key>[^\"'>]+)[^>]*>"
        rf"(?P<value>.*?)</{_PREFIX}parameter>",
        rf"</{_PREFIX}invoke>",
    ),
    # GLM
    rf"<tool_call>\s*{_NAME}(?=\s*<(?:arg_key|/tool_call)>)": _tags(
        r"<arg_key>(?P<key>[^<]+)</arg_key>\s*<arg_value>(?P<value>.*?)</arg_value>",
        r"</tool_call>",
    ),
    # Hermes, Granite, Llama, Mistral
    r"(?i:<\|?(?:tool_?calls?|function_calls?|python_tag)\|?>|\[TOOL_CALLS\])\s*(?=[{\[])": (
        _json_calls
    ),
    r'<tools>\s*(?=\{\s*"name":\s*"[^"]*",\s*"arguments")': _json_calls,  # Qwen2.5-Coder
    r"\[TOOL_REQUEST\]\s*(?=\{)": _json_calls,  # LM Studio
    rf"<\|tool_call>call:{_NAME}(?=\{{)": _gemma_arguments,
    rf"<function={_NAME}>\s*(?=\{{)": _json_arguments,  # Llama
    rf"\[TOOL_CALLS\]{_NAME}(?:\[ARGS\])?(?=\{{)": _json_arguments,  # Mistral
    # Kimi
    rf"<\|tool_call_begin\|>\s*(?:functions\.)?{_NAME}:\d+\s*<\|tool_call_argument_begin\|>\s*": (
        _json_arguments
    ),
    # DeepSeek before its XML
    rf"<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?{_NAME}(?:<｜tool▁sep｜>|\s*```json)\s*": (
        _json_arguments
    ),
    # gpt-oss
    rf"<\|channel\|>\w+ to=functions\.{_NAME}.{{0,40}}?<\|message\|>": _json_arguments,
}
_OPENINGS = [(lazy_pattern(opening), reader) for opening, reader in FORMS.items()]
_WRAPPER = lazy_pattern(
    rf"(?:```(?=<｜tool▁call▁end))?<[/|｜]?{_PREFIX}(?:tool|function)[_▁]?calls?[\w▁]*[|｜]?>"
    r"|</tools>|\[END_TOOL_REQUEST\]"
    r"|</function>|<\|(?:call|eom_id|eot_id)\|>|<\|start\|>assistant",
    re.IGNORECASE,
)
_BARE_START = lazy_pattern(r"(?:```\w*\s*)?(?=(?:\[\s*)?\{\s*\")")
_BETWEEN = lazy_pattern(r"\s*(?:```\w*\s*)*[,;]?\s*")
_SHOWING = lazy_pattern(
    r"(?i)example|e\.g\.|looks? like|would (be|send|write|call|use)|for instance"
)
# These always call tools properly, so JSON in their prose is there to be read.
_NATIVE = lazy_pattern(r"(?i)[/.](?:claude-|gpt-\d|gemini-)")


def find(text: str, request: ModelRequest) -> tuple[str, list[Written]]:
    """The text without its calls, and the calls. One that is only shown or quoted is left alone."""
    if not request.tools:
        return text, []
    for read in (_in_markup, _as_json, _as_python):
        prose, calls = read(text, request)
        if calls and not _is_quoted(text, prose, request):
            return prose, calls
    return text, []


def ending(thought: str, request: ModelRequest) -> list[Written]:
    """The calls with which reasoning ends. Qwen may make them without closing its reasoning."""
    for _, start in zip(range(MAX_CALLS), re.finditer("<tool_call>", thought), strict=False):
        if not ends_in_code(thought[: start.start()]):
            prose, calls = find(thought[start.start() :], request)
            if calls and not prose and thought.rstrip().endswith("</tool_call>"):
                return calls
    return []


def _in_markup(text: str, request: ModelRequest) -> tuple[str, list[Written]]:
    if (whole := re.fullmatch(r"\s*```\w*\s*(<.*>)\s*```\s*", text, re.DOTALL)) is not None:
        text = whole[1]
    openings = [(found, read) for opening, read in _OPENINGS for found in opening.finditer(text)]
    openings.sort(key=lambda pair: pair[0].start())
    calls: list[Written] = []
    prose = ""
    position = 0
    for opening, read in openings[:MAX_CALLS]:
        before = prose + text[position : opening.start()]
        if opening.start() >= position and not ends_in_code(_WRAPPER.sub("", before)):
            found, position = read(opening, request)
            calls += found
            prose = before
    return _WRAPPER.sub("", prose + text[position:]).strip(), calls


def _as_json(text: str, request: ModelRequest) -> tuple[str, list[Written]]:
    """JSON with no markup counts only if it ends the reply and names tools that are on offer."""
    names = {tool.name for tool in request.tools}
    for _, start in zip(range(MAX_CALLS), _BARE_START.finditer(text), strict=False):
        prose = text[: start.start()].strip()
        if prose and (_NATIVE.search(request.model) or _SHOWING.search(prose[-200:])):
            break
        with suppress(ValueError, RecursionError):
            groups = [_calls_in(value) for value in _values(text, start.end())]
            calls = [call for group in groups for call in group]
            if all(groups) and all(call.name in names for call in calls):
                return prose, calls
    return text, []


def _values(text: str, position: int) -> Iterator[Any]:
    """JSON values up to the end of the text. Raises ValueError if anything else is there."""
    while position < len(text):
        value, position = _DECODER.raw_decode(text, position)
        yield value
        if gap := _BETWEEN.match(text, position):
            position = gap.end()


def _as_python(text: str, request: ModelRequest) -> tuple[str, list[Written]]:
    """Llama and LFM write `[Read(file_path="a")]` as their whole answer."""
    source = _WRAPPER.sub("", text).strip()
    names = {tool.name for tool in request.tools}
    if not re.match(r"\[\w+\(", source):
        return text, []
    calls = []
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        for node in getattr(ast.parse(source, mode="eval").body, "elts", []):
            if not isinstance(node, ast.Call) or node.args or ast.unparse(node.func) not in names:
                return text, []
            arguments: Json = {str(k.arg): ast.literal_eval(k.value) for k in node.keywords}
            calls.append(Written(ast.unparse(node.func), json.dumps(arguments)))
        return "", calls
    return text, []


def _is_quoted(text: str, prose: str, request: ModelRequest) -> bool:
    """Whether the call was copied from something that the model was given, such as a file."""
    for line in prose.splitlines():
        text = text.replace(line, "", 1)
    lines = [line.strip() for line in text.splitlines() if not line.strip().startswith("```")]
    given = ""
    for message in request.messages:
        if message.role == "user":
            given += message.text if prose else ""  # the owner may dictate a call
            given += "".join(b.text for b in message.blocks if isinstance(b, ToolResult))
    return all(line in given for line in lines)
