"""Extended attributes, such as tags, as GNU tar stores them. Python reaches them only on Linux."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_HEADER = "SCHILY.xattr."
_OWNERS = "user."  # the others are the system's, and belong to one machine


def as_headers(path: Path) -> dict[str, str]:
    headers = {}
    if sys.platform == "linux":
        with suppress(OSError):  # a file system without them
            for name in os.listxattr(path, follow_symlinks=False):
                if name.startswith(_OWNERS):
                    value = os.getxattr(path, name)
                    headers[_HEADER + name] = value.decode("utf-8", "surrogateescape")
    return headers


def put_back(path: Path, headers: Mapping[str, str]) -> None:
    """As far as the file system takes them."""
    if sys.platform == "linux":
        for header, value in headers.items():
            if header.startswith(_HEADER + _OWNERS):
                content = value.encode("utf-8", "surrogateescape")
                with suppress(OSError):
                    os.setxattr(path, header.removeprefix(_HEADER), content, follow_symlinks=False)
