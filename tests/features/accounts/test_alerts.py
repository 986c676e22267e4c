import pytest

from assistant.features.accounts import alerts
from assistant.store import restoring
from tests.features.accounts.servers import ics, website
from tests.gateways.chats.helpers import inbox as told
from tests.harness import until

pytestmark = pytest.mark.slow


@pytest.fixture
def clock(yabby, monkeypatch):
    monkeypatch.setattr(alerts, "MAX_SLEEP_SECONDS", 0.01)
    return lambda moment: yabby.set_clock(f"2030-03-04T{moment}Z")


def titles(yabby):
    return [line[7:] for line in told(yabby).splitlines() if line.startswith("Title: ")]


async def test_each_event_is_announced_once_with_no_question_and_no_model(
    yabby, model, diary, clock
):
    for uid, start in [("Dentist", "0900"), ("Lunch", "1200"), ("Tea", "1205")]:
        diary.has(uid, f"SUMMARY:{uid}|DTSTART:20300304T{start}00Z|DURATION:PT1H")
    diary.has("day", "SUMMARY:Holiday|DTSTART;VALUE=DATE:20300304")
    clock("08:50")
    await yabby.start(daemon=True)
    said = await yabby.run("Schedule", action="add", kind="reminder", calendar="15m", text="Soon:")
    assert "before each event" in said
    await until(lambda: "Dentist" in told(yabby))
    diary.request("DELETE", "home/Lunch.ics")
    clock("11:55")
    await until(lambda: "Tea" in told(yabby))
    diary.has("Walk", "SUMMARY:Walk|DTSTART:20300304T120800Z|DURATION:PT1H")
    await yabby.restart()
    await until(lambda: "Walk" in told(yabby))
    assert (titles(yabby), len(model.requests)) == (["Dentist", "Tea", "Walk"], 2)


async def test_the_owner_hears_if_no_calendar_can_be_read(yabby, clock, monkeypatch):
    monkeypatch.setattr(alerts, "READ_SECONDS", 0)
    await yabby.start(daemon=True)
    await yabby.call("jobs.add", name="soon", text="Soon.", keys={"calendar": "15m"})
    assert "yabby connect calendar" in await until(lambda: told(yabby))


async def test_a_faulty_event_revives_no_other_and_a_failing_server_loses_none(yabby, clock):
    starts = {"Dentist": "0900", "Lunch": "1200", "Tea": "1205", "Choir": "1900"}
    feed = {
        name: f"UID:{name}|SUMMARY:{name}|DTSTART:20300304T{t}00Z" for name, t in starts.items()
    }
    feed["Broken"] = "UID:b|DTSTART:soon"
    with website(lambda *_: (200 if feed else 503, ics(*feed.values()).encode())) as url:
        yabby.configure(calendars={"team": {"feed": url}})
        clock("08:50")
        await yabby.start(daemon=True)
        keys = {"calendar": "15m", "kind": "reminder"}
        await yabby.call("jobs.add", name="soon", text="Soon:", keys=keys)
        await until(lambda: "Dentist" in titles(yabby))
        del feed["Lunch"]
        clock("11:55")
        await until(lambda: "Tea" in titles(yabby))
        feed.clear()
        clock("18:50")
        await until(lambda: "Choir" in titles(yabby))
        assert titles(yabby) == ["Dentist", "Tea", "Choir"]
        await yabby.close()


async def test_an_alert_that_was_due_before_a_restore_is_not_given_again(yabby, diary, clock):
    for uid, start in [("Dentist", "0900"), ("Lunch", "0910")]:
        diary.has(uid, f"SUMMARY:{uid}|DTSTART:20300304T{start}00Z|DURATION:PT1H")
    clock("08:50")
    runtime = await yabby.start()
    await yabby.call(
        "jobs.add", name="soon", text="Soon:", keys={"calendar": "15m", "kind": "reminder"}
    )
    restoring.call_off(runtime.db, runtime.now())
    clock("08:56")
    await yabby.restart(daemon=True)
    await until(lambda: "Lunch" in told(yabby))
    assert titles(yabby) == ["Lunch"]
