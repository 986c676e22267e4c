import asyncio
import itertools
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from assistant.core import events as e
from assistant.core.errors import YabbyError
from assistant.daemon.protocol import dial
from tests.harness import Yabby, calls, says, until, wait_for
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow

# With -P, so that tests/gateways does not hide the real package.
DIE_AT = [sys.executable, "-P", str(Path(__file__).parents[1] / "die_at.py")]


def shell(command, id="", **options):
    return Call("Bash", {"command": command, **options}, *filter(None, [id]))


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def pid_in(file):
    return file.exists() and file.read_text().endswith("\n") and int(file.read_text())


@pytest.mark.timeout(600)
async def test_a_turn_killed_at_every_write_finishes_with_no_effect_repeated(tmp_path, model):
    steps = [
        [shell("echo a >> scratch/log", "a"), Call("Read", {"file_path": "SOUL.md"}, "r")],
        [shell("echo b >> scratch/log", "b", sandbox=False), Call("Glob", {"pattern": "*"}, "g")],
    ]

    def script(request):
        step = len(request.tool_results) // 2
        return Reply(calls=steps[step]) if step < len(steps) else says("Finished.")

    model.otherwise = script
    for fatal in itertools.count(1):
        yabby = Yabby(tmp_path / str(fatal), model)
        yabby.configure(model="local/any", permissions={"mode": "bypassPermissions"})
        model.requests.clear()
        process = yabby.spawn(fatal, "run", "--session", "main", "Do it", command=DIE_AT)
        process.communicate()
        if process.returncode == 0:
            break
        assert process.returncode == -9
        runtime = await yabby.start()
        recorded = len(yabby.events(e.ModelReplied)) if runtime.sessions.find("main") else 0
        asked = len(model.requests)
        runtime = await yabby.restart()
        if runtime.db.value("select count(*) from queue"):
            assert (await runtime.sessions.get("main").outcome(1)).text == "Finished."
            assert len(model.requests) - asked == 3 - recorded
            log = yabby.workspace / "scratch/log"
            lines = log.read_text().split() if log.exists() else []
            outcomes = {done.call.id: done.outcome for done in yabby.events(e.ToolFinished)}
            assert outcomes["r"] == outcomes["g"] == "ran"
            for id in "ab":
                assert lines.count(id) in ({1} if outcomes[id] == "ran" else {0, 1})
        await yabby.close()
    assert fatal > 15


def test_a_killed_command_is_closed_as_unknown_and_not_run_again(yabby, model):
    yabby.configure(permissions={"mode": "bypassPermissions"})
    pid_file = yabby.workspace / "pid"
    model.will(calls("Bash", command="sleep 60 & echo $! >> pid; wait", sandbox=False))
    daemon = yabby.start_daemon()
    client = yabby.spawn("run", "--session", "main", "Sleep")
    pid = wait_for(lambda: pid_in(pid_file))
    client.kill()
    daemon.kill()
    daemon.wait()
    yabby.start_daemon()
    assert yabby.cli("run", "--session", "main", "hello").stdout == "Done.\n"
    assert "outcome unknown" in model.results[0]
    assert b"Sleep" in model.last.raw
    assert pid_file.read_text() == f"{pid}\n"
    assert not is_alive(pid)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "terminated"])
def test_a_run_that_is_ended_leaves_no_command_running(yabby, model, number):
    yabby.configure(permissions={"mode": "bypassPermissions"})
    model.will(calls("Bash", command="sleep 300 & echo $! >> pid; wait", sandbox=False))
    run = yabby.spawn("run", "Sleep")
    pid = wait_for(lambda: pid_in(yabby.workspace / "pid"))
    assert "Bash" in run.stderr.readline()
    wait_for(lambda: psutil.Process(run.pid).status() == psutil.STATUS_SLEEPING)
    run.send_signal(number)
    assert "Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == 128 + number
    wait_for(lambda: not is_alive(pid))


def test_a_hook_that_a_kill_left_behind_is_ended(yabby, model):
    hook = {"type": "command", "command": "echo $$ >> pid; exec sleep 60"}
    yabby.configure(hooks={"UserPromptSubmit": [{"hooks": [hook]}]})
    client = yabby.spawn("run", "Hello")
    pid = wait_for(lambda: pid_in(yabby.workspace / "pid"))
    with closing(sqlite3.connect(yabby.home.database)) as db:
        wait_for(lambda: db.execute("select 1 from processes").fetchone())
    client.kill()
    client.wait()
    assert is_alive(pid)
    yabby.cli("approvals")
    wait_for(lambda: not is_alive(pid))


DIE_BEFORE_TRACKING = """
import asyncio, os
from assistant import processes

def die(pid):
    print(pid, flush=True)
    os._exit(0)

asyncio.run(processes.run(["touch", "began"], ".", os.environ, 10, track=die, hold=True))
"""


def test_a_command_never_begins_if_yabby_dies_before_noting_it(tmp_path):
    pid = int(subprocess.check_output([sys.executable, "-c", DIE_BEFORE_TRACKING], cwd=tmp_path))
    wait_for(lambda: not is_alive(pid))
    assert not (tmp_path / "began").exists()


async def test_repeating_a_call_of_unknown_outcome_asks_whatever_was_granted(yabby, model):
    yabby.configure(permissions={"mode": "bypassPermissions"})
    model.otherwise = lambda request: calls("Bash", command="touch began; sleep 60", sandbox=False)
    await yabby.send("Go")
    await until((yabby.workspace / "began").exists)
    await yabby.restart()
    [card] = await until(lambda: yabby.approvals)
    assert "cut off" in card["reason"]


@pytest.mark.parametrize("sandbox", [True, False])
async def test_stop_ends_the_process_tree_and_runs_nothing_more(yabby, model, sandbox):
    yabby.configure(permissions={"mode": "bypassPermissions"})
    command = "sh -c 'setsid sleep 300 & sleep 300 & touch scratch/began; wait'"
    write = Call("Write", {"file_path": "after.txt", "content": "x"})
    model.will(Reply(calls=[shell(command, sandbox=sandbox), write]))
    await yabby.send("Go")
    await until((yabby.workspace / "scratch/began").exists)

    def sleepers():
        with suppress(psutil.NoSuchProcess):  # `touch` may be just leaving
            children = psutil.Process().children(recursive=True)
            found = [child.pid for child in children if child.cmdline() == ["sleep", "300"]]
            return found if len(found) == 2 else None

    pids = await until(sleepers)
    assert await yabby.say("/stop") == "Stopped."
    await until(lambda: not any(map(is_alive, pids)))
    assert not (yabby.workspace / "after.txt").exists()
    assert len(model.requests) == 1
    assert (await yabby.say("Hello")).status == "done"


async def test_stop_between_two_calls(yabby, model):
    runtime, stops = await yabby.start(), []

    def stop_after_the_first(session, event, seq):
        if isinstance(event, e.ToolFinished) and not stops:
            stops.append(asyncio.create_task(session.stop()))

    runtime.subscribe(stop_after_the_first)
    write = Call("Write", {"file_path": "after.txt", "content": "x"})
    model.will(Reply(calls=[shell("true"), write]))
    assert (await yabby.say("Go")).status == "stopped"
    assert not (yabby.workspace / "after.txt").exists()
    assert len(model.requests) == 1


async def test_a_damaged_conversation_refuses_a_message_and_others_go_on(yabby):
    await yabby.say("Hello")
    yabby.runtime.db.run("update events set body = '{' where type = 'model_replied'")
    await yabby.restart(daemon=False)
    with pytest.raises(YabbyError, match="damaged"):
        await yabby.say("Again")
    assert (await yabby.say("Hello", "other")).status == "done"


async def cut_off(yabby, model):
    model.otherwise = lambda request: says("Late.", delay=30)
    await yabby.send("The long task")
    await until(lambda: model.requests)


async def test_a_turn_cut_off_long_ago_is_offered_and_not_resumed(yabby, model):
    await cut_off(yabby, model)
    await yabby.close()
    yabby.skew = 7200
    await yabby.start(daemon=True)
    assert yabby.events(e.TurnEnded)[0].status == "interrupted"
    assert "The long task" in yabby.events(e.Delivered)[0].text
    assert len(model.requests) == 1


async def test_a_turn_that_fails_to_resume_twice_is_parked(yabby, model):
    await cut_off(yabby, model)
    for expected in (2, 3):
        await yabby.restart()
        await until(lambda expected=expected: len(model.requests) == expected)
    await yabby.restart()
    assert yabby.events(e.TurnEnded)[0].status == "interrupted"


def test_a_command_hands_its_turn_to_a_starting_daemon(yabby, model):
    yabby.configure(model="local/any")

    def script(request):
        if len(request.tool_results) == 1 and len(yabby.processes) == 1:
            yabby.spawn("daemon")
            wait_for(lambda: not yabby.home.host_socket.exists())
        step = len(request.tool_results)
        return calls("Bash", command=f"echo {step} >> scratch/log") if step < 3 else says("Over.")

    model.otherwise = script
    assert yabby.cli("run", "Go").stdout == "Over.\n"
    assert (yabby.workspace / "scratch/log").read_text().split() == ["0", "1", "2"]
    assert len(model.requests) == 4
    assert yabby.json("status")["pid"] == yabby.processes[1].pid


def test_commands_share_one_runtime_and_leave_nothing_running(yabby, model):
    yabby.configure(model="local/any")
    model.otherwise = lambda request: time.sleep(0.3) or says("Hi.")
    runs = [yabby.spawn("run", f"Number {n}") for n in range(3)]
    assert [run.communicate()[0] for run in runs] == ["Hi.\n"] * 3
    assert len(model.requests) == 3
    yabby.cli("status", code=1)


def test_a_second_daemon_is_refused_and_stop_ends_the_first(tmp_path, model):
    yabby = Yabby(tmp_path / ("deep" * 30), model)  # too long for a socket's address
    try:
        daemon = yabby.start_daemon()
        assert "already running" in yabby.cli("daemon", code=1).stderr
        yabby.cli("status")
        yabby.cli("stop")
        assert daemon.wait(30) == 0
        assert yabby.home.root.stat().st_mode & 0o077 == 0
    finally:
        yabby.end_processes()


def test_a_daemon_mends_a_deleted_socket_and_leaves_a_deleted_home(yabby):
    quick = "from assistant import cli; import assistant.daemon.hosting as hosting"
    command = [sys.executable, "-c", f"{quick}; hosting.LOOK_SECONDS = 0.02; cli.main()"]
    daemon = yabby.spawn("daemon", command=command)
    assert "ready" in daemon.stderr.readline()
    yabby.home.daemon_socket.unlink()
    wait_for(lambda: dial(yabby.home.daemon_socket)).close()
    assert yabby.json("status")["pid"] == daemon.pid
    yabby.home.root.rename(yabby.user_home / "old")
    assert "deleted or replaced" in daemon.communicate(timeout=60)[1]


def test_an_older_daemon_is_replaced_without_losing_its_turn(yabby, model):
    yabby.configure(model="local/any")
    old = yabby.start_daemon()

    def upgrade_mid_turn(request):
        yabby.home.daemon_lock.write_text("0.0.1")
        yabby.spawn("sessions", "list")
        wait_for(lambda: not yabby.home.daemon_socket.exists())
        return calls("Bash", command="echo x >> scratch/log")

    model.will(upgrade_mid_turn)
    assert yabby.cli("run", "Go").stdout == "Done.\n"
    assert (old.wait(30), yabby.processes[-1].wait(30)) == (0, 0)
    assert (yabby.workspace / "scratch/log").read_text() == "x\n"
    assert len(model.requests) == 2
    yabby.cli("status")
