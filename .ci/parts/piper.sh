# A voice for Piper to speak with.
voice=en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx
if [ ! -f .cache/piper/$voice.json ]; then
    uv run hf download rhasspy/piper-voices $voice $voice.json --local-dir .cache/piper >/dev/null
fi
