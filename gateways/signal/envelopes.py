"""Reading what signal-cli receives."""

from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path

from assistant.core.messages import Json
from gateways import describe
from gateways.adapter import Attachment, Incoming

_LONG_TEXT = "text/x-signal-plain"  # the whole of a text that is over 2,000 bytes
_UNREADABLE = ("sticker", "payment")
_WRITTEN = ("message", "attachments", "contacts", "pollCreate", *_UNREADABLE)
_MARKS = {"BOLD": "**", "ITALIC": "*", "STRIKETHROUGH": "~~", "MONOSPACE": "`"}


def sender(envelope: Json, account: str, guests: Container[str]) -> str:
    """A guest who hides their number can be listed by their account's UUID."""
    number, uuid = envelope.get("sourceNumber"), envelope.get("sourceUuid")
    if "syncMessage" in envelope:  # Signal's library takes these only from the account itself
        return account
    return str(uuid if number != account and uuid in guests else number or uuid)


def content(envelope: Json) -> Json:
    """What someone sent, or the copy of what the owner sent from another of their devices."""
    return envelope.get("dataMessage") or envelope.get("syncMessage", {}).get("sentMessage") or {}


def saved_files(envelope: Json) -> list[str]:
    data = content(envelope)
    data = (data.get("editMessage") or envelope.get("editMessage") or {}).get("dataMessage") or data
    files = [
        *data.get("attachments", []),
        *(preview.get("image") for preview in data.get("previews", [])),
        *((it.get("avatar") or {}).get("attachment") for it in data.get("contacts", [])),
        *(quoted.get("thumbnail") for quoted in data.get("quote", {}).get("attachments", [])),
    ]
    return [file["id"] for file in files if file and file.get("id")]


def read(envelope: Json, user: str, account: str, saved: Callable[[str], Path]) -> Incoming | None:
    data = content(envelope)
    if "storyContext" in data or not any(data.get(kind) for kind in _WRITTEN):
        return None
    if group := data.get("groupInfo"):
        chat = group["groupId"]
    elif user != account:
        chat = user
    elif "syncMessage" in envelope and _is_note_to_self(envelope, data, account):
        chat = account
    else:
        return None
    quote = data.get("quote", {})
    return Incoming(
        id=f"{user}:{data['timestamp']}",
        chat=chat,
        user=user,
        name=envelope.get("sourceName") or "",
        direct=not group,
        sent=data["timestamp"] / 1000,
        text=_as_markdown(_whole_text(data, saved), data),
        shared="\n".join(_shared(data)),
        unreadable=next((f"a {kind}" for kind in _UNREADABLE if kind in data), ""),
        quote=quote.get("text") or "",
        replies_to=str(quote.get("id", "")),
        files=[_file(it) for it in data.get("attachments", []) if it["contentType"] != _LONG_TEXT],
    )


def _is_note_to_self(envelope: Json, sent: Json, account: str) -> bool:
    if uuid := sent.get("destinationUuid"):
        return bool(uuid == envelope.get("sourceUuid"))
    return sent.get("destinationNumber") == account


def _whole_text(data: Json, saved: Callable[[str], Path]) -> str:
    for file in data.get("attachments", []):
        if file["contentType"] == _LONG_TEXT:
            with suppress(OSError):
                return saved(file["id"]).read_text("utf-8", "replace")
            return f"{data.get('message') or ''}\n[The rest of this message did not arrive.]"
    return data.get("message") or ""


def _as_markdown(text: str, data: Json) -> str:
    """Styles and mentions are ranges of UTF-16 units, and a mention holds only a placeholder."""
    changes = [(it["start"], it["length"], f"@{it['name']}") for it in data.get("mentions", [])]
    for style in data.get("textStyles", []):
        if mark := _MARKS.get(style["style"]):
            changes.insert(0, (style["start"] + style["length"], 0, mark))
            changes.append((style["start"], 0, mark))
    units = text.encode("utf-16-le", "replace")
    for start, length, new in sorted(changes, key=lambda change: change[:2])[::-1]:
        units = units[: start * 2] + new.encode("utf-16-le") + units[(start + length) * 2 :]
    return units.decode("utf-16-le", "replace")


def _file(attachment: Json) -> Attachment:
    """Of sounds, only a voice note has no name, on versions that do not flag one."""
    is_nameless_sound = (
        attachment["contentType"].startswith("audio/") and not attachment["filename"]
    )
    return Attachment(
        attachment["filename"] or attachment["id"],  # which ends in the type's usual suffix
        attachment["id"],
        attachment.get("size") or 0,
        voice=attachment.get("isVoiceNote", is_nameless_sound),
    )


def _shared(data: Json) -> list[str]:
    lines = []
    for contact in data.get("contacts", []):
        name = contact["name"]
        full = " ".join(filter(None, [name.get("given"), name.get("family")]))
        ways = [way["value"] for way in (*contact.get("phone", []), *contact.get("email", []))]
        details = [full or name.get("nickname"), contact.get("organization"), *ways]
        lines.append(describe.contact(*details))
    if poll := data.get("pollCreate"):
        lines.append(describe.poll(poll["question"], ((text, None) for text in poll["options"])))
    return lines
