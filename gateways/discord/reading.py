"""What a Discord message shows. A forward's snapshot has the same fields, but no author."""

import re
from datetime import datetime

from assistant.core.messages import Json
from gateways import describe


def words(message: Json, me: str) -> str:
    """Its text is Markdown already. The bot's own mention is left out."""
    names = {user["id"]: f"@{name(user)}" for user in message.get("mentions", [])} | {me: ""}
    text = re.sub(r"<@!?(\d+)>", lambda at: names.get(at[1], at[0]), message.get("content", ""))
    stickers = (describe.sticker(item["name"]) for item in message.get("sticker_items", []))
    return describe.lines(text.strip(), *stickers, _poll(message.get("poll")))


def whole(message: Json, me: str) -> str:
    """With the cards that bots write and links unfold into, for a forward or a quote."""
    snapshots = (whole(one["message"], me) for one in message.get("message_snapshots", []))
    cards = map(_embed, message.get("embeds", []))
    return describe.lines(words(message, me), *cards, _components(message), *snapshots)


def name(user: Json) -> str:
    return str(user.get("global_name") or user["username"])


def time(message: Json) -> float:
    return datetime.fromisoformat(message["timestamp"]).timestamp()


def origin(message: Json) -> str:
    """Discord tells where a forward stood, and not who wrote it."""
    at = message.get("message_reference") or {}
    path = f"{at.get('guild_id', '@me')}/{at.get('channel_id')}/{at.get('message_id')}"
    return f"https://discord.com/channels/{path}" if at else ""


def _poll(poll: Json | None) -> str:
    if not poll:
        return ""
    counts = (poll.get("results") or {}).get("answer_counts", [])
    votes = {count["id"]: count["count"] for count in counts}
    options = [
        (a["poll_media"].get("text", ""), votes.get(a["answer_id"])) for a in poll["answers"]
    ]
    return describe.poll(poll["question"]["text"], options)


def _embed(embed: Json) -> str:
    return describe.lines(
        embed.get("author", {}).get("name"),
        *(embed.get(key) for key in ("title", "url", "description")),
        *(f"{field['name']}: {field['value']}" for field in embed.get("fields", [])),
        embed.get("footer", {}).get("text"),
    )


def _components(holder: Json) -> str:
    parts = holder.get("components", [])
    return describe.lines(*(part.get("content") or _components(part) for part in parts))
