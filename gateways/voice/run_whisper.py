"""`python -m gateways.voice.run_whisper MODEL FILE LANGUAGE` prints the words spoken in a file."""

import os
import sys

if __name__ == "__main__":
    from faster_whisper import WhisperModel

    name, file, language = sys.argv[1:]
    model = WhisperModel(os.path.expanduser(name), device="cpu", compute_type="int8")
    segments, _ = model.transcribe(file, language=language or None, vad_filter=True)
    sys.stdout.buffer.write("".join(segment.text for segment in segments).encode())
