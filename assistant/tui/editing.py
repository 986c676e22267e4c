"""A call as text for the owner to edit: a command, a file's content, a mail, or else JSON."""

import json
import re

from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.rpc.approvals import Card

_HEADERS = ("to", "cc", "bcc", "subject")
_ATTACHMENT = "attachment"


def as_text(card: Card) -> str:
    input = card["input"]
    if field := _text_field(card):
        return str(input[field])
    if not _is_mail(card):
        return json.dumps(input, indent=2, ensure_ascii=False)
    lines = [f"{name.title()}: {value}" for name, value in _shown_headers(card).items()]
    lines += (f"{_ATTACHMENT.title()}: {file}" for file in input.get("attachments") or ())
    return "\n".join([*lines, "", input.get("body") or ""])


def as_input(card: Card, edited: str) -> Json:
    """The call's input, from what the owner made of `as_text`."""
    if field := _text_field(card):
        return card["input"] | {field: edited}
    return _as_mail(card, edited) if _is_mail(card) else _as_object(edited)


def _text_field(card: Card) -> str | None:
    return next((name for name in ("command", "content") if name in card["input"]), None)


def _is_mail(card: Card) -> bool:
    return card["tool"] in ("MailSend", "MailDraft")


def _shown_headers(card: Card) -> dict[str, str]:
    """From the preview, since a reply's input names neither its recipient nor its subject."""
    head = card["preview"].partition("\n\n")[0]
    shown = {name.lower(): value for name, value in re.findall(r"(?m)^(\w+): (.*)$", head)}
    return {name: shown.get(name, "") for name in _HEADERS}


def _as_mail(card: Card, edited: str) -> Json:
    head, *body = re.split(r"\n[ \t]*(?:\n|\Z)", edited.lstrip(), maxsplit=1)
    given: dict[str, list[str]] = {name: [] for name in (*_HEADERS, _ATTACHMENT)}
    for line in head.splitlines():
        name, colon, value = line.partition(":")
        if not colon or (name := name.strip().lower()) not in given:
            raise UsageError(
                f'"{line}" is not a To, Cc, Bcc, Subject or Attachment line. '
                "Leave an empty line before the message."
            )
        given[name] += filter(None, [value.strip()])
    shown = _shown_headers(card)
    if shown["to"] and not given["to"]:  # a reply would fill it in again
        raise UsageError("Say on the To line whom it goes to.")
    headers = {name: ", ".join(given[name]) for name in _HEADERS}
    changed = {name: value for name, value in headers.items() if value != shown[name]}
    return card["input"] | changed | {"body": "".join(body), "attachments": given[_ATTACHMENT]}


def _as_object(source: str) -> Json:
    try:
        value = json.loads(source)
    except ValueError as error:
        raise UsageError(f"This is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise UsageError("A call's input is one JSON object.")
    return value
