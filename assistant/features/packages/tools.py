"""Installing packages."""

import re

from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import shorten
from assistant.core.tools import Undo, tool
from assistant.permissions import sandbox
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Asks, Free, Need
from assistant.permissions.sandbox.toolchain import Packages
from assistant.runtime.answers import release_allowed
from assistant.runtime.toolbox import Context

MAX_PACKAGES = 30
MAX_NAME = 100
# A name and versions: never an address, a file or an option, which could lead away from the index.
_FORMS = {
    "python": r"[a-z0-9][\w.-]*(\[[\w,-]+\])?( ?([<>=!~]=|[<>]) ?[\w.*+!]+,?)*",
    "npm": r"(@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*(@[\^~<>=]*[a-z0-9*][\w.*+-]*)?",
}
_ARCHIVE = r"\.(whl|zip|tgz|tar(\.\w+)?)(\[|$)"
_REASON = (
    "This errand needs software that is not here yet, from the public package index. "
    "It will run only in the sandbox, and the download sees none of your files."
)


def _needs(ctx: Context, input: Json) -> list[Need]:
    if problem := sandbox.problem():
        raise ToolError(f"Packages are installed only for the sandbox. {problem}")
    wanted = [(kind, name) for kind in _FORMS for name in input[kind] or ()]
    if not 0 < len(wanted) <= MAX_PACKAGES:
        raise ToolError(f"Name from 1 to {MAX_PACKAGES} packages, under `python` or `npm`.")
    for kind, name in wanted:
        plain = len(name) <= MAX_NAME and re.fullmatch(_FORMS[kind], name, re.I | re.ASCII)
        if not plain or re.search(_ARCHIVE, name, re.I):
            raise ToolError(
                f"{shorten(name)!r} is not a package's name, such as pandas, pandas>=2 or sharp@1."
            )
    return [Free("They are installed.") if _has_all(ctx, input) else Asks(_REASON)]


def _has_all(ctx: Context, input: Json) -> bool:
    """Only for bare names of Python packages: a version is the installer's to judge."""
    installed = Packages(ctx.runtime.home).python_names()
    wanted = {re.sub(r"[-_.]+", "_", name).lower() for name in input.get("python") or ()}
    return bool(wanted) and not input.get("npm") and wanted <= installed


def _preview(ctx: Context, input: Json) -> tuple[str, str]:
    return "\n".join(f"{kind}: {', '.join(input[kind])}" for kind in _FORMS if input[kind]), "text"


def _undo(ctx: Context, input: Json) -> Undo:
    return "needless" if _has_all(ctx, input) else "impossible"


@tool(
    "Install",
    question="Install these packages?",
    undo=_undo,
    needs=_needs,
    preview=_preview,
    listed=False,
)
async def install(
    ctx: Context, python: list[str] | None = None, npm: list[str] | None = None
) -> ToolResult:
    """Install Python (pip) or npm packages for all later sandboxed commands, which can then import,
    require() or run them."""
    from assistant.features.packages.installer import Installer

    if _has_all(ctx, {"python": python, "npm": npm}):
        return ToolResult("They are there already. Naming a version would install that one.")
    installer = ctx.runtime.service(Installer)
    await installer.install(python or [], npm or [], Gate(ctx.session).places.writable)
    # Another conversation may be asking for the same packages.
    ctx.runtime.spawn(release_allowed(ctx.runtime, "install"))
    names = ", ".join([*(python or ()), *(npm or ())])
    return ToolResult(f"Installed {names}.", change=f"installed {shorten(names, 80)}")
