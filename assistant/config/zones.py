"""The owner's time zone, when config.yaml names none."""

import io
import os
import struct
from contextlib import suppress
from zoneinfo import ZoneInfo

from assistant.config.schema import Zone
from assistant.core.errors import ConfigError

_FIX = "or set `timezone` in config.yaml"


def system_zone(variable: str | None) -> ZoneInfo:
    """From the value of TZ, or else from the system's settings."""
    if not variable:
        from tzlocal import get_localzone

        try:
            return get_localzone()
        except (LookupError, ValueError, OSError) as error:
            fix = f"Correct the system's, {_FIX}."
            raise ConfigError(f"The time zone is unclear ({error}). {fix}") from None
    text = variable.strip().strip("\"'").removeprefix(":")
    for read in (_from_name, _from_file, _from_rule):
        with suppress(LookupError, ValueError, OSError, struct.error):
            return read(text)
    raise ConfigError(f"TZ={variable} is no time zone. Use one like Europe/Berlin, {_FIX}.")


def name_of(zone: ZoneInfo) -> str | None:
    """None for a zone that config.yaml could not name, such as one made from a rule."""
    try:
        return str(Zone.parse(str(zone)))
    except ValueError:
        return None


def _from_name(text: str) -> ZoneInfo:
    try:
        return ZoneInfo(text)
    except LookupError:
        return ZoneInfo(Zone.parse(text))  # in another letter case


def _from_file(path: str) -> ZoneInfo:
    """Such as /etc/localtime, which is usually a link into the zoneinfo folder."""
    if not os.path.isabs(path):
        raise ValueError(path)
    name = os.path.realpath(path).rpartition("/zoneinfo/")[2]
    with open(path, "rb") as file:
        return ZoneInfo.from_file(file, key=name)


def _from_rule(rule: str) -> ZoneInfo:
    """A POSIX rule, such as CST-8. Python reads one only as the last line of a zone file."""
    if not any(character.isdigit() for character in rule):
        raise ValueError(rule)  # it has no offset, and would silently mean UTC
    # RFC 8536: a header and a table with no transitions, once for each version of the format.
    empty = struct.pack(">4sc15x6llBB4s", b"TZif", b"2", 0, 0, 0, 0, 1, 4, 0, 0, 0, b"UTC")
    return ZoneInfo.from_file(io.BytesIO(empty * 2 + f"\n{rule}\n".encode()), key=rule)
