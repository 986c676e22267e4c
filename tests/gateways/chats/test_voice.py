"""Voice notes, heard and spoken."""

import shutil
import subprocess
from difflib import SequenceMatcher
from importlib.util import find_spec
from pathlib import Path

import pytest
from aiohttp import web

from assistant.core.events import MessageReceived
from gateways.voice.speaking import words_of
from tests.gateways.chats.fake import Fake, fields
from tests.gateways.chats.helpers import all_taken_in, connect, heard, inbox, quiet
from tests.harness import calls, require, says, until

pytestmark = pytest.mark.slow

CACHE = Path(__file__).parents[3] / ".cache"
WHISPER = CACHE / "whisper-tiny"
PIPER = CACHE / "piper/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
BY_PROVIDER = {"model": "speech/ears", "speaker": "speech/mouth"}


class Ears(Fake):
    def routes(self):
        return [web.post("/v1/audio/transcriptions", self.transcribe)]

    async def transcribe(self, request):
        given = await fields(request)
        text = f"{given['file'].file.read().decode()} by {given['model']}"
        text += "".join(f", {key} {given[key]}" for key in given if key.startswith("language"))
        return web.json_response({"text": text, "usage": {"type": "duration", "seconds": 600}})


async def test_a_provider_transcribes_a_voice_note(yabby, model, service):
    provider = await Ears().start()
    yabby.config["providers"]["speech"] = {"base_url": f"{provider.url}/v1"}
    await connect(yabby, service, voice={"answer_aloud": False, "model": "speech/ears"})
    await service.say("", voice=("note.ogg", b"buy milk"))
    await service.wait("Done.")
    await provider.stop()
    assert yabby.events(MessageReceived)[0].text == "buy milk by ears"


@pytest.mark.parametrize(
    ("name", "field"), [("whisper-1", "language"), ("gpt-transcribe", "languages[]")]
)
async def test_the_language_is_named_as_the_model_takes_it(yabby, telegram, name, field):
    provider = await Ears().start()
    yabby.config["providers"]["openai"] = {"base_url": f"{provider.url}/v1"}
    await connect(yabby, telegram, voice={"model": f"openai/{name}", "language": "de"})
    await telegram.say("", voice=("note.ogg", b"Milch"))
    await telegram.wait("Done.")
    await provider.stop()
    assert yabby.events(MessageReceived)[0].text == f"Milch by {name}, {field} de"


async def test_transcription_counts_toward_the_cap(yabby, telegram):
    provider = await Ears().start()
    yabby.config["providers"]["speech"] = {"base_url": f"{provider.url}/v1"}
    yabby.configure(budget={"daily_usd": 0.05}, prices={"speech/ears": {"input": 1, "output": 1}})
    await connect(
        yabby,
        telegram,
        voice={"answer_aloud": False, "model": "speech/ears"},
        guests=[telegram.guest],
    )
    await telegram.say("", telegram.guest, voice=("note.ogg", b"ten minutes"))
    await telegram.wait("could not answer", telegram.guest)
    for user in (telegram.owner, telegram.guest):
        await telegram.say("", user, voice=("note.ogg", b"more"))
    await telegram.wait("voice.ogg: $0.0600 of the daily cap")
    assert "$" not in (await telegram.wait("voice.ogg", telegram.guest)).text
    await provider.stop()


async def test_whisper_transcribes_a_voice_note_on_this_machine(yabby, model, telegram, tmp_path):
    present = find_spec("faster_whisper") and WHISPER.exists() and shutil.which("flite")
    require(present, "the voice extra, and .ci/parts/whisper.sh")
    speech = ["flite", "-voice", "slt", "-t", "Remind me to buy milk tomorrow", "-o", "note.wav"]
    subprocess.run(speech, cwd=tmp_path, check=True)
    subprocess.run(["opusenc", "--quiet", "note.wav", "note.ogg"], cwd=tmp_path, check=True)
    await connect(
        yabby,
        telegram,
        voice={"model": f"whisper/{WHISPER}", "language": "en", "answer_aloud": False},
    )
    await telegram.say("", voice=("note.ogg", (tmp_path / "note.ogg").read_bytes()))
    await until(lambda: telegram.messages, timeout=100)
    assert telegram.texts() == ["Done."]
    assert "milk tomorrow" in heard(model)


@pytest.fixture
async def provider(yabby):
    """Hears and speaks. All that it says is two seconds of silence."""
    require(shutil.which("opusenc"), ".ci/parts/whisper.sh")
    encode = ["opusenc", "--quiet", "--raw", "--raw-chan", "1", "-", "-"]
    silence = subprocess.run(encode, input=bytes(2 * 96000), capture_output=True, check=True).stdout

    class Speaker(Ears):
        audio = silence
        aac = bytes.fromhex("fff14c40017ffc01182007")  # one frame
        asked = []

        def routes(self):
            return [*super().routes(), web.post("/v1/audio/speech", self.speak)]

        async def speak(self, request):
            self.asked.append(await fields(request))
            if self.asked[-1]["response_format"] == "aac":
                return web.Response(body=self.aac, content_type="audio/aac")
            return web.Response(body=self.audio, content_type="audio/ogg")

    server = await Speaker().start()
    yabby.config["providers"]["speech"] = {"base_url": f"{server.url}/v1"}
    yield server
    await server.stop()


async def voice_note(service):
    return await until(lambda: next((s for s in service.chat() if s.file), None), timeout=60)


async def test_a_voice_note_is_answered_in_writing_and_aloud(yabby, model, service, provider):
    await connect(yabby, service, voice=BY_PROVIDER)
    model.will(says("It is **nine**.\n\n```\n09:00\n```"))
    await service.say("", voice=("note.ogg", b"what time is it"))
    note = await voice_note(service)
    assert "It is nine." in service.texts()[0]
    assert note.file[1] == provider.audio
    if service.name in ("telegram", "discord", "matrix"):  # Slack gets a sound file
        assert note.seconds == pytest.approx(2, abs=0.1)
    [asked] = provider.asked
    assert (asked["input"], asked["response_format"]) == ("It is nine.", "opus")


async def test_a_linked_device_sends_a_real_voice_note_and_never_answers_one_of_yabbys(
    yabby, model, linked, provider
):
    await connect(yabby, linked, voice=BY_PROVIDER)
    await linked.say("", voice=("", b"what time is it"))
    note = await voice_note(linked)
    assert "what time is it by ears" in heard(model)
    expected = (provider.aac, 0) if linked.name == "signal" else (provider.audio, 3)
    assert note.is_voice and (note.file[1], note.seconds) == expected
    linked.echo(note)
    await all_taken_in(yabby, model, linked)
    assert len(model.requests) == 2
    yabby.runtime.outbox.add(f"{linked.name}:{linked.stranger}", {"text": "Hello."}, kind="voice")
    await until(lambda: f"{linked.stranger} is not under" in inbox(yabby))
    assert not linked.chat(linked.stranger)


async def test_typed_words_forwards_and_guests_get_no_voice_note(yabby, telegram, provider):
    await connect(yabby, telegram, voice=BY_PROVIDER, guests=[telegram.guest])
    await telegram.say("", telegram.guest, voice=("note.ogg", b"hello"))
    await telegram.wait("Done.", telegram.guest)
    await telegram.say("Hello")
    await telegram.wait("Done.")
    await telegram.forward("", voice=("note.ogg", b"hello"))
    await until(lambda: len(telegram.texts()) == 2)
    await quiet(yabby)
    assert not provider.asked


async def test_a_job_delivers_a_voice_note(yabby, telegram, provider):
    await connect(yabby, telegram, voice=BY_PROVIDER)
    job = {"name": "bins", "kind": "reminder", "cron": "0 7 * * *", "voice": True}
    await yabby.run("Schedule", action="add", text="Take the bins out.", **job)
    await yabby.run("Schedule", action="try", name="bins")
    await voice_note(telegram)
    assert "Take the bins out." in telegram.texts()[0]
    assert "Take the bins out." in provider.asked[0]["input"]


async def test_speech_stops_at_the_cap_and_the_text_still_arrives(yabby, model, telegram, provider):
    yabby.configure(budget={"daily_usd": 0.1}, prices={"speech/mouth": {"input": 1, "output": 1}})
    await connect(yabby, telegram, voice=BY_PROVIDER)
    long = calls("Message", text="A long story. " * 170, voice=True)
    model.will(long, says("Told."))
    await telegram.say("Read me a story")
    await voice_note(telegram)
    await quiet(yabby)
    spent = yabby.runtime.db.value("select sum(cost) from usage where purpose = 'speech'")
    assert spent == pytest.approx(0.095, abs=0.001)
    yabby.runtime.notify_owner("Another story. " * 170, "message", voice=True, urgent=True)
    await telegram.wait("Another story.")
    await until(lambda: "A voice note" in inbox(yabby))
    assert "daily cap" in inbox(yabby)
    assert len(provider.asked) == 1


@pytest.mark.parametrize(("name", "codec"), [("telegram", "Opus"), ("signal", "AAC")])
async def test_audio_of_another_kind_is_reported(yabby, start, provider, name, codec):
    provider.audio = provider.aac = b"\xff\xfb an MP3"
    await connect(yabby, service := await start(name), voice=BY_PROVIDER)
    await service.say("", voice=("note.ogg", b"hello"))
    await service.wait(f"speech/mouth gave no {codec} audio")


@pytest.mark.parametrize("name", ["telegram", "signal"])  # Opus and AAC
async def test_what_piper_speaks_whisper_hears_again(yabby, model, start, name):
    present = find_spec("piper") and PIPER.exists() and WHISPER.exists()
    require(present, "the voice and speech extras, .ci/parts/piper.sh and whisper.sh")
    voice = {"model": f"whisper/{WHISPER}", "speaker": f"piper/{PIPER}", "language": "en"}
    await connect(yabby, service := await start(name), voice=voice | {"answer_aloud": False})
    model.will(calls("Message", text="The **garden** needs water this evening.", voice=True))
    await service.say("Say it aloud")
    note = await voice_note(service)
    await service.say("", voice=note.file)
    await until(lambda: len(yabby.events(MessageReceived)) == 2, timeout=100)
    again = yabby.events(MessageReceived)[1].text  # Piper never says it twice the same way
    assert SequenceMatcher(None, again, "The garden needs water this evening.").ratio() > 0.8


@pytest.mark.parametrize(
    ("markdown", "words"),
    [
        ("See [the forecast](https://example.org) or https://example.org", "See the forecast or"),
        ("```\nls\n```", ""),
        ("👍", ""),
        ("A sentence. " * 400, ("A sentence. " * 333).strip()),
    ],
    ids=["addresses", "code", "emoji", "long"],
)
def test_only_what_can_be_said_is_spoken(markdown, words):
    assert words_of(markdown) == words
