"""What a Matrix event shows. Its content is whatever its sender liked."""

import re
from html import unescape

from assistant.core.messages import Json
from gateways import describe
from gateways.adapter import Attachment

_MEDIA = ("m.image", "m.file", "m.audio", "m.video")
_MENTION = re.compile(r'<a href="https://matrix\.to/#/(?:@|%40)[^<>]*>([^<>]*)</a>')
_POLLS = ("org.matrix.msc3381.poll.start", "m.poll")
# The kinds of event that a person sends as a message, besides `m.room.message`.
OTHER_KINDS = ("m.sticker", "m.poll.start", "org.matrix.msc3381.poll.start")


def mapping(content: Json, key: str) -> Json:
    value = content.get(key)
    return value if isinstance(value, dict) else {}


def words(content: Json) -> str:
    kind = content.get("msgtype")
    body = str(content.get("body", ""))
    if poll := next((mapping(content, key) for key in _POLLS if key in content), None):
        options = [(_text(answer), None) for answer in poll["answers"]]
        return describe.poll(_text(poll["question"]), options)
    if kind == "m.sticker":
        return describe.sticker(body)
    if kind == "m.location" or (kind in _MEDIA and body == (content.get("filename") or body)):
        return ""
    relation = mapping(content, "m.relates_to")
    if "m.in_reply_to" in relation and not relation.get("is_falling_back"):
        body = re.sub(r"\A(?:>.*\n)+\n", "", body)  # older clients repeat the quote
    html = content.get("formatted_body")
    return _formatted(body, html) if isinstance(html, str) else body


def shared(content: Json) -> str:
    if content.get("msgtype") != "m.location":
        return ""
    latitude, longitude, *_ = re.split("[,;]", content["geo_uri"].removeprefix("geo:"))
    name = mapping(content, "org.matrix.msc3488.location").get("description") or content["body"]
    return describe.place(latitude, longitude, str(name))


def files(content: Json) -> list[Attachment]:
    if content.get("msgtype") not in _MEDIA:
        return []
    name = str(content.get("filename") or content.get("body", ""))
    size = mapping(content, "info").get("size")
    source = mapping(content, "file") or {"url": content.get("url")}
    voice = "org.matrix.msc3245.voice" in content
    return [Attachment(name, source, size if isinstance(size, int) else 0, voice)]


def _text(holder: Json) -> str:
    """A poll's words, as its draft or its final specification has them."""
    text = holder.get("org.matrix.msc1767.text") or holder.get("m.text") or holder["body"]
    return str(text[0]["body"] if isinstance(text, list) else text)


def _formatted(body: str, html: str) -> str:
    """Most clients keep in `body` the Markdown that was typed. Others leave the styles out."""
    html = _MENTION.sub(r"\1", html.rpartition("</mx-reply>")[2])
    bare = unescape(re.sub("<[^<>]*>", "", html))
    if "<" in html and "".join(bare.split()) == "".join(body.split()) and body[:1] not in "/!":
        from html_to_markdown import convert  # slow to load

        return (convert(html).content or body).strip()
    return body
