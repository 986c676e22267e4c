"""Voice notes as text, by a provider or on this machine."""

import asyncio
from importlib.util import find_spec
from pathlib import Path

from assistant.core.errors import YabbyError
from assistant.core.messages import Usage
from assistant.core.text import how_to_install
from assistant.runtime.runtime import Runtime
from gateways.config import gateways_of
from gateways.voice import engines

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
    longest = file.stat().st_size / BYTES_PER_SECOND
    name = model.partition("/")[2]
    hint: dict[str, object] = {}
    if language:  # OpenAI's newest model takes a list, under another name
        hint = {"languages": [language]} if "gpt-transcribe" in name else {"language": language}
    async with engines.provider(runtime, model, longest * USD_PER_SECOND) as (client, charges):
        heard = await client.audio.transcriptions.create(model=name, file=file, **hint)
        seconds = getattr(heard.usage, "seconds", None) or longest
        usage = Usage(cost=seconds * USD_PER_SECOND if charges else 0)
        runtime.ledger.count("(voice notes)", None, model, "transcription", usage)
    return str(heard.text)


async def _locally(model: str, file: Path, language: str | None) -> str:
    if not find_spec("faster_whisper"):
        raise YabbyError(f"to transcribe on this machine, {INSTALL}.")
    return await engines.run("whisper", model, str(file), language or "")
