"""Linking a new device. The old one stays in use until the new one is saved."""

import asyncio
import io
import shutil

from assistant.config.edit import edit_config
from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.core.turn import new_id
from assistant.home import Home
from gateways.api import LinkStep
from gateways.linked.adapter import ACCOUNT_FILE, LinkedAdapter
from gateways.linked.program import CallFailed, Ended

PATIENCE = 180  # seconds; both services give up a little sooner


class Linking:
    """It goes on by itself, and ends in time even if nobody asks how it went."""

    def __init__(self, home: Home, name: str, adapter: type[LinkedAdapter]) -> None:
        self.home = home
        self.name = name
        self.adapter = adapter
        self._steps: asyncio.Queue[LinkStep | UsageError] = asyncio.Queue()

    async def next_step(self) -> LinkStep:
        step = await self._steps.get()
        if isinstance(step, UsageError):
            raise step
        return step

    async def run(self) -> None:
        try:
            self._steps.put_nowait({"qr": "", "account": await self._link()})
        except asyncio.CancelledError:
            self._steps.put_nowait(UsageError("Linking was stopped. Nothing was saved."))
            raise
        except Exception as error:
            self._steps.put_nowait(UsageError(f"{self._cause(error)} Nothing was saved."))

    def _cause(self, error: Exception) -> str:
        if isinstance(error, Ended):
            return str(self.adapter.why_ended(str(error)))
        if isinstance(error, TimeoutError):
            return "The code was not scanned in time."
        if isinstance(error, CallFailed):
            return f"{self.adapter.title} did not link: {str(error).rstrip('.')}."
        return str(error)

    async def _link(self) -> str:
        self.adapter.check_installed()
        devices = self.home.root / self.name
        devices.mkdir(0o700, exist_ok=True)
        folder = devices / f"device_{new_id(6)}"
        folder.mkdir(0o700)
        try:
            async with asyncio.timeout(PATIENCE):
                account = await self.adapter.link_device(folder, self._show)
            (folder / ACCOUNT_FILE).write_text(account)
            self._save(folder.name, account)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        for old in set(devices.glob("device_*")) - {folder}:
            shutil.rmtree(old, ignore_errors=True)
        return account

    def _show(self, code: str) -> None:
        import segno  # of the service's extra

        segno.make_qr(code, error="l", boost_error=False).terminal(
            drawn := io.StringIO(), compact=True, border=2
        )
        self._steps.put_nowait({"qr": drawn.getvalue(), "account": ""})

    def _save(self, device: str, account: str) -> None:
        def updated(section: Json | None) -> Json:
            section = section or {}
            section.update(device=device, owner=[account])
            section.pop("enabled", None)
            return section

        edit_config(self.home, ["gateways", self.name], updated)
