"""An agent in a few lines of Python."""

from __future__ import annotations

import asyncio
import fnmatch
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from assistant.api.embedded import embedded_runtime, home_for
from assistant.core import events as e
from assistant.core.errors import ToolError, UsageError, Waiting, YabbyError
from assistant.core.messages import Json, ToolCall, ToolResult, Usage, encode
from assistant.core.middleware import Middleware
from assistant.core.tools import Tool
from assistant.home import Home
from assistant.manifest import shipped
from assistant.middleware import FunctionModel, HumanApproval, ModelFunction
from assistant.permissions.needs import Asks, Free, Need
from assistant.rpc.approvals import Card
from assistant.runtime import answers, callbacks, structured
from assistant.runtime.intake import MAX_PROMPT_CHARS
from assistant.runtime.oversize import room
from assistant.runtime.session import Session
from assistant.runtime.toolbox import tools_of

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Output = TypeVar("Output")
# Gets a tool's name and input. True allows the call; False, or a reason, denies it.
CanUseTool = Callable[[str, Json], bool | str | Awaitable[bool | str]]
Begin = Callable[[Session], Awaitable[int | None]]


class AgentError(YabbyError):
    """The model could not be reached, or never gave an answer of the shape asked for."""


@dataclass(frozen=True)
class Result(Generic[Output]):
    status: (
        e.TurnStatus
    )  # "done", "waiting" for `approvals`, or "limit" or "stopped" with a `reason`
    text: str
    output: Output
    reason: str
    usage: Usage
    steps: int
    session: str
    approvals: list[Card]


class Agent(Generic[Output]):
    """Each run starts afresh, unless `session` names a conversation to go on with.

    With a `workspace`, its Markdown files join the prompt and sessions outlive the process.
    `tools` holds functions, other agents, and names of built-in tools, which pass the gate.
    """

    def __init__(
        self,
        model: str | ModelFunction | None = None,
        instructions: str = "",
        tools: Sequence[Callable[..., Any] | Agent[Any] | Tool | str] = (),
        *,
        middleware: Sequence[Middleware | type[Middleware]] = (),
        output: type[Output] | None = None,
        can_use_tool: CanUseTool | None = None,
        max_steps: int = 100,
        workspace: str | Path | None = None,
        session: str | None = None,
        name: str = "agent",
    ) -> None:
        self.model = model
        self.instructions = instructions
        self.name = name
        made = [own() if isinstance(own, type) else own for own in middleware]
        self.middleware = [callbacks.adapted(own) for own in made]
        self.guards = [own for own in made if isinstance(own, HumanApproval)]
        self.can_use_tool = can_use_tool
        self.output = _adapter(output) if output else None
        self.max_steps = max_steps
        self.session = session
        self.workspace = Path(workspace).expanduser().resolve() if workspace else None
        self._homes: dict[str | None, Home] = {}  # where each session is kept
        self.builtin = [tool for tool in tools if isinstance(tool, str)]
        self.tools = [self._tool(tool) for tool in tools if not isinstance(tool, str)]
        _check_names([*self.builtin, *(tool.name for tool in self.tools)], self.builtin)
        guarded = {name for guard in self.guards for name in guard.tools}
        if unknown := guarded - {tool.name for tool in self.tools}:
            raise UsageError(f"HumanApproval names {min(unknown)}, which is none of its functions.")

    async def run(self, prompt: str, *, files: Sequence[str | Path] = ()) -> Result[Output]:
        return await self._drive(self.session, _sending(prompt, files))

    def run_sync(self, prompt: str, *, files: Sequence[str | Path] = ()) -> Result[Output]:
        return asyncio.run(self.run(prompt, files=files))

    async def stream(
        self, prompt: str, *, files: Sequence[str | Path] = ()
    ) -> AsyncIterator[e.Event]:
        """The run's events as they happen. The last is TurnEnded, or TurnPaused."""
        events: asyncio.Queue[e.Event | None] = asyncio.Queue()
        run = asyncio.create_task(
            self._drive(self.session, _sending(prompt, files), events.put_nowait)
        )
        run.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            run.result()
        finally:
            run.cancel()
            await asyncio.wait([run])

    async def resume(
        self, session: str | None = None, *, allow: bool | None = None, message: str = ""
    ) -> Result[Output]:
        """Go on with a turn that was cut off or, with `allow`, answer the call that it waits on."""

        async def begin(session: Session) -> None:
            waiting = session.runtime.approvals.waiting(session.id)
            if allow is not None and waiting:
                answers.answer(session.runtime, waiting[0]["id"], _answer(allow, message))

        return await self._drive(session or self.session, begin)

    def as_tool(self, name: str | None = None, description: str | None = None) -> Tool:
        async def delegate(prompt: str) -> ToolResult:
            result = await self.run(prompt)
            if result.status != "done":
                raise ToolError(f"{self.name} did not finish. {result.reason}")
            return ToolResult(result.text, outside=True)

        about = description or f"Hand a task to an agent whose brief is: {self.instructions}"
        return Tool(delegate, name or self.name, description=about)

    def _tool(self, given: Callable[..., Any] | Agent[Any] | Tool) -> Tool:
        made = given.as_tool() if isinstance(given, Agent) else given
        tool = made if isinstance(made, Tool) else Tool(made)
        asks = self.can_use_tool or any(guard.covers(tool.name) for guard in self.guards)
        need: Need = Asks("It needs a yes.", always=False) if asks else Free("It is your function.")
        return tool.needing(lambda ctx, input: [need])

    @cached_property
    def _scratch(self) -> str:
        folder = tempfile.mkdtemp(prefix="yabby-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    def _home(self, session: str | None) -> Home:
        if self.workspace:
            return home_for(self.workspace)
        if session in self._homes:
            return self._homes[session]
        # A runtime serves one thread, and a web server calls from many.
        return Home(Path(self._scratch, str(threading.get_ident())))

    async def _drive(
        self, name: str | None, begin: Begin, listen: Callable[[e.Event], object] | None = None
    ) -> Result[Output]:
        home = self._home(name)
        async with embedded_runtime(home, self.workspace or home.root / "workspace") as runtime:
            session = runtime.sessions.open(name)
            self._homes[session.name] = home

            def pass_on(source: Session | None, event: e.Event, seq: int | None) -> None:
                if listen and source is session:
                    listen(event)

            self._configure(session)
            with runtime.listening(pass_on):
                try:
                    item = await begin(session) or runtime.queue.latest(session.id)
                    return self._result(session, await self._outcome(session, item))
                except asyncio.CancelledError:
                    await session.stop()
                    raise

    def _configure(self, session: Session) -> None:
        session.own_tools = self.tools
        session.own_middleware = list(self.middleware)
        instructions = self.instructions
        if self.output:
            instructions += f"\n\n{structured.instructions(self.output.json_schema())}"
            read = partial(structured.find_json, check=self._checked)
            session.own_middleware.append(
                structured.StructuredOutput(self.output.json_schema(), read)
            )
        if callable(self.model):
            session.own_middleware.append(FunctionModel(self.model))
        session.update_profile(
            model="function" if callable(self.model) else self.model,
            instructions=instructions.strip(),
            bare=not self.workspace,
            tools=[*self.builtin, *(tool.name for tool in self.tools)],
            max_steps=self.max_steps,
        )

    def _checked(self, value: Any) -> Any:
        """The journal keeps the JSON, not the object."""
        self._parsed(value)
        return value

    def _parsed(self, value: Any) -> Any:
        return self.output and self.output.validate_json(encode(value))

    async def _outcome(self, session: Session, item: int | None) -> e.TurnEnded:
        if item is None:
            raise AgentError(f"There is nothing to resume in {session.name}.")
        while True:
            try:
                return await session.outcome(item)
            except Waiting:
                waiting = session.runtime.approvals.waiting(session.id)
                if not self.can_use_tool or not waiting:
                    return e.TurnEnded("waiting", reason="A call waits for approval.")
            given = await _consult(self.can_use_tool, waiting[-1])
            answers.answer(session.runtime, waiting[-1]["id"], given)

    def _result(self, session: Session, ended: e.TurnEnded) -> Result[Output]:
        if ended.status == "failed":
            raise AgentError(ended.reason)
        output: Any = self._parsed(ended.output) if ended.status == "done" else None
        waiting = session.runtime.approvals.waiting(session.id)
        return Result(
            status=ended.status,
            text=ended.text,
            output=output,
            reason=ended.reason,
            usage=ended.usage,
            steps=ended.steps,
            session=session.name,
            approvals=waiting,
        )


def _adapter(output: Any) -> TypeAdapter[Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(output)


def _check_names(names: list[str], builtin: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"Two tools are called {name}. An agent takes a `name=`.")
        if name in builtin and not fnmatch.filter(tools_of(shipped()), name):
            raise UsageError(f"There is no built-in tool {name}.")
        if name not in builtin and not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
            raise UsageError(f"A tool's name is 1 to 64 of A-Z, a-z, 0-9, _ and -, not {name!r}.")


def _sending(prompt: str, files: Sequence[str | Path]) -> Begin:
    def begin(session: Session) -> Awaitable[int]:
        # The rest of a long prompt is kept as a file, which is lost on an agent that cannot read.
        most = room(session, MAX_PROMPT_CHARS)
        if len(prompt) > most and not session.profile.offers("Read"):
            raise UsageError(
                f"The prompt passes the limit of {most:,} characters. Add the Read tool."
            )
        return session.submit(e.MessageReceived(prompt, source="python"), files=files)

    return begin


async def _consult(can_use_tool: CanUseTool, card: Card) -> e.Answer:
    """Only a plain yes allows: an object that stands for a denial is truthy too."""
    name = card["tool"]
    input = card["input"]
    takes_call = callbacks.arity(can_use_tool)[1] == 1
    given = [ToolCall(card["id"], name, input)] if takes_call else [name, input]
    verdict = await callbacks.call(can_use_tool, *given, spare=card)
    if isinstance(verdict, dict):  # the Claude Agent SDK's form
        if verdict.get("behavior") == "allow":
            return e.Answer(True, input=verdict.get("updatedInput"), surface="python")
        return _answer(False, str(verdict.get("message", "")))
    if verdict is True or verdict == "allow":
        return _answer(True)
    return _answer(False, verdict if isinstance(verdict, str) and verdict != "deny" else "")


def _answer(allow: bool, message: str = "") -> e.Answer:
    return e.Answer(allow, message=message, surface="python")
