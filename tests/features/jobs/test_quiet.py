"""Silence means that all is well: a run is judged by its journal and its exit codes."""

import shutil
from types import SimpleNamespace

import pytest
from aiohttp import web

from assistant.features.jobs import history
from assistant.features.jobs.runner import JobRunner
from tests.harness import calls, require, says, until
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow

FETCH = ["WebFetch(domain:127.0.0.1)"]


@pytest.fixture
async def site():
    """The paths in `site.down` answer with the status given there."""
    site = SimpleNamespace(down={})

    async def page(request):
        return web.Response(text="Price: 41\n" * 50, status=site.down.get(request.path, 200))

    app = web.Application()
    app.router.add_get("/{name}", page)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    site.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    yield site
    await runner.cleanup()


async def test_what_a_job_changed_goes_to_the_inbox_without_ringing(yabby, jobs, model):
    yabby.write("old/notes.txt", "x")
    jobs.write("a", every="1h")
    model.will(calls("Delete", file_path="old"), says("NO_REPLY"))
    assert (await jobs.run("a"))["status"] == "ok"
    [told] = jobs.inbox
    assert "deleted old" in told
    assert jobs.outbox == []


async def test_a_run_that_fails_still_lists_its_changes(jobs, model):
    jobs.write("a", every="1h", max_steps=1)
    model.will(calls("Write", file_path="half.txt", content="x"))
    assert (await jobs.run("a"))["status"] == "failed"
    assert sum("half.txt" in text for text in jobs.inbox) == 1


async def test_a_fetch_that_keeps_failing_is_told_once_for_each_cause(jobs, model, site):
    jobs.write("a", every="1h", allow=FETCH, deliver="telegram:-1001")
    for status in (503, 503, 404, 503, 200):
        site.down["/shop"] = status
        model.will(calls("WebFetch", url=f"{site.url}/shop"), says("NO_REPLY"))
        await jobs.run("a")
    assert await jobs.statuses("a") == ["quiet", *["failed"] * 4]
    first, second, recovery = jobs.inbox
    assert "503" in first
    assert "404" in second
    assert "works again" in recovery
    assert {row["address"] for row in jobs.outbox} == {"owner"}


async def test_a_failure_that_the_model_overcame_is_not_told(yabby, jobs, model, site):
    def again(request):
        site.down.clear()
        return calls("WebFetch", url=f"{site.url}/shop")

    site.down["/shop"] = 503
    yabby.write("prices.txt", "41")
    jobs.write("a", f"Compare {site.url}/shop with my list.", every="1h", allow=FETCH)
    model.will(calls("WebFetch", url=f"{site.url}/shop"), again, calls("Look", at="list"))
    model.will(calls("Read", file_path="list.txt"), calls("Read", file_path="prices.txt"))
    model.will(says("NO_REPLY"))
    assert (await jobs.run("a"))["status"] == "quiet"
    assert jobs.inbox == []


@pytest.mark.parametrize("together", [True, False])
async def test_one_page_that_works_does_not_hide_another(jobs, model, site, together):
    site.down["/one"] = 503
    urls = [f"{site.url}/one", f"{site.url}/two"]
    fetches = [Call("WebFetch", {"url": url}) for url in urls]
    jobs.write(
        "a", "Check." if together else f"Check {' and '.join(urls)}.", every="1h", allow=FETCH
    )
    replies = [Reply(calls=fetches)] if together else [Reply(calls=[one]) for one in fetches]
    model.will(*replies, says("NO_REPLY"))
    assert (await jobs.run("a"))["status"] == "failed"
    assert "/one" in jobs.inbox[0]


async def test_a_result_is_delivered_beside_the_failure_that_it_hides(jobs, model, site):
    site.down["/shop"] = 503
    jobs.write("a", every="1h", allow=FETCH)
    model.will(calls("WebFetch", url=f"{site.url}/shop"), says("No change."))
    await jobs.run("a")
    failure, result = jobs.inbox
    assert "503" in failure
    assert result == "No change."


async def test_a_subagents_failure_is_not_hidden_by_its_words(jobs, model):
    jobs.write("a", every="1h")
    model.will(calls("Agent", description="Look", prompt="Look."))
    model.will(calls("Read", file_path="gone.txt"), says("All fine."), says("NO_REPLY"))
    assert (await jobs.run("a"))["status"] == "failed"
    assert "gone.txt" in jobs.inbox[0]


async def test_a_hook_that_fails_in_a_run_is_told(yabby, jobs, model):
    hook = {"type": "command", "command": "echo no such log >&2; exit 1"}
    yabby.configure(hooks={"PostToolUse": [{"hooks": [hook]}]})
    jobs.write("a", every="1h")
    model.will(calls("Glob", pattern="*"), says("NO_REPLY"))
    assert (await jobs.run("a"))["status"] == "failed"
    assert "no such log" in jobs.inbox[0]


async def test_a_model_that_returns_nothing_fails_the_run(jobs, model):
    jobs.write("a", every="1h")
    model.otherwise = lambda request: says("")
    assert (await jobs.run("a"))["status"] == "failed"
    assert "empty" in jobs.inbox[0]


@pytest.mark.parametrize(
    "gate",
    [
        "curl -sf URL | head",
        "curl -sf URL | grep Price || true",
        'page=$(curl -sf URL | head -1); echo "$page"',
        'curl -sf URL | while read -r line; do echo "$line"; done',
        "if curl -sf URL 2>/dev/null | grep -q Sale; then echo sale; fi",
        "look() { curl -sf URL; true; }\nlook",
    ],
)
async def test_a_gate_that_meets_a_503_fails_once(jobs, model, site, gate):
    require(shutil.which("curl"), "curl")
    site.down["/shop"] = 503
    jobs.write("a", every="1h", gate=gate.replace("URL", f"--noproxy '*' {site.url}/shop"))
    assert [(await jobs.run("a"))["status"] for _ in range(2)] == ["failed"] * 2
    [told] = jobs.inbox
    assert "curl" in told
    assert "code 22" in told
    assert model.requests == []


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("yes | head -1", "y"),
        ("(trap '' PIPE; yes | head -1)", "y"),
        ("echo /dev/null | LC_ALL=C xargs -r grep b | head", ""),
        ("{ false || true; } | cat", ""),
        ("cat <<END | sort\nb\na\nEND", "a\nb"),
        ("echo a | grep b | head", ""),
        ("echo a | grep b || true", ""),
        ("grep b /dev/null | head; echo a | cat", "a"),
        ("grep b /dev/null | head; echo a | while read -r x; do echo $x; done", "a"),
        ('n=$(grep -c b /dev/null); echo "$n"', "0"),
        ("cat last 2>/dev/null; echo first", "first"),
        ("cp none copy || echo skipped", "skipped"),
        ("if ls none 2>&-; then echo there; fi", ""),
        ("false; if [ $? -ne 0 ]; then echo down; fi", "down"),
        ("[ -e none ] && echo there; i=0; ((i++)); echo $i", "1"),
        ("diff <(echo a) <(echo b) | tail -1", "> b"),
        ("set -euo pipefail\n# A comment\necho a b; echo $_ $LINENO", "a b\nb 3"),
        ("trap 'echo bye' EXIT; echo progress >&2; echo hi", "hi\nbye"),
    ],
)
async def test_a_script_that_works_is_left_in_peace(jobs, script, output):
    jobs.write("a", script, every="1h", kind="command")
    run = await jobs.run("a")
    assert (run["status"], run["output"]) == ("ok" if output else "quiet", output)
    assert jobs.inbox == ([output] if output else [])


@pytest.mark.parametrize("copy", ["cp none copy", "cp test copy", "sh -c 'cp none copy; true'"])
async def test_a_command_that_fails_midway_is_told_once(jobs, copy):
    jobs.write("a", f"{copy}\necho Backup done", every="1h", kind="command")
    await jobs.run("a")
    await jobs.run("a")
    told, *results = jobs.inbox
    assert "No such file" in told
    assert results == ["Backup done"] * 2


async def test_an_empty_gate_does_not_show_that_the_job_works_again(yabby, jobs, model):
    jobs.write("a", every="1h", gate="[ -e told ] || { touch told; echo news; }")
    model.will(Reply("invalid x-api-key", status=401))
    await jobs.run("a")
    assert (await jobs.run("a"))["status"] == "quiet"
    assert len(jobs.inbox) == 1


@pytest.mark.parametrize(
    ("words", "rings"), [("The rent is unpaid. The boiler:", 1), ("All is well.", 0)]
)
async def test_a_heartbeats_words_are_never_discarded(yabby, jobs, model, words, rings):
    yabby.write("HEARTBEAT.md", "- Is the rent paid?\n")
    model.otherwise = lambda request: says(f"{words} HEARTBEAT_OK")
    await jobs.run("heartbeat")
    await jobs.run("heartbeat")
    assert jobs.inbox == [words] * 2
    assert len(jobs.outbox) == rings


async def test_a_clock_that_goes_back_does_not_hold_up_the_heartbeat(yabby, jobs, model):
    yabby.write("HEARTBEAT.md", "- Is the rent paid?\n")
    await jobs.start("2027-03-01T12:00Z")
    await jobs.jump("2027-03-01T08:00Z")
    await jobs.jump("2027-03-01T08:30Z")
    assert len(model.requests) == 1


async def test_a_background_command_that_fails_is_told(yabby, jobs, model):
    yabby.configure(permissions={"allow": ["Bash"]})
    for command in ("true", "echo no room >&2; exit 1"):
        await yabby.run("Bash", command=command, run_in_background=True)
    [told] = await until(lambda: jobs.inbox)
    assert "code 1.\nno room" in told


async def test_a_background_command_that_a_restart_ends_is_told_once(yabby, jobs):
    yabby.configure(permissions={"allow": ["Bash"]})
    await yabby.run("Bash", command="sleep 61", run_in_background=True)
    await yabby.say("/stop")
    await yabby.run("Bash", command="sleep 60", run_in_background=True)
    for _ in range(2):
        await yabby.restart()
    [told] = jobs.inbox
    assert "`sleep 60` was cut off" in told


async def test_failed_runs_that_await_a_retry_are_bounded(yabby, jobs, monkeypatch):
    monkeypatch.setattr(history, "KEPT_FOR_RETRY", 2)
    jobs.write("a", "test -e works && cat", webhook=True, kind="command")
    for event in "abcd":
        await jobs.run("a", input=event)
    assert sum("being dropped" in text for text in jobs.inbox) == 1
    yabby.write("works", "")
    assert [run["output"] for run in await yabby.runtime.service(JobRunner).retry("a")] == [
        "c",
        "d",
    ]
