import pytest

from assistant.core.events import MessageReceived
from assistant.runtime.profile import Profile
from tests.harness import MODEL, calls, says, sse, until

pytestmark = pytest.mark.slow


def spend(yabby, cost, job=None, session="earlier", ago=0):
    insert = "insert into usage values (?, ?, ?, ?, 'turn', 100, 10, 300, 0, ?)"
    yabby.runtime.db.run(insert, yabby.runtime.now() - ago, session, job, MODEL, cost)


def told(yabby):
    return [row["text"] for row in yabby.runtime.db.rows("select text from inbox")]


async def background(yabby, name, **profile):
    session = yabby.runtime.sessions.open(name, Profile(**{"kind": "background"} | profile))
    return await session.outcome(await session.submit(MessageReceived("Go", author="job")))


@pytest.fixture(autouse=True)
async def started(yabby, at_noon):
    await yabby.start()


async def test_the_owner_is_warned_once_at_80_percent(yabby):
    spend(yabby, 3.9)
    await yabby.say("One")
    assert told(yabby) == []
    spend(yabby, 0.1)
    await yabby.say("Two")
    await yabby.restart(daemon=False)
    await yabby.say("Three")
    [warning] = told(yabby)
    assert "daily cap of $5.00" in warning


async def test_a_conversation_asks_at_the_cap(yabby, model):
    spend(yabby, 5)
    assert await yabby.say("One") is None
    await yabby.answer(False)
    assert await yabby.say("Two") is None
    await yabby.restart(daemon=False)
    assert model.requests == []
    await yabby.answer()
    assert (await yabby.say("Three")).status == "done"
    assert (await background(yabby, "job")).status == "budget"
    spend(yabby, 5)
    assert await yabby.say("Four") is None
    assert len(model.requests) == 2


async def test_a_question_that_midnight_made_needless_is_withdrawn(yabby):
    spend(yabby, 5)
    assert await yabby.say("One") is None
    yabby.skew += 86400
    assert (await yabby.say("Two")).status == "done"
    assert yabby.approvals == []


async def test_jobs_pause_say_so_once_and_go_on_the_next_day(yabby, model):
    spend(yabby, 5)
    assert [(await background(yabby, name)).status for name in "ab"] == ["budget"] * 2
    guest = await background(yabby, "group", kind="chat", guest=True)
    assert "$" not in guest.reason
    assert (model.requests, yabby.approvals, len(told(yabby))) == ([], [], 1)
    yabby.skew += 86400
    assert (await background(yabby, "c")).status == "done"


async def test_caps_for_a_job_and_for_a_month(yabby):
    yabby.configure(budget={"jobs": {"news": 0.5}, "monthly_usd": 2})
    spend(yabby, 0.5, job="news")
    assert (await background(yabby, "a", job="news")).status == "budget"
    assert (await background(yabby, "b", job="mail")).status == "done"
    spend(yabby, 9, ago=40 * 86400)
    assert (await yabby.say("One")).status == "done"
    spend(yabby, 1.5)
    assert await yabby.say("Two") is None
    assert "monthly cap" in yabby.approvals[0]["reason"]


@pytest.mark.parametrize(
    ("zone", "cap", "spent_at", "ends"),
    [
        ("Asia/Kathmandu", "daily", "2026-03-10T00:00+05:45", "2026-03-11T00:00+05:45"),
        ("Europe/Oslo", "daily", "2026-10-25T00:00+02:00", "2026-10-26T00:00+01:00"),
        ("America/New_York", "monthly", "2026-03-01T00:00-05:00", "2026-04-01T00:00-04:00"),
        ("Pacific/Auckland", "monthly", "2026-12-01T00:00+13:00", "2027-01-01T00:00+13:00"),
    ],
)
async def test_a_cap_lasts_from_midnight_to_midnight(yabby, zone, cap, spent_at, ends):
    yabby.configure(timezone=zone, budget={f"{cap}_usd": 1})
    yabby.set_clock(spent_at)
    spend(yabby, 1)
    yabby.set_clock(ends)
    yabby.skew = -1
    assert (await background(yabby, "before")).status == "budget"
    yabby.skew = 0
    assert (await background(yabby, "after")).status == "done"


async def test_max_cost_counts_children(yabby, model):
    yabby.runtime.sessions.open("run", Profile(kind="background", max_cost=0.5))
    assert (await background(yabby, "first", parent="run")).status == "done"
    spend(yabby, 0.5, session="first")
    assert (await background(yabby, "second", parent="run")).status == "budget"


async def test_the_cap_stops_a_turn_in_its_middle(yabby, model):
    yabby.configure(budget={"daily_usd": 0.0001})
    model.will(calls("Glob", pattern="*"))
    assert await yabby.say("Go") is None
    assert len(model.requests) == 1


async def test_a_yes_lets_a_turn_finish_under_a_tiny_cap_but_not_run_away(yabby, model):
    yabby.configure(budget={"daily_usd": 0})
    model.will(calls("Agent", subagent_type="general-purpose", prompt="Look"))
    model.will(calls("Glob", pattern="*"))
    assert await yabby.say("Go") is None
    await yabby.answer()
    assert (len(model.requests), yabby.approvals) == (4, [])
    yabby.configure(prices={MODEL: {"input": 1000, "output": 0}})
    model.will(calls("Glob", pattern="*"))
    assert await yabby.say("Again") is None
    await yabby.answer()
    assert (len(model.requests), len(yabby.approvals)) == (5, 1)


async def test_a_call_that_breaks_off_or_is_stopped_counts_but_a_refusal_does_not(yabby, model):
    async def counted():
        [row] = await yabby.call("cost.list", by="model")
        return row["calls"]

    model.will(says("Overloaded", status=529), says("Half of a reply", cut_after=3), says("Hi"))
    assert (await yabby.say("One")).text == "Hi"
    assert await counted() == 2
    before = (await yabby.call("cost.today"))["spent"]
    model.will(says("Late", delay=5))
    await yabby.send("Two")
    await until(lambda: len(model.requests) == 4)
    await yabby.say("/stop")
    assert await counted() == 3
    assert (await yabby.call("cost.today"))["spent"] > before


async def test_a_relay_on_this_machine_is_not_free(yabby, model):
    spend(yabby, 5)
    assert await yabby.say("One", session="a", options={"model": "local/claude-sonnet-5-6"}) is None
    yabby.configure(model="local/any")
    choice = {"index": 0, "delta": {"content": "Hi"}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.5}
    model.will(sse({"choices": [choice], "usage": usage}))
    assert (await yabby.say("Two")).usage.cost == 0.5
    assert await yabby.say("Three") is None


async def test_an_unknown_remote_model_is_not_free_but_a_local_one_is(yabby):
    yabby.configure(model="anthropic/claude-unheard-of")
    assert (await yabby.say("One")).usage.cost > 0
    assert "No price is known" in told(yabby)[0]
    spend(yabby, 5)
    yabby.configure(model="local/any")
    assert (await yabby.say("Two")).usage.cost == 0


async def test_the_owners_prices_cover_the_cache(yabby, model):
    yabby.configure(prices={MODEL: {"input": 1, "output": 10, "cache_read": 0.1, "cache_write": 2}})
    kinds = {"input": 1000, "cache_read_input": 8000, "cache_creation_input": 1000, "output": 100}
    usage = {f"{kind}_tokens": count for kind, count in kinds.items()}
    start = {"type": "message_start", "message": {"usage": usage}}
    model.will(sse(start, {"type": "message_stop"}))
    assert (await yabby.say("One")).usage.cost == pytest.approx(0.0048)
    assert "Cache hit rate: 80%" in await yabby.say("/cost")


async def test_the_command_shows_days_and_top_spenders(yabby):
    yabby.frozen = None  # the command goes by the real clock
    spend(yabby, 2, job="news", ago=86400)
    spend(yabby, 1, job="mail")
    await yabby.close()
    chart = yabby.cli("cost").stdout
    assert "Last 14 days: $3.00" in chart
    assert f"news    $2.00 {'█' * 20}\nmail    $1.00 {'█' * 10}\n" in chart
    assert [row["name"] for row in yabby.json("cost", "--by", "job")] == ["news", "mail"]


async def test_at_the_cap_a_reminder_still_arrives(yabby, model):
    (yabby.home.jobs / "news.md").write_text("---\nevery: 1d\n---\nThe news.")
    (yabby.home.jobs / "tea.md").write_text("---\nevery: 1d\nkind: reminder\n---\nMake tea.")
    await yabby.restart()
    spend(yabby, 5)
    for name in ("news", "news", "tea"):
        await yabby.call("jobs.run", name=name)
    paused, reminder = told(yabby)
    assert "daily cap" in paused
    assert "Make tea." in reminder
    assert model.requests == []


async def test_the_sessions_add_up_to_the_total(yabby):
    for number in range(8):
        spend(yabby, 0.25, session=f"chat-{number}")
    assert "5 others    $1.25" in (await yabby.say("/cost")).partition("By session")[2]
