"""When jobs run, and what becomes of the times at which they could not."""

import errno
import shutil
from datetime import UTC, datetime

import pytest

from assistant.core.errors import ConfigError, UsageError
from assistant.features.jobs.scheduler import Scheduler
from assistant.features.jobs.triggers import Triggers
from tests.harness import calls, says, until, wait_for

pytestmark = pytest.mark.slow


async def test_after_three_days_asleep_there_is_one_late_run(jobs):
    jobs.write("daily", "Water the plants.", cron="0 4 * * *", kind="reminder")
    await jobs.start("2027-03-01T12:00Z")
    await jobs.jump("2027-03-04T04:20Z")
    runs = await jobs.history("daily")
    assert [(run["status"], run["late"]) for run in runs] == [
        ("ok", True),
        *[("missed", False)] * 2,
    ]
    assert [datetime.fromtimestamp(run["due"], UTC).day for run in runs] == [4, 3, 2]
    assert sorted(jobs.inbox) == [
        "(Late: this was due Thu 2027-03-04 04:00.)\n\nWater the plants.",
        "While Yabby was asleep or not running:\n"
        "- daily missed 2 runs, from Tue 2027-03-02 04:00. It runs now, late.",
    ]


async def test_a_daemon_that_was_down_at_the_time_catches_up_once(jobs, model):
    jobs.write("daily", cron="0 4 * * *")
    await jobs.start("2027-03-01T03:59:20Z")
    await jobs.start("2027-03-01T04:01Z")
    await jobs.start("2027-03-01T04:02Z")
    [run] = await jobs.history("daily")
    assert (run["status"], run["late"], len(model.requests)) == ("ok", True, 1)
    assert "It is late" in str(model.last.messages)


@pytest.mark.parametrize("missed", ["30m", "skip"])
async def test_a_run_that_is_too_late_is_missed_and_said_once(jobs, missed):
    jobs.write("lunch", "Order.", cron="0 11 * * *", kind="reminder", missed=missed)
    await jobs.start("2027-03-01T10:00Z")
    await jobs.jump("2027-03-01T11:00:00Z")
    await jobs.start("2027-03-02T22:00Z")
    await jobs.start("2027-03-02T22:05Z")
    assert await jobs.statuses("lunch") == ["missed", "ok"]
    assert (await jobs.listing())["lunch"]["last"] == "missed"
    _, told = jobs.outbox
    assert "lunch missed 1 run, due Tue 2027-03-02 11:00" in told["text"]


@pytest.mark.parametrize("by", ["tool", "command"])
async def test_times_are_the_owners_local_times(yabby, jobs, by):
    yabby.configure(timezone="America/Vancouver")
    await jobs.start("2026-01-15T15:00Z")
    for name, keys, shown in [
        ("morning", {"cron": "30 8 * * *"}, "Thu 2026-01-15 08:30 (America/Vancouver)"),
        ("evening", {"at": "18:00"}, "Thu 2026-01-15 18:00 (America/Vancouver)"),
    ]:
        keys["kind"] = "reminder"
        if by == "tool":
            said = await jobs.schedule(name=name, text=name, **keys)
        else:
            said = (await yabby.call("jobs.add", name=name, text=name, keys=keys))["confirmation"]
        assert shown in said
    await jobs.start()
    assert (await jobs.listing())["morning"]["next"] == "2026-01-15T08:30:00-08:00"
    for moment, inbox in [
        ("2026-01-15T16:29Z", []),
        ("2026-01-15T16:30Z", ["morning"]),
        ("2026-01-16T01:59Z", ["morning"]),
        ("2026-01-16T02:00Z", ["morning", "evening"]),
    ]:
        await jobs.jump(moment)
        assert jobs.inbox == inbox


@pytest.mark.parametrize(
    ("field", "days", "words"),
    [
        ("0", "Sun Sun", "Sunday"),
        ("7", "Sun Sun", "Sunday"),
        ("1", "Mon Mon", "Monday"),
        ("1-5", "Mon Tue Wed Thu Fri Mon", "Monday through Friday"),
    ],
)
async def test_weekdays_mean_what_they_do_in_cron(yabby, jobs, field, days, words):
    jobs.write("a", cron=f"0 9 * * {field}")
    due = await yabby.call("jobs.next", name="a", start="2027-03-06", count=len(days.split()))
    assert " ".join(f"{datetime.fromisoformat(moment):%a}" for moment in due) == days
    assert (await jobs.listing())["a"]["schedule"] == f"at 09:00 on {words} (UTC)"


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("2027-03-27T12:00", ["2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"]),
        ("2027-10-30T12:00", ["2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"]),
        ("2027-10-31T02:10+01:00", ["2027-11-01T02:30:00+01:00", "2027-11-02T02:30:00+01:00"]),
    ],
)
async def test_a_daily_job_runs_once_on_the_days_that_clocks_change(yabby, jobs, start, expected):
    jobs.write("a", cron="30 2 * * *", timezone="Europe/Berlin")
    assert await yabby.call("jobs.next", name="a", start=start, count=2) == expected


async def test_a_job_that_lists_the_jobs_disturbs_none(jobs, model):
    def reply(request):
        lists = "List them" in str(request.messages) and not request.tool_results
        return calls("Schedule", action="list") if lists else says("Report.")

    model.otherwise = reply
    jobs.write("a", "List them.", cron="30 22 * * *")
    jobs.write("b", cron="30 22 * * *")
    await jobs.start("2027-03-01T22:00Z")
    await jobs.jump("2027-03-01T22:30Z")
    await jobs.start("2027-03-01T22:45Z")
    assert any("**b**" in "".join(request.tool_results.values()) for request in model.requests)
    assert jobs.inbox == ["Report.", "Report."]
    for name, job in (await jobs.listing()).items():
        assert (await jobs.statuses(name), job["next"]) == (["ok"], "2027-03-02T22:30:00+00:00")


async def test_a_cut_off_file_is_kept_reported_once_and_stops_no_other(jobs):
    path = jobs.write("cut", cron="0 4 * * *", kind="reminder")
    jobs.write("whole", "Fine.", cron="0 4 * * *", kind="reminder")
    await jobs.start("2027-03-01T03:00Z")
    whole = path.read_text()
    path.write_text(whole[:20])
    await jobs.start("2027-03-01T03:30Z")
    await jobs.start("2027-03-01T04:00Z")
    fault, delivered = jobs.inbox
    assert (f"{path}:1:" in fault, delivered, path.read_text()) == (True, "Fine.", whole[:20])
    path.write_text(whole)
    await jobs.jump("2027-03-01T05:00Z")
    assert [(run["status"], run["late"]) for run in await jobs.history("cut")] == [("ok", True)]


def test_commands_change_the_jobs_of_a_running_daemon(yabby, jobs):
    jobs.write("old", at="2999-01-01T04:00")
    yabby.start_daemon()
    added = yabby.cli("jobs", "add", "new", "Tick.", "--every", "1s", "--kind", "reminder")
    assert "every second" in added.stdout
    assert "yabby service install" in added.stderr
    yabby.cli("jobs", "remove", "old")
    wait_for(lambda: "job:new" in [item["source"] for item in yabby.json("inbox")])
    yabby.cli("jobs", "pause", "new")
    yabby.cli("stop")
    [job] = yabby.json("jobs", "list")
    assert (job["name"], job["paused"], job["next"]) == ("new", True, None)
    assert yabby.cli("jobs", "run", "new").stdout == "Tick.\n"


async def test_a_file_saved_while_the_daemon_runs_rings_by_itself(yabby, jobs, monkeypatch):
    monkeypatch.setattr("assistant.features.jobs.scheduler.CHECK_SECONDS", 3600)
    yabby.frozen = None
    await yabby.start(daemon=True)
    await jobs.watching(yabby.home.jobs)
    jobs.write("a", "Tick.", cron="* * * * * *", kind="reminder")
    await until(lambda: sum("Tick." in text for text in jobs.inbox) >= 2)


async def test_a_sleep_is_noticed_without_any_timer_running_out(yabby, jobs, monkeypatch):
    monkeypatch.setattr("assistant.features.jobs.scheduler.CHECK_SECONDS", 0.05)
    jobs.write("a", every="1h", kind="reminder")
    await jobs.start()
    await until(lambda: yabby.runtime.service(Scheduler)._alarms)
    yabby.skew += 4000
    await until(lambda: jobs.inbox)


async def test_a_long_absence_is_counted_in_few_rows(yabby, jobs):
    jobs.write("a", every="1s", kind="reminder")
    await jobs.listing()
    yabby.skew += 30 * 86400
    await jobs.settle()
    runs = await jobs.history("a")
    assert (len(runs), sum(run["count"] for run in runs)) == (52, 30 * 86400)


async def test_a_clock_set_back_repeats_nothing_unless_it_was_far_out(jobs):
    jobs.write("a", "Tick.", cron="0 4 * * *", kind="reminder")
    await jobs.start("2030-03-01T03:00Z")
    for moment in ("2030-03-01T04:00Z", "2030-03-01T03:00Z", "2030-03-01T04:00Z"):
        await jobs.jump(moment)
    assert jobs.inbox == ["Tick."]
    await jobs.jump("2027-03-01T03:00Z")
    await jobs.jump("2027-03-01T04:00Z")
    assert "clock went back" in jobs.inbox[1]
    assert jobs.inbox[2:] == ["Tick."]


async def test_pausing_keeps_comments_and_makes_up_for_nothing(yabby, jobs):
    path = yabby.home.jobs / "a.md"
    path.write_text(source := '---\n# mine\ncron: "0 4 * * *"  # early\nkind: reminder\n---\nHi\n')
    jobs.write("once", at="2027-03-01T01:00", kind="reminder")
    await jobs.start("2027-03-01T03:00Z")
    for name in ("a", "once"):
        await yabby.say(f"/jobs pause {name}")
    await jobs.jump("2027-03-05T12:00Z")
    for name in ("a", "once"):
        await yabby.say(f"/jobs resume {name}")
    await jobs.settle()
    assert (await jobs.statuses("a"), await jobs.statuses("once")) == ([], ["ok"])
    assert path.read_text() == source


async def test_runs_of_a_job_never_overlap(yabby, jobs):
    script = "mkdir lock && until [ -e go ]; do sleep 0.02; done && rmdir lock && echo fine"
    jobs.write("slow", script, cron="0 * * * *", kind="command")
    await jobs.start("2027-03-01T00:30Z")
    for hour in (1, 2, 3, 4):
        yabby.set_clock(f"2027-03-01T0{hour}:00Z")
        yabby.runtime.service(Scheduler).tick()
        await until((yabby.workspace / "lock").exists)
    yabby.write("go", "")
    await jobs.settle()
    assert await jobs.statuses("slow") == ["ok", "missed", "missed", "ok"]
    assert sum("takes longer" in text for text in jobs.inbox) == 1


@pytest.mark.parametrize(
    "source",
    [
        "\ufeff---\r\nat: 2027-03-01T09:00\r\n---\r\nHi\r\n",
        "\n\n---  \nAt: 2027-03-01 09:00:00\nKind: Prompt\n---\n\nHi\n\n",
        "---\nat: 2027/3/1 9:00\ntimezone: utc\n---\nHi",
        "---\nat: '2027-03-01t10:00+01:00'\nwebhook: no\n---\nHi",
        "---\nat: Monday, 1 March 2027 at 9 a.m.\n---\nHi",
        "---\nat: Mar 1st 2027, 11:00 UTC+2\n---\nHi",
    ],
)
async def test_a_file_as_people_save_it_means_the_same(yabby, jobs, source):
    (yabby.home.jobs / "a.md").write_bytes(source.encode())
    job = (await jobs.listing())["a"]
    assert (job["next"], job["text"]) == ("2027-03-01T09:00:00+00:00", "Hi")


@pytest.mark.parametrize(
    ("header", "fault"),
    [
        ("cron: */90 * * * *", "a.md:2: cron: cron cannot count past 60; use `every: 90m`"),
        ("at: 2027-03-01", "a.md:2: at: expected a date and time"),
        ("at: March 1 9:00", "a.md:2: at: expected a date and time"),
        ("at: 2027-03-01 9:00 IST", "a.md:2: at: .* give an offset"),
        ("kind: reminder\ncron: 61 4 * * *", "a.md:3: cron: bad minute"),
        ("every: 1h\npasued: true", "a.md:3: unknown key `pasued`; the nearest is `paused`"),
        ("every: 1h\nwebhook: true", "has every and webhook"),
        ("kind: reminder", "has none"),
        ("every: 1h\nallow: Bash(ls", "is no rule"),
        ("every: 0", "from one second"),
        ("at: 01/02/2027 09:00", "a.md:2: at: .* may be in January or February"),
        ("every: 1h\ntimezone: Mars/Olympus", "a.md:3: timezone"),
    ],
)
async def test_a_faulty_job_is_refused_with_its_line(yabby, header, fault):
    with pytest.raises(ConfigError, match=fault):
        await yabby.call("jobs.save", name="a", source=f"---\n{header}\n---\nHi\n")
    assert not list(yabby.home.jobs.iterdir())


@pytest.mark.parametrize("name", ["../config", "heartbeat", ".hidden", "a/b", "a\n"])
async def test_a_name_stays_in_the_jobs_folder(yabby, name):
    with pytest.raises(UsageError):
        await yabby.call("jobs.add", name=name, text="Hi", keys={"every": "1h"})


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("*/5 * * * *  # often", "every fifth minute of every hour"),
        ("@Daily", "at 00:00 every day"),
        ("0 9 * * SAT-SUN", "at 09:00 on Saturday and Sunday"),
        ("“0 9 ? * Monday, Wednesday”", "at 09:00 on Monday and Wednesday"),
        ("0 9 1-31 * 1", "at 09:00 every day"),
        ("0 9 13 * 0-6", "at 09:00 every day"),
    ],
)
async def test_cron_as_people_spell_it_is_read_and_can_be_paused(yabby, jobs, written, words):
    (file := yabby.home.jobs / "a.md").write_text(f"---\nCron: {written}\n---\nHi\n")
    await yabby.call("jobs.pause", name="a")
    assert (await jobs.listing())["a"]["schedule"] == f"{words} (UTC)"
    assert ("# often" in file.read_text()) == ("# often" in written)


@pytest.mark.parametrize(
    ("cron", "zone", "start", "expected"),
    [
        ("0 */2 * * *", "Australia/Lord_Howe", "2027-04-04", ["04T02:00:00+10:30"]),
        ("0 */2 * * *", "Pacific/Chatham", "2027-09-26 1am", ["26T02:00", "26T04:00:00+13:45"]),
        ("0 * * * *", "Europe/Dublin", "2027-10-31", ["T01:00:00+01", "T01:00:00+00", "T02:00"]),
        ("0 30 2 * * *", "Europe/Berlin", "2027-03-28", ["28T03:00", "29T02:30"]),
        ("0 30 2 * * *", "Europe/Berlin", "2027-10-31", ["31T02:30:00+02", "01T02:30"]),
        ("@daily", "America/Santiago", "2027-09-04", ["05T01:00", "06T00:00"]),
    ],
)
async def test_no_change_of_the_clocks_loses_a_time(yabby, jobs, cron, zone, start, expected):
    jobs.write("a", cron=cron, timezone=zone)
    found = await yabby.call("jobs.next", name="a", start=start, count=len(expected))
    assert all(part in moment for part, moment in zip(expected, found, strict=True)), found


@pytest.mark.parametrize(
    ("at", "due"),
    [("6pm", "03-01T18:00"), ("tomorrow at 9:30", "03-02T09:30"), ("Monday 9am", "03-08T09:00")],
)
async def test_a_time_in_words_is_the_next_such_time(yabby, jobs, at, due):
    yabby.set_clock("2027-03-01T12:00Z")
    await yabby.call("jobs.add", name="a", text="Hi", keys={"at": at})
    assert (await jobs.listing())["a"]["next"] == f"2027-{due}:00+00:00"


async def test_next_gives_no_time_that_has_passed(yabby, jobs):
    yabby.set_clock("2027-03-01T12:00Z")
    jobs.write("a", every="1d")
    await jobs.listing()
    yabby.set_clock("2027-03-05T15:00Z")
    assert (await yabby.call("jobs.next", name="a"))[0].startswith("2027-03-06T12:0")


async def test_a_one_off_that_has_run_stays_done_in_another_zone(yabby, jobs):
    jobs.write("a", at="2027-03-01T09:00", kind="reminder")
    await jobs.start("2027-03-01T09:00Z")
    yabby.configure(timezone="America/New_York")
    await jobs.jump("2027-03-02T09:00Z")
    assert await jobs.statuses("a") == ["ok"]
    jobs.write("a", at="2027-03-02T05:00", kind="reminder")
    await jobs.jump("2027-03-02T10:00Z")
    assert await jobs.statuses("a") == ["ok", "ok"]


async def test_a_jobs_folder_that_is_made_anew_is_still_watched(yabby, jobs):
    await jobs.start()
    watches = await jobs.watching(yabby.home.jobs)
    for name in "ab":
        shutil.rmtree(yabby.home.jobs)
        yabby.home.jobs.mkdir(exist_ok=True)
        watches = await jobs.watching(yabby.home.jobs, replacing=watches)
        jobs.write(name, name, at="2020-01-01T09:00", kind="reminder")
        await until(lambda name=name: any(text.endswith(name) for text in jobs.inbox))


async def test_where_files_cannot_be_watched_they_are_polled(yabby, jobs, monkeypatch):
    def refuse(emitter):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr("watchdog.observers.api.EventEmitter.start", refuse)
    monkeypatch.setattr("assistant.features.jobs.folders.RETRY_SECONDS", 0.1)
    runtime = await yabby.start(daemon=True)
    triggers = runtime.service(Triggers)
    await until(lambda: triggers._follow in triggers.jobs.on_change)
    (yabby.workspace / "in").mkdir()
    jobs.write("a", "cat", watch="in/*.txt", kind="command")
    await until(lambda: runtime.db.value("select files from jobs where name = 'a'"))
    file = yabby.write("in/new.txt", "x")
    assert await until(lambda: jobs.inbox) == [str(file)]
