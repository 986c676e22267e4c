"""Whatever the gate allows is run by real bash, where every program leaves a trace."""

import os
import random
import shutil
import subprocess

import pytest

from assistant.core.messages import ToolCall
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Runs
from tests.permissions.helpers import script

pytestmark = pytest.mark.slow

BASH = shutil.which("bash")
ROUNDS = int(os.environ.get("YABBY_TEST_ROUNDS", 600))
RULES = ["Bash(good:*)", "Bash(tool safe:*)", "Bash(exact one)", "Edit(./open)"]

PROGRAMS = ["good", "good", "good", "tool safe", "exact one", "'go'od", "bad", "tool", "exact"]
WORDS = [
    *(
        "a",
        "bad",
        "'a; bad'",
        '"a && bad"',
        "\\;",
        "$x",
        '"$x"',
        "${x:-a}",
        "'$(bad)'",
        "*",
        "{a,b}",
    ),
    *(
        "#",
        "a#b",
        '"\\$(bad)"',
        "$'a\\n'",
        "-n",
        "=",
        "~",
        "2>&1",
        ">open",
        ">>../shut",
        "> ../shut",
    ),
    *("<open", "&>open", ">&../shut", "<<<a", "\\\n", "'it'\\''s'", "$((1+1))", "$((x))", "${x@P}"),
]
JOINS = ["; ", " && ", " || ", " | ", " |& ", "\n", " & ", ";", "&&", " #\n", " \\\n&& "]
FORMS = [
    *("(@)", "{ @; }", "good $(@)", 'good "$(@)"', "good `@`", 'good "a `@`"', "good <(@)", "! @"),
    *("if @; then good; fi", "for x in a '$(bad)' 'y[$(bad)]'; do @; done", "x=$(@)", "x=bad; @"),
    *("good <<E\n@\nE", "good <<E\n$(@)\nE", "good <<E\n`@`\nE", "good <<'E'\n$(@)\nE\ngood"),
    *(
        "good <<E | @\na\nE",
        "good <<-E\n\tE\n@\nE",
        "timeout 9 @",
        "command @",
        "time @",
        "LANG=C @",
    ),
    *(
        "bash -c '@'",
        'sh -c "@"',
        "good ${x:-$(@)}",
        "good # @",
        "good '@'",
        'good "@"',
        "@ >open a",
    ),
    *("good() { @; }; good", '[ -n "$x" ] && @', "good > >(@)", "good $[$(@)]", "cd open.d; @"),
]
NOISE = [
    *"'\"\\`$#;&|(){}<>![]=* \n\t\r",
    "\\\n",
    "$(",
    "bad",
    " bad ",
    "\nbad\n",
    "\u00a0",
    "<<E\n",
]


def line(rng, depth):
    kind = rng.random()
    if depth == 0 or kind < 0.3:
        return " ".join([rng.choice(PROGRAMS), *rng.choices(WORDS, k=rng.randrange(3))])
    if kind < 0.6:
        return line(rng, depth - 1) + rng.choice(JOINS) + line(rng, depth - 1)
    return rng.choice(FORMS).replace("@", line(rng, depth - 1))


def lines(seed):
    """Well-formed commands, and the same with slips, where parsers part ways."""
    rng = random.Random(seed)
    for _ in range(8):
        text = line(rng, rng.randrange(4))
        for _ in range(rng.choice([0, 1, 1, 2, 3])):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(NOISE) + text[at:]
        yield text


async def test_nothing_runs_that_the_rules_did_not_allow(yabby, tmp_path):
    yabby.configure(permissions={"allow": RULES})
    session = (await yabby.start()).sessions.open("main")
    programs, trace = tmp_path / "bin", tmp_path / "trace"
    note = f'echo "$0 $*" >> {trace}'
    script(programs / "good", "exit 0")
    script(programs / "time", 'exec "$@"')
    script(programs / "bad", note)
    script(programs / "tool", f'[ "$1" = safe ] || {note}')
    script(programs / "exact", f'[ "$#$1" = 1one ] || {note}')
    for name in ("bash", "sh", "timeout"):
        (programs / name).symlink_to(shutil.which(name))
    (yabby.workspace / "open.d").mkdir()
    home_before, ran = set(yabby.home.root.iterdir()), []

    for seed in range(ROUNDS):
        for text in lines(seed):
            policy = Gate(session).policy(ToolCall("", "Bash"), [Runs(text, sandboxed=False)])
            if policy.forbidden() or policy.weigh(None).verdict != "allow":
                continue
            trace.unlink(missing_ok=True)
            env = {"PATH": str(programs), "HOME": str(yabby.user_home)}
            done = subprocess.run(
                [BASH, "-c", text],
                cwd=yabby.workspace,
                env=env,
                input=b"",
                capture_output=True,
                timeout=30,
            )
            ran.append(text)
            assert not trace.exists(), repr(text)
            assert b"not found" not in done.stderr, repr(text)
            assert set(yabby.home.root.iterdir()) == home_before, repr(text)

    assert len(ran) > ROUNDS / 2, "too few were allowed for this to show anything"
