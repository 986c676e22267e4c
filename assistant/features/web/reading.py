"""What was fetched as text that a model can read, with the links that it gave."""

import re
from datetime import tzinfo

from assistant.core.messages import ToolResult
from assistant.decoding import declared_in, to_text
from assistant.documents.kinds import kind_of
from assistant.documents.reader import read_bytes
from assistant.features.web import feeds, pages
from assistant.features.web.fetch import Page

MAX_LINKS = 1000
MAX_ERROR = 2000  # characters of the page that comes with an error

_PROLOGUE = r"(?>[^<]+|<!--.*?-->|<\?.*?\?>|<!doctype[^>\[]*(?:\[.*?\])?\s*>)*+"
_FIRST_ELEMENT = re.compile(_PROLOGUE + r"<([\w:]+)", re.IGNORECASE | re.DOTALL)
_STARTS_AS_HTML = re.compile(r"(?is)\s*(?>(?:<!--.*?-->|<\?.*?\?>)\s*)*<(!doctype )?html")


def read(page: Page, zone: tzinfo | None) -> ToolResult:
    """By its content, since servers call things anything. `zone` is for a feed's times."""
    is_text = kind_of(page.body) == "text" or (page.kind == "text/html" and _has_tags(page.body))
    links: list[str] = []
    if is_text:
        text, links = _read_text(page, zone)
        result = ToolResult(text, outside=True)
    elif page.status < 400:
        result = read_bytes(page.body)
        result.text = result.text or ("The picture." if result.images else "It has no text.")
    else:
        result = ToolResult("", outside=True)
    links = [page.url, *re.findall(r"https?://[^\s<>\"`]+", result.text), *links]
    result.details = {"links": list(dict.fromkeys(links))[:MAX_LINKS]}
    if page.status >= 400:
        result.text = f"The server answered {page.status}.\n{result.text[:MAX_ERROR]}"
        result.is_error = True
    return result


def _has_tags(body: bytes) -> bool:
    """A stray NUL does not make a page binary."""
    return body.lstrip().startswith(b"<")


def _read_text(page: Page, zone: tzinfo | None) -> tuple[str, list[str]]:
    text = to_text(page.body, charset=page.charset or declared_in(page.body))
    head = text[:20_000]
    first = _FIRST_ELEMENT.match(head)
    if first and first[1] in feeds.ROOTS and (feed := feeds.read(text, page.url, zone)):
        return feed
    is_data = head.lstrip().startswith(("{", "[{"))  # JSON, which many scripts send as HTML
    if ("html" in page.kind and not is_data) or _STARTS_AS_HTML.match(head):
        return pages.read(text, page.url)
    return text, []
