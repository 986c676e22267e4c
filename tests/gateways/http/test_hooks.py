import pytest

from tests.harness import until


@pytest.fixture
async def job(yabby, url):
    keys = {"webhook": True, "kind": "reminder"}
    await yabby.call("jobs.add", name="door", text="The door:", keys=keys)


async def test_a_webhook_runs_its_job_once_for_each_delivery(yabby, http, job):
    headers = {"X-GitHub-Delivery": "d1", "Authorization": ""}
    sent = [
        await http.post("/hooks/door?token=hook-token-1", content="open", headers=headers)
        for _ in range(2)
    ]
    assert [(each.status_code, each.json()["run"]) for each in sent] == [(202, 1)] * 2
    [told] = await until(lambda: yabby.runtime.db.rows("select text from inbox"))
    assert told["text"] == "The door:\n\nopen"


async def test_a_webhook_has_limits_and_starts_no_other_kind_of_job(yabby, http, job):
    async def pieces():
        for _ in range(11):
            yield b"x" * 100_000

    await yabby.call("jobs.add", name="timed", text="Hi", keys={"every": "1h"})
    assert (await http.post("/hooks/timed")).status_code == 404
    assert (await http.post("/hooks/door", content=b"x" * 1_000_001)).status_code == 413
    assert (await http.post("/hooks/door", content=pieces())).status_code == 413
    assert await yabby.call("jobs.history", name="door") == []
    codes = [(await http.post("/hooks/door")).status_code for _ in range(62)]
    assert (codes[0], codes[-1]) == (202, 429)
    await yabby.call("jobs.pause", name="door")
    assert (await http.post("/hooks/door")).status_code == 409
