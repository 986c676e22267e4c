"""Reading a reply in OpenAI's chat format, from any of the servers that speak it."""

import json
from typing import Any

from assistant.core.messages import Block, Json, ModelRequest, Reply, Text, Thinking, Usage
from assistant.providers import failures
from assistant.providers.dialects import endings
from assistant.providers.dialects.reasoning import Splitter
from assistant.providers.endpoint import Emit, Endpoint
from assistant.providers.repair import count, figure, make_call

TICKS_PER_DOLLAR = 10**10  # xAI's unit of cost


class ChatDraft:
    """A reply as its chunks arrive."""

    def __init__(
        self, endpoint: Endpoint, request: ModelRequest, emit: Emit, lone_close: str | None = None
    ) -> None:
        self.endpoint = endpoint
        self.request = request
        self.text = Splitter(emit, lone_close)
        self.replay: Json = {}  # fields that the server wants back as they came
        self.calls: list[Json] = []
        self.counts: Json = {}
        self.finish: str | None = None
        self.closed = False

    def add(self, chunk: Json) -> None:
        self.counts = chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage") or self.counts
        for choice in (chunk.get("choices") or [])[:1]:
            if error := choice.get("error"):
                raise failures.refusal(self.endpoint, self.request.model, 200, error, {})
            self.counts = choice.get("usage") or self.counts  # Moonshot's place for it
            self._note_finish(choice)
            self._take(choice.get("delta") or self._whole_message(choice))

    def _whole_message(self, choice: Json) -> Json:
        """From a server that does not stream."""
        message = {} if "delta" in choice else choice.get("message") or {}
        calls = [call | {"index": i} for i, call in enumerate(message.get("tool_calls") or [])]
        return message | {"tool_calls": calls}

    def _note_finish(self, choice: Json) -> None:
        """OpenRouter and litellm may say "stop" for a failure, and keep the model's word beside."""
        holder = choice.get("provider_specific_fields") or choice
        for reason in (choice.get("finish_reason"), holder.get("native_finish_reason")):
            self.finish = endings.weightier(self.finish, reason)

    def _take(self, delta: Json) -> None:
        if delta.get("reasoning_content") is not None:
            self.replay["reasoning_content"] = ""  # wanted back even when empty
        for detail in delta.get("reasoning_details") or []:
            self._detail(detail)
        for block in delta.get("thinking_blocks") or []:
            self._thinking_block(block)
        for name in ("reasoning_content", "reasoning", "reasoning_text", "thinking"):
            if thought := _text_of(delta.get(name)):
                self.text.think(thought)
                break
        content = delta.get("content") or delta.get("refusal") or ""
        for part in content if isinstance(content, list) else [content]:
            if isinstance(part, dict) and part.get("type") in ("thinking", "reasoning"):  # Mistral
                self.text.think(_text_of(part.get("thinking") or part.get("summary") or part))
            else:
                self.text.write(_text_of(part))
        for piece in delta.get("tool_calls") or []:
            self._call(piece)
        if function := delta.get("function_call"):  # the older form, with one call at most
            self._call({"function": function})

    def _detail(self, piece: Json) -> None:
        """OpenRouter streams a block in pieces, and its signature holds only for the whole."""
        details = self.replay.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
        same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
        if key and same and not last.get("signature"):
            whole = (last.get(key) or "") + (piece.get(key) or "")
            last |= {name: value for name, value in piece.items() if value} | {key: whole}
        else:
            details.append(piece)

    def _thinking_block(self, piece: Json) -> None:
        """litellm streams Claude's thinking in pieces. The signed one may repeat all the others."""
        blocks = self.replay.setdefault("thinking_blocks", [])
        if piece.get("type") == "redacted_thinking":
            blocks.append({"type": "redacted_thinking", "data": piece["data"]})
            return
        if not blocks or blocks[-1].get("signature") or "data" in blocks[-1]:
            blocks.append({"type": "thinking", "thinking": ""})
        text = piece.get("thinking") or ""
        if not (piece.get("signature") and text == blocks[-1]["thinking"]):
            blocks[-1]["thinking"] += text
        if piece.get("signature"):
            blocks[-1]["signature"] = piece["signature"]

    def _call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        call = self._call_for(piece, function)
        call["id"] = call["id"] or piece.get("id")
        call["name"] = function.get("name") or call["name"]  # set: some repeat it each time
        if arguments := function.get("arguments"):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            if call["pieces"] == ["{}"]:  # some open with empty arguments, then send the real ones
                call["pieces"].clear()
            call["pieces"].append(text)
        for key in ("extra_content", "provider_specific_fields"):  # Gemini's thought signatures
            if piece.get(key):
                call["extra"][key] = piece[key]

    def _call_for(self, piece: Json, function: Json) -> Json:
        """Some servers give every call index 0 or none, and some give each piece a new id."""
        index = piece.get("index")
        earlier = [call for call in self.calls if index is None or call["index"] == index]
        if earlier:
            call = earlier[-1]
            new_id = piece.get("id") and call["id"] and piece["id"] != call["id"]
            new_name = call["name"] and function.get("name") != call["name"]
            is_new = new_id or (new_name and call["pieces"]) or _is_another(call, piece, function)
            if not (function.get("name") and is_new):
                return call
        self.calls.append({"index": index, "id": None, "name": None, "pieces": [], "extra": {}})
        return self.calls[-1]

    def reply(self) -> Reply:
        usage = _usage(self.counts)
        if self.finish and endings.is_failure(self.finish):
            raise failures.Spoiled(self.endpoint, self.finish, usage)
        thought, answer = self.text.finish()
        # `[DONE]` is end enough, if anything came before it.
        if not self.finish and not (self.closed and (answer or self.calls)):
            raise failures.cut_short(self.endpoint)
        if "reasoning_content" in self.replay:
            self.replay["reasoning_content"] = thought
        if any(call["extra"] for call in self.calls):
            self.replay["on_calls"] = [call["extra"] for call in self.calls]
        blocks: list[Block] = [Thinking(thought, self.replay)] if thought or self.replay else []
        blocks.append(Text(answer))
        for call in self.calls:
            if call["name"] or call["pieces"] or call["id"]:
                arguments = "".join(call["pieces"])
                blocks.append(make_call(call["id"], call["name"], arguments, self.request))
        return Reply(blocks, self.request.model, usage, endings.stop(self.finish))


def _is_another(call: Json, piece: Json, function: Json) -> bool:
    """Google's chat endpoint sends parallel calls whole, with neither an id nor an index."""
    if piece.get("id") or not function.get("name") or len(call["pieces"]) != 1:
        return False
    try:
        first = json.loads(call["pieces"][0])
        second = json.loads(function.get("arguments") or "")
    except (ValueError, TypeError):
        return False
    return bool(first and second) and first != second


def _text_of(content: Any) -> str:
    """From a string, a part that has `text`, or a list of those."""
    if isinstance(content, list):
        return "".join(map(_text_of, content))
    if isinstance(content, dict):
        return _text_of(content.get("text"))
    return content if isinstance(content, str) else ""


def _usage(counts: Any) -> Usage:
    if not isinstance(counts, dict):
        return Usage()
    details = counts.get("prompt_tokens_details")
    read = (
        count(details, "cached_tokens")
        or count(counts, "prompt_cache_hit_tokens")  # DeepSeek
        or count(counts, "cached_tokens")  # Moonshot
    )
    written = count(details, "cache_write_tokens") or count(counts, "cache_creation_input_tokens")
    prompt = count(counts, "prompt_tokens")
    output = count(counts, "completion_tokens")
    if prompt:  # xAI and Google count reasoning only in the total
        output = max(output, count(counts, "total_tokens") - prompt)
    return Usage(max(0, prompt - read - written), output, read, written, _cost(counts))


def _cost(counts: Json) -> float | None:
    if ticks := figure(counts, "cost_in_usd_ticks"):
        return ticks / TICKS_PER_DOLLAR
    cost = figure(counts, "cost")
    upstream = figure(counts.get("cost_details"), "upstream_inference_cost")
    # With the owner's own upstream key, OpenRouter's `cost` is only its fee. Without one, it may
    # repeat the cost as the upstream's.
    if upstream and counts.get("is_byok", upstream != cost):
        return (cost or 0) + upstream
    return cost
