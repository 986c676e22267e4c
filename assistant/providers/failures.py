"""Turning what an API or the network said into a ModelError that names the cause and the fix."""

import time
from collections.abc import Mapping
from typing import Any

from assistant import network
from assistant.core.errors import ModelError
from assistant.core.messages import Usage
from assistant.core.text import shorten
from assistant.providers.dialects import errors
from assistant.providers.endpoint import Endpoint, key_variable

_TRY_AGAIN = (408, 409, 429)


class Refusal(ModelError):
    """An error that the server itself sent. `words` is all that it said."""

    status = 0
    words = ""


class Spoiled(ModelError):
    """A reply that ended as a failure. It was paid for all the same."""

    def __init__(self, endpoint: Endpoint, reason: str, usage: Usage) -> None:
        text = f"The reply from {endpoint.provider} ended in a failure ({reason})."
        super().__init__(text, "transient", garbled=True)
        self.usage = usage


def refusal(
    endpoint: Endpoint, model: str, status: int, body: Any, headers: Mapping[str, str]
) -> Refusal:
    """For an error response. An error inside a stream comes with status 200."""
    complaint = errors.read(body)
    if status == 200:
        status = complaint.status or status
    words = f"{complaint.message} {complaint.labels}"
    said = shorten(complaint.message, 400)
    error = Refusal(*_explain(endpoint, model, status, _kind(status, words), said))
    error.status = status
    error.words = words
    error.garbled = bool(errors.BAD_OUTPUT.search(words))
    if error.kind == "transient":
        wait = _retry_after(headers)
        error.retry_after = errors.named_wait(body) if wait is None else wait
    return error


def _explain(endpoint: Endpoint, model: str, status: int, kind: str, said: str) -> tuple[str, str]:
    """What to tell the owner, and the kind of ModelError."""
    name = endpoint.provider
    if kind == "key":
        fix = f"Check {key_variable(name)}, or providers.{name}.api_key in config.yaml."
        return f"{name} rejected the key ({status}: {said}). {fix}", "setup"
    if kind == "name":
        fix = f"Check the model's name, and providers.{name}.base_url, in config.yaml."
        return f"{name} does not know {model} ({status}: {said}). {fix}", "setup"
    text = f"{name} answered {status}: {said}" if status != 200 else f"{name} failed: {said}"
    fixes = {
        "balance": "Check the account's balance.",
        "no_tools": f"Yabby needs tools, and {model} takes none here. Choose another model.",
        "workspace_id": "Use a key made for one workspace, or give the workspace's id as "
        f"providers.{name}.headers.anthropic-workspace-id in config.yaml.",
    }
    if kind in fixes:
        text = f"{text.rstrip('.')}. {fixes[kind]}"
    return text, kind


def _kind(status: int, words: str) -> str:
    """A kind of ModelError, or which setting is wrong: `key` or `name`."""
    if errors.WORKSPACE_ID.search(words):
        return "workspace_id"
    if status == 402 or errors.BALANCE.search(words):
        return "balance"
    if errors.REGION.search(words):
        return "refused"
    if errors.OVER_ALLOWANCE.search(words):
        return "too_long"
    if status == 401 or errors.WRONG_KEY.search(words):
        return "key"
    if errors.NO_TOOLS.search(words):
        return "no_tools"
    if status == 413:
        return "image" if errors.IN_REQUEST["image"].search(words) else "too_long"
    if status in _TRY_AGAIN or status > 500 or errors.BAD_OUTPUT.search(words):
        return "transient"
    if status != 403 and errors.RATE_LIMIT.search(words):
        return "transient"
    if status == 403:
        return "filtered" if errors.IN_REQUEST["filtered"].search(words) else "key"
    if errors.UNKNOWN_MODEL.search(words):
        return "name"
    for kind, pattern in errors.IN_REQUEST.items():
        if pattern.search(words):
            return kind
    if status == 404:
        return "name"
    if status == 500 or (status == 200 and "invalid_request_error" not in words):
        return "transient"
    return "rejected" if status in (200, 400, 422) else "refused"


def unreachable(endpoint: Endpoint, error: BaseException) -> ModelError:
    causes = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    where = (
        f"{endpoint.provider} at {endpoint.base_url}" if endpoint.base_url else endpoint.provider
    )
    if any(type(cause).__name__ == "ReadTimeout" for cause in causes):
        return ModelError(f"{where} sent nothing for {endpoint.idle_timeout:g} s.", "silent")
    why = next((str(cause) for cause in reversed(causes) if str(cause)), type(error).__name__)
    fix = "Is the server running?" if endpoint.local else "Check the network and the address."
    fix += network.advice_on(error)
    return ModelError(f"The connection to {where} failed ({why.rstrip('.')}). {fix}", "transient")


def check_stream(endpoint: Endpoint, headers: Mapping[str, str]) -> None:
    """A wrong address often answers 200, with a chat program's web page."""
    if headers.get("content-type", "").startswith("text/html"):
        fix = f"Check providers.{endpoint.provider}.base_url in config.yaml."
        raise ModelError(f"{endpoint.base_url} is a web page, not a model's API. {fix}", "setup")


def cut_short(endpoint: Endpoint) -> ModelError:
    text = f"The reply from {endpoint.provider} broke off before its end."
    return ModelError(text, "transient", garbled=True)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    value = headers.get("retry-after", "")
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return float(milliseconds) / 1000
        if value[:1].isdigit():
            return float(value)
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
