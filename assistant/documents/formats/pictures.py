"""Pictures at a size that every model takes, in several parts where one would be illegible."""

import base64
import io
import math
from collections.abc import Iterator
from itertools import product
from typing import BinaryIO

from PIL import Image, ImageOps, UnidentifiedImageError

from assistant.core.errors import ToolError
from assistant.documents.marks import MAX_PICTURES

MAX_SIDE = 1568  # pixels: within every provider's limit, however many pictures a request holds
MAX_BYTES = 1_000_000
MAX_PIXELS = 300_000_000
OVERLAP = 60  # pixels that neighbouring parts share, so that no line of text is lost in the cut

Part = tuple[str, str, str]  # a caption, a media type and base64; or only a caption
Box = tuple[int, int, int, int]


def of_pdf(file: BinaryIO, numbers: list[int]) -> Iterator[Part]:
    from assistant.documents.formats import pdf

    document = pdf.load(file)
    for number in numbers:
        if not 1 <= number <= len(document):
            raise ToolError(f"It has no page {number}: the last is {len(document)}.")
        page = document[number - 1]
        short, long = sorted(page.get_size())
        is_strip = long > 2.5 * short  # such as a till receipt
        scale = min(800 / short, 4 * MAX_SIDE / long) if is_strip else MAX_SIDE / long
        picture = page.render(scale=scale).to_pil()
        for box in _strips(picture) if is_strip else [None]:
            yield _part(f"Page {number}.", picture.crop(box), lossless=False)
        page.close()


def of_picture(file: BinaryIO, first: int) -> Iterator[Part]:
    original = _open(file)
    width, height = original.size
    lossless = original.format not in ("JPEG", "MPO", "HEIF", "AVIF")
    if original.format == "TIFF" and (count := getattr(original, "n_frames", 1)) > 1:  # a fax
        for number in _numbers(first, count):
            original.seek(number - 1)
            yield _part(f"Page {number} of {count}.", original.copy(), lossless)
        yield from _more(first, count)
        return
    short, long = sorted(original.size)
    is_strip = long > MAX_SIDE and long > 2.5 * short
    if not is_strip:  # a JPEG can be decoded at a fraction of its size, in a fraction of the time
        scale = min(1, (1 if first == 1 else 3) * MAX_SIDE / long)
        original.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
    ImageOps.exif_transpose(original, in_place=True)
    size = f"{width} × {height} pixels"
    if is_strip:
        boxes = _strips(original)
        yield f"A long picture of {size}, in {len(boxes)} parts that overlap a little.", "", ""
        yield from (
            _part("", original.crop(boxes[number - 1]), lossless)
            for number in _numbers(first, len(boxes))
        )
        yield from _more(first, len(boxes))
    elif long <= 1.5 * MAX_SIDE:
        yield _part("The picture.", original, lossless)
    elif first == 1:
        caption = f"The picture, shrunk from {size}. For small print, Read it with offset=2."
        yield _part(caption, original, lossless)
    else:
        across = 2 if long <= 3 * MAX_SIDE else 3
        yield f"The picture in {across} × {across} closer parts, row by row.", "", ""
        rows, columns = _spans(original.height, across), _spans(original.width, across)
        for (top, bottom), (left, right) in product(rows, columns):
            yield _part("", original.crop((left, top, right, bottom)), lossless)


def _open(file: BinaryIO) -> Image.Image:
    if file.read(8).endswith(b"ftyp"):
        import pi_heif

        pi_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None  # its limit is below a phone's 200 megapixels
    try:
        picture = Image.open(file)
    except UnidentifiedImageError:
        raise ToolError("It is a damaged picture, which cannot be read.") from None
    if picture.width * picture.height > MAX_PIXELS:
        raise ToolError(f"It is a picture of over {MAX_PIXELS // 10**6} megapixels, the limit.")
    return picture


def _numbers(first: int, count: int) -> range:
    if first > count:
        raise ToolError(f"The picture has only {count} parts.")
    return range(first, min(first + MAX_PICTURES, count + 1))


def _more(first: int, count: int) -> Iterator[Part]:
    if first + MAX_PICTURES <= count:
        yield f"[There is more: go on with offset={first + MAX_PICTURES}.]", "", ""


def _spans(length: int, count: int) -> list[tuple[int, int]]:
    """Equal stretches that cover a length, and overlap."""
    step = (length - OVERLAP) / count
    return [(round(at * step), round((at + 1) * step) + OVERLAP) for at in range(count)]


def _strips(picture: Image.Image) -> list[Box]:
    short, long = sorted(picture.size)
    spans = _spans(long, math.ceil((long - OVERLAP) / (max(short, MAX_SIDE) - OVERLAP)))
    if picture.height > picture.width:
        return [(0, start, short, end) for start, end in spans]
    return [(start, 0, end, short) for start, end in spans]


def _part(caption: str, picture: Image.Image, lossless: bool) -> Part:
    if picture.mode.startswith("I;16"):  # converting would clip it to white
        picture = picture.convert("I").point(lambda value: value / 256)
    if picture.mode not in ("RGB", "L") or picture.has_transparency_data:
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    for kind, quality in [("png", 0), ("jpeg", 85), ("jpeg", 40)][0 if lossless else 1 :]:
        flat.save(output := io.BytesIO(), kind, quality=quality)
        if output.tell() <= MAX_BYTES:
            break
    return caption, f"image/{kind}", base64.b64encode(output.getvalue()).decode()
