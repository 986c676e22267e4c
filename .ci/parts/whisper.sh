# A small speech model, and programs that make a voice note for it to hear.
apt_install flite opus-tools
if [ ! -f .cache/whisper-tiny/tokenizer.json ]; then
    uv run --with safetensors python tests/gateways/chats/convert_whisper.py .cache/whisper-tiny
fi
