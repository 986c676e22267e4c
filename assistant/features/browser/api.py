"""What clients may ask about the browser."""

from typing import Protocol

from assistant import rpc


@rpc.group("browser")
class BrowserApi(Protocol):
    async def open_window(self, address: str, screen: dict[str, str]) -> None:
        """Show a site in a window, for the owner to sign in. Sets the browser up if need be.

        `screen` holds the client's variables that name its display, which a daemon may lack.
        """

    async def close_window(self, save: bool) -> str:
        """Close that window, and with `save` keep its site's login. Gives the site."""

    async def logins(self) -> list[str]:
        """The sites that have a saved login."""

    async def logout(self, address: str) -> None:
        """Delete a site's login."""
