"""What a Telegram message shows, from the Bot API's JSON."""

from assistant.core.messages import Json
from gateways import describe
from gateways.adapter import Attachment, Cut
from gateways.dialects import utf16_length
from gateways.telegram import entities, rich

LIMIT = 4096
_MEDIA = {"document": "", "voice": ".ogg", "audio": ".mp3", "video": ".mp4", "video_note": ".mp4"}
_MEDIA |= {"voice_note": ".ogg"}
_UNREADABLE = {
    "story": "a story",
    "game": "a game",
    "paid_media": "paid media",
    "giveaway": "a giveaway",
    "invoice": "an invoice",
}


def words(message: Json) -> str:
    """What its author wrote or chose."""
    styles = message.get("entities") or message.get("caption_entities") or []
    text = entities.to_markdown(message.get("text") or message.get("caption") or "", styles)
    lines = [rich.flatten(message.get("rich_message") or {}) or text]
    if "venue" not in message and (place := message.get("location")):
        lines.append(describe.place(place.get("latitude"), place.get("longitude")))
    if sticker := message.get("sticker"):
        lines.append(describe.sticker(sticker.get("emoji", "")))
    if dice := message.get("dice"):
        lines.append(f"[{dice['emoji']} shows {dice['value']}]")
    if poll := message.get("poll"):
        options = [(option["text"], option.get("voter_count")) for option in poll["options"]]
        lines += [describe.poll(poll["question"], options), poll.get("description", "")]
    if checklist := message.get("checklist"):
        lines.append(f"[checklist: {checklist['title']}]")
        for task in checklist["tasks"]:
            lines.append(f"- [{'x' if task.get('completion_date') else ' '}] {task['text']}")
    return describe.lines(*lines).strip()


def shared(message: Json) -> str:
    """A place or a contact, whose name somebody else may have chosen."""
    if venue := message.get("venue"):
        at = venue["location"]
        return describe.place(at["latitude"], at["longitude"], venue["title"], venue["address"])
    if person := message.get("contact"):
        card = f"[contact: {_name(person)}, {person['phone_number']}]"
        return describe.lines(card, person.get("vcard"))
    return ""


def unreadable(message: Json) -> str:
    return next((words for kind, words in _UNREADABLE.items() if kind in message), "")


def quote(message: Json, quoted: Json) -> str:
    """What a message replies to, which may stand in another chat."""
    elsewhere = message.get("external_reply") or {}
    source = quoted or elsewhere
    text = message.get("quote", {}).get("text") or describe.lines(words(source), shared(source))
    whose = origin(quoted.get("forward_origin") or elsewhere.get("origin") or {})
    return describe.lines(whose and f"From {whose}:", text)


def origin(origin: Json) -> str:
    """A `MessageOrigin`: a person, one who hides their account, a group or a channel."""
    source = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat") or {}
    name = origin.get("sender_user_name") or _name(source)
    more = [source.get("username") and f"@{source['username']}", origin.get("author_signature")]
    return f"{name} ({', '.join(filter(None, more))})" if any(more) else name


def _name(someone: Json) -> str:
    parts = (someone.get(key) for key in ("title", "first_name", "last_name"))
    return " ".join(filter(None, parts))


def cut(message: Json) -> Cut:
    """The desktop app cuts at the best break in a message's second half; others, at its end."""
    length = utf16_length(message.get("text") or "")
    return "at the limit" if length >= LIMIT else "between words" if length >= LIMIT // 2 else ""


def files(message: Json) -> list[Attachment]:
    blocks = rich.walk(message.get("rich_message"))
    return [file for holder in (message, *blocks) for file in _attachments(holder)]


def _attachments(message: Json) -> list[Attachment]:
    """Those of a message, or of a block in a rich one."""
    found = [(kind, suffix, message[kind]) for kind, suffix in _MEDIA.items() if kind in message]
    found += [("photo", ".jpg", largest) for largest in (message.get("photo") or [])[-1:]]
    return [
        Attachment(
            file.get("file_name") or kind + suffix,
            file.get("file_id"),
            file.get("file_size", 0),
            voice=kind in ("voice", "voice_note", "video_note"),
        )
        for kind, suffix, file in found
    ]
