"""How a stream says why it ended: `finish_reason` and its kin, in any letter case."""

from typing import Literal

Stop = Literal["done", "length", "refused"]

_LENGTH = {
    "length",
    "max_tokens",
    "max_output_tokens",
    "model_length",  # Mistral
    "model_context_window_exceeded",
}
_REFUSED = {
    "content_filter",
    "refusal",
    "schema_enforcement_failed",
    "sensitive",  # Z.ai
    "guardrail_intervened",  # Bedrock
    # Gemini
    "safety",
    "recitation",
    "language",
    "blocklist",
    "prohibited_content",
    "spii",
    "image_safety",
    "image_prohibited_content",
}
_FAILED = {
    "error",
    "abort",  # vLLM
    "network_error",  # Z.ai
    "insufficient_system_resource",  # DeepSeek
    # Gemini
    "other",
    "malformed_function_call",
    "malformed_response",
    "unexpected_tool_call",
    "too_many_tool_calls",
    "missing_thought_signature",
}
_NOT_YET = {"", "null", "none"}  # some servers write these in every chunk before the last


def weightier(earlier: str | None, reason: object) -> str | None:
    """Of two reasons given for one reply, the one to go by."""
    if not isinstance(reason, str) or reason.lower() in _NOT_YET or is_failure(earlier):
        return earlier
    if not earlier or is_failure(reason) or stop(reason) != "done":
        return reason
    return earlier


def stop(reason: str | None) -> Stop:
    """Servers have many words for a normal end, so any unknown reason counts as one."""
    reason = (reason or "").lower()
    if reason in _LENGTH:
        return "length"
    return "refused" if reason in _REFUSED else "done"


def is_failure(reason: str | None) -> bool:
    """Whether what came before it is no answer."""
    return (reason or "").lower() in _FAILED
