"""Offering the browser before it is set up. One yes sets it up and opens the page."""

from collections.abc import Iterator

from msgspec.structs import replace

from assistant.core.errors import ToolError, UsageError
from assistant.core.messages import Json, ToolResult
from assistant.core.tools import Tool, tool
from assistant.features.mcp.config import McpConfig
from assistant.permissions.needs import Fetches, Need
from assistant.runtime.plugin import Plugin
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.runtime.toolbox import Context

# The name that the server's own tool will have, so that rules and grants carry over to it.
NAVIGATE = "mcp__browser__browser_navigate"


def _needs(ctx: Context, input: Json) -> list[Need]:
    from assistant.features.browser import setup, sites

    address = sites.with_scheme(input["url"])
    use = sites.using("mcp__browser", sites.plain_site(address))
    reason = f"It first sets up a browser, which downloads {setup.downloads()}. {use.reason}"
    return [replace(use, reason=reason), Fetches(address, given=True)]


@tool(NAVIGATE, question="Open this page in the browser?", needs=_needs, listed=False)
async def set_up_and_open(ctx: Context, url: str) -> ToolResult:
    """Open a page in a real web browser: for JavaScript, forms, bookings and logins."""
    from assistant.features.browser.mcp_server import configured_browser

    try:
        browser = await configured_browser(ctx.runtime)
    except UsageError as error:
        raise ToolError(str(error)) from None
    result = await (await browser.find(NAVIGATE)).run(ctx, {"url": url})
    result.text += '\n\nThe browser is now set up. ToolSearch "browser" finds its other tools.'
    result.change = "set up the browser"
    return result


class BrowserPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def tools(self, session: Session) -> Iterator[Tool]:
        servers = self.runtime.settings.of(McpConfig).mcp_servers
        has_one = any("playwright" in server.command_line for server in servers.values())
        if not has_one and "browser" not in servers:
            yield set_up_and_open

    def tools_awaiting_setup(self) -> list[str]:
        return [NAVIGATE]
