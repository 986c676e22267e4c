import pytest

from tests.permissions.helpers import decide

pytestmark = pytest.mark.slow

RSS = """<?xml version="1.0" encoding="{}"?><?xml-stylesheet href="a.xsl"?>
<rss version="2.0"><channel><title>Harbour news</title>
<item><title>Café opens</title><link>/cafe</link><pubDate>Mon, 04 Mar 2030 08:00:00 GMT</pubDate>
<description><![CDATA[<p>Fish &amp; <b>chips</b>.</p><p>At nine.</p><script>a()</script>]]>
</description></item>
<item><title>Ferry late</title><pubDate>Mon, 04 Mar 2030 20:30:00 -0500</pubDate>
<enclosure url="https://pod.example/1.mp3" type="audio/mpeg"/></item>
</channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><title>Releases</title>
<entry><title>Use a &lt;b&gt; tag</title><link href="https://a.example/1?a=1&amp;b=2"/>
<updated>2030-03-04T08:00:00Z</updated><content type="html">&lt;li&gt;Fix</content></entry>
<entry><title>Undated</title><summary type="html">&lt;img src="a.png"&gt;</summary></entry>
</feed>"""


async def fetched(yabby, site, body, kind="application/xml"):
    site.pages["/"] = 200, {"Content-Type": kind}, body
    return await yabby.run("WebFetch", url=site.url("news.example"))


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (RSS.format("utf-8").encode("utf-8-sig"), "application/rss+xml"),
        (RSS.format("iso-8859-1").encode("latin-1"), "text/xml"),
        (RSS.format("utf-16").encode("utf-16"), "application/octet-stream"),
        ("\r\n" + RSS.format("utf-8"), "text/html; charset=utf-8"),
        (RSS.format("utf-8").removesuffix("</channel></rss>"), "text/plain"),
    ],
    ids=["bom", "latin-1", "utf-16", "called html", "unclosed"],
)
async def test_a_feed_becomes_dated_items_whose_links_are_free(yabby, site, body, kind):
    yabby.configure(timezone="Europe/Berlin")
    link = site.url("news.example", "/cafe")
    assert (await fetched(yabby, site, body, kind)).split("\n\n") == [
        "Harbour news (2 items)",
        "Ferry late\nTue 2030-03-05 02:30 CET\nhttps://pod.example/1.mp3",
        f"Café opens\nMon 2030-03-04 09:00 CET\n{link}\nFish & chips. At nine.",
    ]
    assert (await decide(yabby, "WebFetch", url=link)).verdict == "allow"
    assert (await decide(yabby, "WebFetch", url=f"{link}?more")).verdict == "ask"


async def test_atom(yabby, site):
    assert (await fetched(yabby, site, ATOM)).split("\n\n") == [
        "Releases (2 items)",
        "Use a <b> tag\nMon 2030-03-04 08:00 UTC\nhttps://a.example/1?a=1&b=2\nFix",
        "Undated",
    ]


async def test_a_long_feed_fits_one_result_and_says_that_there_is_more(yabby, site):
    item = f"<item><title>Story</title><description>{'word ' * 500}</description></item>"
    text = await fetched(yabby, site, f"<rss><channel>{item * 60}</channel></rss>")
    assert text.count("Story") == 50 and "60 items" in text and text.endswith("left out.]")


async def test_other_xml_stays_as_it_is(yabby, site):
    body = "<forecast><feed>hay</feed></forecast>"
    assert await fetched(yabby, site, body) == body


async def test_a_page_names_its_feed(yabby, site):
    head = '<head><link rel="alternate" type="application/atom+xml" href="/feed"></head>'
    text = await fetched(yabby, site, f"<html>{head}<body>Hello</body></html>", "text/html")
    assert text.endswith(f"Its feed: {(feed := site.url('news.example', '/feed'))}")
    assert (await decide(yabby, "WebFetch", url=feed)).verdict == "allow"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Mon, 01 Jul 2030 10:00:00 CEST", "Mon 2030-07-01 08:00 UTC"),
        ("1 July 2030 10:00 ACST", "Mon 2030-07-01 00:30 UTC"),
        ("Mon, 01 Jul 30 10:00:00 EDT", "Mon 2030-07-01 14:00 UTC"),
        ("Mon Jul 01 2030 10:00:00 GMT+0200", "Mon 2030-07-01 08:00 UTC"),
        ("2030-07-01T10:00:00.5+02:00", "Mon 2030-07-01 08:00 UTC"),
        *((same, same) for same in ("01 Jul 2030 10:00 IST", "2030-07-01", "01/07/2030 10:00 Z")),
    ],
)
async def test_a_time_is_right_or_stays_as_written(yabby, site, written, shown):
    item = f"<item><title>A</title><pubDate>{written}</pubDate></item>"
    text = await fetched(yabby, site, f"<rss><channel>{item}</channel></rss>")
    assert text.endswith(f"A\n{shown}")


@pytest.mark.parametrize(
    "before",
    ["<!-- made by <b>hand</b> -->", f"<!-- {'long ' * 900}-->\n", "Notice: cache is old\n"],
)
async def test_a_feed_after_something_else(yabby, site, before):
    text = await fetched(yabby, site, before + RSS.format("utf-8"), "text/html")
    assert text.startswith("Harbour news (2 items)") and "Café opens" in text
