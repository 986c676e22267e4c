import gzip
import io
import json
import ssl
import threading
from functools import partial

import ddgs
import pypdf
import pytest
import trustme
from ddgs.engines import ENGINES
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from assistant import download
from assistant.permissions import addresses
from tests.harness import calls
from tests.permissions.helpers import decide, mark

pytestmark = pytest.mark.slow

HTML = {"Content-Type": "text/html"}


def pdf(text):
    writer = pypdf.PdfWriter()
    page, content = writer.add_blank_page(200, 200), DecodedStreamObject()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    fonts = {
        NameObject("/F"): DictionaryObject({NameObject(k): NameObject(v) for k, v in font.items()})
    }
    page[NameObject("/Resources")] = DictionaryObject(
        {NameObject("/Font"): DictionaryObject(fonts)}
    )
    content.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    writer.write(output := io.BytesIO())
    return output.getvalue()


def moved(url):
    return 302, {"Location": url}, ""


async def test_a_page_becomes_readable_text(yabby, site):
    story = (
        "<p>The café by the harbour opens at nine, and <a href='/menu'>the menu</a> is short.</p>"
    )
    story += "".join(
        f"<p>On day {n} the ferry leaves the north pier a little later.</p>" for n in range(20)
    )
    page = f"""<html><head><meta charset="latin-1"><title>Harbour</title>
        <script>track()</script></head>
        <body><nav><a href="/in">Sign in</a></nav><article>{story}</article></body></html>"""
    site.pages["/"] = 200, HTML, page.encode("latin-1")
    text = await yabby.run("WebFetch", url=site.url("news.example"))
    assert "café by the harbour" in text and site.url("news.example", "/menu") in text
    assert "track()" not in text and "<p>" not in text
    assert text.endswith(f"[Sign in]({site.url('news.example', '/in')})")


async def test_other_kinds_of_content_and_failures(yabby, site):
    site.pages = {
        "/a.pdf": (200, {}, pdf("Invoice 42")),
        "/a.json": (200, {"Content-Type": "application/json"}, '{"wind": 3}'),
        "/gone": (404, HTML, "<html><body>No such page</body></html>"),
        "/a.zip": (200, {"Content-Type": "application/zip"}, bytes(range(256))),
        "/empty": (200, HTML, ""),
        "/loop": moved("/loop"),
        "/file": moved("file:///notes.txt"),
    }
    expected = ["Invoice 42", '{"wind": 3}', "404", "binary", "empty", "redirects", "not a web"]
    for path, words in zip(site.pages, expected, strict=True):
        assert words in await yabby.run("WebFetch", url=site.url("a.example", path))
        await yabby.say("/new")
    assert "not known" in await yabby.run("WebFetch", url="https://a.invalid")
    for url in ("file:///notes.txt", "http://", "http://a b/", "http://[x"):
        assert "address" in await yabby.run("WebFetch", url=url)


async def test_size_and_time_are_limited(yabby, site, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", 2**20)
    site.pages["/big"] = 200, {"Content-Encoding": "gzip"}, gzip.compress(b"a" * 2**22)
    over = threading.Event()
    site.pages["/slow"] = lambda: over.wait(120) and "late"
    assert "larger than" in await yabby.run("WebFetch", url=site.url("a.example", "/big"))
    await yabby.say("/new")
    yabby.configure(web={"timeout": "0.2s"})
    assert "longer than" in await yabby.run("WebFetch", url=site.url("a.example", "/slow"))
    over.set()


def test_private_addresses_are_known_in_every_spelling():
    """Only judged as data; nothing here connects."""
    private = "127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 0.0.0.0 10.0.0.1 192.168.1.1 100.64.0.1"
    private += " 169.254.169.254 ::1 :: fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    for host in [*private.split(), "localhost", "a.localhost", "224.0.0.1"]:
        assert addresses.is_plainly_private(host), host
    for host in ("93.184.216.34", "2606:2800:220:1::1", "a.example"):
        assert not addresses.is_plainly_private(host), host


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "printer.test"])
async def test_a_private_address_asks_once_even_behind_a_name(yabby, model, site, host):
    assert await yabby.run("WebFetch", url=site.url(host)) is None
    assert site.seen == [] and yabby.approvals[0]["rules"] == [f"WebFetch(domain:{host})"]
    await yabby.answer()
    assert model.results == ["plain words"]


async def test_each_redirect_to_a_private_address_asks(yabby, model, site):
    site.pages = {"/": moved(site.url("127.0.0.1", "/b")), "/b": moved(site.url("nas.test", "/c"))}
    assert await yabby.run("WebFetch", url=site.url("a.example")) is None
    assert site.seen == ["a.example/"] and "leads to 127.0.0.1" in yabby.approvals[0]["preview"]
    await yabby.restart()
    await yabby.answer()
    assert "nas.test/c" not in site.seen
    await yabby.answer()
    assert model.results == ["plain words"]


async def test_a_refused_or_denied_redirect_is_not_followed(yabby, model, site):
    site.pages = {"/": moved(site.url("127.0.0.1", "/b")), "/c": moved(site.url("x.bad.example"))}
    yabby.configure(permissions={"deny": ["WebFetch(domain:*.BAD.example)"]})
    assert "forbids" in await yabby.run("WebFetch", url=site.url("a.example", "/c"))
    await yabby.say("/new")
    await yabby.run("WebFetch", url=site.url("a.example"))
    await yabby.answer(False)
    assert "denied" in model.results[-1] and site.seen == ["a.example/c", "a.example/"]


async def test_after_outside_text_only_given_addresses_are_free(yabby, model, site):
    def url(path):
        return site.url("a.example", path)

    site.pages["/page"] = (
        200,
        HTML,
        "<html><body><a href='/next?a=1&amp;b=2'>More</a></body></html>",
    )
    yabby.write("mail.txt", f"See {url('/from-mail')}")
    yabby.write("TOOLS.md", f"Tides: {url('/tides')}")
    await yabby.run("Read", file_path="mail.txt")
    model.will(calls("WebFetch", url=url("/page")))
    assert await yabby.say(f"Read this ({url('/page')}), and later b.example/Wiki_(x).")
    await yabby.restart()
    free = [url("/next?a=1&b=2"), url("/page#top"), url("/tides"), "https://B.example/Wiki_(x)"]
    asking = [
        url("/from-mail"),
        url("/p%61ge"),
        url("/page//"),
        url("/page?x=1"),
        url("/pag"),
        url("/next?a=1"),
        "https://b.example",
    ]
    found = [(await decide(yabby, "WebFetch", url=own)).verdict for own in free + asking]
    assert found == ["allow"] * len(free) + ["ask"] * len(asking)
    assert await yabby.run("WebFetch", url=site.url("words.c.example")) is None
    assert "words.c.example" not in site.looked_up
    await yabby.answer(scope="always")
    assert await yabby.run("WebFetch", url=site.url("words.c.example", "/more")) == "plain words"


@pytest.mark.parametrize("service", ["brave", "searxng", "ddgs"])
async def test_search_results_can_be_fetched_unasked(yabby, site, service, monkeypatch):
    hit = {"title": "Tides", "url": site.url("tides.example", "/today")}
    brave = {"web": {"results": [hit | {"description": "<strong>High</strong> at six"}]}}
    site.pages["/res/v1/web/search"] = json.dumps(brave)
    site.pages["/search"] = json.dumps({"results": [hit | {"content": "High at six"}]})
    site.pages["/html/"] = f"""<div class="result__body"><h2><a href="{hit["url"]}">Tides</a></h2>
        <a class="result__snippet" href="{hit["url"]}"><b>High</b> at six</a></div>"""
    if service == "ddgs":  # the real library, with one engine, which asks our server
        engine = ENGINES["text"]["duckduckgo"]
        monkeypatch.setitem(ENGINES, "text", {"duckduckgo": engine})
        monkeypatch.setattr(engine, "search_url", site.url("127.0.0.1", "/html/"))
        monkeypatch.setattr(ddgs, "DDGS", partial(ddgs.DDGS, timeout=60))
    settings = {
        "brave": {"brave_api_key": "fig-2210-heron", "brave_url": site.url("127.0.0.1", "")},
        "searxng": {"searxng_url": site.url("127.0.0.1")},
    }
    yabby.configure(web=settings.get(service, {}))
    await mark(yabby)
    assert await yabby.run("WebSearch", query="tides & wind") == f"Tides\n{hit['url']}\nHigh at six"
    assert "q=tides+%26+wind" in site.seen[0] + site.bodies[0].decode()
    assert service != "brave" or site.headers[0]["X-Subscription-Token"] == "fig-2210-heron"
    assert await yabby.run("WebFetch", url=hit["url"]) == "plain words"


async def test_a_failed_search_names_the_cause(yabby, site):
    yabby.configure(web={"searxng_url": site.url("127.0.0.1")})
    site.pages["/search"] = 403, {}, "Forbidden"
    assert "searxng failed: it answered 403" in await yabby.run("WebSearch", query="a")


async def test_https_checks_the_name_and_passes_the_proxy(yabby, site, jail, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("a.example").configure_cert(context)
    certificate = yabby.write("own.crt", authority.cert_pem.bytes())
    site.tls = context
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    yabby.configure(permissions={"allow": ["WebFetch(domain:*.example)"]})
    url = f"https://a.example:{site.port}/"
    assert await yabby.run("WebFetch", url=url) == "plain words"
    assert "mismatch" in await yabby.run("WebFetch", url=url.replace("//a", "//b"))
    line = f"curl -s --cacert own.crt {url}"
    assert await yabby.run("Bash", command=line, hosts=["a.example"]) == "plain words"


async def test_an_address_in_a_skill_is_given(yabby, site):
    url = site.url("tides.example", "/today")
    yabby.write("skills/tides/SKILL.md", f"---\nname: tides\ndescription: Tides\n---\nSee {url}.")
    await mark(yabby)
    assert await yabby.run("WebFetch", url=url) == "plain words"
    assert await yabby.run("WebFetch", url=f"{url}?a=b") is None


async def test_a_cookie_comes_back_along_redirects_but_only_to_its_site(yabby, site):
    site.pages["/"] = 302, {"Location": "/in", "Set-Cookie": "seen=1"}, ""
    away = {"Location": site.url("b.example", "/out"), "Set-Cookie": "town=Köln"}
    site.pages["/in"] = 302, away, ""
    assert await yabby.run("WebFetch", url=site.url("a.example")) == "plain words"
    assert [headers["Cookie"] for headers in site.headers] == [None, "seen=1", None]


async def test_pages_that_would_come_back_blank_or_garbled(yabby, site):
    site.pages = {
        "/app": (200, HTML, "<html><body><div></div><script>draw()</script></body></html>"),
        "/old": (200, HTML, '<html><meta http-equiv="Refresh" content="0; URL=/new"></html>'),
        "/euro": (200, {"Content-Type": "text/html; charset=ISO-8859-1"}, b"<p>\x80 5</p>"),
        "/gone.png": (404, {"Content-Type": "image/png"}, b"\0"),
    }
    expected = ["needs JavaScript", f"forwards to {site.url('a.example', '/new')}", "€ 5", "404"]
    for path, words in zip(site.pages, expected, strict=True):
        assert words in await yabby.run("WebFetch", url=site.url("a.example", path))
        await yabby.say("/new")


async def test_a_search_with_no_hits_is_no_failure(yabby, site, monkeypatch):
    engine = ENGINES["text"]["duckduckgo"]
    monkeypatch.setitem(ENGINES, "text", {"duckduckgo": engine})
    monkeypatch.setattr(engine, "search_url", site.url("127.0.0.1", "/html/"))
    assert await yabby.run("WebSearch", query="zzqx") == "Nothing found. Try other words."
