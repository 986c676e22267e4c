"""Voice notes as text, by a provider or on this machine."""

import asyncio
import sys
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from assistant.core.errors import YabbyError
from assistant.core.messages import Usage
from assistant.core.text import how_to_install
from assistant.providers.endpoint import endpoint_for
from assistant.providers.models import is_free
from assistant.runtime.runtime import Runtime
from gateways.config import gateways_of

MAX_SECONDS = 600
USD_PER_SECOND = 0.006 / 60  # OpenAI's price for whisper-1; its newer models cost less
BYTES_PER_SECOND = 2000  # few voice notes have less, so a length guessed from it errs high
INSTALL = how_to_install("voice")


async def transcribe(runtime: Runtime, file: Path) -> str:
    settings = gateways_of(runtime.settings).voice
    model = settings.model or _default(runtime)
    provider, _, name = model.partition("/")
    try:
        async with asyncio.timeout(MAX_SECONDS):
            if provider == "whisper":
                words = await _locally(name, file, settings.language)
            else:
                words = await _by_provider(runtime, model, file, settings.language)
    except TimeoutError:
        raise YabbyError(f"transcribing it took more than {MAX_SECONDS // 60} minutes.") from None
    if not words.strip():
        raise YabbyError("I heard no words in it.")
    return words.strip()


def _default(runtime: Runtime) -> str:
    """Speech goes to no provider that the owner does not already talk to."""
    if find_spec("faster_whisper"):
        return "whisper/base"
    if (runtime.default_model or "").startswith("openai/"):
        return "openai/gpt-transcribe"
    raise YabbyError(f"to transcribe speech, set `gateways.voice.model` or {INSTALL}.")


async def _by_provider(runtime: Runtime, model: str, file: Path, language: str | None) -> str:
    openai = await asyncio.to_thread(import_module, "openai")
    from assistant.providers.transport import client_options

    endpoint = endpoint_for(runtime.settings, model)
    if endpoint.protocol != "openai":
        raise YabbyError(f"{model} needs a provider whose `base_url` speaks OpenAI's protocol.")
    longest = file.stat().st_size / BYTES_PER_SECOND
    name = model.partition("/")[2]
    hint: dict[str, object] = {}
    if language:  # OpenAI's newest model takes a list, under another name
        hint = {"languages": [language]} if "gpt-transcribe" in name else {"language": language}
    options = client_options(endpoint, openai.DefaultAsyncHttpxClient) | {"max_retries": 2}
    async with _reserved(runtime, model, longest * USD_PER_SECOND) as charges:
        try:
            async with openai.AsyncOpenAI(**options) as client:
                heard = await client.audio.transcriptions.create(model=name, file=file, **hint)
        except openai.OpenAIError as error:
            raise YabbyError(f"{model} failed: {error}") from None
        seconds = getattr(heard.usage, "seconds", None) or longest
        usage = Usage(cost=seconds * USD_PER_SECOND if charges else 0)
        runtime.ledger.count("(voice notes)", None, model, "transcription", usage)
    return str(heard.text)


def _reserved(runtime: Runtime, model: str, usd: float) -> AbstractAsyncContextManager[bool]:
    """Keeps the call under the owner's caps, if there are any. Gives whether the model charges."""
    for plugin in runtime.plugins:
        if reservation := plugin.reserve_spending(model, usd):
            return reservation
    return nullcontext(not is_free(runtime.settings, model))


async def _locally(model: str, file: Path, language: str | None) -> str:
    """In a process of its own, so that the daemon does not keep the model's memory."""
    if not find_spec("faster_whisper"):
        raise YabbyError(f"to transcribe on this machine, {INSTALL}.")
    words = ["-P", "-m", "gateways.whisper", model, str(file), language or ""]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, *words, stdout=pipe, stderr=pipe)
    try:
        out, errors = await process.communicate()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise YabbyError(f"whisper failed: {cause}")
    return out.decode()
