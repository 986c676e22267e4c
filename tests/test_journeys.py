"""Everyday jobs from the first request to the result, with the questions that each one costs.

Briefings, mail, event alerts, watched pages and the browser have theirs beside their features.
"""

import re

import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from assistant.features.jobs.scheduler import Scheduler
from assistant.permissions import sandbox
from tests.features.mcp.servers import serving
from tests.gateways.chats.fake_telegram import FakeTelegram
from tests.gateways.chats.helpers import connect, quiet
from tests.harness import calls, require, says, until

pytestmark = pytest.mark.slow

FEED = """<?xml version="1.0"?><rss version="2.0"><channel><title>Coast news</title>
<item><title>Ferry strike ends</title><link>https://news.example/ferry</link></item>
</channel></rss>"""


class Owner:
    """Talks from a phone, and says yes to whatever is asked."""

    def __init__(self, yabby, telegram):
        self.yabby, self.telegram, self.questions = yabby, telegram, 0

    async def asks(self, text, *steps, button="Allow once"):
        """Gives the answer, in which the model repeats the last result."""
        mark = f"Reply {len(self.yabby.model.requests)}:"
        self.yabby.model.will(*steps, repeats(mark))
        await self.telegram.say(text)

        def news():
            return [seen for seen in self.telegram.chat() if seen.buttons or mark in seen.text]

        while (seen := (await until(news))[0]).buttons:
            self.questions += 1
            await self.telegram.press(seen, button if button in seen.buttons else "Allow once")
            await until(lambda: not seen.buttons)
        await quiet(self.yabby)
        return seen.text

    async def waits(self, seconds, *steps):
        """Gives what the jobs that fall due meanwhile send."""
        sent, db = len(self.telegram.chat()), self.yabby.runtime.db
        ended = "select count(*) from job_runs where status in ('ok', 'quiet', 'failed', 'waiting')"
        before = db.value(ended)
        self.yabby.model.will(*steps)
        self.yabby.skew += seconds
        self.yabby.runtime.service(Scheduler).tick()
        await until(lambda: db.value(ended) > before)
        await quiet(self.yabby)
        return "\n".join(self.telegram.texts()[sent:])


def repeats(mark="Report:"):
    return lambda request: says(f"{mark} {[*request.tool_results.values()][-1]}")


@pytest.fixture
async def owner(yabby):
    telegram = await FakeTelegram().start()
    await connect(yabby, telegram)
    yield Owner(yabby, telegram)
    await yabby.close()
    await telegram.stop()


@pytest.fixture
def site():
    def route(path, text, kind):
        return Route(path, lambda request: Response(text, media_type=kind))

    routes = [route("/rss", FEED, "application/rss+xml")]
    routes.append(route("/price", '{"gold": 2412.5}', "application/json"))
    with serving(lambda url: Starlette(routes=routes)) as url:
        yield url


def schedules(name, text, **keys):
    return calls("Schedule", action="add", name=name, text=text, **keys)


async def test_reminders_ask_nothing_and_call_no_model(owner, model):
    await owner.asks("Tea in ten minutes", schedules("tea", "Tea!", kind="reminder", at="10m"))
    await owner.asks("Water, 2-hourly", schedules("water", "Drink!", kind="reminder", every="2h"))
    assert "Tea!" in await owner.waits(600)
    assert "Drink!" in await owner.waits(6600)
    assert (owner.questions, len(model.requests)) == (0, 4)


async def test_every_other_friday_keeps_its_hour_when_the_clocks_change(owner, yabby):
    yabby.configure(timezone="Europe/Berlin")
    yabby.set_clock("2027-03-16T12:00+01:00")
    bins = schedules("bins", "Bins!", kind="reminder", every="2w", at="Friday 19:00")
    said = await owner.asks("The bins, every other Friday", bins)
    assert "every 14 days, from Fri 2027-03-19 19:00" in said.partition("Changed:")[2]
    assert "…" not in said
    assert "Bins!" in await owner.waits(3 * 86400 + 7 * 3600)
    await yabby.call("jobs.pause", name="bins")
    await yabby.call("jobs.resume", name="bins")
    assert (await yabby.call("jobs.list"))[0]["next"] == "2027-04-02T19:00:00+02:00"
    assert "Bins!" in await owner.waits(14 * 86400 - 3600)


async def test_a_news_digest_asks_once(owner, site):
    job = schedules("news", f"Sum up {site}/rss", every="1d", allow=["WebFetch(domain:127.0.0.1)"])
    await owner.asks(f"A digest of {site}/rss each day", job)
    digest = await owner.waits(86400, calls("WebFetch", url=f"{site}/rss"), repeats())
    assert ("Ferry strike ends" in digest, "news.example/ferry" in digest) == (True, True)
    assert owner.questions == 1


async def test_a_price_report_remembers_the_last_price(owner, model, site):
    fetch, grant = calls("WebFetch", url=f"{site}/price"), ["WebFetch(domain:127.0.0.1)"]
    await owner.asks("Gold, when it moves", schedules("gold", "Gold?", every="1h", allow=grant))
    report = await owner.waits(3600, fetch, says("Gold is at 2412.5. <keep>was 2412.5</keep>"))
    assert ("2412.5" in report, "keep" in report) == (True, False)
    assert not await owner.waits(3600, fetch, says("NO_REPLY"))
    assert (b"was 2412.5" in model.last.raw, owner.questions) == (True, 1)


async def test_a_system_check_speaks_only_of_trouble(owner, model, user_home):
    require(not sandbox.problem(), "a working sandbox")
    # In the sandbox every disk looks empty, which the model must not take for the truth.
    assert "sandbox=false" in await owner.asks("Disk space?", calls("Bash", command="df -h /"))
    check = "if [ ! -e ~/backup.tar ]; then echo 'The backup is missing.'; fi"
    await owner.asks("Watch my backup", schedules("backup", check, kind="command", every="1h"))
    assert "backup is missing" in await owner.waits(3600)
    (user_home / "backup.tar").touch()
    assert not await owner.waits(3600)
    assert (owner.questions, len(model.requests)) == (1, 4)


async def test_a_bug_is_fixed_from_a_phone(owner, yabby, user_home):
    require(not sandbox.problem(), "a working sandbox")
    code = yabby.write(user_home / "shop/total.sh", "echo $((2 - 3))\n")
    yabby.configure(permissions={"writable": ["~/shop"]})
    run = calls("Bash", command="cd ~/shop && sh total.sh")
    read = calls("Read", file_path="~/shop/total.sh")
    fix = calls("Edit", file_path="~/shop/total.sh", old_string="-", new_string="+")
    assert re.search(r": 5\b", await owner.asks("The total is wrong", run, read, fix, run))
    assert (code.read_text(), owner.questions) == ("echo $((2 + 3))\n", 0)
    assert "~/shop" in yabby.model.last.system


async def test_one_yes_from_a_phone_may_cover_a_folder_for_the_turn(owner, yabby, user_home):
    files = [yabby.write(user_home / f"shop/{name}", name) for name in ("cart", "till", "tax")]
    reads = (calls("Read", file_path=str(file)) for file in files)
    assert "tax" in await owner.asks("Look at my shop", *reads, button="This turn")
    assert (owner.questions, yabby.runtime.config.permissions.allow) == (1, [])


async def test_a_note_is_kept_and_found_again(owner):
    note = calls("Write", file_path="notes/boiler.md", content="# Boiler\n\nRefill to 1.5 bar.\n")
    await owner.asks("Keep a note on my boiler", note)
    found = await owner.asks("What pressure?", calls("Recall", query="boiler refill"))
    assert ("1.5 bar" in found, owner.questions) == (True, 0)


async def test_spending_is_logged_summed_and_sent(owner):
    require(not sandbox.problem(), "a working sandbox")
    rows = "what,sum\nbread,3.20\n"
    await owner.asks("3.20 on bread", calls("Write", file_path="spent.csv", content=rows))
    more = calls("Edit", file_path="spent.csv", old_string="3.20\n", new_string="3.20\nbus,2.05\n")
    await owner.asks("2.05 for the bus", more)
    add = calls("Bash", command="awk -F, '{n += $2} END {print n}' spent.csv")
    assert "5.25" in await owner.asks("The total?", add)
    send = calls("CallTool", name="Message", input={"text": "Here.", "files": ["spent.csv"]})
    await owner.asks("Send me the file", send)
    files = [seen.file for seen in owner.telegram.chat() if seen.file]
    assert (files, owner.questions) == ([("spent.csv", f"{rows}bus,2.05\n".encode())], 0)
