"""Where speech is worked on: at a provider, under the caps, or in a process on this machine."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from importlib import import_module
from typing import Any

from assistant.core.errors import YabbyError
from assistant.providers.endpoint import endpoint_for
from assistant.providers.models import is_free
from assistant.runtime.runtime import Runtime


@asynccontextmanager
async def provider(runtime: Runtime, model: str, usd: float) -> AsyncIterator[tuple[Any, bool]]:
    """An OpenAI client for one call that may cost `usd`, and whether the model charges."""
    openai = await asyncio.to_thread(import_module, "openai")
    from assistant.providers.transport import client_options

    endpoint = endpoint_for(runtime.settings, model)
    if endpoint.protocol != "openai":
        raise YabbyError(f"{model} needs a provider whose `base_url` speaks OpenAI's protocol.")
    options = client_options(endpoint, openai.DefaultAsyncHttpxClient) | {"max_retries": 2}
    async with _reserved(runtime, model, usd) as charges, openai.AsyncOpenAI(**options) as client:
        try:
            yield client, charges
        except openai.OpenAIError as error:
            raise YabbyError(f"{model} failed: {error}") from None


def _reserved(runtime: Runtime, model: str, usd: float) -> AbstractAsyncContextManager[bool]:
    """Keeps the call under the owner's caps, if there are any. Gives whether the model charges."""
    for plugin in runtime.plugins:
        if reservation := plugin.reserve_spending(model, usd):
            return reservation
    return nullcontext(not is_free(runtime.settings, model))


async def run(engine: str, *arguments: str, stdin: str = "") -> str:
    """What `run_ENGINE.py` prints. Its process ends, so the daemon keeps no model in memory."""
    command = [sys.executable, "-P", "-m", f"gateways.voice.run_{engine}", *arguments]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        out, errors = await process.communicate(stdin.encode())
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise YabbyError(f"{engine} failed: {cause}")
    return out.decode()
