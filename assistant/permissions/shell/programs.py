"""What is known about common programs: which wrap, run, write or only read."""

import re
from collections.abc import Sequence
from os.path import basename

SHELLS = {f"{folder}{name}" for folder in ("", "/bin/", "/usr/bin/") for name in ("sh", "bash")}
# They run whatever they are given, so no rule is offered that leaves their arguments open.
INTERPRETERS = re.compile(
    r"(?:ba|da|z|k|fi|c)?sh|python[\d.]*|node|deno|bun|perl|ruby|php|lua|osascript|pwsh|Rscript"
    r"|[gm]?awk|source|\."
)
RUNNERS = {
    *("sudo", "doas", "su", "env", "xargs", "find", "eval", "exec", "watch", "setsid", "ionice"),
    *("flock", "timeout", "time", "nice", "nohup", "stdbuf", "command", "builtin", "ssh", "npx"),
    *("uv", "uvx", "chroot", "busybox", "parallel", "trap"),
}
WRITERS = {
    *("cp", "mv", "rm", "rmdir", "tee", "ln", "touch", "truncate", "dd", "install", "rsync"),
    *("chmod", "sed", "patch", "curl", "wget", "unzip", "scp"),
}
# Where there is no sandbox, these run unasked on readable files.
READERS = {
    *("ls", "cat", "head", "tail", "wc", "grep", "stat", "df", "cut", "tr", "echo", "pwd"),
    *("whoami", "uname", "uptime", "basename", "dirname", "true", "false"),
}
# Whatever their arguments, these change nothing and load no code.
INSPECTORS = {
    *READERS,
    *("cd", "pushd", "popd", "id", "du", "ps", "free", "sleep", "which", "realpath", "readlink"),
    *("md5", "md5sum", "shasum", "sha1sum", "sha224sum", "sha256sum", "sha384sum", "sha512sum"),
    *("b2sum", "cksum", "cmp", "diff", "comm", "nl", "od", "hexdump", "tac"),
}
# With these arguments they open no file. A NUL stands between the words.
_FILTERS = re.compile(
    r"(head|tail)(\0-[nc]?\d+|\0-[nc]\0[+-]?\d+)?|cat(\0-n)?|wc(\0-[lwcm]+)*|uniq(\0-[cdiu]+)*"
    r"|sort(\0-[fhnruV]+|\0-k\0?[\d,]+[hnr]*)*|true|echo(\0.*)?"
    r"|grep(\0-[EFcinovwx]+|\0-[ABCm]\0?\d+)*\0[^-\0][^\0]*",
    re.DOTALL,
)
PRESETS = {
    "git": "status, log, diff, show, blame, shortlog, describe, rev-parse, ls-files, stash list, "
    "branch --show-current, remote get-url, worktree list",
    "gh": "status, pr list, pr view, pr status, pr checks, pr diff, issue list, issue view, "
    "issue status, run list, run view, release list, release view, repo list, workflow list",
    "docker": "ps, images, logs, stats, top, version, info, system df, compose ps, compose logs, "
    "container ls, image ls, volume ls, network ls",
    "systemctl": "status, is-active, is-enabled, is-failed, list-units, list-timers, "
    "list-unit-files, --user status, --user is-active, --user list-timers",
}
_BARE_PRESETS = {"git branch", "git branch -a", "git remote -v", "git tag", "systemctl --failed"}
# Options that write, run something or reach elsewhere. No `*` in a rule stands for one.
_RISKY = {
    "git": r"--(outp|ext-d|no-ind|upl|rece|exe|config|open-f|conte|ignore-revs|exclude-f).*|-O.*",
    "gh": r"-[a-z]*w|--web.*|--(jq|template).*|-[qt].*|(-R|--repo=)?[^/ ]+\.[^/ ]+/[^/ ]+/.+",
    "docker": r"-H.*|--(host|config|context|env-file).*",
    "systemctl": r"-[a-zA-Z]*[HM].*|--(ho|mach|root|image).*",
    "find": r"-(exec|execdir|ok|okdir|delete|fprint|fprint0|fprintf|fls)",
    "rg": r"--(pre|hostname-bin).*",
    "sort": r"-[a-zA-Z]*o.*|--(o|co).*",
    "printf": r"-v.*",
    "test": r"-v",
    "read": r".*\[.*",
    "rsync": r"-[a-zA-Z]*e.*|--rs.*",
    "tar": r"-[a-zA-Z]*[IF].*|--(to-c|checkpoint-a|use-c|rsh|info-s|new-v).*",
}
_WRAPPERS = re.compile(
    r"(?:timeout(?: -[ks] \w+| --(?:signal|kill-after)=\w+| --foreground)* [\d.]+[smhd]?"
    r"|time(?: -p)?|nice(?: -n -?\d+)?|nohup|stdbuf(?: -[ioe]\w+)+|command|builtin) (?=[\w./])"
)
_SSH_VALUES = "BbcDEeFIiJLlmOoPpQRSWw"  # options that take one


def is_harmless_variable(name: str, alone: bool) -> bool:
    """Lower-case names belong to the script; most others can change what a program does."""
    own = alone and name.islower() and "proxy" not in name and not name.startswith("npm_")
    return own or bool(re.fullmatch(r"LANG|LC_[A-Z]+|TZ|NO_COLOR|TERM|COLUMNS|LINES|CI", name))


def is_filter(words: Sequence[str]) -> bool:
    """Whether it only passes on its input or its arguments, as `head -5` does."""
    return bool(_FILTERS.fullmatch("\0".join(words)))


def wrapper_length(words: Sequence[str]) -> int:
    """How many of the first words only set how the rest is run, as in `timeout 5`."""
    line = " ".join(re.sub(r"\s|^$|^\w+=.*", "?", word) for word in words[:12])
    return found[0].count(" ") if (found := _WRAPPERS.match(line)) else 0


def inner_command(words: Sequence[str]) -> tuple[int, int] | None:
    """For `sh -c` and `ssh HOST`: where the command starts, and how many words name the host."""
    if len(words) == 3 and words[0] in SHELLS and re.fullmatch(r"-[leux]*c[leux]*", words[1]):
        return 2, 0
    if not words or words[0] != "ssh":
        return None
    at = 1
    while at < len(words) and words[at].startswith("-"):
        at += 2 if re.fullmatch(f"-[^{_SSH_VALUES}]*[{_SSH_VALUES}]", words[at]) else 1
    # After the host, ssh still reads options, and some of them run a command here.
    return (at + 1, at + 1) if at + 1 < len(words) and words[at + 1][:1] != "-" else None


def is_risky(words: Sequence[str], literal: bool, rule: str = "") -> bool:
    """Whether it has, or may turn out to have, a risky option that the rule does not spell out."""
    if not (options := _RISKY.get(basename(words[0]))):
        return False
    named = rule.replace(":*", "").split()
    return not literal or any(re.fullmatch(options, w, re.S) and w not in named for w in words[1:])


def preset_prefix(words: Sequence[str]) -> str | None:
    """The read-only command that the words begin with, such as `git log`."""
    if " ".join(words) in _BARE_PRESETS:
        return " ".join(words)
    for command in PRESETS.get(words[0], "").split(", "):
        own = command.split()
        if own and list(words[1 : len(own) + 1]) == own:
            return f"{words[0]} {command}:*"
    return None
