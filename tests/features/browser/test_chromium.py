"""Playwright's server and real Chromium, on pages that the tests serve on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess

import pytest

from assistant import network
from assistant.core import events as e
from assistant.runtime.profile import Profile
from tests.features.mcp.servers import LONG_TIMEOUT, part
from tests.harness import calls, require

pytestmark = pytest.mark.slow

FORM = """<div id="app"></div><script>
app.innerHTML = `<input id="who"><select id="boat"><option>Ferry<option>Kayak</select>
    <button onclick="book()">Book</button>`
async function book() {
    const reply = await fetch("/book", {method: "POST", body: `${boat.value} for ${who.value}`})
    app.innerHTML = `<h1>${await reply.text()}</h1>`
}</script>"""

# Every kind of request that a page can make. It says "All tried" when each has ended.
REACHING_OUT = """<body><script>
const ended = (thing) => new Promise((done) => { thing.onload = thing.onerror = done })
const add = (tag, src) => ended(document.body.appendChild(
    Object.assign(document.createElement(tag), {src})))
const tries = HOSTS.flatMap((host) => {
    const at = `${host}:${location.port}`
    const code = `fetch("http://${at}/worker", {mode: "no-cors"}).finally(() => postMessage(1))`
    const worker = new Worker(URL.createObjectURL(new Blob([code])))
    return [
        ...["iframe", "img", "script"].map((tag) => add(tag, `http://${at}/${tag}`)),
        fetch(`http://${at}/post`, {method: "POST", mode: "no-cors"}),
        fetch(`/to/${host}`, {mode: "no-cors"}),
        ended(new WebSocket(`ws://${at}/socket`)),
        new Promise((done) => { worker.onmessage = done }),
    ]
})
const call = new RTCPeerConnection({iceServers: [{urls: "stun:127.0.0.1:UDP_PORT"}]})
tries.push(new Promise((done) => {
    call.onicecandidate = (event) => event.candidate || done()
    setTimeout(done, 1000)
}))
call.createDataChannel("a")
call.setLocalDescription()
Promise.allSettled(tries).then(() => document.body.append("All tried"))
</script>"""
KINDS = {"iframe", "img", "script", "post", "redirected", "socket", "worker"}


def html(body, **headers):
    return 200, {"Content-Type": "text/html"} | headers, body


def browser(tool, **input):
    return calls(f"mcp__browser__browser_{tool}", **input)


async def use(yabby, tool, **input):
    return await yabby.run(f"mcp__browser__browser_{tool}", **input)


@pytest.fixture(autouse=True)
def npx(yabby, site, user_home, monkeypatch):
    """In place of the download: `npx -y PACKAGE ...` starts the installed copy."""
    require(shutil.which("chromium"), "chromium")
    program = part("node_modules/.bin/playwright-mcp")
    options = f"--timeout-action {LONG_TIMEOUT} --timeout-settle 50"
    shim = f'#!/bin/sh\nshift 2\nexec {program} "$@" {options}\n'
    yabby.write(user_home / "bin/npx", shim).chmod(0o755)
    monkeypatch.setenv("PATH", f"{user_home}/bin:{os.environ['PATH']}")
    connect = network.open_connection

    async def only_to_our_server(host, port, proxy):
        if (host, port) != site.server_address:
            raise OSError("not this test's server")
        return await connect(host, port, proxy)

    monkeypatch.setattr(network, "open_connection", only_to_our_server)


async def test_a_booking_costs_one_yes_from_a_fresh_install(yabby, model, site):
    site.pages = {"/": html(FORM), "/book": "Booking 17"}
    url = site.url("boats.example")

    def take_the_offer(request):
        offer = re.search(r"needs JavaScript.*(mcp__\w+)", [*request.tool_results.values()][-1])
        return calls("CallTool", name=offer[1], input={"url": url})

    def book(request):
        snapshot = list(request.tool_results.values())[-1]
        return browser("click", target=re.search(r'button "Book".*\[ref=(\w+)\]', snapshot)[1])

    model.will(
        calls("WebFetch", url=url),
        take_the_offer,
        browser("type", target="#who", text="Ann"),
        browser("select_option", target="#boat", values=["Kayak"]),
        browser("snapshot"),
        book,
        browser("wait_for", text="Booking"),
        browser("snapshot"),
        browser("take_screenshot", filename="package.json"),
    )
    assert await yabby.say("Book a kayak.") is None
    [card] = yabby.approvals
    assert "sets up a browser" in card["reason"] and "boats.example" in card["reason"]
    assert "mcpServers" not in (yabby.home.root / "config.yaml").read_text()
    await yabby.answer(scope="turn")
    assert not yabby.approvals
    assert site.bodies.count(b"Kayak for Ann") == 1 and "Booking 17" in model.results[-2]
    assert yabby.events(e.ToolFinished)[-1].result.images
    assert not (yabby.home.root / "mcp/package.json").exists()
    assert await use(yabby, "click", target="h1") is None


async def test_all_traffic_passes_the_address_rules(yabby, model, site):
    closed = ["bad.example", "nas.test", "127.0.0.1", "localhost", "asks.example", "read.test"]
    hosts = ["cdn.example", *closed]
    permissions = {
        "allow": ["mcp__browser(news.example)", "mcp__browser(nas.test)", "WebFetch(read.test)"],
        "ask": ["WebFetch(domain:asks.example)"],
        "deny": ["WebFetch(domain:bad.example)"],
    }
    yabby.configure(permissions=permissions)
    for host in hosts:
        site.pages[f"/to/{host}"] = 302, {"Location": site.url(host, "/redirected")}, ""
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        page = REACHING_OUT.replace("HOSTS", json.dumps(hosts))
        site.pages["/"] = html(page.replace("UDP_PORT", str(udp.getsockname()[1])))
        told = await use(yabby, "navigate", url=site.url("news.example"))
        told += await use(yabby, "wait_for", text="All tried")
        with pytest.raises(BlockingIOError):
            udp.recv(100, socket.MSG_DONTWAIT)
    told += await use(yabby, "navigate", url=site.url("news.example", "/to/nas.test"))
    elsewhere = {seen for seen in site.seen if not seen.startswith("news.example")}
    assert elsewhere == {f"cdn.example/{kind}" for kind in KINDS}
    assert [host for host in closed if f"Blocked {host}:{site.port}" not in told] == []
    assert set(site.looked_up) == {"news.example", "cdn.example", "nas.test", "read.test"}

    # The owner can open a private address, for that visit alone.
    assert await use(yabby, "navigate", url=site.url("nas.test", "/own")) is None
    assert "your own machine or network" in yabby.approvals[0]["reason"]
    await yabby.answer()
    assert "nas.test/own" in site.seen
    await use(yabby, "navigate", url=site.url("news.example", "/to/nas.test"))
    assert "nas.test/redirected" not in site.seen


@pytest.fixture
def screen():
    require(shutil.which("Xvfb"), "Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield {"DISPLAY": f":{int(server.stdout.readline())}"}
        server.terminate()


async def test_a_login_is_used_only_for_its_site(yabby, model, site, screen):
    def cookies(seen):
        return [h["Cookie"] for s, h in zip(site.seen, site.headers, strict=False) if s == seen]

    def moved(url, cookie):
        return 302, {"Location": url, "Set-Cookie": cookie}, ""

    site.pages = {  # the shop lets the owner sign in with their account elsewhere
        "/in": moved(site.url("id.example", "/account"), "step=1; Max-Age=0"),
        "/account": moved(site.url("shop.example", "/back"), "account=all-of-it"),
        "/back": moved("/orders", "shop=first; HttpOnly"),
        "/renew": moved("/orders", "shop=second; HttpOnly"),
        "/lure": moved(site.url("shop.example", "/buy"), "a=b"),
    }
    await yabby.call("browser.open_window", address=site.url("shop.example", "/in"), screen=screen)
    assert "Headless" not in site.headers[0]["User-Agent"]
    assert await yabby.call("browser.close_window", save=True) == "shop.example"
    [file] = (yabby.home.root / "logins/browser").iterdir()
    assert file.stat().st_mode & 0o077 == 0 and "all-of-it" not in file.read_text()

    assert await use(yabby, "navigate", url=site.url("shop.example", "/renew")) is None
    assert "signed in as you" in yabby.approvals[0]["reason"]
    await yabby.answer(scope="always")
    assert cookies("shop.example/renew") == ["shop=first"]
    assert "no tool" in await use(yabby, "cookie_list")

    await use(yabby, "navigate", url=site.url("id.example", "/lure"))
    await yabby.answer()
    assert cookies("id.example/lure") == cookies("shop.example/buy") == [None]

    await use(yabby, "navigate", url=site.url("shop.example", "/again"))
    assert cookies("shop.example/again") == ["shop=second"]
    yabby.runtime.sessions.open("shared", Profile(audience="others"))
    model.will(browser("snapshot"), browser("navigate", url=site.url("shop.example", "/shared")))
    await yabby.say("Look at the shop", "shared")
    assert "Nothing was done" in model.results[-2] and cookies("shop.example/shared") == [None]

    await use(yabby, "navigate", url=site.url("shop.example", "/orders"))
    await yabby.call("browser.logout", address="shop.example")
    await use(yabby, "navigate", url=site.url("shop.example", "/out"))
    assert cookies("shop.example/out") == [None]
    assert await yabby.call("browser.logins") == []
    assert set(site.looked_up) == {"shop.example", "id.example"}
    assert os.listdir(yabby.home.root / "mcp") == []


async def test_a_login_does_not_reach_a_sibling_that_shares_its_cookies(yabby, site, screen):
    def cookies(seen):
        return [h["Cookie"] for s, h in zip(site.seen, site.headers, strict=True) if s == seen]

    mail, blog = "mail.firm.example", "blog.firm.example"
    page = f'<img src="{site.url(blog, "/pixel")}"><img src="{site.url(f"img.{mail}", "/logo")}">'
    site.pages = {
        "/in": html(page, **{"Set-Cookie": "id=kim; Domain=firm.example"}),
        "/away": (302, {"Location": site.url(blog, "/redirected")}, ""),
    }
    await yabby.call("browser.open_window", address=site.url(mail, "/in"), screen=screen)
    await yabby.call("browser.close_window", save=True)
    site.seen.clear()
    site.headers.clear()
    yabby.configure(permissions={"allow": ["mcp__browser"]})

    assert "yabby browser login firm.example" in await use(
        yabby, "navigate", url=site.url(mail, "/in")
    )
    assert f"Blocked {blog}" in await use(yabby, "navigate", url=site.url(mail, "/away"))
    assert cookies(f"{mail}/in") == cookies(f"img.{mail}/logo") == ["id=kim"]
    assert not any(seen.startswith(blog) for seen in site.seen)

    await use(yabby, "navigate", url=site.url(blog, "/post"))
    assert cookies(f"{blog}/post") == [None]
