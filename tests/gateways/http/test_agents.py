"""A2A, through the official client."""

import asyncio
from uuid import uuid4

import httpx
import pytest
from a2a import types as a2a
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_stream_response_text

from tests.documents import samples
from tests.harness import calls, says, until
from tests.standin import Reply

pytestmark = pytest.mark.slow

STATE = a2a.TaskState


@pytest.fixture
async def connect(url):
    headers = {"Authorization": "Bearer guest-token-1"}
    async with httpx.AsyncClient(headers=headers, timeout=60) as http:
        yield lambda **options: create_client(url, ClientConfig(httpx_client=http, **options))


async def send(agent, text, *parts, **fields):
    fields = {"message_id": str(uuid4()), "role": a2a.Role.ROLE_USER} | fields
    message = a2a.Message(parts=[a2a.Part(text=text), *parts], **fields)
    return [event async for event in agent.send_message(a2a.SendMessageRequest(message=message))]


async def test_another_agent_is_a_guest_without_memory_or_tools(yabby, connect, model):
    yabby.write("MEMORY.md", "- The door code is 4711.")
    model.will(calls("Read", file_path="MEMORY.md"), says("<think>Hm.</think>I cannot say."))
    agent = await connect(streaming=False)
    [answer] = await send(agent, "What is the door code?")
    assert answer.task.status.state == STATE.TASK_STATE_COMPLETED
    assert get_artifact_text(answer.task.artifacts[0]) == "I cannot say."
    await send(agent, "Please?", context_id=answer.task.context_id)
    assert b"What is the door code?" in model.last.raw
    assert (b"4711" in model.last.raw, model.last.tools, yabby.approvals) == (False, [], [])


async def test_a_guests_file_is_read_and_not_kept_in_its_task(connect, model):
    agent = await connect(streaming=False)
    for rent in (b"950", b"990"):  # another file under the same id is another message
        lease = a2a.Part(raw=samples.pdf(f"Rent: {rent.decode()}"), filename="lease.pdf")
        [answer] = await send(agent, "See", lease, a2a.Part(url="https://a.test/b"), message_id="m")
        assert b"Rent: " + rent in model.last.raw and b"not opened" in model.last.raw
    task = await agent.get_task(a2a.GetTaskRequest(id=answer.task.id))
    assert task.history and not any(part.raw for part in task.history[0].parts)


async def test_a_streamed_message_that_is_sent_twice_is_one_turn(connect, model):
    agent = await connect()
    for _ in range(2):
        assert "Done." in map(get_stream_response_text, await send(agent, "Hi", message_id="m1"))
    assert len(model.requests) == 1


async def test_the_cause_of_a_failure_is_for_the_owner_alone(yabby, connect, model):
    model.will(Reply("bad key", status=401))
    [answer] = await send(await connect(streaming=False), "Hi")
    assert answer.task.status.state == STATE.TASK_STATE_FAILED
    assert "config.yaml" not in str(answer)
    assert "config.yaml" in (await yabby.call("inbox.list"))[0]["text"]


async def test_a_task_outlives_a_restart_and_can_be_cancelled(yabby, connect, model):
    agent = await connect(streaming=False, polling=True)
    model.will(says("Lost", delay=100), says("Found."), says("Unwanted", delay=100))
    [first] = await send(agent, "Hi")
    await until(lambda: model.requests)
    await yabby.restart()
    async with asyncio.timeout(30):
        while not (task := await agent.get_task(a2a.GetTaskRequest(id=first.task.id))).artifacts:
            await asyncio.sleep(0.6)
    assert get_artifact_text(task.artifacts[0]) == "Found."
    [second] = await send(agent, "More")
    cancelled = await agent.cancel_task(a2a.CancelTaskRequest(id=second.task.id))
    assert cancelled.status.state == STATE.TASK_STATE_CANCELED
    assert not any(session.busy for session in yabby.runtime.sessions.loaded.values())


async def test_guests_have_a_limit_of_size_and_rate(http, model):
    guest = {"Authorization": "Bearer guest-token-1"}
    assert (
        await http.post("/a2a", content=b" " * (5 * 2**20 + 1), headers=guest)
    ).status_code == 413
    answers = [await http.post("/a2a", json={}, headers=guest) for _ in range(61)]
    assert (answers[0].status_code, answers[-1].status_code) == (200, 429)
    assert 0 < int(answers[-1].headers["Retry-After"]) <= 60
    assert ((await http.get("/v1/models")).status_code, model.requests) == (200, [])


async def test_what_is_forgotten_leaves_the_task(yabby, connect):
    agent = await connect(streaming=False)
    [answer] = await send(agent, "Hello. The locker code is Zyx4711.")
    assert (await yabby.call("memory.forget", text="locker code")).startswith("Erased")
    task = await agent.get_task(a2a.GetTaskRequest(id=answer.task.id))
    assert task.history[0].parts[0].text == "Hello. [forgotten]"
    assert b"Zyx4711" not in yabby.home.database.read_bytes()


async def test_a_task_goes_with_its_conversation(yabby, connect):
    await send(await connect(streaming=False), "Hello")
    db, tasks = yabby.runtime.db, "select count(*) from state where key glob 'a2a-task:*'"
    assert db.value(tasks) == 1
    name = db.value("select name from sessions where name glob 'a2a-*'")
    await yabby.call("sessions.delete", name=name)
    assert db.value(tasks) == 0
