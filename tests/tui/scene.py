"""A made-up Tuesday morning, always the same, for the snapshots and the README's picture."""

import shutil
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from unittest.mock import patch

from assistant.core import events as e
from assistant.core.messages import Reply, Text, Thinking, ToolCall, ToolResult, Usage
from assistant.features.jobs.overview import Overview
from assistant.features.memory.review import Review
from assistant.permissions import sandbox
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from tests.harness import MODEL

NOW = datetime(2027, 3, 2, 9, 41, tzinfo=UTC).timestamp()
HOUR, DAY = 3600, 86400
CHEAP = "anthropic/claude-haiku-5-5"
FILES = {
    "AGENTS.md": "# Rules\n\nCheck your work. Say what you did not do.\n",
    "SOUL.md": "Direct, warm and brief.\n",
    "IDENTITY.md": "You are Yabby.\n",
    "USER.md": "Lives in Bristol. Works four days a week.\n",
    "MEMORY.md": "# Memory\n\n- I prefer trains to planes.\n",
    "HEARTBEAT.md": "",
    "memory/2027-03-01.md": "- Lisbon is booked for 12 to 15 March.\n",
    "skills/trips/SKILL.md": "---\ndescription: Plan a trip, from tickets to packing\n---\nPlan.",
    "workflows/newsletter.yaml": """
graph: {goal: Write the club's monthly newsletter}
nodes:
  - {id: news, kind: worker, writes: [news], tools: [], prompt: Gather the news.}
  - {id: write, kind: worker, inputs: [news], writes: [draft], tools: [], prompt: Write it.}
  - {id: check, kind: worker, inputs: [news, draft], writes: [notes], tools: [], prompt: Check.}
  - {id: approve, kind: human, inputs: [draft, notes], writes: [ok], question: Send it?}
  - {id: send, kind: deterministic, inputs: [draft], requires: [ok.passed], writes: [id], run: cat}
""",
}
JOBS = {
    "briefing": (
        'cron: "30 7 * * 1-5"\nallow: ["WebFetch(domain:api.open-meteo.com)"]',
        "Give me today's calendar, the weather and anything urgent in my mail.",
    ),
    "backup": ('cron: "0 3 * * *"\nkind: command', "restic backup ~/Documents"),
    "bins": ('cron: "0 19 * * 2"\nkind: reminder', "Put the bins out."),
    "fares": ("every: 6h\npaused: true", "Tell me if the fare to Paris falls below £60."),
}
BRIEFING = "**Dentist at 11:15**, then a free afternoon. Rain from 15:00."
DIFF = """--- trips/lisbon.md
+++ trips/lisbon.md
@@ -4,2 +4,2 @@
-Fri 12 March: land at 14:05, check in at 15:00
+Fri 12 March: land at 21:40, late check-in
 Sat 13 March: tram 28, then Belém"""
ANSWER = """Your flight now lands at **21:40**, and the hotel's desk closes at 21:00.

- The plan in `trips/lisbon.md` is up to date.
- I have written to ask for a late check-in. It needs your yes."""
MAIL = """To: stay@hotel.example
Subject: Late check-in on 12 March

Our flight now lands at 21:40. Could you leave a key for us?"""
ALLOWED = e.Decision("allow", "It only reads.")


async def stage(yabby):
    """Leaves the harness with a runtime whose clock stands still."""
    rules = {"allow": ["Bash(git status:*)"], "deny": ["Read(**/*.pem)"], "writable": ["~/Notes"]}
    (yabby.user_home / "Notes").mkdir()
    yabby.configure(permissions=rules, background_model=CHEAP)
    yabby.home.create()
    for name, (keys, text) in JOBS.items():
        (yabby.home.jobs / f"{name}.md").write_text(f"---\n{keys}\n---\n{text}\n")
    yabby.runtime = runtime = Runtime(yabby.home, now=lambda: NOW)
    shutil.rmtree(yabby.workspace)  # the template may change; this must not
    for path, content in FILES.items():
        yabby.write(path, content)
    await runtime.start()
    await _past(yabby)
    _conversation(runtime)
    await _workflow(yabby)
    runtime.now = lambda: NOW


@contextmanager
def sound_machine():
    """One with a sandbox and the service installed, whatever this one has."""
    with (
        patch.object(sandbox, "problem", cache(lambda: None)),
        patch.object(Overview, "warning", lambda self: None),
    ):
        yield


def _spend(runtime, time, session, job, model, cost):
    insert = "insert into usage values (?, ?, ?, ?, 'turn', 900, 400, 8000, 300, ?)"
    runtime.db.run(insert, time, session, job, model, cost)


async def _past(yabby):
    runtime = yabby.runtime
    runtime.now = lambda: NOW - 14 * DAY
    runtime.sessions.open("main")
    taxes = runtime.sessions.open("taxes")
    for back, cents in enumerate([21, 64, 12, 9, 48, 83, 37, 55, 30, 6, 11, 72, 41, 26]):
        _spend(runtime, NOW - back * DAY, "taxes" if back % 3 else "main", None, MODEL, cents / 100)
        _spend(runtime, NOW - back * DAY, "briefing", "briefing", CHEAP, 0.02)
    past = [
        ("briefing", 4 * DAY + 7860, "ok", "Nothing in the calendar. Dry all day."),
        ("briefing", DAY + 7860, "ok", "Two meetings. The gas bill is due on Friday."),
        ("briefing", 7860, "ok", BRIEFING),
        ("backup", 24060, "failed", "The backup disk is not mounted."),
    ]
    for job, ago, status, output in past:
        runtime.db.run(
            "insert into job_runs (job, cause, due, status, ended, output) "
            "values (?, 'schedule', ?, ?, ?2, ?)",
            *(job, NOW - ago, status, output),
        )
    runtime.now = lambda: NOW - DAY - 3 * HOUR
    taxes.record(
        e.TurnStarted(),
        e.MessageReceived("Which receipts am I missing for February?", source="app"),
        e.ModelReplied(Reply([Text("Two: the train on the 9th and the printer ink.")])),
        e.TurnEnded("done"),
    )
    memory = await yabby.call("memory.read", path="MEMORY.md")
    await yabby.call(
        "memory.save", **memory | {"text": f"{memory['text']}- No calls before ten.\n"}
    )
    runtime.now = lambda: NOW - 7860
    runtime.notify_owner(BRIEFING, "job:briefing")
    runtime.service(Review).hold(
        runtime.sessions.get("main"), "The hotel's desk closes at 21:00.", "", ""
    )


async def _workflow(yabby):
    """A real run, with a fixed id and price, as far as its question."""
    runtime = yabby.runtime
    runtime.now = lambda: NOW - HOUR
    outputs = ["Three new members; the regatta is on 24 April.", "Dear all, …", "The dates agree."]

    async def reply(settings, request, emit, count):
        count(usage := Usage(900, 400, cost=0.012))
        return Reply([Text(outputs.pop(0))], MODEL, usage)

    with patch.object(runtime.models, "call", reply):
        run = await yabby.call("workflows.start", source="newsletter", key="march")
        await yabby.call("workflows.wait", id=run["id"])


def _did(session, id, name, input, text, **result):
    call = ToolCall(id, name, input)
    session.record(e.ToolStarted(call, ALLOWED), e.ToolFinished(call, ToolResult(text, **result)))


def _conversation(runtime):
    runtime.now = lambda: NOW - 120
    main = runtime.sessions.get("main")
    words = "My Lisbon flight moved. Update the plan and sort out the hotel."
    main.record(
        e.TurnStarted(),
        e.MessageReceived(words, source="telegram"),
        e.ModelReplied(Reply([Thinking("The airline's mail will have the new time. " * 6)])),
    )
    helper = runtime.sessions.open("helper", Profile("subagent", parent="main", data={"call": "1"}))
    _did(helper, "a", "MailSearch", {"query": "Lisbon flight change"}, "2 messages")
    _did(helper, "b", "WebFetch", {"url": "https://hotel.example/arrival"}, "line\n" * 48)
    _did(main, "1", "Agent", {"prompt": "Find the new flight time and the hotel's hours"}, "Found.")
    edit = {"details": {"diff": DIFF}, "change": "edited trips/lisbon.md", "outside": True}
    _did(main, "2", "Edit", {"file_path": "trips/lisbon.md"}, "Edited.", **edit)
    usage = Usage(input=900, output=400, cache_read=120_000, cost=0.0312)
    main.record(
        e.ModelReplied(Reply([Text(ANSWER)], usage=usage)),
        e.TurnEnded("done", changes=[edit["change"]], usage=usage),
    )
    ask = e.Decision(
        "ask", "It sends mail to stay@hotel.example.", preview=MAIL, title="Send this mail?"
    )
    send = ToolCall("3", "MailSend", {"to": "stay@hotel.example"})
    main.record(e.ApprovalRequested(e.Approval("5e1f", send, ask, outside=True)))
