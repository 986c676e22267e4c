"""A reply as a voice note, spoken by a provider or on this machine."""

import asyncio
import re
import tempfile
from importlib.util import find_spec
from pathlib import Path

from assistant.core.errors import YabbyError
from assistant.core.messages import Usage
from assistant.core.text import how_to_install
from assistant.providers import catalog
from assistant.runtime.runtime import Runtime
from gateways.adapter import Codec, VoiceNote
from gateways.config import Voice, gateways_of
from gateways.markdown import parse
from gateways.voice import engines

MAX_CHARACTERS = 4000  # about four minutes, and within what OpenAI's protocol takes
MAX_SECONDS = 300
USD_PER_CHARACTER = 40 / 1e6  # for a model with no listed price: that of a dear one
DEFAULT_SPEAKER = "piper/en_US-ljspeech-medium"
INSTALL = how_to_install("speech")
OPUS_RATE = 48000
_CODECS = {  # each one's name, and how its files start
    "opus": ("Opus", rb"OggS.{,96}OpusHead"),
    "aac": ("AAC", rb"\xff[\xf0\xf1\xf8\xf9]"),
}


def speaker(settings: Voice) -> str | None:
    """The default speaks only English, so it is not used for an owner who has said otherwise."""
    is_english = (settings.language or "en").lower().startswith("en")
    return settings.speaker or (DEFAULT_SPEAKER if is_english and find_spec("piper") else None)


def words_of(markdown: str) -> str:
    """What is worth saying: no markup, code blocks, tables or web addresses."""
    text = "".join(run.text for run in parse(markdown) if "pre" not in dict(run.styles))
    text = re.sub(r"https?://\S+|•|———", "", text).strip()
    if len(text) > MAX_CHARACTERS:  # the written reply has the rest
        start = text[:MAX_CHARACTERS]
        sentences = re.match(r"(?s).*[.!?。\n]", start)
        text = sentences[0] if sentences else start
    return text if re.search(r"\w", text) else ""


async def speak(runtime: Runtime, words: str, codec: Codec) -> VoiceNote:
    settings = gateways_of(runtime.settings).voice
    if not (model := speaker(settings)):
        raise YabbyError(f"to speak, set `gateways.voice.speaker` or, for English, {INSTALL}")
    provider, _, name = model.partition("/")
    try:
        async with asyncio.timeout(MAX_SECONDS):
            if provider == "piper":
                audio = await _locally(name, words, codec)
            else:
                audio = await _by_provider(runtime, model, settings.speaker_voice, words, codec)
    except TimeoutError:
        raise YabbyError(f"speaking it took more than {MAX_SECONDS // 60} minutes") from None
    title, start = _CODECS[codec]
    if not re.match(start, audio, re.DOTALL):
        raise YabbyError(f"{model} gave no {title} audio, which a voice note needs")
    return VoiceNote(audio, codec, _seconds(audio) if codec == "opus" else 0)


def _seconds(ogg: bytes) -> float:
    """The header of an Ogg file's last page counts the samples so far."""
    page = ogg.rindex(b"OggS\0")
    return int.from_bytes(ogg[page + 6 : page + 14], "little") / OPUS_RATE


async def _locally(voice: str, words: str, codec: Codec) -> bytes:
    if not find_spec("piper"):
        raise YabbyError(f"to speak on this machine, {INSTALL}")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "speech")
        await engines.run("piper", voice, codec, str(file), stdin=words)
        return file.read_bytes()


async def _by_provider(runtime: Runtime, model: str, voice: str, words: str, codec: Codec) -> bytes:
    usd = len(words) * catalog.describe(model).get("input_cost_per_character", USD_PER_CHARACTER)
    async with engines.provider(runtime, model, usd) as (client, charges):
        said = await client.audio.speech.create(
            model=model.partition("/")[2], voice=voice, input=words, response_format=codec
        )
        usage = Usage(cost=usd if charges else 0)
        runtime.ledger.count("(voice notes)", None, model, "speech", usage)
    return bytes(said.content)
