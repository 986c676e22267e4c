"""Files as a model can take them: pictures shrunk, PDFs as text, text in numbered pages."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from assistant.core.errors import ToolError
from assistant.core.messages import Image

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")
MAX_SIDE = 1568  # pixels: within every provider's limit, however many pictures a request holds
MAX_IMAGE_BYTES = 1_000_000
UNREADABLE = "\N{REPLACEMENT CHARACTER}"
NOT_UTF8 = "It is not all UTF-8 text. Convert a copy with Bash, as in `iconv -f cp1252` or utf-16."


def pdf_lines(file: BinaryIO) -> Iterator[str]:
    import pypdf

    try:
        for number, page in enumerate(pypdf.PdfReader(file).pages, 1):
            yield f"--- page {number} ---"
            yield from (page.extract_text() or "(no text; it may be a scan)").splitlines()
    except pypdf.errors.PyPdfError as error:
        raise ToolError(f"The PDF cannot be read: {error}") from None


def load_image(source: Path | BinaryIO) -> Image:
    from PIL import Image as Pillow
    from PIL import ImageOps

    try:
        with Pillow.open(source) as original:
            lossless = original.format != "JPEG"
            original.thumbnail((MAX_SIDE, MAX_SIDE))
            picture = ImageOps.exif_transpose(original).convert("RGBA")
    except (OSError, ValueError, Pillow.DecompressionBombError) as error:
        raise ToolError(f"The picture cannot be read: {error}") from None
    flat = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "white"), picture).convert("RGB")
    for kind, quality in [("png", 0), ("jpeg", 85), ("jpeg", 40)][0 if lossless else 1 :]:
        flat.save(output := io.BytesIO(), kind, quality=quality)
        if output.tell() <= MAX_IMAGE_BYTES:
            break
    return Image(f"image/{kind}", base64.b64encode(output.getvalue()).decode())
