"""Pictures in the conversation. This is loaded with the first one, and asks the terminal nothing.

kitty and Ghostty draw a picture wherever its placeholder characters stand, so it scrolls like
text: https://sw.kovidgoyal.net/kitty/graphics-protocol/#unicode-placeholders
Other terminals with enough colours get a preview in half blocks, two pixels to a cell.
"""

import base64
import io
import mimetypes
import os
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import PIL.Image
from rich.color import Color
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.style import Style
from textual._context import active_app

from assistant.core.errors import YabbyError
from assistant.core.messages import Image

MAX_COLUMNS = 72
_PLACEHOLDER = "\U0010eeee"
# The protocol's marks for the first rows, which are as many as a picture gets.
_ROW_MARKS = (
    "\u0305\u030d\u030e\u0310\u0312\u033d\u033e\u033f\u0346\u034a"
    "\u034b\u034c\u0350\u0351\u0352\u0357\u035b\u0363\u0364\u0365"
)
_CHUNK = 4096  # the most that one command may carry
_FORMATS = ["PNG", "JPEG", "GIF", "WEBP"]


class Picture:
    """A Rich renderable."""

    def __init__(self, image: Image) -> None:
        self.image = image

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if console.color_system not in ("truecolor", "256") or "NO_COLOR" in os.environ:
            return
        try:
            pixels = _on_white(self.image)
        except (OSError, ValueError, PIL.Image.DecompressionBombError):
            return  # the line below it still offers to open it
        columns, rows = _cells(pixels.size, min(options.max_width, MAX_COLUMNS))
        sharp = _draws_pictures() and console.color_system == "truecolor"
        for line in (_placeholders if sharp else _half_blocks)(pixels, columns, rows):
            yield from line
            yield Segment.line()


def _draws_pictures() -> bool:
    """tmux and screen would keep the commands from the terminal, and they change TERM."""
    term = os.environ.get("TERM")
    # A kitty that is too old for placeholders, such as Debian 12's, has no `kitten` either.
    return term == "xterm-ghostty" or (term == "xterm-kitty" and bool(shutil.which("kitten")))


def _on_white(image: Image) -> PIL.Image.Image:
    """A chart's black lines on nothing would vanish in a dark terminal."""
    pixels = PIL.Image.open(io.BytesIO(base64.b64decode(image.data)), formats=_FORMATS)
    paper = PIL.Image.new("RGBA", pixels.size, "white")
    return PIL.Image.alpha_composite(paper, pixels.convert("RGBA")).convert("RGB")


def _cells(size: tuple[int, int], most_columns: int) -> tuple[int, int]:
    """Its columns and rows. A cell is about twice as high as it is wide."""
    width, height = size
    scale = min(most_columns / width, 2 * len(_ROW_MARKS) / height, 1)
    return max(1, round(width * scale)), max(1, round(height * scale / 2))


def _half_blocks(pixels: PIL.Image.Image, columns: int, rows: int) -> list[list[Segment]]:
    data = pixels.resize((columns, 2 * rows), PIL.Image.Resampling.BOX).tobytes()
    colours = [Color.from_rgb(*data[at : at + 3]) for at in range(0, len(data), 3)]

    def cell(at: int) -> Segment:
        return Segment("▀", Style(color=colours[at], bgcolor=colours[at + columns]))

    return [[cell(2 * row * columns + column) for column in range(columns)] for row in range(rows)]


def _placeholders(pixels: PIL.Image.Image, columns: int, rows: int) -> list[list[Segment]]:
    """Send the picture to the terminal. The placeholders name it by their colour."""
    pixels.save(png := io.BytesIO(), "PNG", compress_level=1)
    number = zlib.crc32(png.getvalue(), columns) % 0xFFFFFF + 1
    data = base64.b64encode(png.getvalue()).decode()
    commands = []
    for at in range(0, len(data), _CHUNK):
        keys = f"a=T,U=1,f=100,i={number},c={columns},r={rows}," if at == 0 else ""
        more = int(at + _CHUNK < len(data))
        commands.append(f"\x1b_G{keys}q=2,m={more};{data[at : at + _CHUNK]}\x1b\\")
    if driver := active_app.get()._driver:
        driver.write("".join(commands))
    style = Style(color=f"#{number:06x}")
    rest = _PLACEHOLDER * (columns - 1)  # each takes its place from the one before it
    return [
        [Segment(_PLACEHOLDER + mark + _ROW_MARKS[0] + rest, style)] for mark in _ROW_MARKS[:rows]
    ]


def open_in_viewer(image: Image) -> None:
    """In the system's viewer. Raises YabbyError, saying where the file is, if there is none."""
    # Never a suffix that would make the system run it.
    is_known = image.media_type.removeprefix("image/").upper() in _FORMATS
    suffix = mimetypes.guess_extension(image.media_type) if is_known else None
    file = Path(tempfile.mkdtemp(prefix="yabby-"), "picture" + (suffix or ".png"))
    file.write_bytes(base64.b64decode(image.data))
    has_screen = sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
    viewer = shutil.which("open" if sys.platform == "darwin" else "xdg-open")
    if not (viewer and has_screen):
        raise YabbyError(f"There is no viewer here. The picture is saved as {file}")
    nowhere = subprocess.DEVNULL
    subprocess.Popen(
        [viewer, file], stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True
    )
