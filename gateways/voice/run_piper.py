"""`python -m gateways.voice.run_piper VOICE CODEC FILE` speaks its standard input into FILE."""

import os
import re
import sys

import av
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from piper import PiperVoice

VOICES = "rhasspy/piper-voices"
ENCODINGS = {"opus": ("ogg", "libopus", 32_000), "aac": ("adts", "aac", 64_000)}


def load(voice: str) -> PiperVoice:
    """From an .onnx file with its .onnx.json beside it, or by a name that the hub has."""
    if voice.endswith(".onnx"):
        return PiperVoice.load(os.path.expanduser(voice))
    named = re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", voice)
    if not named:
        sys.exit(f"{voice} is neither an .onnx file nor a name such as de_DE-thorsten-medium.")
    locale, language, speaker, quality = named.groups()
    model = f"{language}/{locale}/{speaker}/{quality}/{voice}.onnx"
    return PiperVoice.load(fetch(model), fetch(f"{model}.json"))


def fetch(name: str) -> str:
    """Once a file is here, the network is left alone."""
    cached = try_to_load_from_cache(VOICES, name)
    return cached if isinstance(cached, str) else hf_hub_download(VOICES, name)


def speak(voice: PiperVoice, text: str, codec: str, file: str) -> None:
    container, encoder, bit_rate = ENCODINGS[codec]
    with av.open(file, "w", format=container) as note:
        stream = note.add_stream(encoder, rate=48000, layout="mono", bit_rate=bit_rate)
        assert isinstance(stream, av.AudioStream)
        for sentence in voice.synthesize(text):
            samples = sentence.audio_int16_array.reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(samples, format="s16", layout="mono")
            frame.sample_rate = sentence.sample_rate
            note.mux(stream.encode(frame))
        note.mux(stream.encode(None))


if __name__ == "__main__":
    speak(load(sys.argv[1]), sys.stdin.buffer.read().decode(), sys.argv[2], sys.argv[3])
