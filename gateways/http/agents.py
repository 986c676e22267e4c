"""A2A: other agents hand Yabby a task. They are guests, with no private memory, files or tools."""

import asyncio

import msgspec
from a2a import types as a2a
from a2a.helpers import get_message_text, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.context import ServerCallContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import TaskStore, TaskUpdater
from a2a.utils.errors import InvalidParamsError, UnsupportedOperationError
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from assistant.core.errors import Waiting, YabbyError
from assistant.core.events import MessageReceived, TurnEnded
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.version import __version__
from gateways.http import agent_files, wire
from gateways.routing import shown

PER_MINUTE = 60  # requests of all guests
FAILED = "This could not be answered. The owner has been told why."
_UNDER_WAY = (a2a.TaskState.TASK_STATE_SUBMITTED, a2a.TaskState.TASK_STATE_WORKING)


def card(url: str) -> a2a.AgentCard:
    about = "A personal assistant. It talks with guests, without its owner's memory or tools."
    fields = {
        "name": "Yabby",
        "description": about,
        "version": __version__,
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version}
            for version in ("1.0", "0.3")
        ],
        "capabilities": {"streaming": True},
        "securitySchemes": {"token": {"httpAuthSecurityScheme": {"scheme": "bearer"}}},
        "securityRequirements": [{"schemes": {"token": {}}}],
        "defaultInputModes": ["text/plain", "application/json", "application/pdf", "image/*"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "chat", "name": "Chat", "description": about, "tags": ["chat"]}],
    }
    made: a2a.AgentCard = ParseDict(fields, a2a.AgentCard())
    return made


def _key(message: a2a.Message) -> str:
    """With the text, so that guessing another guest's id reveals nothing."""
    text = get_message_text(agent_files.without_contents(message))
    return f"a2a:{wire.digest(message.message_id, text)}"


def _session_name(context_id: str | None) -> str:
    return f"a2a-{wire.digest(context_id)}"


def _answer(runtime: Runtime, ended: TurnEnded) -> str | None:
    """The cause of a failure may name the owner's settings, so it is for the owner alone."""
    if ended.status == "done":
        return shown(ended.text)
    key = f"a2a-failed:{ended.status}:{runtime.now() // 86400}"
    if ended.status != "stopped":
        runtime.notify_owner(f"A task from another agent failed. {ended.reason}", "a2a", key=key)
    return None


class GuestExecutor(AgentExecutor):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        runtime = self.runtime
        text = context.get_user_input()
        files = agent_files.others(context.message) if context.message else []
        if not context.message or not (text.strip() or files):
            raise InvalidParamsError("The message is empty.")
        if len(text) > agent_files.MAX_CHARS or len(files) > agent_files.MAX_FILES:
            limit = f"{agent_files.MAX_CHARS:,} characters and {agent_files.MAX_FILES} files"
            raise InvalidParamsError(f"The limit for a message is {limit}.")
        task = context.current_task or new_task_from_user_message(context.message)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        try:
            key = _key(context.message)
            item = runtime.queue.find(key)
            if not item:
                profile = Profile(kind="a2a", guest=True, label="another agent")
                session = runtime.sessions.open(_session_name(task.context_id), profile)
                message = MessageReceived(text, source="a2a", author="another agent", outside=True)
                await asyncio.to_thread(agent_files.attach, files, message)
                item = await session.submit(message, key=key, steers=False)
            if not context.current_task:
                await event_queue.enqueue_event(task)
            await updater.start_work()
            ended = await wire.session_of(runtime, item).outcome(item)
        except (YabbyError, Waiting) as error:
            ended = TurnEnded("failed", reason=str(error))
        if (answer := _answer(runtime, ended)) is None:
            await updater.failed(updater.new_agent_message([new_text_part(FAILED)]))
        else:
            await updater.add_artifact([new_text_part(answer)], name="answer")
            await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        if session := self.runtime.sessions.find(_session_name(context.context_id)):
            await session.stop("Cancelled by the agent that asked.")
        await TaskUpdater(event_queue, context.task_id or "", context.context_id or "").cancel()


class StoredTasks(TaskStore):
    """In the database, so that a task can be fetched after a restart."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self._followed: set[str] = set()  # under way in this process

    async def save(self, task: a2a.Task, context: ServerCallContext) -> None:
        if task.status.state in _UNDER_WAY:
            self._followed.add(task.id)
        else:
            self._followed.discard(task.id)
        session = self.runtime.sessions.find(_session_name(task.context_id))
        fields = MessageToDict(task) | {"session": session and session.id}  # it is deleted with it
        if task.history:
            fields["history"] = [
                MessageToDict(agent_files.without_contents(m)) for m in task.history
            ]
        self.db.put(f"a2a-task:{task.id}", msgspec.Raw(self.runtime.storable(fields)))

    async def get(self, task_id: str, context: ServerCallContext) -> a2a.Task | None:
        if not (stored := self.db.get(f"a2a-task:{task_id}")):
            return None
        task: a2a.Task = ParseDict(stored, a2a.Task(), ignore_unknown_fields=True)
        if task.status.state in _UNDER_WAY and task.id not in self._followed and task.history:
            self._catch_up(task)
        return task

    def _catch_up(self, task: a2a.Task) -> None:
        """Its turn went on after a restart, with nobody following it."""
        runtime = self.runtime
        item = runtime.queue.find(_key(task.history[0]))
        if item and (row := runtime.queue.get(item)) and row["state"] in ("waiting", "taken"):
            return
        ended = runtime.ending(item)
        answer = _answer(runtime, ended) if ended else None
        task.status.state = a2a.TaskState.TASK_STATE_FAILED
        if answer is not None:
            task.status.state = a2a.TaskState.TASK_STATE_COMPLETED
            task.artifacts.add(artifact_id=task.id, name="answer", parts=[new_text_part(answer)])

    async def list(
        self, params: a2a.ListTasksRequest, context: ServerCallContext
    ) -> a2a.ListTasksResponse:
        raise UnsupportedOperationError("Guests share a token, so tasks are fetched by id alone.")

    async def delete(self, task_id: str, context: ServerCallContext) -> None:
        self.db.drop(f"a2a-task:{task_id}")


class AgentEndpoint:
    """The card and the endpoint."""

    def __init__(self, runtime: Runtime) -> None:
        self.handler = DefaultRequestHandler(
            GuestExecutor(runtime), StoredTasks(runtime), card("/a2a")
        )
        [self.endpoint] = create_jsonrpc_routes(self.handler, "/a2a", enable_v0_3_compat=True)
        self.rate = wire.Rate(PER_MINUTE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST":
            self.rate.take("guests")
            route = self.endpoint
        else:  # under the name by which this agent reached us
            route = create_agent_card_routes(card(f"{Request(scope).base_url}a2a"))[0]
        await route.app(scope, receive, send)

    async def close(self) -> None:
        await self.handler.aclose()
