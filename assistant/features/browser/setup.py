"""Choosing the programs that make up the browser, and fetching those that are missing."""

import os
import shutil

from assistant import network, processes
from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.core.text import shorten
from assistant.features.mcp.config import ServerConfig
from assistant.runtime.runtime import Runtime

NAME = "browser"  # of its entry under `mcpServers`
# Pinned, so that an update is the owner's choice. The Python package brings its own Node.js.
NODE_PACKAGE = "@playwright/mcp@0.0.88"
PYTHON_PACKAGE = "playwright==1.66.1"
DOWNLOAD_SECONDS = 900
_PROGRAMS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)


def is_browser(config: ServerConfig) -> bool:
    return any(word.startswith(("@playwright/mcp", "playwright==")) for word in config.args)


def downloads() -> str:
    """What setting it up will fetch, in words for the owner."""
    return "Playwright" if _installed_chromium() else "Playwright and Chromium"


async def prepare(runtime: Runtime) -> Json:
    """The server's entry, with a profile of its own that holds none of the owner's logins."""
    serve, install = _commands()
    # Not scratch/, where a sandboxed command could plant a link for it to write through.
    output = runtime.workspace.kept / "browser"
    args = [*serve[1:], "--headless", "--isolated"]
    args += ["--no-webmcp"]  # or a page could add tools of its own
    args += ["--output-dir", str(output), "--file-paths", "absolute"]
    if program := _installed_chromium():
        args += ["--executable-path", program]
    else:
        await _download(runtime, [*install, "chromium"])
        args += ["--browser", "chromium"]
    if os.geteuid() == 0:  # Chromium will not start its own sandbox as root
        args.append("--no-sandbox")
    return {
        "command": serve[0],
        "args": args,
        "description": "a web browser",
        "trusted": True,
        "start_timeout": 180_000,  # the first start downloads it
    }


def _commands() -> tuple[list[str], list[str]]:
    """The one that starts the server, and the one that installs a browser for it."""
    if shutil.which("npx"):
        return ["npx", "-y", NODE_PACKAGE], ["npx", "-y", NODE_PACKAGE, "install-browser"]
    if shutil.which("uvx"):
        return ["uvx", PYTHON_PACKAGE, "mcp"], ["uvx", PYTHON_PACKAGE, "install"]
    raise UsageError("The browser needs uv, or Node.js 20 or later. Install one of them first.")


def _installed_chromium() -> str | None:
    return next(filter(None, map(shutil.which, _PROGRAMS)), None)


async def _download(runtime: Runtime, command: list[str]) -> None:
    basics = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    done = await processes.run(
        command,
        runtime.home.root,
        basics | network.variables(),
        DOWNLOAD_SECONDS,
        track=runtime.track,
    )
    if done.code != 0:
        said = shorten((done.stderr or done.stdout)[-300:], 300) or "It took too long."
        raise UsageError(f"Chromium could not be downloaded. Install it or Chrome first. {said}")
