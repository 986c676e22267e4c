"""How calls to the browser are judged, by the site that they act on."""

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from assistant.features.browser import setup
from tests.features.mcp.servers import answer, offer, serving
from tests.harness import calls

pytestmark = pytest.mark.slow


def browser(tool, **input):
    return calls(f"mcp__browser__browser_{tool}", **input)


class Tab:
    """A server that answers as Playwright's does, for sites that need not exist."""

    url, title = "about:blank", ""

    def __init__(self):
        self.done = []

    async def endpoint(self, request):
        message = await request.json()
        if "id" not in message:
            return Response(status_code=202)
        names = ("navigate", "click", "tabs", "evaluate", "snapshot")
        reply = answer(message, [offer(f"browser_{n}", read_only=n == "snapshot") for n in names])
        if message["method"] == "tools/call":
            name, input = message["params"]["name"], message["params"]["arguments"]
            self.url = input["url"] if name == "browser_navigate" else self.url
            self.done += [] if name == "browser_tabs" else [name.removeprefix("browser_")]
            reply["result"]["content"][0]["text"] = f"- 0: (current) [{self.title}]({self.url})"
        return JSONResponse(reply)


@pytest.fixture
async def tab(yabby, monkeypatch):
    """At shop.test, which the owner has allowed for always."""
    tab = Tab()
    monkeypatch.setattr(setup, "is_browser", lambda config: True)
    with serving(lambda _: Starlette(routes=[Route("/", tab.endpoint, methods=["POST"])])) as url:
        yabby.configure(mcpServers={"browser": {"url": url, "trusted": True}})
        assert await yabby.run("mcp__browser__browser_navigate", url="https://shop.test") is None
        await yabby.answer(scope="always")
        yield tab
        await yabby.close()


async def test_always_covers_one_site_and_no_code(yabby, tab):
    assert yabby.runtime.config.permissions.allow == ["mcp__browser(shop.test)"]
    assert await yabby.run("mcp__browser__browser_navigate", url="https://www.shop.test/a")
    assert await yabby.run("mcp__browser__browser_click")
    assert await yabby.run("mcp__browser__browser_evaluate") is None
    for url in ("https://other.test\\@shop.test", "javascript:go()"):
        assert "Denied" in await yabby.run("mcp__browser__browser_navigate", url=url)
    for url in ("https://other.test", "file:///notes.txt"):
        assert await yabby.run("mcp__browser__browser_navigate", url=url) is None
        assert await yabby.run("mcp__browser__browser_tabs", action="new", url=url) is None
    assert tab.done == ["navigate", "navigate", "click"]


@pytest.mark.parametrize("title", ["", "](https://shop.test/"])
async def test_a_page_that_moves_to_another_site_asks_again(yabby, tab, title):
    tab.url, tab.title = "https://other.test/", title
    assert "Nothing was done" in await yabby.run("mcp__browser__browser_click")
    assert await yabby.run("mcp__browser__browser_click", url="https://shop.test") is None
    await yabby.run("mcp__browser__browser_snapshot")  # free, if it is clear where the page is
    assert tab.done == (["navigate"] if title else ["navigate", "snapshot"])


async def test_a_yes_does_not_follow_the_browser_to_another_site(yabby, tab, model):
    yabby.configure(permissions={"allow": ["mcp__browser__browser_navigate"]})
    assert await yabby.run("mcp__browser__browser_click") is None
    model.will(browser("navigate", url="https://other.test"))
    await yabby.say("Go", "elsewhere")
    await yabby.answer()
    assert "other.test" in yabby.approvals[0]["reason"]
    model.will(browser("navigate", url="https://third.test"), browser("click"))
    await yabby.answer(scope="turn")
    assert tab.done == ["navigate", "navigate", "click", "navigate"]
    assert "third.test" in yabby.approvals[0]["reason"]


async def test_a_refused_offer_sets_nothing_up(yabby, model):
    assert "browser_navigate" in await yabby.run("ToolSearch", query="browser")
    assert await yabby.run("mcp__browser__browser_navigate", url="shop.test") is None
    await yabby.answer(False)
    assert await yabby.call("mcp.list") == []


async def test_a_failed_download_names_its_cause(yabby, model, user_home, monkeypatch):
    yabby.write(user_home / "bin/uvx", '#!/bin/sh\necho "No room to $2 $3" >&2; exit 1').chmod(
        0o755
    )
    monkeypatch.setenv("PATH", f"{user_home}/bin")
    monkeypatch.setattr(setup, "_PROGRAMS", ())
    await yabby.run("mcp__browser__browser_navigate", url="shop.test")
    assert "downloads Playwright and Chromium" in yabby.approvals[0]["reason"]
    await yabby.answer()
    assert "No room to install chromium" in model.results[-1]
    assert await yabby.call("mcp.list") == []


async def test_an_address_needs_no_scheme(yabby, tab):
    assert await yabby.run("mcp__browser__browser_navigate", url="shop.test/?from=https://a.test")
    yabby.configure(permissions={"allow": ["mcp__browser"], "deny": ["WebFetch(domain:a.test)"]})
    assert "Denied" in await yabby.run("mcp__browser__browser_navigate", url="a.test/b")
    assert "plain host" in await yabby.run("mcp__browser__browser_navigate", url="http://x@a.test")


async def test_looking_is_not_free_on_a_private_or_denied_site(yabby, tab):
    yabby.configure(permissions={"deny": ["WebFetch(domain:shop.test)"]})
    assert "Denied" in await yabby.run("mcp__browser__browser_snapshot")
    yabby.configure(permissions={})
    tab.url = "http://router.localhost/"
    assert "Nothing was done" in await yabby.run("mcp__browser__browser_snapshot")
    assert await yabby.run("mcp__browser__browser_snapshot") is None
