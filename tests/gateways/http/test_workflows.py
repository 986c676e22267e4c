import json
import threading

import pytest

from tests.harness import says

WORKFLOW = """
graph: {goal: Write a note, inputs: [topic]}
nodes:
  - {id: write, kind: worker, inputs: [topic], writes: [draft], tools: [], prompt: Write.}
  - {id: approve, kind: human, inputs: [draft], writes: [approval], question: Publish}
"""


@pytest.fixture(autouse=True)
def workflow(yabby):
    return yabby.write("workflows/note.yaml", WORKFLOW)


async def follow(http, run, after="0", begun=lambda: None):
    path, text = f"/v1/runs/{run['id']}/events", ""
    async with http.stream("GET", path, headers={"Last-Event-ID": after}) as response:
        async for piece in response.aiter_text():
            text += piece
            begun()
    frames = [frame.splitlines() for frame in text.strip().split("\n\n") if frame[0] != ":"]
    return [dict(line.split(": ", 1) for line in frame) for frame in frames]


async def test_a_run_is_started_once_followed_and_answered(http, model):
    following = threading.Event()
    model.will(lambda request: following.wait(60) and says("A draft."))
    start = {"json": {"inputs": {"topic": "tea"}}, "headers": {"Idempotency-Key": "k"}}
    run = (await http.post("/v1/workflows/note/runs", **start)).json()
    *events, last = await follow(http, run, begun=following.set)
    assert "text_delta" in [event["event"] for event in events]
    assert (await http.post("/v1/workflows/note/runs", **start)).json()["id"] == run["id"]
    waiting = json.loads(last["data"])
    assert (waiting["status"], len(model.requests)) == ("waiting", 1)
    answer = {"approval": waiting["approvals"][0]["id"], "allow": True}
    sent = [await http.post(f"/v1/runs/{run['id']}/answer", json=answer) for _ in range(2)]
    assert [response.status_code for response in sent] == [202, 409]
    *rest, last = await follow(http, run, after=events[-1]["id"])
    assert (int(rest[0]["id"]) > int(events[-1]["id"]), rest[-1]["event"]) == (True, "turn_ended")
    done = json.loads(last["data"])
    assert (done["status"], done["state"]["draft"]) == ("completed", "A draft.")


async def test_a_run_can_be_cancelled_and_a_bad_start_says_why(http, workflow):
    assert "note" in [each["name"] for each in (await http.get("/v1/workflows")).json()]
    refused = await http.post("/v1/workflows/note/runs")
    assert (refused.status_code, refused.json()["reason"]) == (422, "missing_input")
    for name in ("other", str(workflow).replace("/", "%2F")):
        assert (await http.post(f"/v1/workflows/{name}/runs")).status_code == 404
    assert (await http.get("/v1/runs/none/events")).status_code == 404
    run = (await http.post("/v1/workflows/note/runs", json={"inputs": {"topic": "x"}})).json()
    await follow(http, run)
    cancelled = (await http.post(f"/v1/runs/{run['id']}/cancel")).json()
    assert (cancelled["status"], cancelled["approvals"]) == ("blocked", [])
