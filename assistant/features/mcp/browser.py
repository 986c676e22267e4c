"""Playwright's server, whose calls are judged by the site that they act on."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from assistant.core.errors import ToolError, UsageError
from assistant.core.messages import Json, ToolResult
from assistant.core.tools import Tool
from assistant.features.mcp.config import ServerConfig
from assistant.features.mcp.server import McpServer, RemoteTool
from assistant.permissions.needs import Asks, Fetches, Need

PACKAGE = "@playwright/mcp"
VERSION = "0.0.88"  # pinned, so that an update is the owner's choice
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# What a person does on a page. Running code and handing over files are not among them.
_PAGE_ACTIONS = re.compile(
    "browser_(navigate|navigate_back|tabs|close|resize|click|hover|drag|type|press_key"
    "|fill_form|select_option|handle_dialog)"
)
# Only a plain host, which a browser cannot read differently.
_ADDRESS = re.compile(r"https?://(?:www\.)?([a-z0-9.-]+)(:\d+)?([/?#]|\Z)", re.IGNORECASE)
_TABS = RemoteTool("browser_tabs", "", {}, read_only=False)


def is_browser(config: ServerConfig) -> bool:
    return any(word.startswith(PACKAGE) for word in config.args)


def preset(output: Path) -> Json:
    """Playwright's server, with a profile of its own that holds none of the owner's logins."""
    if not shutil.which("npx"):
        raise UsageError("The browser needs Node.js 20 or later, for `npx`. Install it first.")
    args = ["-y", f"{PACKAGE}@{VERSION}", "--headless", "--isolated"]
    args += ["--no-webmcp"]  # or a page could add tools of its own
    args += ["--output-dir", str(output), "--file-paths", "absolute"]
    if program := next(filter(None, map(shutil.which, _PROGRAMS)), None):
        args += ["--executable-path", program]
    if os.geteuid() == 0:  # Chromium will not start its own sandbox as root
        args.append("--no-sandbox")
    return {
        "command": "npx",
        "args": args,
        "description": "a web browser",
        "trusted": True,
        "start_timeout": 180_000,  # the first start downloads it
    }


class Browser(McpServer):
    """One answer covers working on one site, rather than one tool on every site."""

    address = ""  # of the current tab, after the last call

    def _tool(self, remote: RemoteTool) -> Tool:
        kept = _without_filename(remote, remote.schema["properties"])
        return super()._tool(replace(remote, schema=remote.schema | {"properties": kept}))

    def _needs(self, remote: RemoteTool, input: Json) -> list[Need]:
        destination = _destination(remote, input)
        address = destination or self.address
        if not (site := _site(address)):
            if destination.lower().startswith("http"):  # no deny rule would see it
                raise ToolError("Give a plain host: with no login, and in Punycode if not ASCII.")
            return [Asks("It uses the browser, on no site that a rule could name.", always=False)]
        # The owner's rules about that domain hold here too, and a private address asks.
        visit = Fetches(address, given=True)
        if self._harmless(remote) or not (remote.read_only or _PAGE_ACTIONS.fullmatch(remote.name)):
            return [*super()._needs(remote, input), visit]
        reason = f"It uses the browser on {site}, where typing and clicking can send a form."
        return [Asks(reason, rule=f"{self.prefix.removesuffix('__')}({site})"), visit]

    async def _call(self, remote: RemoteTool, input: Json) -> ToolResult:
        if not _destination(remote, input):
            judged = _site(self.address)
            await self._locate()
            if _site(self.address) != judged:
                now = self.address or "no site"
                raise ToolError(f"Nothing was done: the browser has meanwhile gone to {now}.")
        result = await super()._call(remote, _without_filename(remote, input))
        if remote.name == "browser_close":  # asking would open it again
            self.address = ""
        else:
            with suppress(ToolError):  # the next call looks again before it acts
                await self._locate()
        return result

    async def _locate(self) -> None:
        """Read the tab's address. A page's title could fake one, so any doubt gives none."""
        tabs = await self.ask(lambda connection: connection.call(_TABS, {"action": "list"}))
        current = "\n".join(re.findall(r"^- \d+: \(current\) .*", tabs.text, re.MULTILINE))
        _, *links = current.split("](")
        self.address = links[0].removesuffix(")") if len(links) == 1 else ""


def _site(address: str) -> str:
    return found[1].lower() if (found := _ADDRESS.match(address)) else ""


def _destination(remote: RemoteTool, input: Json) -> str:
    """The address that a call opens. Any other call would ignore its `url`."""
    new_tab = remote.name == "browser_tabs" and input.get("action") == "new"
    url = str(input.get("url") or "") if new_tab or remote.name == "browser_navigate" else ""
    return f"https://{url}" if url and not re.match(r"\w+://|about:", url) else url


def _without_filename(remote: RemoteTool, values: Json) -> Json:
    """Without `filename`, with which a tool that only looks would write where `npx` starts."""
    return {
        key: value for key, value in values.items() if key != "filename" or not remote.read_only
    }
