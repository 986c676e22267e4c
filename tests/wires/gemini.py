"""Gemini's generateContent, after its REST reference and its guide to thought signatures."""

import json
import re
from base64 import b64encode

from tests.wires import halves

FIELDS = {
    "request": "contents systemInstruction tools toolConfig safetySettings generationConfig",
    "content": "role parts",
    "part": "text inlineData functionCall functionResponse thought thoughtSignature",
    "inlineData": "mimeType data",
    "functionCall": "id name args",
    "functionResponse": "id name response parts",
    "generationConfig": "maxOutputTokens thinkingConfig temperature topP topK stopSequences "
    "responseMimeType responseJsonSchema",
    "thinkingConfig": "includeThoughts thinkingBudget thinkingLevel",
    "declaration": "name description parameters parametersJsonSchema",
    "parameters": "type format title description nullable enum items minItems maxItems properties "
    "required minimum maximum minLength maxLength pattern anyOf default",
}
NO_SIGNATURE = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
STATUSES = {
    400: "INVALID_ARGUMENT",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


def _camel(value):
    """The API takes each of its own field names in snake case too."""
    if isinstance(value, list):
        return [_camel(item) for item in value]
    if not isinstance(value, dict):
        return value
    result = {}
    for key, inner in value.items():
        name = re.sub(r"_(.)", lambda found: found[1].upper(), key)
        free_form = name in ("args", "response", "parameters") or name.endswith("JsonSchema")
        result[name] = inner if free_form else _camel(inner)
    return result


def messages(body):
    return _camel(body.get("contents") or [])


def tools(body):
    return [one for tool in _camel(body.get("tools") or []) for one in tool["functionDeclarations"]]


def system(body):
    parts = _camel(body).get("systemInstruction", {}).get("parts", [])
    return "".join(part["text"] for part in parts)


def tool_results(body):
    """By id, or by position where the calls have none."""
    results = [result for content in messages(body) for result in _of(content, "functionResponse")]
    return {
        result.get("id", str(index)): "".join(map(str, result["response"].values()))
        for index, result in enumerate(results)
    }


def _of(content, kind):
    return [part[kind] for part in content["parts"] if kind in part]


def _model(request):
    return re.search(r"/models/([^:]+):", request.path)[1]


def _sign(model, subject):
    return b64encode(f"{model} {subject}".encode()).decode()


def _unknown(kind, value):
    extra = set(value) - set(FIELDS[kind].split())
    return extra and f'Invalid JSON payload received. Unknown name "{min(extra)}" at {kind}.'


def fault(request):
    return next(filter(None, _faults(request)), None)


def _faults(request):
    body = _camel(request.body)
    model = _model(request)
    if "x-goog-api-key" not in request.headers and "key=" not in request.path:
        yield "API key not valid. Please pass a valid API key."
    if ":stream" in request.path and "alt=sse" not in request.path:
        yield "Without alt=sse the stream is one JSON array, which this stand-in does not send."
    yield _unknown("request", body)
    config = body.get("generationConfig", {})
    yield _unknown("generationConfig", config)
    if "responseJsonSchema" in config and config.get("responseMimeType") != "application/json":
        yield "Response_schema with a response mime type 'text/plain' is unsupported."
    if "responseMimeType" in config and tools(body) and model.startswith("gemini-2"):
        yield "Function calling with a response mime type: 'application/json' is unsupported"
    thinking = config.get("thinkingConfig", {})
    yield _unknown("thinkingConfig", thinking)
    if "thinkingLevel" in thinking and model.startswith("gemini-2"):
        yield "Thinking level is not supported for this model."
    if thinking.get("thinkingLevel", "low").lower() not in ("minimal", "low", "medium", "high"):
        yield "Invalid value at 'generation_config.thinking_config.thinking_level'."
    for tool in tools(body):
        yield _unknown("declaration", tool)
        if not re.fullmatch(r"[A-Za-z_][\w.:-]{0,127}", tool["name"], re.ASCII):
            yield "Invalid function name. Must start with a letter or an underscore."
        yield from schema_faults(tool.get("parameters", {}), subset=True)
        if "parametersJsonSchema" in tool:
            if tool["parametersJsonSchema"].get("type") != "object":
                yield "parameters_json_schema must describe an object."
            yield from schema_faults(tool["parametersJsonSchema"], subset=False)
    if not messages(body):
        yield "GenerateContentRequest.contents: contents is not specified"
    for content in messages(body):
        yield from _content_faults(content, model)
    yield from _order_faults(messages(body), model)


def schema_faults(schema, subset):
    """`parameters` takes a subset of OpenAPI. For the other field, what users have reported."""
    if not isinstance(schema, dict):
        return
    if subset:
        yield _unknown("parameters", schema)
        if isinstance(schema.get("type"), list):
            yield 'Unknown name "type": Proto field is not repeating, cannot start list.'
    if "$schema" in schema:
        yield 'Invalid JSON payload received. Unknown name "$schema".'
    if "$ref" in schema:
        yield "reference to undefined schema"
    if schema.get("type") == "array" and "items" not in schema:
        yield "items: missing field."
    properties = schema.get("properties", {})
    if properties and set(schema.get("required", [])) - set(properties):
        yield "required[0]: property is not defined"
    for inner in [*properties.values(), *schema.get("anyOf", []), schema.get("items")]:
        yield from schema_faults(inner, subset)


def _content_faults(content, model):
    yield _unknown("content", content)
    if content["role"] not in ("user", "model"):
        yield "Please use a valid role: user, model."
    if not content["parts"]:
        yield "contents.parts must not be empty."
    for part in content["parts"]:
        yield _unknown("part", part)
        kinds = set(part) - {"thought", "thoughtSignature"}
        if len(kinds) != 1 or part == {"text": ""}:
            yield "required oneof field 'data' must have one initialized field"
        for kind in kinds - {"text"}:
            yield _unknown(kind, part[kind])
        if part.get("inlineData", {}).get("mimeType") == "image/gif":
            yield "Unsupported MIME type: image/gif"
        if not isinstance(part.get("functionResponse", {}).get("response", {}), dict):
            yield "Invalid value at 'function_response.response' (google.protobuf.Struct)"
        valid = _sign(model, part.get("functionCall", {}).get("name", "text"))
        if part.get("thoughtSignature", valid) not in (valid, *NO_SIGNATURE):
            yield "Corrupted thought signature."


def _order_faults(contents, model):
    if contents[-1]["role"] != "user":
        yield "Requests ending with a model turn are not supported."
    calls, previous = [], "model"
    for content in contents:
        results = _of(content, "functionResponse")
        if [(r["name"], r.get("id")) for r in results] != [(c["name"], c.get("id")) for c in calls]:
            yield (
                "Please ensure that the number of function response parts is equal to the number "
                "of function call parts of the function call turn."
            )
        calls = _of(content, "functionCall")
        if calls and previous != "user":
            yield "Please ensure that function call turn comes immediately after a user turn."
        previous = content["role"]
    for content in reversed(contents):  # only the current turn's signatures are demanded
        if content["role"] == "user" and not _of(content, "functionResponse"):
            break
        parts = [part for part in content["parts"] if "functionCall" in part]
        if parts and "thoughtSignature" not in parts[0] and not model.startswith("gemini-2"):
            yield "Function call is missing a thought_signature in functionCall parts."


def error(status, message):
    return {
        "error": {"code": status, "message": message, "status": STATUSES.get(status, "UNKNOWN")}
    }


def answer(request, reply):
    """The reply as one document and as stream events. Calls come whole, and have no id."""
    model = _model(request)
    parts = [{"text": piece} for piece in halves(reply.text)]
    if request.body.get("generationConfig", {}).get("thinkingConfig", {}).get("includeThoughts"):
        parts.insert(0, {"text": "Thinking it over.", "thought": True})
    for index, call in enumerate(reply.calls):
        parts.append({"functionCall": {"name": call.name, "args": call.arguments}})
        if index == 0:
            parts[-1]["thoughtSignature"] = _sign(model, call.name)
    parts.append({"text": ""})
    if not reply.calls:
        parts[-1]["thoughtSignature"] = _sign(model, "text")
    usage = {
        "promptTokenCount": len(request.raw) // 4,
        "candidatesTokenCount": len(json.dumps(parts)) // 4,
    }

    def response(parts, **end):
        candidate = {"content": {"parts": parts, "role": "model"}, "index": 0, **end}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}

    chunks = [response([part]) for part in parts[:-1]]
    chunks.append(response(parts[-1:], finishReason="STOP"))
    events = [f"data: {json.dumps(chunk)}\r\n\r\n" for chunk in chunks]
    return response(parts, finishReason="STOP"), events
