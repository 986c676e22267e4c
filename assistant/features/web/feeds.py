"""An RSS or Atom feed as dated items, newest first."""

import calendar
import io
import re
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

from assistant.core.text import counted, shorten
from assistant.features.web.fetch import Page

MAX_BYTES = 3 * 2**20  # parsing takes a second or so for each megabyte
MAX_ITEMS = 50
MAX_SUMMARY = 350  # characters, so that all the items fit in one result

_ROOT = re.compile(rb"(?:[^<]|<[?!])*<(rss|feed|rdf:RDF)[\s>]")  # after any <?...> and <!...>


def is_feed(page: Page) -> bool:
    """By its first element, since servers call feeds anything, even HTML."""
    return bool(_ROOT.match(page.body[:2000].replace(b"\0", b"")))


def read(page: Page, zone: tzinfo | None) -> tuple[str, list[str]] | None:
    """Its text and its items' links; None if it cannot be read as a feed."""
    import feedparser

    headers = {"content-location": page.url}
    if page.charset:
        headers["content-type"] = f"application/xml; charset={page.charset}"
    # As a stream: it would take text or bytes for an address or a file's name, and open that.
    stream = io.BytesIO(page.body[:MAX_BYTES])
    try:  # only the words of an item's HTML are kept, so none of it needs cleaning
        feed = feedparser.parse(
            stream, response_headers=headers, sanitize_html=False, resolve_relative_uris=False
        )
    except (ValueError, OverflowError):  # a character reference that stands for none
        return None
    if not feed.get("version"):
        return None
    dated = [(_time(entry, zone), entry) for entry in feed.entries]
    if all(time for time, _ in dated):  # otherwise the feed's own order is the best guess
        dated.sort(key=lambda pair: pair[0] or 0, reverse=True)
    title = _plain(feed.feed.get("title_detail")) or "A feed"
    parts = [f"{title} ({counted(len(dated), 'item')})"]
    parts += (_item(entry, time) for time, entry in dated[:MAX_ITEMS])
    if len(dated) > MAX_ITEMS or len(page.body) > MAX_BYTES:
        parts.append("[The rest was left out.]")
    return "\n\n".join(parts), [_link(entry) for _, entry in dated[:MAX_ITEMS]]


def _item(entry: Any, time: datetime | None) -> str:
    content = entry.get("summary_detail") or next(iter(entry.get("content", ())), None)
    lines = [
        shorten(_plain(entry.get("title_detail")), MAX_SUMMARY),
        f"{time:%a %Y-%m-%d %H:%M %Z}" if time else entry.get("published", ""),
        _link(entry),
        shorten(_plain(content), MAX_SUMMARY),
    ]
    return "\n".join(filter(None, lines))


def _link(entry: Any) -> str:
    """A podcast's episode may have only its recording."""
    links = [entry.get("link", ""), *(file.get("href", "") for file in entry.get("enclosures", ()))]
    return next((link for link in links if link.startswith("http")), "")


def _time(entry: Any, zone: tzinfo | None) -> datetime | None:
    for key in ("published_parsed", "updated_parsed"):
        if parsed := dict.get(entry, key):  # its own get() warns and falls back
            with suppress(ValueError, OverflowError):  # such as the year 1, for "unknown"
                return datetime.fromtimestamp(calendar.timegm(parsed), zone)
    return None


def _plain(detail: Any) -> str:
    """A field's words. Those of its paragraphs and list items stay apart."""
    import lxml.html

    text = detail["value"] if detail else ""
    if text and "html" in detail["type"]:
        spaced = re.sub(r"<(?=/?(?:p|br|li|div|td|h\d)\b)", " <", text)
        tree = lxml.html.document_fromstring(f"<body>{spaced}</body>")
        text = "".join(tree.xpath("//text()[not(parent::script or parent::style)]"))
    return " ".join(text.split())
