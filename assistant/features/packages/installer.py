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
from assistant.features.packages.config import Indexes, PackagesConfig
from assistant.permissions import sandbox
from assistant.permissions.sandbox import hidden
from assistant.permissions.sandbox.proxy import Proxy
from assistant.permissions.sandbox.toolchain import Packages
from assistant.runtime.runtime import Runtime

SECONDS = 600
PYPI = ("pypi.org:443", "files.pythonhosted.org:443")
_WHERE = "import site, sys; print(sys.executable); print(site.getusersitepackages())"


class Installer:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.packages = Packages(runtime.home)
        self._one_at_a_time = asyncio.Lock()
        self._writable: list[Path] = []

    async def install(self, python: list[str], npm: list[str], writable: list[Path]) -> None:
        """No program is taken from `writable`, the folders that the model can change."""
        indexes = self.runtime.settings.of(PackagesConfig).packages
        async with self._one_at_a_time:
            self._writable = writable
            if python:
                await self._python(python, indexes)
            if npm:
                await self._npm(npm, indexes)

    async def _python(self, names: list[str], indexes: Indexes) -> None:
        where = ["python3", "-ISc", _WHERE]
        base = {"PYTHONUSERBASE": str(self.packages.python)}
        interpreter, site = (await self._run(where, base)).splitlines()
        _, owners_site = (await self._run(where)).splitlines()
        command = [os.path.realpath(find_uv_bin()), "pip", "install", "--quiet", "--no-config"]
        command += ["--no-build", "--no-cache", "--compile-bytecode", "--system-certs"]
        command += ["--python", interpreter, "--target", site, "--", *names]
        index = indexes.python_index
        env = {"UV_DEFAULT_INDEX": index} if index else {}
        proxy = Proxy([_host(index), *indexes.file_hosts] if index else PYPI)
        await self._run(command, env, proxy, into=self.packages.python)
        # This place takes that of the owner's `pip install --user`, which should still be found.
        Path(site, "_owner.pth").unlink(missing_ok=True)
        Path(site, "_owner.pth").write_text(f"{owners_site}\n")
        (self.packages.python / "bin").unlink(missing_ok=True)
        (self.packages.python / "bin").symlink_to(Path(site, "bin"))

    async def _npm(self, names: list[str], indexes: Indexes) -> None:
        ask_npm = ["npm", "config", "get", "registry"]
        registry = indexes.npm_registry or (await self._run(ask_npm)).strip()
        command = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
        command += ["--no-update-notifier", "--git=false", "--loglevel=error", "--fetch-retries=0"]
        command += ["--prefix", str(self.packages.node), "--", *names]
        proxy = Proxy([_host(registry), *indexes.file_hosts])
        await self._run(command, {"npm_config_registry": registry}, proxy, into=self.packages.node)

    async def _run(
        self,
        command: list[str],
        env: dict[str, str] | None = None,
        proxy: Proxy | None = None,
        into: Path | None = None,
    ) -> str:
        """`into` is the one lasting folder that it may change."""
        async with AsyncExitStack() as cleanup:
            empty = Path(cleanup.enter_context(tempfile.TemporaryDirectory())).resolve()
            view = await asyncio.to_thread(
                hidden.bare_view, self.runtime.home, empty, self._writable
            )
            if not shutil.which(command[0], path=view.env["PATH"]):
                raise ToolError(f"{command[0]} is not installed on this machine.")
            view.readable.append(Path(find_uv_bin()).resolve())
            if into:
                into.mkdir(parents=True, exist_ok=True)
                view.in_place = [into]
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
            why = done.stderr.strip()[-1500:]
            if proxy and proxy.refused:
                refused = ", ".join(dict.fromkeys(proxy.refused))
                why += (
                    f"\nOnly the index may be reached, not {refused}. "
                    "If their mirror keeps files there, the owner can set packages.file_hosts."
                )
            raise ToolError(f"The install failed:\n{why}")
        return done.stdout


def _host(address: str) -> str:
    """As `name:port`."""
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            host = parts.netloc.rpartition("@")[2]
            return host if parts.port else f"{host}:{443 if parts.scheme == 'https' else 80}"
    raise ToolError("An index under `packages` in config.yaml must look like https://HOST/PATH.")
