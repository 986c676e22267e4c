import io

import pytest
from PIL import Image

from assistant.core import events as e
from tests.features.web.test_web import pdf

STORY = "".join(f"<p>On day {n} the ferry leaves the north pier later.</p>" for n in range(20))
SCRIPT = '<script src="/a.js"></script>'


async def fetched(yabby, site, body, kind="text/html"):
    site.pages["/"] = 200, {"Content-Type": kind}, body
    return await yabby.run("WebFetch", url=site.url("a.example"))


async def test_facts_outside_the_article_are_kept(yabby, site):
    page = f"""<script type="application/ld+json">{{"offers": {{"price": "14.50"}}}}</script>
        <article>{STORY}<p>Doors open at <time>19:30</time> sharp.</p></article>
        <form>Adults £12</form><aside>Children £5</aside><footer>Open 9 to 5</footer>"""
    text = await fetched(yabby, site, page)
    for fact in ("at 19:30 sharp", "Adults £12", "Children £5", "Open 9 to 5", '"price": "14.50"'):
        assert fact in text


@pytest.mark.parametrize(
    ("page", "needs_it"),
    [
        (f"<h1>Boats</h1>{SCRIPT}", True),
        (f'<div id="root"></div><footer>{STORY}</footer>{SCRIPT}', True),
        (f"{STORY}<div>Loading timetable…</div>{SCRIPT}", True),
        (f"<noscript>Please enable JavaScript to book.</noscript>{STORY}", True),
        (f"{STORY}{SCRIPT}", False),
        ("<p>Closed today.</p>", False),
    ],
    ids=["bare", "empty app", "loading", "says so", "whole", "short"],
)
async def test_it_says_when_a_page_needs_javascript(yabby, site, page, needs_it):
    assert ("needs JavaScript" in await fetched(yabby, site, page)) == needs_it


@pytest.mark.parametrize(
    ("body", "kind", "text"),
    [
        ('<meta charset="koi8-r"><p>Цена'.encode("koi8-r"), "text/html", "Цена"),
        ("<p>Müller".encode(), "text/html; charset=iso-8859-1", "Müller"),
        ("<html><p>Müller".encode("utf-16"), "application/octet-stream", "Müller"),
        ("<!-- a --><!DOCTYPE html><p>Hi", "text/plain", "Hi"),
        ("<p>a\0b", "text/html", "a b"),
        ('{"a": "<b>"}', "text/html", '{"a": "<b>"}'),
    ],
    ids=["meta", "wrong label", "utf-16", "called plain", "nul", "json"],
)
async def test_a_page_is_read_whatever_its_server_calls_it(yabby, site, body, kind, text):
    assert await fetched(yabby, site, body, kind) == text


async def test_documents_and_pictures_go_to_the_reader(yabby, site):
    assert "Invoice 42" in await fetched(yabby, site, b"\r\n" + pdf("Invoice 42"))
    await yabby.say("/new")
    Image.new("RGB", (4, 4)).save(png := io.BytesIO(), "PNG")
    await fetched(yabby, site, png.getvalue(), "application/octet-stream")
    assert yabby.events(e.ToolFinished)[-1].result.images
