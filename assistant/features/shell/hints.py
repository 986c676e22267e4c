"""Telling the model when the sandbox is why a command failed, or why its answer misleads."""

import re
from collections.abc import Sequence
from pathlib import Path

from assistant import processes
from assistant.context.workspace import Workspace
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Reads, Runs
from assistant.permissions.sandbox.jail import MAC
from assistant.permissions.shell.parser import parse

_ABOUT_THE_MACHINE = re.compile(
    r"(?:^|[;&|(])\s*(?:df|mount|findmnt|lsblk|ps|top|pgrep|pidof|lsof|ss|netstat|ip|ifconfig|who"
    r"|systemctl|journalctl)(?:[\s;&|)]|$)",
    re.MULTILINE,
)
_NO_NETWORK = re.compile(
    r"resolve host|name resolution|Network is unreachable|not known|(Failed|n't) to connect"
    r"|Connection refused|ENOTFOUND|EAI_AGAIN|^curl: \([67]\)",
    re.MULTILINE,
)
# `rm -f` outside scratch/, which reports success for a file that it cannot see.
_FORCED_REMOVAL = re.compile(r"\brm +-\w*f[^;&|\n]* ['\"]?(/|~|\.\.|\$HOME)(?!\S*/scratch\b)")
_NO_FILE = re.compile(r"No such file|not found|Permission denied|not permitted|cannot access")
_NO_PACKAGE = re.compile(r"No module named|Cannot find (module|package) '[^./]")
_PROBED = re.compile(r"(?<![\w/.-])(python3|git)(?=\s)")
# An install for the whole machine, and not for one project.
_GLOBAL_INSTALL = re.compile(
    r"(?<![\w/])(?<!uv )(pip3?|pipx|uv tool) install\b|\bnpm (i|install)\b.* (-g|--global)\b"
)
# By whether this is macOS, where a refused read gives the same words as a refused write.
_READ_ONLY = {
    False: re.compile("Read-only file system"),
    True: re.compile(
        r"(?m)^(touch|mkdir|rm|rmdir|mv|cp|ln|tee|sed|fatal|error|bash): .*Operation not permitted"
        r"|^PermissionError: \[Errno 1\]"
    ),
}
_CLOSED_TMP = re.compile(r"(?<![\w/])(/private)?/tmp/.*not permitted|not permitted.*'/tmp/")
# A last `&`, with no `wait` after it.
_LEFT_RUNNING = re.compile(r"(?<!&)&\s*(?:$|echo\b|disown\b)(?![\s\S]*\bwait\b)")


def hint(
    gate: Gate,
    workspace: Workspace,
    runs: Runs,
    done: processes.Finished,
    refused: Sequence[str],
    with_packages: bool,
) -> str | None:
    """What to ask for, if the sandbox is what stood in the way."""
    output = done.stderr[-4000:] + (done.stdout[-4000:] if done.code else "")
    if refused:
        return f"{', '.join(dict.fromkeys(refused))} is not in `hosts`. Add it to reach it."
    if done.code and (named_programs := _PROBED.findall(runs.command)):
        from assistant.permissions.sandbox.probe import broken_programs

        if fault := broken_programs(gate.places.home, sorted(set(named_programs))):
            return f"{fault} Tell the owner, and use sandbox=false."
    if _NO_PACKAGE.search(output) and not with_packages:
        return (
            "a command that holds a secret loads no installed package, unless the owner lists the "
            "secret under permissions.secrets_with_packages."
        )
    installs = done.code and not runs.hosts and _GLOBAL_INSTALL.search(runs.command)
    if installs or _NO_PACKAGE.search(output):
        return "outside a project's own environment, get packages with Install(python=[], npm=[])."
    if MAC and _CLOSED_TMP.search(output):
        return "/tmp is closed. Use $TMPDIR, or scratch/ for files that should last."
    if _READ_ONLY[MAC].search(output):
        if gate.mode == "plan":
            return "denied, since plan mode changes nothing."
        if MAC:
            return (
                "it writes only in scratch/ and in the `folders` that you name, and cannot change "
                "dot-names there or remove or rename a folder. Use Write, Edit, Move or Delete."
            )
        return "that is read-only here. Name its folder in `folders`, or use Write, Edit or Move."
    if _ABOUT_THE_MACHINE.search(runs.command):  # these succeed, with the sandbox's own figures
        return "these are its own disks, processes and network. For the real ones: sandbox=false."
    named = dict.fromkeys(re.findall(r"https?://(?:[^/@\s]*@)?([\w.-]+)", runs.command))
    if _NO_NETWORK.search(output) or (named and done.code and not runs.hosts):
        if runs.hosts:
            return "only HTTP(S) passes, by the proxy in $https_proxy. For more, use sandbox=false."
        example = f": {list(named)}" if named else ""
        return f"there is no network. Name what it needs in `hosts`{example}."
    if not done.code and _FORCED_REMOVAL.search(runs.command):
        return "nothing outside the shared folders was removed. Use Delete for other files."
    if re.search(r"(?<![\w/])/tmp/[^/\s]*: No such file", output):
        return "each command has its own /tmp. Keep files in scratch/."
    if (done.code and _NO_FILE.search(output)) or _names_unshared(gate, workspace, runs.command):
        return "only shared and system folders are visible. Name any other in `folders`."
    if _LEFT_RUNNING.search(runs.command):
        return "what it left running was ended. Use run_in_background."
    return None


def _names_unshared(gate: Gate, workspace: Workspace, command: str) -> bool:
    """Whether it looks somewhere in the owner's home that is not shared, and so seems empty."""
    home = str(Path.home())
    if not any(sign in command for sign in ("~", "HOME", home)):  # spares most a parse
        return False
    for word in (word for part in parse(command).parts for word in part.words[1:]):
        text = word.text if word.literal else re.sub(r"['\"]", "", word.text)
        path = workspace.resolve(text)
        if text.startswith(("~", "$", home)) and not gate.places.is_readable(Reads(path).real):
            return True
    return False
