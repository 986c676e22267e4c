"""Proxies and certificates behave alike for everything that goes online."""

import ast
import asyncio
import re
import ssl
from pathlib import Path

import pytest
import trustme

from assistant import network
from assistant.core.errors import ToolError
from assistant.features.accounts import imap, smtp
from assistant.features.web import fetch
from assistant.permissions import addresses
from tests.features.accounts import servers
from tests.features.mcp.servers import serving
from tests.gateways.chats.fake_discord import FakeDiscord
from tests.gateways.chats.fake_slack import FakeSlack
from tests.gateways.chats.fake_telegram import FakeTelegram
from tests.gateways.chats.helpers import connect
from tests.harness import KEY, Model
from tests.proxy import Proxy

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def own_variables(monkeypatch):
    """So that none outlasts its test."""
    monkeypatch.setattr(network, "_variables", {})


@pytest.fixture
def proxy(monkeypatch):
    """The servers of these tests are on this machine, and stand for ones that are not."""
    monkeypatch.setattr(network, "_is_this_machine", lambda host: False)
    with Proxy() as server:
        yield server


@pytest.fixture
def secure(tmp_path):
    """A model behind TLS, whose authority is in the file `authority`."""
    authority = trustme.CA()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "site.example").configure_cert(context)
    server = Model()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http:", "https:")
    server.authority = tmp_path / "authority.pem"
    authority.cert_pem.write_to_path(server.authority)
    with server:
        yield server


def use(yabby, server, provider="anthropic", model="claude-sonnet-5-6"):
    providers = {provider: {"base_url": server.url, "api_key": KEY}}
    yabby.configure(model=f"{provider}/{model}", providers=providers)


@pytest.mark.parametrize("line", ["HTTPS_PROXY=http://", "https_proxy=", "ALL_PROXY=socks://"])
@pytest.mark.parametrize(
    "name", ["anthropic/claude-sonnet-5-6", "local/any", "gemini/gemini-3.8-flash", "deepseek/any"]
)
async def test_a_proxy_and_a_certificate_in_dotenv_are_used(yabby, proxy, secure, line, name):
    use(yabby, secure, *name.split("/"))
    if name == "deepseek/any":
        yabby.config["providers"]["deepseek"]["protocol"] = "litellm"
        yabby.configure()
    yabby.home.env.write_text(f"{line}{proxy.address}\nSSL_CERT_FILE={secure.authority}\n")
    assert (await yabby.say("Hello")).text == "Done."
    assert set(proxy.asked) == {("127.0.0.1", secure.server_port)}


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
async def test_a_host_in_no_proxy_is_reached_directly(yabby, proxy, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", "localhost,127.0.0.1")
    assert (await yabby.say("Hello")).text == "Done."
    assert not proxy.asked


async def test_this_machine_never_goes_through_a_proxy(yabby):
    with Proxy() as proxy:
        yabby.home.env.write_text(f"ALL_PROXY=socks5://{proxy.address}\n")
        assert (await yabby.say("Hello")).text == "Done."
    assert not proxy.asked


@pytest.mark.parametrize(
    ("entry", "url", "exempt"),
    [
        ("*", "https://a.example", True),
        ("b.example, a.example", "https://API.a.example/v1", True),
        (".a.example", "https://a.example", True),
        ("*.a.example", "https://www.a.example", True),
        ("a.example", "https://nota.example", False),
        ("a.example:443", "https://a.example", True),
        ("a.example:8443", "https://a.example", False),
        ("192.0.2.0/24", "http://192.0.2.7:11434", True),
        ("192.0.2.0/30", "http://192.0.2.7", False),
        ("[2001:db8::1]", "http://[2001:db8::1]:80", True),
        (",", "https://a.example", False),
    ],
)
def test_no_proxy_as_people_write_it(entry, url, exempt):
    network.configure({"no_proxy": entry})
    assert network.is_exempt(url) == exempt


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("", "certificate verify failed"),
        ("HTTPS_PROXY=ftp://kim:secret@127.0.0.1", "HTTPS_PROXY must look like"),
        ("SSL_CERT_FILE=/missing.pem", "SSL_CERT_FILE names /missing.pem"),
    ],
)
async def test_a_faulty_setting_is_named(yabby, proxy, secure, monkeypatch, line, said):
    monkeypatch.setattr("assistant.runtime.retry.PAUSES", ())
    use(yabby, secure)
    yabby.home.env.write_text(line)
    reason = (await yabby.say("Hello")).reason
    assert said in reason
    assert "secret" not in reason


@pytest.mark.parametrize("scheme", ["http", "socks"])
@pytest.mark.parametrize("make", [FakeSlack, FakeDiscord])
async def test_a_chat_goes_through_the_proxy(yabby, proxy, monkeypatch, make, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", yabby.model.url)
    service = await make().start()
    try:
        await connect(yabby, service)
        await service.say("Hello")
        await service.wait("Done.")
        assert len(proxy.asked) >= 2  # its API, and its socket
    finally:
        await yabby.close()
        await service.stop()


async def test_telegram_is_not_broken_by_a_socks_proxy(yabby, monkeypatch):
    with Proxy() as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks://{proxy.address}")
        service = await FakeTelegram().start()
        try:
            await connect(yabby, service)
            await service.say("Hello")
            await service.wait("Done.")
        finally:
            await yabby.close()
            await service.stop()


@pytest.mark.parametrize("exempt", [False, True])
async def test_an_mcp_server_is_reached_with_a_socks_proxy_set(yabby, proxy, monkeypatch, exempt):
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("wiki")
    server.resource("wiki://home", name="home")(lambda: "Welcome.")
    monkeypatch.setenv("ALL_PROXY", f"socks://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1" if exempt else yabby.model.url)
    with serving(lambda url: server.streamable_http_app()) as url:
        allowed = {"allow": ["mcp__wiki"]}
        yabby.configure(mcpServers={"wiki": {"url": f"{url}/mcp"}}, permissions=allowed)
        assert "mcp__wiki__read_resource" in await yabby.run("ToolSearch", query="wiki")
        assert await yabby.run("mcp__wiki__read_resource", uri="wiki://home") == "Welcome."
        await yabby.close()
    assert bool(proxy.asked) != exempt


async def test_mail_goes_through_the_proxy(yabby, proxy):
    yabby.home.env.write_text(f"ALL_PROXY=socks5://{proxy.address}\n")
    with servers.dovecot() as ports, servers.Smtp() as outgoing:
        login = servers.Postbox(ports[0], "kim@example.com").login
        yabby.configure(mail={"home": login | {"smtp": outgoing.url}})
        account = (await yabby.start()).config.mail["home"]

        def log_in():
            imap.Mailbox("home", account, servers.PASSWORD).client.logout()
            with smtp.connect(account, servers.PASSWORD):
                pass

        await asyncio.to_thread(log_in)
    assert [port for _, port in proxy.asked] == [account.imap.port, account.smtp.port]


@pytest.mark.parametrize("public", [True, False])
async def test_a_fetch_asks_the_proxy_only_for_the_address_it_checked(
    proxy, secure, monkeypatch, public
):
    async def resolve(host):
        return [addresses.Address("127.0.0.1", public)]

    async def allow(url, private):
        checks.append(private)

    checks = []
    monkeypatch.setattr(addresses, "resolve", resolve)
    monkeypatch.setattr(addresses, "is_public", lambda ip: public)
    network.configure({"HTTPS_PROXY": proxy.address, "SSL_CERT_FILE": str(secure.authority)})
    await fetch.fetch(f"https://site.example:{secure.server_port}/", allow)
    assert secure.last.headers["host"].startswith("site.example")
    assert proxy.asked == ([("127.0.0.1", secure.server_port)] if public else [])
    assert checks == ([False] if public else [False, True])


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_plain_page_is_fetched_through_the_proxy_too(proxy, model, monkeypatch, scheme):
    async def resolve(host):
        return [addresses.Address("127.0.0.1", True)]

    async def allow(url, private):
        pass

    monkeypatch.setattr(addresses, "resolve", resolve)
    monkeypatch.setattr(addresses, "is_public", lambda ip: True)
    monkeypatch.setattr(network, "_is_this_machine", lambda host: False)
    network.configure({"HTTP_PROXY": f"{scheme}://{proxy.address}"})
    await fetch.fetch(f"http://site.example:{model.server_port}/", allow)
    assert model.last.headers["host"].startswith("site.example")
    assert proxy.asked == [("127.0.0.1", model.server_port)]


async def test_a_plain_page_comes_over_tls_if_the_proxy_refuses_port_80(proxy, secure, monkeypatch):
    async def resolve(host):
        return [addresses.Address("127.0.0.1", True)]

    async def allow(url, private):
        pass

    monkeypatch.setattr(addresses, "resolve", resolve)
    monkeypatch.setattr(addresses, "is_public", lambda ip: True)
    network.configure({"ALL_PROXY": proxy.address, "SSL_CERT_FILE": str(secure.authority)})
    proxy.only = {443: secure.server_port}
    assert (await fetch.fetch("http://site.example/a", allow)).url == "https://site.example/a"
    assert proxy.asked == [("127.0.0.1", 80), ("127.0.0.1", 443)]

    proxy.only = {}
    with pytest.raises(ToolError, match=r"plain HTTP was refused with 403.*NO_PROXY"):
        await fetch.fetch("http://site.example/a", allow)


BUILDS_A_CLIENT = re.compile(
    r"httpx2?\.((Async)?(Client|HTTPTransport)|get|post|stream|request|create_ssl_context)"
    r"|aiohttp\.(ClientSession|TCPConnector|request)|ssl\.(SSLContext|create_default_context)"
    r"|truststore\..*|requests\.(get|post|Session)|urllib\.request\.(urlopen|build_opener)|ddgs\.DDGS"
    r"|http\.client\.HTTPS?Connection|smtplib\.SMTP(_SSL)?|imapclient\.IMAPClient"
)


def clients_built_in(source):
    tree = ast.parse(source)
    origins = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            origins |= {n.asname or n.name: f"{node.module}.{n.name}" for n in node.names}
        elif isinstance(node, ast.Import):
            origins |= {n.asname: n.name for n in node.names if n.asname}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            first, dot, rest = ast.unparse(node.func).partition(".")
            if BUILDS_A_CLIENT.fullmatch(name := origins.get(first, first) + dot + rest):
                yield name


def test_no_client_is_built_anywhere_else():
    files = [*ROOT.glob("assistant/**/*.py"), *ROOT.glob("gateways/**/*.py")]
    builders = {str(f.relative_to(ROOT)) for f in files if any(clients_built_in(f.read_text()))}
    assert builders == {"assistant/network.py"}
