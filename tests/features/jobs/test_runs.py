"""What a run does, what it may do, and what the owner hears of it."""

import asyncio
import shutil
from contextlib import suppress

import psutil
import pytest

from assistant.core import events as e
from assistant.core.messages import Usage
from assistant.features.jobs import history
from assistant.features.jobs.prompt import read_reply
from assistant.features.jobs.runner import JobRunner
from tests.harness import calls, says, until, wait_for
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow


def unsandboxed(command):
    return calls("Bash", command=command, sandbox=False)


async def test_a_reminder_needs_no_approval_and_no_model_call(yabby, jobs, model):
    await jobs.start("2027-03-01T12:00Z")
    await jobs.schedule(kind="reminder", text="Stretch!", at="in 10m")
    [change] = yabby.events(e.TurnEnded)[-1].changes
    assert "once, on Mon 2027-03-01 12:10 (UTC). It goes to Yabby's inbox" in change
    await jobs.jump("2027-03-01T12:10:01Z")
    await jobs.jump("2027-03-01T12:11Z")
    assert (len(jobs.inbox), len(model.requests), await jobs.listing()) == (1, 2, {})
    assert await jobs.statuses("stretch") == ["ok"]


async def test_a_time_that_has_passed_and_a_taken_name_are_refused(jobs):
    assert "has passed" in await jobs.schedule(kind="reminder", text="Hi", at="2020-01-01T09:00")
    jobs.write("a", "Mine.", every="1h", kind="reminder")
    assert "already a job" in await jobs.schedule(name="a", kind="reminder", text="Hi", at="5m")
    await jobs.schedule("update", name="a", cron="0 9 * * *")
    job = (await jobs.listing())["a"]
    assert (job["text"], job["schedule"]) == ("Mine.", "at 09:00 every day (UTC)")


async def test_a_job_is_approved_once_on_a_card_with_its_grants(yabby, jobs, model):
    grant = "Bash(touch marker)"
    assert await jobs.schedule(name="a", text="Go.", cron="30 7 * * 1-5", allow=[grant]) is None
    [card] = yabby.approvals
    assert grant in card["preview"]
    assert "07:30 on Monday through Friday" in card["preview"]
    assert (card["rules"], await jobs.listing()) == ([], {})
    await yabby.answer()
    model.will(unsandboxed("touch marker"))
    assert (await jobs.run("a"))["status"] == "ok"
    assert (yabby.workspace / "marker").exists()


@pytest.mark.parametrize(
    "call",
    [
        {"name": "new", "kind": "command", "every": "1h"},
        {"name": "new", "kind": "reminder", "every": "1h", "gate": "true"},
        {"name": "new", "Kind": "command", "every": "1h"},
        {"name": "new", "kind": "reminder", "every": "1h", "deliver": "telegram:42"},
        {"name": "new", "kind": "reminder", "every": "1h", "session": "a-group"},
        {"action": "update", "name": "reminder", "kind": "command"},
        {"action": "update", "name": "script", "kind": "reminder"},
        {"action": "resume", "name": "script"},
        {"action": "try", "name": "script"},
    ],
)
async def test_all_but_a_plain_reminder_asks(yabby, jobs, call):
    jobs.write("reminder", every="1h", kind="reminder")
    jobs.write("script", "true", every="1h", kind="command")
    before = await jobs.listing()
    assert await jobs.schedule(text="true", **call) is None
    assert (len(yabby.approvals), await jobs.listing()) == (1, before)


async def test_a_job_delivers_where_it_was_made_even_if_allowed_later(yabby, jobs, model):
    main = (await yabby.start()).sessions.open("main")
    model.will(calls("Message", text="Hi"), says("Sent."))
    await main.outcome(await main.submit(e.MessageReceived("Hi", reply_to="telegram:1:7")))
    assert jobs.outbox[0]["address"] == "telegram:1:7"
    model.will(calls("Schedule", action="add", text="a", every="1h"))
    await main.submit(e.MessageReceived("Brief me", reply_to="telegram:1:7"))
    await main.settled()
    await main.outcome(await main.submit(e.MessageReceived("Else", reply_to="slack:C1")))
    await yabby.answer()
    assert (await jobs.listing())["a"]["deliver"] == "telegram:1:7"


async def test_trying_a_job_finds_the_grants_that_it_needs(yabby, jobs, model):
    jobs.write("a", every="1h")
    tries = Reply(calls=[Call("Schedule", {"action": "try", "name": "a"})])
    model.will(tries, unsandboxed("echo one"))
    await yabby.say("Try it.")
    assert "waiting" in model.results[-1]
    await yabby.answer(scope="always")
    assert "Bash(echo one" in (yabby.home.jobs / "a.md").read_text()
    assert "echo" not in yabby.home.config.read_text()
    model.will(unsandboxed("echo one"))
    await jobs.run("a")
    assert await jobs.statuses("a") == ["ok", "ok"]


async def test_always_gives_a_folder_to_that_job_alone(yabby, jobs, model, user_home, jail):
    yabby.write(user_home / "Documents/a.txt", "first")
    yabby.write(user_home / "Documents/in/b.txt", "second")
    look = calls("Bash", command="cat ~/Documents/in/b.txt")
    jobs.write("a", every="1h")
    await jobs.start()
    model.will(calls("Read", file_path="~/Documents/a.txt"), look)
    await jobs.run("a")
    await yabby.answer(scope="always")
    assert model.results[-1] == "second"
    assert "Documents" not in yabby.home.config.read_text()
    assert "No such file" in await yabby.run("Bash", command="cat ~/Documents/in/b.txt")


async def test_a_subagents_card_says_that_always_is_for_its_job(yabby, jobs, model, user_home):
    yabby.write(user_home / "Documents/a.txt", "first")
    jobs.write("a", every="1h")
    await jobs.start()
    write = calls("Write", file_path="~/Documents/b.txt", content="x")
    model.will(calls("Agent", prompt="Note it."), write)
    await jobs.run("a")
    assert "If you choose Always, the job a may do this" in await yabby.say("/approvals")
    await yabby.answer(scope="always")
    assert "Documents" in (yabby.home.jobs / "a.md").read_text()


async def test_a_job_that_needs_approval_waits_and_stops_nothing(yabby, jobs, model):
    model.otherwise = lambda request: says("Hi") if request.tool_results else unsandboxed("touch m")
    jobs.write("asks", cron="0 * * * *")
    jobs.write("other", "Tick.", cron="0 * * * *", kind="reminder")
    await jobs.start("2027-03-01T00:30Z")
    await jobs.jump("2027-03-01T01:00Z")
    [first] = yabby.approvals
    assert (first["asker"], await jobs.statuses("asks")) == ("job asks", ["waiting"])
    await jobs.start("2027-03-01T01:30Z")
    await jobs.jump("2027-03-01T02:00Z")
    [second] = yabby.approvals
    assert second["id"] != first["id"]
    assert await jobs.statuses("other") == ["ok", "ok"]
    assert sum("is waiting for you" in text for text in jobs.inbox) == 1
    assert not (yabby.workspace / "m").exists()
    await yabby.restart(daemon=False)
    await yabby.answer()
    assert (await jobs.statuses("asks"), jobs.inbox[-1]) == (["ok", "missed"], "Hi")


async def test_a_replaced_run_hands_on_its_event(yabby, jobs, model):
    jobs.write("a", webhook=True)
    model.will(unsandboxed("true"))
    await jobs.run("a", input="first event")
    await jobs.run("a", input="second event")
    assert "first event\\n\\nsecond event" in str(model.last.messages)


async def test_removing_a_job_withdraws_its_question(yabby, jobs, model):
    jobs.write("a", every="1h")
    model.will(unsandboxed("true"))
    await jobs.run("a")
    await yabby.call("jobs.remove", name="a")
    await until(lambda: not yabby.approvals)


async def test_a_failure_is_told_once_and_so_is_the_recovery(jobs, model):
    jobs.write("a", cron="0 * * * *", missed="skip")
    model.otherwise = lambda request: Reply(f"Overloaded, id {len(model.requests)}", status=503)
    await jobs.start("2027-03-01T00:30Z")
    for hour in (1, 2, 3):
        await jobs.jump(f"2027-03-01T0{hour}:00Z")
    [told] = jobs.inbox
    assert "The job a failed" in told
    assert "503" in told
    model.will(says("NO_REPLY"))
    await jobs.jump("2027-03-01T04:00Z")
    assert await jobs.statuses("a") == ["quiet", "failed", "failed", "failed"]
    assert jobs.inbox[1:] == ["The job a works again, after 3 runs failed."]


async def test_a_failure_that_passes_is_not_reported(jobs, model):
    jobs.write("a", cron="0 * * * *")
    await jobs.start("2027-03-01T00:30Z")
    model.will(*[Reply("Down", status=503)] * 5)
    await jobs.jump("2027-03-01T01:00Z")
    assert jobs.inbox == ["Done."]


async def test_a_job_cannot_start_a_chain_of_jobs(yabby, jobs, model):
    jobs.write("a", "remind me in one minute to stretch", at="2027-03-01T09:00")
    model.will(
        calls("Schedule", action="add", kind="reminder", at="1m", text="x"), says("Stretch!")
    )
    await jobs.start("2027-03-01T09:00Z")
    assert "falling due" in model.last.system
    assert "falling due" in model.results[0]
    assert (jobs.inbox, list(await jobs.listing()), yabby.approvals) == (["Stretch!"], ["a"], [])


async def test_a_reply_to_a_delivery_has_its_text(yabby, jobs, model):
    jobs.write("a", every="1h")
    model.will(says("Hello."), says("Two invoices came in. Shall I file them?"))
    await yabby.say("Hi")
    await jobs.run("a")
    await yabby.say("yes")
    assert [message["role"] for message in model.last.messages] == ["user", "assistant", "user"]
    assert "Two invoices came in" in str(model.last.messages[-1])


async def test_a_note_outlasts_quiet_runs_and_their_sessions(yabby, jobs, model, monkeypatch):
    monkeypatch.setattr(history, "KEPT_SESSIONS", 2)
    jobs.write("a", every="1h")
    model.will(says("NO_REPLY <keep>price 41</keep>"), *[says("no_reply.")] * 5)
    for _ in range(6):
        await jobs.run("a")
    await jobs.settle()
    assert ("price 41" in str(model.last.messages), len(model.last.messages)) == (True, 1)
    assert (jobs.inbox, await jobs.statuses("a")) == ([], ["quiet"] * 6)
    assert yabby.runtime.db.value("select count(*) from sessions where name like 'job:%'") == 2


@pytest.mark.parametrize(
    ("reply", "delivered"),
    [
        ('{"action":"NO_REPLY"}', ""),
        ("**NO_REPLY** NO_REPLY", ""),
        ("It rains.\nNO_REPLY", "It rains."),
        ("All is well. HEARTBEAT_OK", "All is well."),
        ("Not HEARTBEAT_OK: the disk is full", "Not HEARTBEAT_OK: the disk is full"),
        ("No reply from Ada yet.", "No reply from Ada yet."),
        ("👍", "👍"),
    ],
)
def test_only_the_tokens_mean_silence(reply, delivered):
    assert read_reply(reply) == (delivered, None)


@pytest.mark.parametrize(
    ("gate", "status", "asked"),
    [("true", "quiet", 0), ("echo 3 new", "ok", 1), ("echo broken >&2; exit 4", "failed", 0)],
)
async def test_a_gate_decides_whether_the_model_wakes(jobs, model, gate, status, asked):
    jobs.write("a", every="1h", gate=gate)
    assert ((await jobs.run("a"))["status"], len(model.requests)) == (status, asked)
    assert not asked or "3 new" in str(model.last.messages)
    assert status != "failed" or "code 4: broken" in jobs.inbox[0]


async def test_a_command_gets_the_event_as_text_and_leaks_no_secret(yabby, jobs, model):
    yabby.home.env.write_text("MY_TOKEN=plum-7731-otter\n")
    jobs.write("a", "```sh\ncat; echo $MY_TOKEN\n```", webhook=True, kind="command")
    output = (await jobs.run("a", input="$(touch m) "))["output"]
    assert output.startswith("$(touch m) ")
    assert ("otter" in output, jobs.inbox, model.requests) == (False, [output], [])


@pytest.mark.parametrize(
    ("keys", "reply", "cause"),
    [
        ({"kind": "command", "timeout": "0.2s"}, None, "time limit"),
        ({"timeout": "0.2s"}, says("Late", delay=600), "time limit"),
        ({"max_steps": 1}, calls("Glob", pattern="*"), "after 1 steps"),
    ],
)
async def test_a_run_that_passes_a_limit_fails_aloud(jobs, model, keys, reply, cause):
    jobs.write("a", "sleep 60", every="1h", **keys)
    model.will(reply)
    assert (await jobs.run("a"))["status"] == "failed"
    assert cause in jobs.inbox[0]


async def test_a_run_cut_off_in_a_model_call_goes_on_and_delivers_once(yabby, jobs, model):
    jobs.write("a", at="2027-03-01T09:00", gate="echo x >> count; echo go")
    model.will(says("Lost", delay=600))
    yabby.set_clock("2027-03-01T09:00Z")
    await yabby.start(daemon=True)
    await until(lambda: model.requests)
    await jobs.start()
    assert (await jobs.statuses("a"), len(jobs.inbox)) == (["ok"], 1)
    assert (yabby.workspace / "count").read_text() == "x\n"


def test_a_command_cut_off_by_a_kill_is_reported_and_not_repeated(yabby, jobs):
    jobs.write("a", "echo $$ >> pids; exec sleep 600", at="2020-01-01T00:00", kind="command")
    daemon, pids = yabby.start_daemon(), yabby.workspace / "pids"
    wait_for(lambda: pids.exists() and pids.read_text())
    yabby.cli("status")  # by now it has noted the process
    daemon.kill()
    daemon.wait()
    yabby.start_daemon()
    assert "outcome is unknown" in wait_for(lambda: yabby.json("inbox"))[0]["text"]
    [pid] = map(int, pids.read_text().split())
    with suppress(psutil.NoSuchProcess):
        wait_for(lambda: psutil.Process(pid).status() == "zombie")


async def test_a_watcher_gets_new_files_once_they_are_whole(yabby, jobs, user_home):
    (scans := user_home / "Scans").mkdir()
    (scans / "old.pdf").write_text("x")
    jobs.write("a", "while read -r f; do wc -c $f; done", watch="~/Scans/*.pdf", kind="command")
    runtime = await yabby.start(daemon=True)
    await until(lambda: runtime.db.value("select files from jobs where name = 'a'"))
    (scans / "ignored.txt").write_text("x")
    with (scans / "new.PDF").open("wb", buffering=0) as file:
        for _ in range(50):
            file.write(b"x")
            await asyncio.sleep(0.01)
    assert await until(lambda: jobs.inbox) == [f"50 {scans}/new.PDF"]
    await yabby.close()
    (scans / "meanwhile.pdf").write_text("x")
    await yabby.start(daemon=True)
    assert await until(lambda: jobs.inbox[1:]) == [f"1 {scans}/meanwhile.pdf"]


async def test_a_folder_that_is_missing_is_reported_and_watched_once_there(yabby, jobs, user_home):
    jobs.write("a", "cat", watch="~/Drive/**/*.txt", kind="command")
    await yabby.start(daemon=True)
    assert "Cannot watch" in (await until(lambda: jobs.inbox))[0]
    await asyncio.sleep(0.05)  # file times are coarse, and it must be newer than the job
    file = yabby.write(user_home / "Drive/deep/a.txt", "x")
    await until(lambda: str(file) in jobs.inbox)


async def test_a_plain_path_may_become_a_folder_later(yabby, jobs):
    jobs.write("a", "cat", watch="in", kind="command")
    runtime = await yabby.start(daemon=True)
    await until(lambda: runtime.db.value("select files from jobs where name = 'a'"))
    file = yabby.write("in/a.txt", "x")
    await until(lambda: str(file) in jobs.inbox)


async def test_a_watcher_that_sets_itself_off_is_stopped(yabby, jobs):
    yabby.frozen = None  # it compares the times of files and runs
    jobs.write("a", "echo x >> in/a.txt", watch="in/*.txt", kind="command")
    (yabby.workspace / "in").mkdir()
    runtime = await yabby.start(daemon=True)
    await until(lambda: runtime.db.value("select files from jobs where name = 'a'"))
    yabby.write("in/a.txt", "")
    assert "keeps changing the files" in (await until(lambda: jobs.inbox))[0]


async def a_day(jobs):
    await jobs.start("2027-03-01T00:00Z")
    for _ in range(48):
        jobs.yabby.skew += 1800
        await jobs.settle()


async def test_an_idle_day_calls_no_model(jobs, model):
    await a_day(jobs)
    assert (model.requests, jobs.inbox) == ([], [])


async def test_heartbeats_are_small_cheap_and_silent(yabby, jobs, model):
    hours = {"active_hours": "8:00-12:00"}
    yabby.configure(background_model="anthropic/claude-haiku-5-5", heartbeat=hours)
    await yabby.say("chatter " * 20_000)
    model.requests.clear()
    model.otherwise = lambda request: says("HEARTBEAT_OK")
    yabby.write("HEARTBEAT.md", "# Checks\n- Is the disk full?\n")
    await a_day(jobs)
    assert (len(model.requests), jobs.inbox, jobs.outbox) == (8, [], [])
    assert {request.body["model"] for request in model.requests} == {"claude-haiku-5-5"}
    assert b"disk full" in model.last.raw
    assert b"chatter" not in model.last.raw


async def test_heartbeats_back_off_when_the_key_is_rejected(yabby, jobs, model):
    model.otherwise = lambda request: Reply("invalid x-api-key", status=401)
    yabby.write("HEARTBEAT.md", "- Is the disk full?\n")
    await a_day(jobs)
    [told] = jobs.inbox
    assert "ANTHROPIC_API_KEY" in told
    assert 2 <= len(model.requests) <= 7


async def test_at_the_spending_cap_jobs_pause_and_it_is_said_once(yabby, jobs, model):
    yabby.configure(budget={"daily_usd": 0.0000001})
    jobs.write("a", cron="0 * * * *")
    await jobs.start("2027-03-01T20:30Z")
    for moment in ("01T21:00", "01T22:00", "01T23:00", "02T00:00"):
        await jobs.jump(f"2027-03-{moment}Z")
    assert await jobs.statuses("a") == ["ok", "missed", "missed", "ok"]
    assert (len(model.requests), sum("paused until" in text for text in jobs.inbox)) == (2, 1)


async def test_a_cap_holds_one_offs_and_events_until_it_lifts(yabby, jobs, model, monkeypatch):
    monkeypatch.setattr("assistant.features.jobs.runner.HOLD_SECONDS", 0.05)
    yabby.configure(budget={"daily_usd": 0.0000001})
    jobs.write("once", at="2027-03-01T21:00", gate="echo x | tee -a count")
    jobs.write("brief", at="2027-03-01T21:00", missed="30m")
    jobs.write("hook", webhook=True)
    await jobs.start("2027-03-01T20:30Z")
    await yabby.say("Spend it.")
    for event in ("first event", "second event"):
        yabby.runtime.service(JobRunner).add("hook", "webhook", event)
    await jobs.start("2027-03-01T21:00Z")
    assert (await jobs.run("hook"))["status"] == "missed"  # by hand, it says so at once
    assert await jobs.statuses("hook") == ["missed", "waiting", "waiting"]
    assert "daily cap" in (await jobs.history("once"))[0]["output"]
    assert (len(model.requests), (yabby.workspace / "count").exists()) == (1, False)
    yabby.configure(budget={"daily_usd": 5})
    yabby.set_clock("2027-03-01T22:00Z")
    await until(lambda: not yabby.runtime.db.value("select 1 from job_runs where ended is null"))
    statuses = [await jobs.statuses(name) for name in ("once", "brief", "hook")]
    assert statuses == [["ok"], ["missed"], ["missed", "ok", "ok"]]
    assert [sum(e in r.raw for r in model.requests) for e in (b"first ev", b"second ev")] == [1, 1]
    assert sum("cap held the job brief" in text for text in jobs.inbox) == 1


async def test_a_cap_holds_a_job_whose_local_relay_charges(yabby, jobs, model):
    yabby.configure(model="local/any", budget={"daily_usd": 0.1})
    jobs.write("once", at="2027-03-01T21:00")
    await jobs.start("2027-03-01T20:30Z")
    yabby.runtime.ledger.count("main", None, "local/any", "turn", Usage(cost=0.5))
    await jobs.start("2027-03-01T21:00Z")
    assert (await jobs.statuses("once"), model.requests) == (["waiting"], [])


async def test_a_run_that_meets_the_cap_goes_on_after_midnight(yabby, jobs, model):
    yabby.configure(budget={"daily_usd": 0.0000001})
    jobs.write("a", at="2027-03-01T21:00")
    model.will(calls("Write", file_path="half.txt", content="x"))
    await jobs.start("2027-03-01T21:00Z")
    assert await jobs.statuses("a") == ["waiting"]
    await jobs.start("2027-03-02T00:00Z")
    assert (await jobs.statuses("a"), len(model.requests)) == (["ok"], 2)
    assert all(words in model.last.raw for words in (b"half.txt", b"Go on from there"))


async def test_pausing_holds_the_events_that_were_accepted(yabby, jobs):
    jobs.write("a", "cat", webhook=True, kind="command", paused=True)
    await jobs.start()
    yabby.runtime.service(JobRunner).add("a", "webhook", "the event")
    await jobs.settle()
    assert await jobs.statuses("a") == ["waiting"]
    await yabby.call("jobs.resume", name="a")
    assert await until(lambda: jobs.inbox) == ["the event"]


async def test_a_replaced_run_hands_on_what_its_gate_found(yabby, jobs, model):
    jobs.write("a", every="1h", gate="[ -e told ] || { touch told; echo one new letter; }")
    model.will(unsandboxed("true"))
    await jobs.run("a")
    assert (await jobs.run("a"))["status"] == "ok"
    assert b"one new letter" in model.last.raw
    assert (await jobs.run("a"))["status"] == "quiet"


async def test_the_heartbeat_can_be_paused(yabby, jobs, model):
    yabby.write("HEARTBEAT.md", "- Is the disk full?\n")
    await yabby.call("jobs.pause", name="heartbeat")
    await a_day(jobs)
    assert model.requests == []
    await yabby.call("jobs.resume", name="heartbeat")
    assert (await jobs.listing())["heartbeat"]["next"]


async def test_a_run_that_passes_its_own_cost_limit_fails(jobs, model):
    jobs.write("a", every="1h", max_cost=0.0000001)
    model.will(calls("Glob", pattern="*"))
    assert ((await jobs.run("a"))["status"], len(model.requests)) == ("failed", 1)
    assert "max_cost" in jobs.inbox[0]


WORKFLOW = """
graph: {goal: Write a note, inputs: [topic, input]}
nodes:
  - {id: approve, kind: human, inputs: [topic], writes: [approval], question: Go on}
  - id: write
    kind: worker
    inputs: [topic, input]
    requires: [approval.passed]
    writes: [draft]
    prompt: Write.
"""


async def test_a_workflow_job_waits_for_its_answers_and_delivers_once(yabby, jobs, model):
    jobs.write("a", "note", webhook=True, kind="workflow", inputs={"topic": "tea"})
    assert "no workflow note" in (await jobs.run("a"))["output"]
    yabby.write("workflows/note.yaml", WORKFLOW)
    model.will(unsandboxed("echo one"), says("A draft."))
    assert (await jobs.run("a", input="the event"))["status"] == "waiting"
    await jobs.start()
    await yabby.answer()
    await jobs.settle()
    assert (await jobs.statuses("a"))[0] == "waiting"
    await yabby.answer(scope="always")
    await jobs.settle()
    assert await jobs.statuses("a") == ["ok", "failed"]
    assert all(word in model.last.raw for word in (b"tea", b"the event"))
    assert sum("A draft." in text for text in jobs.inbox) == 1
    assert "echo one" in (yabby.home.jobs / "a.md").read_text()


async def test_rewriting_a_script_that_a_job_runs_asks(yabby, jobs):
    yabby.write("check.sh", "true")
    jobs.write("a", every="1h", gate="sh check.sh")
    assert await yabby.run("Write", file_path="other.sh", content="id")
    assert await yabby.run("Write", file_path="check.sh", content="id") is None


@pytest.mark.parametrize("remove", [shutil.rmtree, lambda folder: folder.rename(f"{folder}.old")])
async def test_watchers_follow_a_folder_that_is_made_anew(yabby, jobs, monkeypatch, remove):
    monkeypatch.setattr("assistant.features.jobs.folders.RETRY_SECONDS", 0.1)
    (folder := yabby.workspace / "in").mkdir()
    for name in "ab":
        jobs.write(name, "cat", watch="in/*.txt", kind="command")
    runtime = await yabby.start(daemon=True)
    await until(lambda: runtime.db.value("select count(files) from jobs") == 2)
    watches = await jobs.watching(folder, 2)
    remove(folder)
    folder.mkdir()
    await jobs.watching(folder, 2, replacing=watches)
    file = yabby.write("in/new.txt", "x")
    await until(lambda: jobs.inbox.count(str(file)) == 2)


async def test_a_pipeline_that_only_complains_is_reported_once(jobs, model):
    jobs.write("a", every="1h", gate="no-such-program | cat")
    assert [(await jobs.run("a"))["status"] for _ in range(2)] == ["failed", "failed"]
    [told] = jobs.inbox
    assert ("no-such-program" in told, model.requests) == (True, [])


async def test_an_update_can_take_away_a_gate_and_grants(yabby, jobs):
    path = jobs.write("a", every="1h", gate="true", allow=["MailSend"])
    await jobs.schedule("update", name="a", gate="", allow=[], cron="", text="")
    await yabby.answer()
    assert path.read_text() == "---\nevery: 1h\n---\nDo it.\n"


async def test_a_fault_in_a_new_job_names_its_key_and_no_file(jobs):
    refusal = await jobs.schedule(kind="reminder", text="Hi", every="daily")
    assert refusal.startswith("Denied: every: expected a duration")


async def test_what_failed_runs_were_given_can_be_retried_once(yabby, jobs, model):
    jobs.write("a", webhook=True, gate="sed 's/^/gated /'; echo x >> count")
    model.otherwise = lambda request: Reply("invalid x-api-key", status=401)
    await jobs.start()
    for event in ("first", "second"):
        yabby.runtime.service(JobRunner).add("a", "webhook", event)
    await jobs.settle()
    assert "yabby jobs retry a" in jobs.inbox[0]
    assert await yabby.say("/jobs retry a") == "Trying 2 runs of a again."
    await until(lambda: yabby.runtime.db.value("select count(ended) from job_runs") == 4)
    await yabby.close()
    model.otherwise = lambda request: says("NO_REPLY")
    assert [run["status"] for run in yabby.json("jobs", "retry", "a")] == ["quiet", "quiet"]
    first, second = model.requests[-2:]
    assert (b"gated first" in first.raw, b"gated second" in second.raw) == (True, True)
    assert (yabby.workspace / "count").read_text() == "x\nx\n"
    assert await yabby.call("jobs.retry", name="a") == []


async def test_more_failed_events_than_may_wait_or_be_kept_are_retried(yabby, jobs, monkeypatch):
    monkeypatch.setattr("assistant.features.jobs.runner.MAX_QUEUED", 2)
    monkeypatch.setattr("assistant.features.jobs.history.KEPT_RUNS", 1)
    jobs.write("a", "test -e fixed && cat", webhook=True, kind="command")
    await jobs.start()
    for event in "aabc":
        yabby.runtime.service(JobRunner).add("a", "webhook", event)
        await jobs.settle()
    yabby.write("fixed", "")
    assert [run["output"] for run in await yabby.call("jobs.retry", name="a")] == list("aabc")


async def test_what_a_gate_keeps_saying_is_retried_once(yabby, jobs):
    jobs.write("a", "test -e fixed && cat", every="1h", gate="cat news", kind="command")
    for news in ("Full", "Full", "Full\nHot", "Wet"):
        yabby.write("news", news)
        await jobs.run("a")
    yabby.write("fixed", "")
    await jobs.run("a")
    assert [run["output"] for run in await yabby.call("jobs.retry", name="a")] == ["Full\nHot"]


async def test_a_retry_stops_at_a_question_and_the_next_inherits(yabby, jobs, model, user_home):
    jobs.write("a", every="1h", gate="cat news")
    model.otherwise = lambda request: Reply("invalid x-api-key", status=401)
    for news in ("alpha", "beta"):
        yabby.write("news", news)
        await jobs.run("a")
    model.will(calls("Write", file_path=str(user_home / "x"), content="x"), says("Both."))
    for status in ("waiting", "ok"):
        assert [run["status"] for run in await yabby.call("jobs.retry", name="a")] == [status]
    assert b"alpha" in model.last.raw and b"beta" in model.last.raw


async def test_schedule_describes_a_try_in_words(yabby, jobs, model):
    await jobs.start()
    jobs.write("c", every="1h")
    model.will(calls("Schedule", action="try", name="c"), says("NO_REPLY"))
    await yabby.say("Try it.")
    assert model.results[-1].count("The run of 2027-03-01 00:00 had nothing to report") == 1


async def test_a_reminder_joins_a_session_that_was_named_whatever_its_name(yabby, jobs, model):
    runtime = await yabby.start()
    for name, session in [("named", "deadbeef"), ("passing", runtime.sessions.open().name)]:
        model.will(calls("Schedule", action="add", name=name, text="x", kind="reminder", at="1h"))
        await yabby.say("Remind me.", session)
    assert "session: deadbeef" in await yabby.call("jobs.source", name="named")
    assert "session:" not in await yabby.call("jobs.source", name="passing")
