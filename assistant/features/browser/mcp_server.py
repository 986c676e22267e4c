"""Playwright's server, whose calls are judged by the site that they act on."""

import asyncio
import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from assistant.config.edit import set_config
from assistant.core.errors import ToolError, UsageError
from assistant.core.messages import Json, ToolResult
from assistant.core.tools import Tool
from assistant.features.browser import setup, sites
from assistant.features.browser.logins import Logins
from assistant.features.browser.proxy import Proxy
from assistant.features.browser.sites import site_of
from assistant.features.browser.traffic import Traffic, Visit
from assistant.features.mcp.config import ServerConfig
from assistant.features.mcp.server import McpServer, RemoteTool
from assistant.features.mcp.servers import Servers
from assistant.files import write_atomically
from assistant.permissions import privacy
from assistant.permissions.needs import Asks, Fetches, Need
from assistant.runtime.runtime import Runtime
from assistant.runtime.toolbox import Context

# What a person does on a page. Running code and handing over files are not among them.
_PAGE_ACTIONS = re.compile(
    "browser_(navigate|navigate_back|tabs|close|resize|click|hover|drag|type|press_key"
    "|fill_form|select_option|handle_dialog)"
)
_STORAGE_TOOLS = re.compile(r"browser_(cookie_|\w*storage_)")  # for Yabby's own use
_CHROMIUM_SETTINGS = Path(__file__).with_name("playwright.json")


class Browser(McpServer):
    def __init__(self, runtime: Runtime, name: str, config: ServerConfig, prefix: str) -> None:
        super().__init__(runtime, name, config, prefix)
        self.traffic = Traffic()
        self.logins = Logins(runtime.home)
        self.address = ""  # of the current tab, after the last call
        self._proxy: Proxy | None = None
        self._serving: asyncio.Task[None] | None = None
        self._one_call = asyncio.Lock()

    @classmethod
    def handles(cls, config: ServerConfig) -> bool:
        return setup.is_browser(config)

    @classmethod
    async def preset(cls, runtime: Runtime, name: str) -> Json | None:
        return await setup.prepare(runtime) if name == setup.NAME else None

    def launch_config(self) -> ServerConfig:
        if not self._proxy:
            self._proxy = Proxy(self.traffic.allows)
            self._serving = self.runtime.spawn(self._proxy.serve())
        self.traffic.login = ""  # a new process holds none
        own = {"PLAYWRIGHT_MCP_CONFIG": str(_CHROMIUM_SETTINGS)}
        args = [*self.config.args, "--proxy-server", self._proxy.url]
        return replace(self.config, args=args, env=own | self.config.env)

    def stop(self) -> None:
        super().stop()
        if self._serving:
            self._serving.cancel()
        self._proxy = self._serving = None
        self.traffic.login = ""

    # What the model is offered, and what each call needs

    def _passes_filter(self, remote: RemoteTool) -> bool:
        return not _STORAGE_TOOLS.match(remote.name) and super()._passes_filter(remote)

    def _tool(self, remote: RemoteTool) -> Tool:
        kept = _without_filename(remote, remote.schema["properties"])
        plain = super()._tool(replace(remote, schema=remote.schema | {"properties": kept}))

        async def call(ctx: Context, /, **input: Any) -> ToolResult:
            async with self._one_call:
                try:
                    await self._before_call(ctx, _destination(remote, input))
                except ToolError as error:  # it may quote a page's address
                    return ToolResult(str(error), is_error=True, outside=True)
                result = await plain.run(ctx, _without_filename(remote, input))
                await self._after_call(remote, result)
                return result

        guarded = copy(plain)
        guarded.function = call
        guarded.needs = lambda ctx, input: self._site_needs(ctx, remote, input)
        return guarded

    def _site_needs(self, ctx: Context, remote: RemoteTool, input: Json) -> list[Need]:
        destination = _destination(remote, input)
        if destination.lower().startswith("http"):
            sites.plain_site(destination)  # or no deny rule would see it
        address = destination or self.address
        if not (site := site_of(address)):
            return [Asks("It uses the browser, on no site that a rule could name.", always=False)]
        # The owner's rules about that domain hold here too, and a private address asks.
        visit = Fetches(address, self.traffic.is_private(address), given=True)
        if self.traffic.login and remote.name == "browser_network_request":
            return [Asks("It shows a request's headers, which may hold your login.", False), visit]
        if self._harmless(remote) or not (remote.read_only or _PAGE_ACTIONS.fullmatch(remote.name)):
            return [*self._needs(remote, input), visit]
        login = self._login_for(ctx, site) if destination else self.traffic.login
        signed_in = bool(login) and sites.is_within(site, login)
        return [sites.using(self.prefix.removesuffix("__"), site, signed_in), visit]

    def _login_for(self, ctx: Context, site: str) -> str:
        """A turn whose result others read gets none."""
        return "" if privacy.deny_rules(ctx.session) else self.logins.covering(site)

    # Around each call

    async def _before_call(self, ctx: Context, destination: str) -> None:
        await self.connect()
        if destination:
            visit = Visit(destination, self.traffic.is_private(destination))
            await self._begin(visit, self._login_for(ctx, site_of(destination)))
        elif self.traffic.login and not self._login_for(ctx, self.traffic.login):
            await self.close_pages()
            raise ToolError("Nothing was done: that page was signed in as the owner. Open another.")
        else:
            judged = site_of(self.address)
            await self._locate()
            if site_of(self.address) != judged:
                now = self.address or "no site"
                raise ToolError(f"Nothing was done: the browser has meanwhile gone to {now}.")
        self.traffic.caller = ctx.session

    async def _begin(self, visit: Visit, login: str) -> None:
        """Pages from before must not share in a login or a private address, so they are closed."""
        before = self.traffic.visit
        same_reach = before.place == visit.place or not (before.private or visit.private)
        if login != self.traffic.login or (before.address and not same_reach):
            await self.close_pages()
        if self.traffic.login:
            await self._locate()  # which notices if the login has gone
        if login and not self.traffic.login:
            self._confine(login)
            await self._load_storage(self.logins.load(login))
        self.traffic.visit = visit

    def _confine(self, login: str) -> None:
        """Cookies cannot be held back from a connection, so hosts that would get them get none."""
        domains = self.logins.shared_with(login)
        if self._proxy and domains - self.traffic.login_domains:
            self._proxy.hang_up()
        self.traffic.login, self.traffic.login_domains = login, domains

    async def _after_call(self, remote: RemoteTool, result: ToolResult) -> None:
        if remote.name == "browser_close":  # asking would open it again
            self.address = self.traffic.login = ""
        else:
            with suppress(ToolError):  # the next call looks again before it acts
                await self._locate()
                if self.traffic.login and not remote.read_only:  # sites renew their cookies
                    self.logins.save(self.traffic.login, await self.storage())
                    self._confine(self.traffic.login)
        notes = list(self.traffic.report())
        if self._proxy:
            failures, self._proxy.failures = self._proxy.failures, {}
            if result.is_error:  # the browser says only that the proxy failed
                notes += [f"Cannot reach {host}: {why}" for host, why in failures.items()][-3:]
            has_left = site_of(self.address) and not self.traffic.is_private(self.address)
            if self.traffic.visit.private and has_left:
                self.traffic.visit = Visit()
                self._proxy.hang_up()
        result.text = "\n".join([result.text, *notes])

    # Yabby's own requests to the server

    async def request(self, name: str, **input: Any) -> ToolResult:
        remote = RemoteTool(name, "", {}, read_only=False)
        result = await self.ask(lambda connection: connection.call(remote, input))
        if result.is_error:
            raise ToolError(result.text.removeprefix("### Error").strip())
        return result

    async def close_pages(self) -> None:
        await self.request("browser_close")
        self.address = self.traffic.login = ""

    async def storage(self) -> Json:
        """The cookies and local storage of every site."""
        with self._handover() as file:
            await self.request("browser_storage_state", filename=str(file))
            state: Json = json.loads(file.read_bytes())
            return state

    async def _load_storage(self, state: Json) -> None:
        with self._handover() as file:
            write_atomically(file, json.dumps(state), 0o600)
            await self.request("browser_set_storage_state", filename=str(file))

    @contextmanager
    def _handover(self) -> Iterator[Path]:
        """A file in the server's own folder, outside which it reads and writes nothing."""
        file = self.runtime.home.root / "mcp" / f"login-{secrets.token_hex(8)}.json"
        try:
            yield file
        finally:
            file.unlink(missing_ok=True)

    async def _locate(self) -> None:
        """Read the tab's address. A page's title could fake one, so any doubt gives none."""
        tabs = await self.request("browser_tabs", action="list")
        current = "\n".join(re.findall(r"^- \d+: \(current\) .*", tabs.text, re.MULTILINE))
        _, *links = current.split("](")
        self.address = links[0].removesuffix(")") if len(links) == 1 else ""
        if self.traffic.login and self.address == "about:blank" and "\n- 1: " not in tabs.text:
            # Playwright may have closed an idle browser and started one without the login.
            await self.close_pages()


async def configured_browser(runtime: Runtime) -> Browser:
    """The owner's browser, which is set up first if there is none."""
    servers = runtime.service(Servers)
    if setup.NAME not in servers.configs and not any(
        map(Browser.handles, servers.configs.values())
    ):
        set_config(runtime.home, ["mcpServers", setup.NAME], await setup.prepare(runtime))
    for server in map(servers.get, servers.configs):
        if isinstance(server, Browser) and server.config.enabled:
            return server
    raise UsageError(f"The MCP server {setup.NAME} is switched off, or is not Playwright's.")


def _destination(remote: RemoteTool, input: Json) -> str:
    """The address that a call opens. Any other call would ignore its `url`."""
    new_tab = remote.name == "browser_tabs" and input.get("action") == "new"
    opens = new_tab or remote.name == "browser_navigate"
    return sites.with_scheme(str(input.get("url") or "")) if opens else ""


def _without_filename(remote: RemoteTool, values: Json) -> Json:
    """Without `filename`, with which a tool that only looks would write where `npx` starts."""
    return {
        key: value for key, value in values.items() if key != "filename" or not remote.read_only
    }
