"""An RSS or Atom feed as dated items, newest first."""

import io
import re
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

import dateutil.parser

from assistant.core.text import counted, shorten

MAX_BYTES = 3 * 2**20  # parsing takes a second or so for each megabyte
MAX_ITEMS = 50
MAX_SUMMARY = 350  # characters, so that all the items fit in one result

ROOTS = ("rss", "feed", "rdf:RDF", "atom:feed")

# Hours east of UTC. Feeds may use the American names; of the others, those with one usual meaning.
_ZONES = {
    "UT": 0,
    "UTC": 0,
    "GMT": 0,
    "Z": 0,
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "MEZ": 1,
    "MESZ": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "SAST": 2,
    "WAT": 1,
    "EAT": 3,
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "AKST": -9,
    "AKDT": -8,
    "HST": -10,
    "ADT": -3,
    "NDT": -2.5,
    "NST": -3.5,
    "BRT": -3,
    "PKT": 5,
    "WIB": 7,
    "HKT": 8,
    "SGT": 8,
    "JST": 9,
    "KST": 9,
    "AWST": 8,
    "ACST": 9.5,
    "ACDT": 10.5,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
}
# With its year, and with no doubt about which number is the month.
_WHOLE_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d[ -][A-Za-z]{3,}[ -]\d\d|[A-Za-z]{3} \d.* \d{4}\b")


def read(text: str, url: str, zone: tzinfo | None) -> tuple[str, list[str]] | None:
    """Its text and its items' links; None if it cannot be read as a feed."""
    import feedparser

    body = text[text.index("<") :].encode()
    headers = {"content-location": url, "content-type": "application/xml; charset=utf-8"}
    # As a stream: it would take text or bytes for an address or a file's name, and open that.
    stream = io.BytesIO(body[:MAX_BYTES])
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
    if len(dated) > MAX_ITEMS or len(body) > MAX_BYTES:
        parts.append("[The rest was left out.]")
    return "\n\n".join(parts), [_link(entry) for _, entry in dated[:MAX_ITEMS]]


def _item(entry: Any, time: datetime | None) -> str:
    content = entry.get("summary_detail") or next(iter(entry.get("content", ())), None)
    lines = [
        shorten(_plain(entry.get("title_detail")), MAX_SUMMARY),
        f"{time:%a %Y-%m-%d %H:%M %Z}" if time else shorten(_written_time(entry)),
        _link(entry),
        shorten(_plain(content), MAX_SUMMARY),
    ]
    return "\n".join(filter(None, lines))


def _link(entry: Any) -> str:
    """A podcast's episode may have only its recording."""
    links = [entry.get("link", ""), *(file.get("href", "") for file in entry.get("enclosures", ()))]
    return next((link for link in links if link.startswith("http")), "")


def _written_time(entry: Any) -> str:
    return str(
        dict.get(entry, "published") or dict.get(entry, "updated", "")
    )  # its own get() warns


def _time(entry: Any, zone: tzinfo | None) -> datetime | None:
    """None unless it is certain. feedparser would take any zone that it does not know for UTC."""
    written = shorten(_written_time(entry))
    if not _WHOLE_DATE.search(written):
        return None
    # dateutil would read GMT+2 as POSIX does: two hours behind.
    written = re.sub(r"(GMT|UTC) ?(?=[+-]\d)", "", written)
    with suppress(ValueError, OverflowError):  # such as the year 1, for "unknown"
        time = dateutil.parser.parse(written, tzinfos=_offset)
        return time.astimezone(zone) if time.tzinfo else None
    return None


def _offset(name: str | None, seconds: int | None) -> int | None:
    return int(_ZONES[name] * 3600) if seconds is None and name in _ZONES else seconds


def _plain(detail: Any) -> str:
    """A field's words. Those of its paragraphs and list items stay apart."""
    import lxml.html

    text = detail["value"] if detail else ""
    if text and "html" in detail["type"]:
        spaced = re.sub(r"<(?=/?(?:p|br|li|div|td|h\d)\b)", " <", text)
        tree = lxml.html.document_fromstring(f"<body>{spaced}</body>")
        text = "".join(tree.xpath("//text()[not(parent::script or parent::style)]"))
    return " ".join(text.split())
