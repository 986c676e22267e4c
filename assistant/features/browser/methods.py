"""Signing in to a site in a visible window, and signing out."""

import asyncio

from msgspec.structs import replace

from assistant.core.errors import ToolError, UsageError, YabbyError
from assistant.features.browser import sites
from assistant.features.browser.api import BrowserApi
from assistant.features.browser.logins import Logins
from assistant.features.browser.mcp_server import Browser, configured_browser
from assistant.features.browser.traffic import Visit
from assistant.features.mcp.servers import Servers
from assistant.permissions import addresses, rules
from assistant.runtime.runtime import Runtime

WINDOW_SECONDS = 900


class BrowserMethods(BrowserApi):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.saved = Logins(runtime.home)
        self._window: Browser | None = None  # a browser of its own, which no model can use
        self._timer: asyncio.TimerHandle | None = None

    async def open_window(self, address: str, screen: dict[str, str]) -> None:
        address = sites.with_scheme(address)
        _site(address)
        usual = await configured_browser(self.runtime)
        args = [word for word in usual.config.args if word != "--headless"]
        config = replace(usual.config, args=args, env=usual.config.env | screen)
        self._close()
        self._window = window = Browser(self.runtime, usual.name, config, usual.prefix)
        self._timer = asyncio.get_running_loop().call_later(WINDOW_SECONDS, self._close)
        window.traffic.caller = self.runtime.sessions.open("main")
        try:
            found = await addresses.resolve(rules.host_of(address))
            window.traffic.visit = Visit(address, not all(one.public for one in found))
            await window.request("browser_navigate", url=address)
        except (ToolError, OSError) as error:
            self._close()
            cause = " ".join(window.traffic.report()) or str(error)[:500]
            raise YabbyError(f"The window could not show {address}. {cause}") from None

    async def close_window(self, save: bool) -> str:
        if not (window := self._window):
            raise UsageError("The window was open for too long. Sign in again.")
        site = _site(window.traffic.visit.address)
        try:
            if save and not self.saved.save(site, await window.storage()):
                raise YabbyError(
                    f"{site} left no login to save. Keep the window open until you press Enter."
                )
        finally:
            self._close()
        self._drop_from_browser(site)
        return site

    async def logins(self) -> list[str]:
        return self.saved.sites()

    async def logout(self, address: str) -> None:
        site = _site(sites.with_scheme(address))
        if site not in self.saved.sites():
            raise UsageError(f"There is no login for {site}. `yabby browser logins` lists them.")
        self._drop_from_browser(site)
        self.saved.forget(site)

    def _drop_from_browser(self, site: str) -> None:
        """Or it would go on with the old login, and save that again."""
        for server in self.runtime.service(Servers).all.values():
            if isinstance(server, Browser) and server.traffic.login == site:
                server.stop()

    def _close(self) -> None:
        if self._window and self._timer:
            self._timer.cancel()
            self._window.stop()
        self._window = None


def _site(address: str) -> str:
    if not (site := sites.site_of(address)):
        raise UsageError("Give a site's address, such as shop.example.")
    return site
