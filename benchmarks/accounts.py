"""Mail, calendars and the OpenClaw import on large inputs, with real servers on loopback."""

import asyncio
import json
import tempfile
import time
from pathlib import Path

from benchmarks.kit import heading, isolate, row
from tests.features.accounts import servers
from tests.harness import Model, Yabby

MESSAGES, EVENTS, CONVERSATIONS, TURNS = 1000, 5000, 200, 100
HTML = "<table>" + '<tr><td style="color:red"><a href="https://a.test">News</a></td></tr>' * 900


async def timed(rows, measure, work, expected):
    began = time.perf_counter()
    result = str(await work)
    assert expected in result, result[:500]
    rows.append((measure, f"{time.perf_counter() - began:.2f} s"))


async def mail(yabby, rows):
    with servers.dovecot() as (port, _):
        box = servers.Postbox(port, "kim@example.com")
        with box.client() as client:
            for n in range(MESSAGES):
                raw = f"Subject: News {n}\r\nContent-Type: text/html\r\n\r\n{HTML}"
                client.append("INBOX", None, None, raw.encode())
        yabby.configure(mail={"home": box.login})
        await yabby.run("MailSearch", limit=1)
        measure = f"list 20 of {MESSAGES:,} newsletters of {len(HTML) // 1000} kB"
        await timed(rows, measure, yabby.run("MailSearch"), f"20 of {MESSAGES}")


async def calendar(yabby, rows):
    events = (
        f"UID:{n}|SUMMARY:Event {n}|DURATION:PT1H|DTSTART;TZID=Europe/Berlin:"
        f"{2020 + n % 10}{1 + n % 12:02}{1 + n % 28:02}T090000"
        f"{'|RRULE:FREQ=WEEKLY' if n % 100 == 1 else ''}"
        for n in range(EVENTS)
    )
    feed = servers.ics(*events).encode()
    with servers.website(lambda *_: (200, feed)) as url:
        yabby.configure(calendars={"team": {"feed": url}})
        for which in ("first", "again"):
            week = yabby.run("CalendarList", start="2029-12-03", end="2029-12-09")
            await timed(rows, f"a week from a feed of {EVENTS:,} events, {which}", week, "Event 1 ")


async def history(yabby, rows):
    root = yabby.user_home / ".openclaw"
    (folder := root / "agents/main/sessions").mkdir(parents=True)
    (root / "workspace").mkdir()
    for number in range(CONVERSATIONS):
        messages = (
            {"role": ("user", "assistant")[n % 2], "content": "Some words. " * 30}
            for n in range(2 * TURNS)
        )
        lines = (json.dumps({"timestamp": n, "message": m}) for n, m in enumerate(messages, 2000))
        (folder / f"{number}.jsonl").write_text("\n".join(lines))
    total = f"{2 * TURNS * CONVERSATIONS:,}"
    moving = yabby.call("openclaw.import", folder=str(root))
    await timed(rows, f"import {total} messages from OpenClaw", moving, total)


async def main():
    rows = []
    with tempfile.TemporaryDirectory() as home, Model() as model:
        isolate(home)
        yabby = Yabby(Path(home), model)
        for part in (mail, calendar, history):
            await part(yabby, rows)
        await yabby.close()
    heading()
    for measure, figure in rows:
        row(measure, figure, "-")


if __name__ == "__main__":
    asyncio.run(main())
