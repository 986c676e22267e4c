"""Each parser that we wrote: a sound sample, the pieces to damage it with, and what must hold.

A check passes if it returns, or if the parser refuses with an error that has words for the owner.
"""

import json
import math
import re
import shlex
import sqlite3
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from hypothesis import strategies as st

from assistant.config import document
from assistant.config.permissions import Permissions
from assistant.config.settings import Settings
from assistant.core import authorship
from assistant.core.errors import YabbyError
from assistant.core.messages import ModelRequest, Reply, Text, ToolCall, ToolSpec, encode
from assistant.features.accounts import times as days
from assistant.features.agents.catalog import AgentCatalog
from assistant.features.evals import cases
from assistant.features.jobs import jobfile, times
from assistant.features.jobs.cron import Cron
from assistant.features.memory import notes, words
from assistant.features.openclaw import history
from assistant.features.openclaw.install import Install
from assistant.features.skills import patches, skill
from assistant.features.workflows import checks, values
from assistant.features.workflows.spec import Spec
from assistant.home import Home
from assistant.permissions import rules
from assistant.permissions.needs import Fetches, Reads, Runs
from assistant.permissions.shell import parser as shell
from assistant.providers import repair
from assistant.runtime.structured import find_json
from gateways import dialects, markdown
from gateways.split import split

ZONE = ZoneInfo("Europe/Berlin")
NOW = 1.8e9
REQUEST = ModelRequest("local/any", "", [], [ToolSpec("Read", "", {})])
ANYWHERE = [
    *" \n\t\0\\\"'a1.-",
    "é",
    "\xa0",
    "²",
    "😀",
    "\r\n",
    "\ufeff",
    "9" * 400,
    "-1",
    "1e999",
    "nan",
]
YAML = [*"[]{}:,#*&!|>?~", "---\n", "- ", "a: ", "&a ", "*a", "<<: ", "null", "\n  ", "~nobody"]
JSON = [*"[]{}:,", "null", "true", "{}", "[]", "\\ud800", "NaN", "```", "//", "/*"]


class Parser(NamedTuple):
    check: Callable
    sample: str
    pieces: list
    limit: int  # the most characters that can reach it, up to a million
    refusal: tuple

    def run(self, text, folder):
        try:
            self.check(text, folder)
        except self.refusal as error:
            assert str(error).strip() and not isinstance(error, UnicodeError)

    def texts(self):
        """The sample with a few of its words replaced, dropped or added to; or mere pieces."""
        tokens = re.findall(r"\w+|\W", self.sample)
        piece = st.sampled_from(self.pieces + tokens) | st.text(max_size=3)
        noise = st.lists(piece, max_size=3).map("".join)

        def damaged(changes):
            return "".join(changes.get(at, token) for at, token in enumerate(tokens))

        changes = st.dictionaries(st.integers(0, len(tokens) - 1), noise, max_size=3)
        return changes.map(damaged) | st.lists(piece, max_size=12).map("".join)


PARSERS = {}


def parser(sample, pieces=(), limit=10**6, refusal=(YabbyError,)):
    def register(check):
        PARSERS[check.__name__] = Parser(check, sample, [*pieces, *ANYWHERE], limit, refusal)

    return register


def saved(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@parser(
    """model: local/any
workspace: ~/notes
timezone: Europe/Berlin
providers: {local: {base_url: "http://127.0.0.1:1/v1", context_window: 8192}}
budget: {daily_usd: 5}
heartbeat: {every: 30m}
permissions: {mode: plan, writable: [~/Notes], deny: ["Read(**/*.pem)"]}
hooks: {PreToolUse: [{matcher: Bash, hooks: [{type: command, command: "${X:-check}"}]}]}
mcpServers: {time: {command: clock, timeout: 5}}
""",
    [*YAML, "${", "${A:-", "1h"],
)
def config(text, folder):
    settings = Settings(Home(folder / "config"), text)
    assert settings.workspace.is_absolute()
    assert not math.isnan(settings.config.budget.daily_usd or 0)


@parser(
    "# keys\nexport A=one\nB='two words' # why\n\nC=\"x\\ny\"\n", ["=", "#", "export ", "A=b\n"]
)
def dotenv(text, folder):
    home = Home(folder / "dotenv")
    saved(home.env, text)
    found = Settings(home, "").dotenv
    assert all(name in text and "\0" not in name + value for name, value in found.items())


@parser("\n---\na: b\n---\nBody\n---\n", ["---", "---\n", "\n---"])
def front_matter(text, folder):
    head, body = document.split_front_matter(text)
    assert text.endswith(body) and (head is not None or body == text)
    if head:  # its lines keep their numbers
        assert all(
            a in ("", b)
            for a, b in zip(head.split("\n"), document.plain_spaces(text).split("\n"), strict=False)
        )


@parser("1h 30 minutes", ["s", "w", "0", "1s", "1 s "], refusal=(ValueError,))
def duration(text, folder):
    seconds = document.Duration.parse(text)
    assert 0 <= seconds < math.inf
    assert document.Duration.parse(f"{seconds:.3f}s") == round(seconds, 3)


@parser(
    "1 March 2027 9:30 pm +02:00",
    [*":/+TZ", "UTC", "24", "0", "9999"],
    200_000,
    (ValueError, YabbyError),
)
def moment(text, folder):
    times.pin(text, NOW, ZONE)
    found = times.Moment.parse(text)
    assert times.Moment.parse(found) == found and times.local(found.timestamp(ZONE), ZONE)


@parser("2027-03-28T03:30+02:00", [*":+TZW", "02", "24", "0001", "9999"])
def calendar_time(text, folder):
    found = days.parse(text, ZONE)
    assert days.parse(found.isoformat(), ZONE).isoformat() == found.isoformat()


@parser("*/15 7,9 1-20 jan-dec mon-fri", [*"*/,?#LW0", "31", "sun", "5L"], 200_000, (ValueError,))
def cron(text, folder):
    found = Cron.parse(text)
    assert Cron.parse(found) == found and found.describe()
    assert (found.after(NOW, ZONE) or math.inf) > NOW


@parser(
    "---\ncron: */5 * * * * # often\ntimezone: UTC\nmissed: 30m\ntimeout: 1h\nmax_cost: 0.5\n"
    'allow: ["Bash(ls:*)"]\n---\nDo it.\n',
    [*YAML, "every", "at", "watch"],
    jobfile.MAX_BYTES,
)
def job(text, folder):
    path = saved(folder / "job.md", text)
    found = jobfile.read(path, ZONE)
    assert found.text and found.when() and found.timeout < math.inf
    paused = jobfile.edited(path, lambda keys: keys.update(paused=True))
    found.keys.paused = True
    assert jobfile.parse(paused, path, ZONE) == found


@parser(
    "---\nname: tides\ndescription: Use when: asked\narguments: [port]\ndisallowed-tools: Edit"
    "\nmetadata: {openclaw: {requires: {bins: [curl],},},}\n---\nLook up $port: !`date`\n",
    [*YAML, "(", "a(", "//", "$1", "```!\n", "!`", "a: b: c\n"],
    500_000,
)
def skill_file(text, folder):
    found = skill.read(saved(folder / "tides/SKILL.md", text))
    assert found.name and (found.reason or found.instructions("Oslo", {}))


@parser(
    "---\nname: critic\ndescription: Finds faults\ntools: Read, Bash(git log:*)\nmaxTurns: 5\n"
    "headers: {a: b}\n---\nBe hard.\n",
    [*YAML, "(", "tools", "disallow"],
    500_000,
)
def agent_file(text, folder):
    found = AgentCatalog.parse(None, saved(folder / "critic.md", text))
    assert found.reason or (found.description and found.max_steps > 0)
    if not found.reason and re.search(r"\A---\n(\w+: [\w ]+\n)*tools: Read", text):
        assert found.tools is not None  # a limit is never lost


@parser("Oslo 'two words' it's", ["$1", "$ARGUMENTS", "{baseDir}", "!`date`", "\\1"])
def skill_arguments(text, folder):
    found = skill.Skill(name="a", path=folder, body="<$ARGUMENTS> $0").instructions(text, {})
    assert f"<{text}>" in found  # nothing in them is expanded


@parser(
    """graph: {inputs: [a], budget: {max_cost: 0.5}}
nodes:
  - {id: w, inputs: [a], writes: [b], prompt: "Use {{a}}", schema: {type: array}, timeout: 1m}
  - {id: v, kind: verifier, inputs: [b], writes: [c], rubric: Good, on_fail: {retry: w}}
  - {id: s, kind: deterministic, for_each: b, when: [c.passed == true], writes: [d], run: cat}
""",
    [*YAML, "{{", "not "],
)
def workflow(text, folder):
    graph = checks.check("w", document.load(text, Spec, "w.yaml")[0])
    place = {id: at for at, id in enumerate(graph.order)}
    assert all(place[other] < place[id] for id in graph.nodes for other in graph.before[id])


@parser("not a.b == 'c'", ["not ", "==", "!=", "a.", "{{", "}}"], refusal=(ValueError,))
def condition(text, folder):
    assert values.fill("{{a}}", {"a": text}) == text
    found, state = values.Condition.parse(text), {"a": {"b": "c"}}
    opposite = values.Condition(found.path, not found.negated, found.equals)
    assert found.holds(state) != opposite.holds(state)


@parser(
    'runs: 2\ncases:\n  - {name: a, prompt: Hi, files: {a/b: c}, expect: {matches: "a{1,2}"}}\n',
    [*YAML, "(", "..", "/"],
)
def eval_file(text, folder):
    for case in cases.read(saved(folder / "eval.yaml", text)).cases:
        assert all((folder / name).resolve().is_relative_to(folder) for name in case.files)


@parser(
    "Bash(git log:*)",
    [*"()*[]/~:?", "**/", "Read", "WebFetch", "domain:", "http://", "Read(", "WebFetch("],
    10_000,
)
def rule(text, folder):
    """What a rule allows, the same rule would deny."""
    document.load(json.dumps({"deny": [text]}, ensure_ascii=False), Permissions, "config.yaml")
    command = "git log " + "a" * 60
    subjects = [("Bash", Runs(command)), ("Bash", shell.parse(command).parts[0])]
    subjects += [("Read", Reads(folder / "git/log")), ("WebFetch", Fetches("http://git.test/log"))]
    for tool, subject in subjects:
        allows, denies = (
            rules.matches(text, ToolCall("", tool), subject, folder, allowing)
            for allowing in (True, False)
        )
        assert denies or not allows


@parser(
    "A=1 ls -l \"$HOME\" $(date) | grep 'a b' > out && cat <<E\nx\nE\n",
    [*"()<>{}|&;`$#*", "$(", "${", "$'", "<<", "if ", "[[", "{\U0010ffff"],
)
def shell_command(text, folder):
    assert all(part.words for part in shell.parse(text).parts)
    quoted = shell.parse(f"echo {shlex.quote(text)}")
    assert quoted.doubt or [part.texts for part in quoted.parts] == [["echo", text]]


@parser(
    "# A\n\n**b** `c` [d](https://e.test) C:\\f\n\n> g\n- h\n\n|i|j|\n|-|-|\n|k|l|\n```py\nm\n```",
    [*"*_`[]<>|#&", "![", "](", "~~", "> ", "- ", "*a "],
    200_000,
)
def chat_markdown(text, folder):
    whole = markdown.parse(text)
    parts = list(split(whole, 2000, lambda part: len(dialects.to_discord(part))))
    assert all(len(dialects.to_discord(part)) <= 2000 for part in parts)
    kept = "".join(run.text for part in parts for run in part)
    assert "".join(kept.split()) == "".join("".join(run.text for run in whole).split())
    assert "<script" not in dialects.to_html(whole) and encode(dialects.to_slack(whole))


@parser('{"name": "Read", "arguments": {"file_path": "a", "limit": [1.5]}}', [*JSON, "<tool_call>"])
def tool_call(text, folder):
    written = repair.tidy(Reply([Text(text)], "local/any"), REQUEST).calls
    for call in [repair.make_call(text, "Read", text, REQUEST), *written]:
        assert json.dumps(call.input, allow_nan=False) and not (call.error and call.input)


@parser('See [1]:\n```json\n{"a": [1.5, "b"]}\n```', [*JSON, "[1"], refusal=(ValueError,))
def json_in_a_reply(text, folder):
    value = find_json(text)
    assert find_json(f"Here:\n```json\n{ascii_json(value)}\n```") == value


def ascii_json(value):
    try:
        return json.dumps(value, allow_nan=False).replace("`", "\\u0060")
    except ValueError as error:
        raise AssertionError(error) from None


@parser(
    "*** Begin Patch\n*** Update File: a\n@@ one\n one\n-two\n+2\n*** End of File\n*** End Patch",
    ["@@", "\n@@", "\n@@ one", "\n+", "\n-", "Add", "Delete"],
)
def apply_patch(text, folder):
    tool, input = patches.patch(text, lambda path: "one\ntwo\n")
    assert tool != "Edit" or "one\ntwo\n".count(input["old_string"]) == 1


@parser(
    "{env: {A: 'b'}, agents: {defaults: {model: 'a/b', workspace: '~/w'}, list: [{id: 'main'}]},}",
    [*JSON, "$include", "entries", "nobody"],
    20_000,  # json5 reads some tens of kilobytes a second
    (YabbyError, OSError),  # such as a name too long, which the server reports in words
)
def openclaw_config(text, folder):
    install = Install(saved(folder / "claw/openclaw.json", text), {})
    assert install.agent_id in install.agents
    assert (place := install.workspace()) is None or place.is_dir()


@parser(
    '{"timestamp": 1800000000000, "message": {"role": "user", "content": [{"type": "text", '
    '"text": "Hi"}]}}\n{"timestamp": "2027-01-01", "message": {"role": "user", "content": "a"}}',
    [*JSON, "<", "[["],
)
def openclaw_transcript(text, folder):
    for said in history._conversation([text.encode().splitlines], Counter()):
        assert said.text and datetime.fromtimestamp(said.time, ZONE)


@parser("# Me\n\n## Food\n- Likes tea. <!-- so far -->\n", ["<!--", "-->", "## ", "- ", "```", ">"])
def memory_note(text, folder):
    authorship.unquoted(text)
    note = notes.Note(saved(folder / "MEMORY.md", text))
    assert note.content == text.encode()
    before = note.entries()
    assert note.add("Zoe keeps bees.", "Food")
    assert set(before) <= set(note.entries())


@parser('tea "with" Zoe on 3 March 2027 or 2027-03-04 東京', [*"*^:()", "NEAR", "OR", "0000", "31"])
def recall_query(text, folder):

    days = words.period(text, datetime.fromtimestamp(NOW).date())
    assert days is None or days[0] <= days[1]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("create virtual table lines using fts5(text)")
        for word in words.words(text):
            for query in filter(None, (words.exact(word), words.loose(word, True))):
                db.execute("select * from lines where lines match ?", [query]).fetchall()
