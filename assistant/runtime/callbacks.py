"""The user's callbacks as they are naturally written: plain or async, with the arguments needed."""

import asyncio
import inspect
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from assistant.core.errors import UsageError
from assistant.core.messages import Reply, Text, ToolCall, ToolResult
from assistant.core.middleware import Middleware

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


async def call(function: Callable[..., Any], *arguments: Any, spare: Any = None) -> Any:
    """Gives it as many arguments as it takes, and `spare` if it requires one more."""
    least, most = arity(function)
    count = max(least, min(most, len(arguments)))
    offered = [*arguments, spare]
    return await _awaited(function(*offered[:count]))


def arity(function: Callable[..., Any]) -> tuple[int, int]:
    """The least and the most positional arguments that it takes."""
    parameters = inspect.signature(function).parameters.values()
    named = [each for each in parameters if each.kind in _POSITIONAL]
    required = sum(each.default is each.empty for each in named)
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return required, sys.maxsize
    return required, len(named)


async def _awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def as_reply(value: object, model: str = "") -> Reply:
    if isinstance(value, Reply):
        return value
    parts: Any = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(part, str | ToolCall) for part in parts):
        raise UsageError(f"A model's reply is text, a ToolCall, a list or a Reply, not {value!r}.")
    return Reply([Text(part) if isinstance(part, str) else part for part in parts], model)


def _as_result(value: object) -> ToolResult:
    if not isinstance(value, str | ToolResult):
        raise UsageError(f"wrap_tool_call must return text or a ToolResult, not {value!r}.")
    return ToolResult(value) if isinstance(value, str) else value


def adapted(own: object) -> Middleware:
    """The user's middleware, in the form that the loop calls."""
    if not isinstance(own, Middleware):
        raise UsageError(f"{own!r} is not a Middleware.")
    made = Middleware()
    for name in ("before_agent", "before_model", "after_model", "after_agent"):
        setattr(made, name, partial(_notify, getattr(own, name)))
    for name, convert in (("wrap_model_call", as_reply), ("wrap_tool_call", _as_result)):
        setattr(made, name, partial(_wrap, getattr(own, name), convert))
    return made


async def _notify(hook: Callable[..., Any], turn: Any, *more: Any) -> None:
    await call(hook, turn, *more, spare=turn.runtime)  # LangChain's hooks take (state, runtime)


async def _wrap(hook: Any, convert: Callable[[object], Any], subject: Any, handler: Any) -> Any:
    async def go_on(changed: Any = subject) -> Any:
        return await handler(changed)

    if inspect.iscoroutinefunction(hook):
        return convert(await _awaited(await hook(subject, go_on)))  # `return handler(x)` works too
    # A plain function waits for its handler, so it needs a thread. A shared pool could run dry.
    loop = asyncio.get_running_loop()
    thread = ThreadPoolExecutor(1)
    begun: list[Future[Any]] = []
    over = False

    def wait(*changed: Any) -> Any:
        if over:
            raise asyncio.CancelledError
        begun.append(asyncio.run_coroutine_threadsafe(go_on(*changed), loop))
        return begun[-1].result()

    try:
        return convert(await loop.run_in_executor(thread, hook, subject, wait))
    finally:
        over = True
        for future in begun:
            future.cancel()
        thread.shutdown(wait=False)
