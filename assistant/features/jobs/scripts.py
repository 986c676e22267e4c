"""Finding the commands that failed in the middle of a job's script, without changing what it does.

A script's exit code is only that of its last command. `set -e` and `pipefail` would stop or
redirect scripts that work, so traps merely note each failure, and it is judged here.
"""

import re
import signal
from collections.abc import Iterator

from msgspec import Struct

from assistant.core.text import shorten

# The notes go to a copy of standard error that the script's own redirections leave alone.
# ERR notes a command whose failure the script does not test. It misses the early commands of a
# pipeline, so DEBUG notes those before the next command, and EXIT gives it one at the end.
# The last argument keeps `$_` as it was.
_TRAPS = r"""
unset YABBY_TRAPS
exec 219>&2
_yabby_recent=("" "" "" "" "" "" "" "")
_yabby_level=0
_yabby_step() {
    local IFS=' ' next=$1
    local codes="${*:2:$#-2}"
    if [ "$_yabby_level" != "$BASH_SUBSHELL" ]; then
        _yabby_level=$BASH_SUBSHELL
        trap : EXIT
    elif [[ $codes == *' '* && $codes == *[1-9]* ]]; then
        IFS=$'\037'
        printf '\036pipe\037%s\037%s\037%s\036' "$codes" "$next" "${_yabby_recent[*]}" >&219 || :
    fi
    if [ "$next" != "${_yabby_recent[7]}" ]; then
        _yabby_recent=("${_yabby_recent[@]:1}" "$next")
    fi
}
set -ET
trap : EXIT
trap 'printf "\036error\037%s\037%s\036" "$?" "$BASH_COMMAND" >&219' ERR
trap '{ _yabby_step "$BASH_COMMAND" "${PIPESTATUS[@]}" "$_"; } 2>/dev/null' DEBUG
"""
ENVIRONMENT = {"YABBY_TRAPS": _TRAPS}
_NOTE = re.compile("\x1e(pipe|error)\x1f([^\x1e]*)\x1e")
_BROKEN_PIPE = 128 + signal.SIGPIPE
# Their exit code 1 is an answer, such as "no match".
_QUESTION = re.compile(
    r"""(?:^|[(|;`])\s*  # where a command starts
    (?:\w+=\S*\s+|(?:sudo|env|git|xargs)\s+(?:-\S+\s+)*)*  # what may stand before its program
    (?:\S*/)?
    (?:[efz]?grep|rg|pgrep|pidof|diff|cmp|test|\[\[?|read|let|expr|which|type
      |command\s-v|jq\s-\w*e\w*)
    (?:\s|$)
    |^\(\(""",
    re.VERBOSE,
)
_ERROR_WORDS = re.compile(r"(?i)\b(error|cannot|can't|failed|fatal|denied|no such|not found)\b")


class Failure(Struct, frozen=True):
    command: str
    code: int

    def __str__(self) -> str:
        return f"`{shorten(self.command, 120)}` exited with code {self.code}"


def command_line(script: str) -> list[str]:
    """Run it with `ENVIRONMENT`. The traps share its first line, so line numbers stay true."""
    return ["bash", "-c", f'eval "$YABBY_TRAPS"; {script}']


def read(script: str, stderr: str) -> tuple[str, list[Failure]]:
    """What the script itself wrote to standard error, and the failures that it passed over."""
    own = _NOTE.sub("", stderr)
    source = _squeezed(script)
    found: list[Failure] = []
    for kind, note in dict.fromkeys(_NOTE.findall(stderr)):
        codes, command, *recent = note.split("\x1f")
        if kind == "pipe":
            early = _in_pipeline(source, [int(code) for code in codes.split()], command, recent)
            found += (failure for failure in early if not _was_cut_short(failure, own))
        elif not re.search(re.escape(_squeezed(command)) + r".{0,20}\$\?", source):
            found.append(Failure(command, int(codes)))
    real = [failure for failure in dict.fromkeys(found) if not is_harmless(failure)]
    return own, real


def is_harmless(failure: Failure) -> bool:
    """Whether the exit code is an answer, or only says that a reader such as `head` had enough."""
    command = failure.command
    code = failure.code
    if code == _BROKEN_PIPE:
        return True
    if code in (1, 123) and _QUESTION.search(command):  # xargs turns a 1 into 123
        return True
    return code <= 2 and bool(re.search(r"[2&]> ?/dev/null|/dev/null 2>&1", command))


def sounds_broken(script: str, stderr: str) -> bool:
    """For what the traps cannot see, such as another script. `||` may have made up for it."""
    return "||" not in script and bool(_ERROR_WORDS.search(stderr))


def _in_pipeline(
    source: str, codes: list[int], following: str, recent: list[str]
) -> Iterator[Failure]:
    """The failures of all but the last command, whose exit code the script can see."""

    def feeds_a_pipe(command: str) -> bool:
        return bool(command and re.search(re.escape(_squeezed(command)) + r"\|(?!\|)", source))

    if "pipefail" in source or "PIPESTATUS" in source:
        return  # it looks after them itself
    if (
        following != recent[-1]
        and feeds_a_pipe(recent[-1])
        and f"|{_squeezed(following)}" in source
    ):
        return  # another pipeline is starting, and these are still the last one's codes
    commands = list(filter(feeds_a_pipe, recent[-len(codes) :]))
    if len(commands) >= len(codes) - 1:
        for command, code in zip(commands, codes[:-1], strict=False):
            if code:
                yield Failure(command, code)


def _was_cut_short(failure: Failure, stderr: str) -> bool:
    """Some programs catch the signal that their reader has gone, and exit with a code instead."""
    if failure.code == 23 and "curl" in failure.command:
        return True
    return bool(re.search("Broken ?pipe|signal 13", stderr, re.IGNORECASE))


def _squeezed(code: str) -> str:
    """Bash gives a command back with its own spacing."""
    return re.sub(r"[\s\\]", "", code).replace("1>", ">")
