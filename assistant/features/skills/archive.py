"""Unpacking a zipped skill."""

import re
import shutil
import zipfile
import zlib
from pathlib import Path

from assistant.core.errors import UsageError

_LITTER = ("__MACOSX", ".DS_Store")


def unpack(file: Path, staging: Path, max_files: int, max_bytes: int) -> Path:
    """The new folder. A link in the archive becomes a plain file."""
    target = staging / (re.sub(r"[^\w-]+", "-", file.name.partition(".")[0]) or "skill")
    target.mkdir()
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if len(members) > max_files or sum(one.file_size for one in members) > max_bytes:
                limit = f"{max_files:,} files or {max_bytes >> 20} MB"
                raise UsageError(f"{file} is over the limit of {limit}.")
            for member in members:
                name = member.filename.replace("\\", "/")  # as PowerShell writes them
                parts = name.split("/")
                if ".." in parts or name.startswith("/"):
                    raise UsageError(f"{file} holds {name}, which leads out of its folder.")
                if name.endswith("/") or any(part in _LITTER for part in parts):
                    continue
                if member.flag_bits & 1:
                    raise UsageError(f"{file} has a password. Unpack it, and install the folder.")
                (path := target / name).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, path.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                path.chmod(0o755 if member.external_attr >> 16 & 0o100 else 0o644)
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, EOFError, OSError) as error:
        raise UsageError(f"{file} cannot be unpacked: {error}") from None
    return target
