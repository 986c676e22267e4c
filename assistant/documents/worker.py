"""The process that parses. The file is its standard input.

    worker SECONDS text            writes the file's text, as it comes
    worker SECONDS pages 3 4       writes those pages of a PDF as pictures
    worker SECONDS picture 1       writes a picture, from that part on

Pictures are written as lines of JSON: `[caption, media type, base64]`.
"""

import json
import signal
import sys
from collections.abc import Iterator
from typing import BinaryIO

from assistant.core.errors import ToolError
from assistant.documents import marks


def _output(file: BinaryIO, job: str, numbers: list[int]) -> Iterator[str]:
    if job == "text":
        from assistant.documents.formats.any import text_of

        return text_of(file)
    from assistant.documents.formats import pictures

    if job == "pages":
        return map(json.dumps, pictures.of_pdf(file, numbers))
    return map(json.dumps, pictures.of_picture(file, numbers[0]))


def main(seconds: str, job: str, *numbers: str) -> int:
    signal.alarm(int(seconds))  # ends it even inside a library, and even if Yabby is gone
    try:
        with open(0, "rb") as file:
            file.seek(0)
            for text in _output(file, job, [int(number) for number in numbers]):
                sys.stdout.buffer.write(f"{text}\n".encode(errors="replace"))
                sys.stdout.flush()
    except Exception as error:  # each library has its own, and a damaged file finds others
        cause = " ".join(str(error).split())[:500] or type(error).__name__
        if not isinstance(error, ToolError):
            cause = f"It cannot be read, and may be damaged: {cause}"
        sys.stderr.buffer.write(f"\n{cause}".encode(errors="replace"))
        return marks.REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
