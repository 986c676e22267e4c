"""What the worker and the reader agree on."""

import re

GAP = "\f"  # starts a line that stands for something that could not be had as text
MAX_PICTURES = 10  # in one result
MAX_SECONDS = 120
MAX_MEMORY = 2 * 2**30
DONE = b"."  # the worker's word that a job went well
REFUSED = 3  # the worker's exit code when it has written the cause to its standard error

_SCAN = re.compile(rf"{GAP}--- page (\d+)")
_FIRST_OF_MANY = re.compile(r"--- page 1 --- \(of (\d+)\)")
_SHEET = re.compile(r"--- sheet .*, A1:[A-Z]+\d+ ---")


def scanned_page(line: str) -> int | None:
    """The number of the PDF page that a line stands for, if it must be shown as a picture."""
    found = _SCAN.match(line)
    return int(found[1]) if found else None


def page_count(text: str) -> int:
    """Of the PDF whose text starts so."""
    found = _FIRST_OF_MANY.search(text)
    return int(found[1]) if found else 1


def starts_sheet(line: str) -> bool:
    """Whether it heads a sheet. The column letters follow it, and then the rows."""
    return bool(_SHEET.fullmatch(line))
