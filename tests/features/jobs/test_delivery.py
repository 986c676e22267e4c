"""Reaching the owner, and being there to do so."""

import errno
import os
import plistlib
import subprocess
import sys
from datetime import datetime
from types import SimpleNamespace

import pytest

from assistant.core.errors import YabbyError
from assistant.features.jobs import service
from tests.harness import until

pytestmark = pytest.mark.slow


@pytest.fixture
def program(user_home, monkeypatch):
    """Puts a stand-in for a system program on the PATH. It logs its arguments, one a line."""
    (folder := user_home / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def make(name, code=0):
        (folder / name).write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >> "$0.log"\nexit {code}\n')
        (folder / name).chmod(0o755)
        (log := folder / f"{name}.log").touch()
        return lambda: log.read_text().splitlines()

    return make


async def test_quiet_hours_hold_all_but_reminders(yabby, jobs):
    yabby.configure(notifications={"quiet_hours": "22:00-07:00"}, timezone="Europe/Berlin")
    jobs.write("news", "echo News", every="1d", kind="command")
    jobs.write("pill", "Pill", every="1d", kind="reminder")
    jobs.write("kim", "Kim", mail="work", match="from:kim", kind="reminder")
    yabby.set_clock("2027-03-27T23:00+01:00")
    await jobs.run("news")
    await jobs.run("pill")
    await jobs.run("kim")
    morning = datetime.fromisoformat("2027-03-28T07:00+02:00").timestamp()
    held = {row["text"]: row["not_before"] for row in jobs.outbox}
    assert held == {"News": morning, "Pill": 0, "Kim": morning}
    assert jobs.inbox == ["News", "Pill", "Kim"]


async def test_the_desktop_gets_the_text_as_text(yabby, program, monkeypatch):
    log = program("osascript" if sys.platform == "darwin" else "notify-send")
    monkeypatch.setenv("DISPLAY", ":99")
    (await yabby.start()).notify_owner("--help $(id)\x1b", "job:a")
    await until(lambda: log()[-2:] == ["Yabby: job:a", "--help $(id)\\x1b"])


async def test_message_sends_the_file_as_it_was_checked(yabby, jobs):
    report = yabby.write("scratch/report.txt", "one")
    assert await yabby.run("Message", text="Here", files=["scratch/report.txt"])
    report.write_text("two")
    with open(jobs.outbox[0]["files"][0]) as sent:
        assert sent.read() == "one"
    assert "Denied" in await yabby.run("Message", text="Here", files=[str(yabby.home.config)])
    assert await yabby.run("Message", text="Hi", to="telegram:42") is None
    assert len(jobs.outbox) == 1


async def test_the_inbox_remembers_what_was_seen(yabby):
    runtime = await yabby.start()
    runtime.notify_owner("one", "a")
    runtime.notify_owner("two", "b")
    await yabby.call("inbox.mark_seen", ids=[1])
    assert [item["text"] for item in await yabby.call("inbox.list", unseen=True)] == ["two"]
    await yabby.call("inbox.mark_seen")
    assert await yabby.call("inbox.list", unseen=True) == []


def test_without_jobs_the_daemon_does_not_load_apscheduler(yabby):
    script = """
import asyncio, sys
from assistant.home import Home
from assistant.runtime.runtime import Runtime

async def main():
    (home := Home(sys.argv[1])).create()
    await (runtime := Runtime(home, is_daemon=True)).start()
    while not any(hasattr(part, "folders") for part in runtime._services._made.values()):
        await asyncio.sleep(0.05)
    print("apscheduler" in sys.modules)
    await runtime.close()

asyncio.run(main())"""
    assert subprocess.check_output([sys.executable, "-c", script, yabby.home.root]) == b"False\n"


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is for Linux")
def test_the_service_is_a_lingering_user_unit(yabby, jobs, program, monkeypatch):
    systemctl, loginctl = program("systemctl"), program("loginctl")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-only-in-this-shell")
    jobs.write("a", every="1h")
    assert "yabby service install" in yabby.cli("jobs", "list").stderr
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:3128")
    assert "shell's OPENAI_API_KEY." in yabby.cli("service", "install").stderr
    assert "HTTPS_PROXY='http://127.0.0.1:3128'" in yabby.home.env.read_text()
    assert "sk-only" not in yabby.home.env.read_text()
    unit = service.definition(yabby.home)
    assert f'"YABBY_HOME={yabby.home.root}"' in unit.read_text()
    assert "sk-only" not in unit.read_text()
    assert "\nKillMode=process\n" in unit.read_text()  # or a stop would cut off signal-cli
    assert ({"enable", "restart"} <= set(systemctl()), loginctl()) == (True, ["enable-linger"])
    assert "yabby service install" not in yabby.cli("jobs", "list").stderr
    yabby.cli("service", "uninstall")
    assert not unit.exists()


def test_a_service_that_cannot_be_enabled_is_not_left_behind(yabby, program, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    program("systemctl", code=1)
    with pytest.raises(YabbyError, match="Without systemd"):
        service.install(yabby.home)
    assert not service.installed(yabby.home)


def test_on_macos_the_service_is_a_launchd_agent(yabby, program, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    launchctl = program("launchctl")
    service.install(yabby.home)
    service.start(yabby.home)
    agent = plistlib.loads(service.definition(yabby.home).read_bytes())
    assert (agent["RunAtLoad"], agent["ProgramArguments"][-1]) == (True, "daemon")
    assert agent["StandardErrorPath"] == str(yabby.home.log)
    assert "bootstrap" in launchctl()


def test_launchd_is_asked_again_while_it_still_unloads(yabby, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    (tmp_path / "launchctl").write_text(f"""#!/bin/sh
        [ "$1" = bootstrap ] || exit 0
        [ -e {tmp_path}/refused ] && exec touch {tmp_path}/loaded
        touch {tmp_path}/refused; echo "Bootstrap failed: 5: Input/output error" >&2; exit 5""")
    (tmp_path / "launchctl").chmod(0o755)
    service.install(yabby.home)
    service.start(yabby.home)
    assert (tmp_path / "loaded").exists()


async def test_a_service_that_macos_keeps_off_the_local_network_says_so(yabby, monkeypatch):
    async def no_route(*address):
        raise OSError(errno.EHOSTUNREACH, "No route to host")

    await yabby.start()
    monkeypatch.setattr("assistant.network.sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr("anyio._backends._asyncio.AsyncIOBackend.connect_tcp", no_route)
    assert "Local Network" in str(await yabby.call("doctor.check"))


async def test_a_missing_service_is_advice_and_a_missing_daemon_a_fault(yabby, jobs):
    async def rows():
        health = (await yabby.call("daemon.status"))["health"]
        return [row["ok"] for row in health if "service install" in row["detail"]]

    jobs.write("a", at="2027-03-01T09:00", kind="reminder")
    yabby.set_clock("2027-03-01T08:00Z")
    assert await rows() == [False]
    await jobs.start()
    assert await rows() == [True]
    await jobs.jump("2027-03-01T09:00Z")
    assert await rows() == []


async def test_the_confirmation_says_if_its_chat_is_not_set_up(yabby):
    keys = {"every": "1h", "deliver": "Telegram"}
    added = await yabby.call("jobs.add", name="a", text="Hi", keys=keys)
    assert "your Telegram (it is not set up)" in added["confirmation"]


@pytest.mark.parametrize(
    ("keys", "needed"),
    [
        ({"webhook": True}, "gateways.http"),
        ({"mail": "work/Bills"}, "yabby connect mail"),
        ({"calendar": "15m"}, "yabby connect calendar"),
    ],
)
async def test_a_trigger_that_cannot_fire_says_what_it_needs(yabby, keys, needed):
    added = await yabby.call("jobs.add", name="a", text="Hi", keys=keys)
    assert needed in added["confirmation"]
    health = (await yabby.call("daemon.status"))["health"]
    assert [row["ok"] for row in health if needed in row["detail"]] == [False]
