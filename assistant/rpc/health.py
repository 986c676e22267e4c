"""How one part of Yabby is doing."""

from typing import NotRequired, TypedDict


class Health(TypedDict):
    kind: str  # such as "model", "gateway" or "job"
    name: str
    ok: bool
    detail: str  # for a fault, its cause and its cure
    warning: NotRequired[bool]  # it works, but the owner should look at it
