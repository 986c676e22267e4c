"""OpenAI's Responses API. Fields are checked against the types of OpenAI's own SDK."""

import json
import re
import uuid
from base64 import b64encode

from tests.wires import halves

PARTS = {
    "assistant": {"output_text", "refusal"},
    "other": {"input_text", "input_image", "input_file"},
}


def messages(body):
    items = body.get("input") or []
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def tools(body):
    return body.get("tools") or []


def system(body):
    return body.get("instructions") or ""


def tool_results(body):
    outputs = [item for item in messages(body) if item.get("type") == "function_call_output"]
    return {item["call_id"]: _text(item["output"]) for item in outputs}


def _text(content):
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def _reasons(model):
    return not model.startswith(("gpt-3", "gpt-4"))


def _seal(model, id):
    return b64encode(f"{model} {id}".encode()).decode()


def _against(type, value, where):
    """What the SDK's TypedDict has against the value's keys."""
    if unknown := set(value) - set(type.__annotations__):
        return f"Unknown parameter: '{where}{min(unknown)}'."
    required = {key for key, hint in type.__annotations__.items() if "Required[" in str(hint)}
    if missing := required - set(value):
        return f"Missing required parameter: '{where}{min(missing)}'."
    return None


def fault(request):
    return next(filter(None, _faults(request.body)), None)


def _faults(body):
    from openai.types import responses as sdk
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
    from openai.types.shared_params import Reasoning

    yield _against(ResponseCreateParamsStreaming, {"stream": False} | body, "")
    yield _against(Reasoning, body.get("reasoning", {}), "reasoning.")
    if not body.get("model") or not messages(body):
        yield "Missing required parameter: 'model' or 'input'."
    if not _reasons(body["model"]) and body.get("reasoning"):
        yield "Unsupported parameter: 'reasoning.effort' is not supported with this model."
    if not _reasons(body["model"]) and body.get("include"):
        yield "Encrypted content is not supported with this model."
    if body.get("max_output_tokens", 16) < 16:
        yield "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."
    if len(body.get("prompt_cache_key", "")) > 64:
        yield "Invalid 'prompt_cache_key': string too long."
    if shape := body.get("text", {}).get("format"):
        yield _against(sdk.ResponseFormatTextJSONSchemaConfigParam, shape, "text.format.")
        if shape["schema"].get("type") != "object":
            yield "Invalid schema for response_format: it must have type 'object'."
        if shape.get("strict") and shape["schema"].get("additionalProperties") is not False:
            yield "Invalid schema for response_format: 'additionalProperties' must be false."
    for index, tool in enumerate(tools(body)):
        yield _against(sdk.FunctionToolParam, tool, f"tools[{index}].")
        yield _name_fault(tool["name"])
        schema = tool["parameters"]
        if schema.get("type") != "object" or {"anyOf", "oneOf", "allOf", "not"} & set(schema):
            yield f"Invalid schema for function '{tool['name']}': it must have type 'object'."
        if "properties" not in schema:
            yield f"Invalid schema for function '{tool['name']}': object schema missing properties."
    types = {
        "message": sdk.EasyInputMessageParam,
        "reasoning": sdk.ResponseReasoningItemParam,
        "function_call": sdk.ResponseFunctionToolCallParam,
        "function_call_output": sdk.response_input_param.FunctionCallOutput,
    }
    for index, item in enumerate(messages(body)):
        kind = types[item.get("type", "message")]
        if item.get("role") == "assistant" and "id" in item:
            kind = sdk.ResponseOutputMessageParam
        yield _against(kind, item, f"input[{index}].")
    yield from _history_faults(body)


def _name_fault(name):
    valid = re.fullmatch(r"[\w-]{1,64}", name, re.ASCII)
    return None if valid else "Invalid 'name': string does not match pattern."


def _history_faults(body):
    items, pending = messages(body), set()
    for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
        kind = item.get("type", "message")
        if kind == "reasoning":
            if not item.get("encrypted_content"):
                yield f"Item with id '{item['id']}' not found. Items are not persisted."
            if item["encrypted_content"] != _seal(body["model"], item["id"]):
                yield f"The encrypted content for item {item['id']} could not be verified."
            if following.get("role") == "user":
                yield (
                    f"Item '{item['id']}' of type 'reasoning' was provided without its required "
                    "following item."
                )
        elif kind == "function_call":
            yield _name_fault(item["name"])
            if not item.get("id", "fc").startswith("fc") or not 0 < len(item["call_id"]) <= 64:
                yield "Invalid 'id' or 'call_id'."
            json.loads(item["arguments"])
            pending.add(item["call_id"])
        elif kind == "function_call_output":
            if item["call_id"] not in pending:
                yield f"No tool call found for function call output with call_id {item['call_id']}."
            pending.remove(item["call_id"])
        content = item.get("content", item.get("output", ""))
        allowed = PARTS.get(item.get("role"), PARTS["other"])
        if not isinstance(content, str) and any(part["type"] not in allowed for part in content):
            yield f"Invalid value. Supported values are: {sorted(allowed)}."
    if pending:
        yield f"No tool output found for function call {min(pending)}."


def error(status, message):
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def answer(request, reply):
    """The reply as one document and as stream events."""
    body, output, events = request.body, [], []

    def emit(kind, **fields):
        event = {"type": f"response.{kind}", "sequence_number": len(events), **fields}
        events.append(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n")

    def add(item, start, delta_kind, text, **place):
        index = len(output)
        emit("output_item.added", output_index=index, item=item | start)
        for piece in halves(text):
            emit(delta_kind, item_id=item["id"], output_index=index, delta=piece, **place)
        emit("output_item.done", output_index=index, item=item)
        output.append(item)

    head = {"id": f"resp_{uuid.uuid4().hex}", "object": "response", "model": body["model"]}
    emit("created", response=head | {"status": "in_progress", "output": [], "usage": None})
    if _reasons(body["model"]):
        thought = "Thinking it over." if body.get("reasoning", {}).get("summary") else ""
        summary = [{"type": "summary_text", "text": thought}] if thought else []
        item = {"id": f"rs_{uuid.uuid4().hex}", "type": "reasoning", "summary": summary}
        if "reasoning.encrypted_content" in body.get("include", []):
            item["encrypted_content"] = _seal(body["model"], item["id"])
        start = {"summary": [], "encrypted_content": "unfinished"}
        add(item, start, "reasoning_summary_text.delta", thought, summary_index=0)
    if reply.text:
        item = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "phase": "commentary" if reply.calls else "final_answer",
            "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
        }
        start = {"content": [], "status": "in_progress"}
        add(item, start, "output_text.delta", reply.text, content_index=0)
    for call in reply.calls:
        item = {
            "id": f"fc_{uuid.uuid4().hex}",
            "type": "function_call",
            "status": "completed",
            "call_id": call.id,
            "name": call.name,
            "arguments": json.dumps(call.arguments),
        }
        start = {"arguments": "", "status": "in_progress"}
        add(item, start, "function_call_arguments.delta", item["arguments"])
    usage = {
        "input_tokens": len(request.raw) // 4,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": len(json.dumps(output)) // 4,
    }
    document = head | {"status": "completed", "output": output, "usage": usage}
    emit("completed", response=document)
    return document, events
