"""How one part of Yabby is doing."""

from typing import TypedDict


class Health(TypedDict):
    kind: str  # such as "model", "gateway" or "job"
    name: str
    ok: bool
    detail: str  # for a fault, its cause and its cure
