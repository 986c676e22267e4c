"""A fetched page as text that a model can read, with the links that it gave."""

import io
import re
from datetime import tzinfo
from itertools import islice

from assistant.context.media import load_image, pdf_lines
from assistant.core.errors import ToolError
from assistant.core.messages import ToolResult
from assistant.features.web import feeds, pages
from assistant.features.web.fetch import Page

MAX_LINKS = 1000
MAX_PDF_LINES = 20_000


def read(page: Page, zone: tzinfo | None) -> ToolResult:
    """`zone` is the one in which a feed's times are given."""
    failed = page.status >= 400
    if page.kind.startswith("image/") and "svg" not in page.kind and not failed:
        return ToolResult("The picture.", images=[load_image(io.BytesIO(page.body))], outside=True)
    links: list[str] = []
    if page.body.startswith(b"%PDF-"):
        lines = list(islice(pdf_lines(io.BytesIO(page.body)), MAX_PDF_LINES))
        if len(lines) == MAX_PDF_LINES:
            lines.append("[The rest was left out.]")
        text = "\n".join(lines)
    elif feeds.is_feed(page) and (feed := feeds.read(page, zone)):
        text, links = feed
    elif "html" in page.kind or re.match(rb"(?i)\s*<(!doctype )?html", page.body[:200]):
        text, links = pages.read(_decode(page.body, page.charset or "utf-8"), page.url)
    elif b"\0" in page.body[:4096] and not (page.charset or failed):
        raise ToolError(f"It is not text, but {page.kind or 'binary'}.")
    else:
        text = _decode(page.body, page.charset or "utf-8")
    links = [page.url, *re.findall(r"https?://[^\s<>\"`]+", text), *links]
    return ToolResult(
        f"The server answered {page.status}.\n{text[:2000]}" if failed else text,
        is_error=failed,
        details={"links": list(dict.fromkeys(links))[:MAX_LINKS]},
        outside=True,
    )


def _decode(body: bytes, charset: str) -> str:
    # Browsers take Latin-1 for Windows' own, which has the euro sign and quotation marks.
    codec = "cp1252" if charset.lower() in ("iso-8859-1", "latin1", "latin-1") else charset
    try:
        return body.decode(codec, errors="replace").removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        return body.decode(errors="replace")
