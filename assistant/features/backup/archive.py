"""The backup's file: a gzipped tar, whose checksum covers all of it."""

import gzip
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from assistant.core.errors import UsageError
from assistant.features.backup import attributes


def names_in(path: Path) -> list[str]:
    """Reads the whole archive, and so checks it."""
    with _reading(path) as archive:
        return archive.getnames()


def unpack(path: Path, root: Path) -> None:
    with _reading(path) as archive:
        # The owner's links may go anywhere.
        archive.extraction_filter = lambda member, path: member
        archive.extractall(root, _staying_inside(archive, root))
        for member in archive:
            attributes.put_back(root / member.name, member.pax_headers)


@contextmanager
def _reading(path: Path) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(path) as archive:
            yield archive
            while archive.fileobj and archive.fileobj.read(2**20):
                pass  # the checksum is at the very end
    except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UsageError(f"{path} is damaged, or is no backup: {error}") from None


def _staying_inside(archive: tarfile.TarFile, root: Path) -> Iterator[tarfile.TarInfo]:
    """Debian 12's Python has no extraction filters, so each member is checked as it comes."""
    for member in archive:
        names = [member.name, member.linkname] if member.islnk() else [member.name]
        if member.isdev() or not all((root / n).resolve().is_relative_to(root) for n in names):
            raise tarfile.TarError(f"{member.name} would land outside the home folder")
        yield member
