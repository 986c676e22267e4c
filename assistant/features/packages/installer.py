"""Downloading packages in a sandbox of its own, which holds none of the owner's files.

No package's code runs there: Python gets only wheels, and npm runs no scripts. The installers are
not pointed at what is already installed, so that cannot run either.
"""

import asyncio
import os
import shutil
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

from uv import find_uv_bin

from assistant import network, processes
from assistant.core.errors import ToolError
from assistant.features.packages.config import PackagesConfig
from assistant.permissions import sandbox
from assistant.permissions.sandbox import hidden
from assistant.permissions.sandbox.proxy import Proxy
from assistant.permissions.sandbox.toolchain import Packages
from assistant.runtime.runtime import Runtime

SECONDS = 600
_WHERE = "import site, sys; print(sys.executable); print(site.getusersitepackages())"


class Installer:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.packages = Packages(runtime.home)
        self._one_at_a_time = asyncio.Lock()

    async def install(self, python: list[str], npm: list[str]) -> None:
        indexes = self.runtime.settings.of(PackagesConfig).packages
        async with self._one_at_a_time:
            self.packages.root.mkdir(exist_ok=True)
            if python:
                await self._python(python, indexes.python_index)
            if npm:
                await self._npm(npm, indexes.npm_registry)

    async def _python(self, names: list[str], index: str | None) -> None:
        where = ["python3", "-ISc", _WHERE]
        base = {"PYTHONUSERBASE": str(self.packages.python)}
        interpreter, site = (await self._run(where, base)).splitlines()
        _, owners_site = (await self._run(where)).splitlines()
        command = [os.path.realpath(find_uv_bin()), "pip", "install", "--quiet", "--no-config"]
        command += ["--no-build", "--no-cache", "--compile-bytecode", "--system-certs"]
        command += ["--python", interpreter, "--target", site, "--", *names]
        # The index says which hosts keep its files, and uv follows no address that a package gives.
        proxy = Proxy([_host(index)] if index else [], any_site=True)
        await self._run(command, {"UV_DEFAULT_INDEX": index} if index else {}, proxy)
        # This place takes that of the owner's `pip install --user`, which should still be found.
        Path(site, "_owner.pth").unlink(missing_ok=True)
        Path(site, "_owner.pth").write_text(f"{owners_site}\n")
        (self.packages.python / "bin").unlink(missing_ok=True)
        (self.packages.python / "bin").symlink_to(Path(site, "bin"))

    async def _npm(self, names: list[str], registry: str | None) -> None:
        registry = registry or (await self._run(["npm", "config", "get", "registry"])).strip()
        self.packages.node.mkdir(exist_ok=True)
        command = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
        command += ["--no-update-notifier", "--git=false", "--loglevel=error", "--fetch-retries=0"]
        command += ["--prefix", str(self.packages.node), "--", *names]
        await self._run(command, {"npm_config_registry": registry}, Proxy([_host(registry)]))

    async def _run(
        self, command: list[str], env: dict[str, str] | None = None, proxy: Proxy | None = None
    ) -> str:
        async with AsyncExitStack() as cleanup:
            empty = Path(cleanup.enter_context(tempfile.TemporaryDirectory())).resolve()
            view = await asyncio.to_thread(hidden.bare_view, self.runtime.home, empty)
            if not shutil.which(command[0], path=view.env["PATH"]):
                raise ToolError(f"{command[0]} is not installed on this machine.")
            view.readable.append(Path(find_uv_bin()).resolve())
            view.in_place = [self.packages.root]
            view.networked = bool(proxy)
            view.env |= {"npm_config_cache": str(empty / "scratch"), **(env or {})}
            if name := network.variables().get("SSL_CERT_FILE"):
                view.readable.append(certificates := Path(name).expanduser().resolve())
                variables = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
                view.env |= dict.fromkeys(variables, str(certificates))
            jail = cleanup.enter_context(sandbox.confine(view))
            if proxy and jail.door:
                await cleanup.enter_async_context(proxy.serving(jail.door))
            done = await processes.run(
                [*jail.prefix, *command],
                empty,
                jail.env,
                SECONDS,
                track=self.runtime.track,
                pass_fds=jail.fds,
            )
        if done.code is None:
            raise ToolError(f"The install was stopped after {SECONDS // 60} minutes.")
        if done.code:
            refused = dict.fromkeys(proxy.refused if proxy else ())
            why = f"\nOnly the index may be reached, not {', '.join(refused)}." if refused else ""
            raise ToolError(f"The install failed:\n{done.stderr.strip()[-1500:]}{why}")
        return done.stdout


def _host(address: str) -> str:
    """As `name` or `name:port`."""
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    raise ToolError("An index under `packages` in config.yaml must look like https://HOST/PATH.")
