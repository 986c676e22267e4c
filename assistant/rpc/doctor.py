"""Checking each part that Yabby depends on."""

from typing import Protocol

from assistant import rpc
from assistant.rpc.health import Health


@rpc.group("doctor")
class DoctorApi(Protocol):
    async def check(self) -> list[Health]:
        """Try each model, account and server, which takes time."""
