"""Names that every provider accepts, which depend on nothing but the original names."""

import hashlib
import re
from collections.abc import Collection

MAX_NAME = 64
MAX_SERVER = 30


def prefix(server: str, servers: Collection[str]) -> str:
    plain = _plain(server)
    shared = plain != server and any(_plain(other) == plain for other in set(servers) - {server})
    if shared or not 0 < len(plain) <= MAX_SERVER:
        plain = _hashed(plain, server, MAX_SERVER).lstrip("_")
    return f"mcp__{plain}__"


def tool_name(prefix: str, tool: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_-]+", tool) and len(prefix + tool) <= MAX_NAME:
        return prefix + tool
    return prefix + _hashed(_plain(tool) or "tool", tool, MAX_NAME - len(prefix))


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9-]+", "_", name).strip("_")


def _hashed(plain: str, original: str, room: int) -> str:
    digest = hashlib.sha256(original.encode(errors="replace")).hexdigest()[:8]
    return f"{plain[: room - 9].rstrip('_')}_{digest}"
