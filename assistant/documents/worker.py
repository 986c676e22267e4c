"""The process that parses. It takes one job after another, since starting costs more than most.

Its standard input is a socket. A job is a line there, sent with two descriptors: the file, and a
pipe for the output.

    SECONDS text            writes the file's text, as it comes
    SECONDS pages 3 4       writes those pages of a PDF as pictures
    SECONDS picture 1       writes a picture, from that part on

Pictures are written as lines of JSON: `[caption, media type, base64]`. After a job that went well
it sends `marks.DONE` and closes the pipe. After any other it exits, so that nothing a bad file has
left in a library can spoil the next.
"""

import json
import signal
import socket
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


def _do(file: BinaryIO, output: BinaryIO, seconds: str, job: str, *numbers: str) -> None:
    signal.alarm(int(seconds))  # ends it even inside a library, and even if Yabby is gone
    file.seek(0)
    for text in _output(file, job, [int(number) for number in numbers]):
        output.write(f"{text}\n".encode(errors="replace"))
        output.flush()
    signal.alarm(0)


def main() -> int:
    jobs = socket.socket(fileno=0)
    try:
        while True:
            line, descriptors, _, _ = socket.recv_fds(jobs, 4096, 2)
            if not line:  # Yabby is gone
                return 0
            with open(descriptors[0], "rb") as file, open(descriptors[1], "wb") as output:
                _do(file, output, *line.decode().split())
                jobs.sendall(marks.DONE)
    except Exception as error:  # each library has its own, and a damaged file finds others
        cause = " ".join(str(error).split())[:500] or type(error).__name__
        if not isinstance(error, ToolError):
            cause = f"It cannot be read, and may be damaged: {cause}"
        sys.stderr.buffer.write(f"\n{cause}".encode(errors="replace"))
        return marks.REFUSED


if __name__ == "__main__":
    sys.exit(main())
