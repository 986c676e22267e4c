"""The cap is a ceiling, whatever runs at once and whatever fails."""

import asyncio

import pytest

from assistant.core.events import ApprovalRequested, MessageReceived, Notice
from assistant.features.memory.tidy import Tidy
from assistant.runtime.profile import Profile
from assistant.store import database
from tests.features.cost.test_budget import spend
from tests.harness import MODEL, says, until, wait_for
from tests.standin import Call, Reply

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("at_noon")]
CALL = 0.08  # dollars


def charge_for_each_call(yabby, dollars=CALL):
    """The provider reports the cost, so the table's prices say nothing about it."""
    runtime_count = yabby.runtime.ledger.count

    def count(*where_and_usage):
        where_and_usage[-1].cost = dollars
        runtime_count(*where_and_usage)

    yabby.runtime.ledger.count = count


def delegate_six_ways(request):
    if request.tool_results:
        return says("Done.", delay=0.02)
    return Reply(calls=[Call("Agent", {"prompt": f"Part {n}"}) for n in range(6)], delay=0.02)


async def spent(yabby):
    return (await yabby.call("cost.today"))["spent"]


async def at_rest(yabby):
    await until(lambda: not any(s.busy for s in list(yabby.runtime.sessions.loaded.values())))


@pytest.mark.parametrize("table", ["usage", "events"])
async def test_a_full_disk_during_a_call_repeats_nothing(yabby, model, monkeypatch, table):
    monkeypatch.setattr(database, "RETRY_SECONDS", 0.01)
    runtime = await yabby.start()
    db, holds = runtime.db, []
    runtime.subscribe(lambda _, event, seq: isinstance(event, Notice) and holds.append(event))
    model.will(says("Paid for.", delay=0.2))
    sent = await yabby.send("Hello")
    await until(lambda: model.requests)
    # No page can be added, and a write to these tables needs many.
    db.run("create table ballast (data)")
    for name in {table, "events"}:
        db.run(f"""create temp trigger full_{name} before insert on {name}
            begin insert into ballast values (zeroblob(1000000)); end""")
    db.run(f"pragma max_page_count = {db.value('pragma page_count')}")
    await until(lambda: len(holds) >= 3)
    db.run("pragma max_page_count = 1000000")
    ended = await runtime.sessions.get("main").outcome(sent["item"])
    assert (ended.text, len(model.requests)) == ("Paid for.", 1)
    assert (await yabby.call("cost.today"))["spent"] == ended.usage.cost > 0


async def test_fan_out_stops_at_the_cap_with_one_question_and_a_yes_is_bounded(yabby, model):
    yabby.configure(budget={"daily_usd": 1})
    await yabby.start()
    charge_for_each_call(yabby)
    model.otherwise = delegate_six_ways
    assert await yabby.say("Go") is None
    await at_rest(yabby)
    first = await spent(yabby)
    assert 1 <= first <= 1 + CALL
    assert [card["session"] for card in yabby.approvals] == ["main"]

    await yabby.restart(daemon=False)
    charge_for_each_call(yabby)
    await yabby.answer()
    await at_rest(yabby)
    second = await spent(yabby)
    assert first + 1 <= second <= first + 1 + CALL
    assert len(yabby.approvals) == 1

    await yabby.answer(False)
    await at_rest(yabby)
    assert (await spent(yabby), yabby.approvals) == (second, [])
    assert len(yabby.events(ApprovalRequested)) == 2
    assert not yabby.runtime.db.rows("select name from sessions where state != 'idle'")


async def test_one_yes_answers_every_conversation(yabby, model):
    await yabby.start()
    spend(yabby, 5)
    assert [await yabby.say("Go", session=name) for name in "abc"] == [None] * 3
    await yabby.answer()
    await at_rest(yabby)
    assert (len(model.requests), yabby.approvals) == (3, [])
    spend(yabby, 5)
    assert await yabby.say("More", session="c") is None


async def test_raising_the_cap_lets_a_waiting_turn_go_on(yabby, model):
    await yabby.start()
    spend(yabby, 5)
    assert await yabby.say("Go") is None
    yabby.configure(budget={"daily_usd": 10})
    await spent(yabby)
    await at_rest(yabby)
    assert (len(model.requests), yabby.approvals) == (1, [])


@pytest.mark.parametrize("budget", [{"daily_usd": 0.5}, {"jobs": {"news": 0.5}}])
async def test_runs_that_start_together_share_a_cap(yabby, model, budget):
    yabby.configure(budget=budget)
    await yabby.start()
    charge_for_each_call(yabby)
    model.otherwise = lambda request: says("Done.", delay=0.05)
    await run_together(yabby, 20)
    assert 0.5 <= await spent(yabby) <= 0.5 + CALL


async def test_a_wide_workflow_keeps_to_its_max_cost(yabby, model):
    nodes = "".join(
        f"  - {{id: n{n}, kind: worker, writes: [out{n}], tools: [], prompt: Write.}}\n"
        for n in range(30)
    )
    graph = "graph: {goal: Wide, budget: {max_cost: 0.5, max_parallel: 30, max_steps: 100}}"
    yabby.write("workflows/wide.yaml", f"{graph}\nnodes:\n{nodes}")
    await yabby.start()
    charge_for_each_call(yabby)
    model.otherwise = lambda request: says("Done.", delay=0.05)
    run = await yabby.call("workflows.start", source="wide", inputs={})
    await at_rest(yabby)
    assert (await yabby.call("workflows.result", id=run["id"]))["reason"] == "budget_exhausted"
    assert 0.5 <= await spent(yabby) <= 0.5 + CALL


async def test_a_local_server_that_needs_a_key_is_priced_until_the_owner_says_free(yabby, model):
    relay = {"base_url": f"{model.url}/v1", "api_key": "sk-relay-not-a-real-key"}
    yabby.configure(model="relay/house-large", providers={"relay": relay})
    assert (await yabby.say("One")).usage.cost > 0
    yabby.configure(prices={"relay/house-large": {"input": 0, "output": 0}})
    assert (await yabby.say("Two")).usage.cost == 0
    yabby.configure(prices={}, providers={"relay": relay | {"api_key": "not-needed"}})
    assert (await yabby.say("Three")).usage.cost == 0


async def test_spending_under_a_clock_that_was_ahead_is_not_todays(yabby):
    yabby.configure(budget={"monthly_usd": 6})
    await yabby.start()
    spend(yabby, 9, ago=-365 * 86400)
    assert (await yabby.say("One")).status == "done"
    [row] = await yabby.call("cost.list", by="model")
    assert (row["name"], row["calls"]) == (MODEL, 1)
    spend(yabby, 5, ago=-7200)  # a clock that goes back within the day refunds nothing
    assert await yabby.say("Two") is None


async def run_together(yabby, count):
    async def run(name):
        own = yabby.runtime.sessions.open(name, Profile(kind="background", job="news"))
        await own.outcome(await own.submit(MessageReceived("Go", author="job")))

    await asyncio.gather(*(run(f"run{n}") for n in range(count)))


@pytest.mark.parametrize(("name", "dollars"), [("relay/house-large", 2), (MODEL, 0.32)])
async def test_a_first_fan_out_of_dear_calls_passes_the_cap_by_one(yabby, model, name, dollars):
    """One model has no known price. The other writes replies as long as it may."""
    relay = {"base_url": f"{model.url}/v1", "api_key": "sk-relay-not-a-real-key"}
    yabby.configure(model=name, providers=yabby.config["providers"] | {"relay": relay})
    await yabby.start()
    charge_for_each_call(yabby, dollars)
    model.otherwise = lambda request: says("Done.", delay=0.05)
    await run_together(yabby, 40)
    assert 5 <= await spent(yabby) <= 5 + dollars


def test_a_call_that_a_kill_cuts_off_is_counted_once(yabby, model):
    model.will(says("Never seen.", delay=5))
    process = yabby.spawn("run", "Hello")
    wait_for(lambda: model.requests)
    process.kill()
    process.wait()
    for _ in range(2):
        [row] = yabby.json("cost", "--by", "model")
        assert row["calls"] == 1
        assert row["cost"] > 0


@pytest.mark.parametrize("when", ["changes", "state when new.key = 'memory.tidied'"])
async def test_the_tidy_pays_once_although_the_disk_fills(yabby, model, monkeypatch, when):
    monkeypatch.setattr(database, "RETRY_SECONDS", 0.01)
    await yabby.say("My cat is called Momo")
    db, faults = yabby.runtime.db, []
    db.on_fault.append(faults.append)
    db.run("create table ballast (data)")
    db.run(f"""create temp trigger fills before insert on {when}
        begin insert into ballast values (zeroblob(1000000)); end""")
    db.run(f"pragma max_page_count = {db.value('pragma page_count') + 50}")
    model.will(says('{"add": ["My cat is called Momo"]}'))
    tidying = asyncio.create_task(yabby.runtime.service(Tidy).run())
    await until(lambda: len(faults) >= 3 or tidying.done())
    db.run("pragma max_page_count = 1000000")
    await tidying
    assert "Momo" in (yabby.workspace / "MEMORY.md").read_text()
    assert len(model.requests) == 2


async def test_a_first_fan_out_to_a_local_relay_with_no_key_passes_the_cap_by_one(yabby, model):
    relay = {"base_url": f"{model.url}/v1"}
    yabby.configure(model="relay/house-large", providers={"relay": relay})
    await yabby.start()
    charge_for_each_call(yabby, 2)
    model.otherwise = lambda request: says("Done.", delay=0.05)
    await run_together(yabby, 10)
    assert await spent(yabby) == 6


async def test_a_call_that_times_out_before_any_output_is_counted(yabby, model):
    anthropic = yabby.config["providers"]["anthropic"] | {"idle_timeout": "1s"}
    yabby.configure(providers={"anthropic": anthropic})
    model.will(says("Too late.", delay=3))
    await yabby.say("Hello")
    [row] = await yabby.call("cost.list", by="model")
    assert row["calls"] == len(model.requests) == 2


async def test_the_status_names_a_cap_that_is_spent(yabby):
    async def about_caps():
        health = (await yabby.call("daemon.status"))["health"]
        return [row for row in health if row["kind"] == "budget"]

    await yabby.start()
    spend(yabby, 4)
    assert await about_caps() == []
    spend(yabby, 1)
    [row] = await about_caps()
    assert not row["ok"]
    assert row["detail"].endswith("To go on, raise budget.daily_usd.")
