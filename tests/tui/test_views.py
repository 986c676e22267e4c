import json
import re
import sys

import pytest

from assistant.core import events as e
from assistant.features.jobs.runner import JobRunner
from assistant.features.workflows.view import graph
from tests.features.mcp.servers import stdio
from tests.gateways.chats.fake_telegram import TOKEN, FakeTelegram
from tests.harness import free_port, says
from tests.terminal import held_reply
from tests.tui.scene import sound_machine, stage
from tests.tui.window import running

pytestmark = pytest.mark.slow


@pytest.fixture
async def scene(yabby):
    with sound_machine():
        await stage(yabby)
        yield lambda: running(yabby, size=(130, 44))


async def find(window, view, words):
    """Put a view's cursor on the first row that holds the words."""
    await window.visit(view)
    await window.press("/")
    await window.send(words)
    shown = window.app.screen.query_one(f"#{view}")
    await window.settle()
    await window.until(lambda: shown.row and shown.row.matches(words) and shown.rows.has_focus)


async def test_today_is_live_and_leads_to_the_question(yabby, scene):
    async with scene() as window:
        await window.visit("today")
        yabby.runtime.notify_owner("A parcel came. [b]\x1b[2J", "job:post")
        await window.shows(r"A parcel came. [b]\x1b[2J")
        await window.press("a")
        await window.shows("Nothing new.")
        await window.press("down", "enter")
        await window.shows("Send it?", "Allow once")


async def test_today_previews_an_item_without_its_marks(yabby, scene):
    async with scene() as window:
        await window.visit("today")
        yabby.runtime.notify_owner("# Disk\n\n```text\n91% full\n```\n**Tidy** `/var`", "job:disk")
        await window.shows("Disk 91% full Tidy /var")


async def test_today_counts_a_note_that_waits_and_leads_to_it(yabby, scene):
    async with scene() as window:
        questions = len(yabby.approvals)
        await window.visit("today")
        await window.shows(f"▎{questions + 1} ", "a note to review")
        await window.press(*["down"] * questions, "enter")
        await window.shows("TO REVIEW")
        await window.press("a")
        await window.until(lambda: "desk closes" in (yabby.workspace / "MEMORY.md").read_text())
        await window.visit("today")
        await window.hides("a note to review")


async def test_a_reminder_is_snoozed_from_today(yabby, scene):
    async with scene() as window:
        (yabby.home.jobs / "tea.md").write_text("---\nevery: 1d\nkind: reminder\n---\nOolong")
        await yabby.runtime.service(JobRunner).run_now("tea")
        await find(window, "today", "job:tea")
        await window.press("z")
        await window.shows("tonight 9pm")
        await window.press("enter")
        await window.until(lambda: any(yabby.home.jobs.glob("tea-snoozed-*")))


async def test_a_session_is_renamed_forked_rewound_and_deleted(yabby, scene):
    sessions = yabby.runtime.sessions
    async with scene() as window:
        await find(window, "sessions", "receipts")
        await window.press("f")
        await window.shows("Fork taxes")
        await window.press("enter")
        await window.shows("taxes-2")
        await window.press("w")
        await window.shows("Rewind taxes")
        await window.press("enter")
        await window.until(lambda: not yabby.events(e.MessageReceived, "taxes"))
        assert yabby.events(e.MessageReceived, "taxes-2")
        await window.press("d")
        await window.answer("y", "Delete taxes?")
        await window.until(lambda: not sessions.find("taxes"))
        await window.press("escape")
        await find(window, "sessions", "main")
        await window.press("r")
        await window.shows("Rename main")
        await window.send("home")
        await window.shows("home · ◆")
        assert not sessions.find("main")


async def test_a_job_is_paused_run_and_edited_and_a_bad_edit_is_kept_open(yabby, scene):
    file = yabby.home.jobs / "bins.md"
    async with scene() as window:
        await find(window, "jobs", "bins")
        await window.press("p")
        await window.until(lambda: "paused: true" in file.read_text())
        await window.press("r")
        await window.shows("✓ ok  Put the bins out.")
        await window.press("enter")
        await window.shows("jobs/bins.md")
        await window.press("down", "x", "ctrl+s")
        await window.shows("Ctrl+S save", "bins.md:2")
        await window.press("backspace", *["down"] * 5)
        await window.send("Glass too.", "ctrl+s")
        await window.until(lambda: "Glass too." in file.read_text())


async def test_a_note_is_accepted_the_change_undone_and_a_file_edited(yabby, scene):
    memory = yabby.workspace / "MEMORY.md"
    async with scene() as window:
        await window.visit("memory")
        await window.press("a")
        await window.until(lambda: "desk closes" in memory.read_text())
        await window.hides("TO REVIEW")
        await window.press(*["down"] * 6)
        await window.shows("u undo", "+ - The hotel's desk")
        await window.press("u")
        await window.until(lambda: "desk closes" not in memory.read_text())
        await window.press("up", "up", "enter")
        await window.shows("Ctrl+S save")
        await window.send("Hello ", "ctrl+s")
        await window.until(lambda: memory.read_text().startswith("Hello # Memory"))
        await window.press("/")
        await window.type("lisbon booked")
        await window.shows("FOUND", "12 to 15 March")


async def test_a_workflow_shows_its_nodes_as_it_runs(yabby, scene, model):
    go = held_reply(model, says("Fresh news"))
    model.will(says("A fresh draft"), says("Fine"))
    async with scene() as window:
        await find(window, "workflows", "club")
        await window.press("r", "escape")
        await window.shows("●   news")
        go.set()
        await window.shows("A fresh draft", "◆─┤ approve")


def test_the_graph_draws_every_edge_and_no_other():
    needs = {"a": [], "b": [], "c": ["a"], "d": ["b", "c"], "e": ["a", "d"]}
    nodes = [{"id": id, "kind": "", "depends_on": on, "retry": []} for id, on in needs.items()]
    nodes[-1]["retry"] = ["c", "d"]
    assert [line.left.plain.rstrip() for line in graph(nodes)] == [
        *("○     a", "│"),
        *("│ ○   b", "│ │"),
        *("├─│─○ c", "│ │ │"),
        *("│ ○─╯ d", "│ │"),
        *("○─╯   e  , may send back to c, d", ""),
    ]


async def test_one_key_revokes_a_rule_or_a_grant(yabby, scene):
    async with scene() as window:
        await window.visit("permissions")
        await window.press("down", "x")
        await window.until(lambda: not yabby.runtime.config.permissions.allow)
        await window.shows("The job briefing may")
        await window.press("x")
        await window.hides("GRANTED TO JOBS")
        assert "WebFetch" not in (yabby.home.jobs / "briefing.md").read_text()
        await window.press("m")
        await window.shows("Mode for")
        await window.send("plan")
        await window.shows("main · plan")


async def test_quick_text_is_never_taken_for_a_views_keys(yabby, scene):
    async with scene() as window:
        await window.visit("permissions")
        await window.press("down")
        await window.type(["/", *"xmn/"])
        await window.shows("│ xmn/")
        await window.type(["escape", "escape", *"xerox"])
        await window.shows("│ xerox")
    assert yabby.runtime.config.permissions.allow


async def test_a_skill_and_a_server_are_added_and_a_dead_server_says_so(yabby, scene, tmp_path):
    (tmp_path / "knots").mkdir()
    (tmp_path / "knots/SKILL.md").write_text("---\ndescription: Tie knots\n---\nTie.")
    async with scene() as window:
        await window.visit("connections")
        await window.pick("n", ("Add a conn", "skill"), ("git address", str(tmp_path / "knots")))
        await window.answer("y", "knots  Tie knots")
        await window.shows("✓ knots")
        await window.pick("n", ("Add a conn", "mcp"))
        await window.shows("Its command")
        await window.send("dud", "tab")
        await window.send(f"{sys.executable} -c pass")
        await window.shows("✗ dud", "0 of 1")


async def test_a_server_is_checked_and_removed(yabby, tmp_path):
    yabby.configure(mcpServers={"tides": stdio(tmp_path, "high_water")})
    async with running(yabby) as window:
        await find(window, "connections", "tides")
        await window.press("c")
        await window.shows("high_water")
        await window.press("d")
        await window.answer("y", "Remove tides?")
        await window.until(lambda: not yabby.runtime.config.mcp_servers)


async def test_the_http_gateway_is_among_the_connections(yabby):
    yabby.configure(gateways={"http": {"port": free_port(), "token": "owner-token-for-tests"}})
    await yabby.start(daemon=True)
    async with running(yabby) as window:
        await window.visit("connections")
        await window.shows("✓ http")


async def test_a_gateway_is_added_and_paired(yabby):
    telegram = await FakeTelegram().start()
    idle = {"token": "1:old", "base_url": telegram.url, "enabled": False}
    yabby.configure(gateways={"telegram": idle})
    await yabby.start(daemon=True)
    try:
        async with running(yabby) as window:
            await window.visit("connections")
            await window.pick("n", ("Add a conn", "telegram"), ("Bot token", "1:wrong"))
            await window.shows("Nothing was saved.")
            await window.press("ctrl+u")
            await window.send(TOKEN)
            screen = await window.shows("Pair your chat", "send this code to @yabby_bot")
            await telegram.say(re.search(r"│ +([A-Z0-9]{8}) ", screen)[1])
            await window.tells("Paired with User 11 on Telegram.")
            await window.shows("✓ telegram")
            await window.hides("Pair your chat")
    finally:
        await yabby.close()
        await telegram.stop()
    assert TOKEN not in yabby.home.config.read_text()


async def test_things_are_made_and_thrown_away(yabby, scene):
    async with scene() as window:
        await find(window, "today", "not mounted")
        await window.press("enter")
        await window.shows("restic backup", "d delete")
        await window.press("d")
        await window.answer("y", "Delete backup?")
        await window.until(lambda: not (yabby.home.jobs / "backup.md").exists())
        await window.pick("n", ("New job", "plants"))
        await window.shows("jobs/plants.md")
        await window.press("ctrl+s")
        await window.shows("○ plants")

        await window.visit("permissions")
        await window.pick("n", ("Calls that match run", "deny"), ("New deny rule", "Bash(rm:*)"))
        await window.shows("✗ Bash(rm:*)")
        assert "Bash(rm:*)" in yabby.runtime.config.permissions.deny

        await window.visit("memory")
        await window.press("x")
        await window.hides("TO REVIEW")
        assert "desk" not in (yabby.workspace / "MEMORY.md").read_text()

        await window.visit("cost")
        await window.press("p")
        await window.shows("in 30 days")

        await window.visit("sessions")
        await window.pick("n", ("New session", "garden"))
        await window.shows("What can I do for you?", "garden · ")


async def test_a_rewind_restores_files_and_says_which_it_could_not(yabby):
    plan = yabby.write("plan.md", "old")
    await yabby.run("Write", file_path="list.md", content="mine")
    await yabby.run("Edit", file_path="plan.md", old_string="old", new_string="new")
    yabby.write("list.md", "changed since")
    async with running(yabby) as window:
        await window.visit("sessions")
        await window.pick("w", ("Rewind main", "restore"))
        await window.until(lambda: plan.read_text() == "old")
        await window.pick("w", ("Rewind main", "restore"))
        await window.tells("Left list.md as it is")
    assert (yabby.workspace / "list.md").read_text() == "changed since"


async def test_a_workflow_run_is_cancelled_retried_and_answered(yabby, scene):
    async with scene() as window:
        await window.visit("workflows")
        await window.press("x")
        await window.answer("y", "Cancel this run")
        await window.shows("f retry")
        await window.press("f")
        await window.shows("a answer")
        await window.press("a")
        await window.answer("y", "Send it?")
        await window.hides("Send it?")
        await window.visit("workflows")
        await window.shows("✓ newsletter  completed", "✓─╯ send")


async def test_a_tall_form_gives_its_manifest_and_shows_its_error(yabby):
    async with running(yabby, size=(80, 24)) as window:
        await window.visit("connections")
        await window.pick("n", ("Add a conn", "slack"))
        await window.shows("copy the manifest")
        await window.press("ctrl+y", "enter")  # with no token, nothing is sent anywhere
        await window.shows("slack needs: token")
        assert "oauth_config" in json.loads(window.app.clipboard)


async def test_a_broken_file_shows_its_cause_in_the_list(yabby):
    yabby.write("workflows/aa.yaml", "[")
    yabby.home.create()
    (yabby.home.jobs / "bad.md").write_text("No schedule.")
    async with running(yabby, size=(80, 24)) as window:
        assert re.search(r"✗ aa +aa.yaml:\d", await window.visit("workflows"))
        assert re.search(r"✗ bad +bad.md:\d", await window.visit("jobs"))


async def test_a_linked_gateway_names_the_command_that_shows_its_code(yabby):
    async with running(yabby) as window:
        await window.visit("connections")
        await window.pick("n", ("Add a conn", "signal"))
        await window.shows("Link your number", "yabby gateway add signal")
