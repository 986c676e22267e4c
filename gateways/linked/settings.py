"""The settings of a linked device."""

import re

from msgspec.structs import force_setattr, replace

from assistant.config.forms import Title
from gateways.service import ChatSettings

_AS_TYPED = re.compile(r"(?:\+|00)?([1-9]\d{5,14})(?:@s\.whatsapp\.net|@c\.us)?")


def as_id(written: str) -> str:
    """A phone number as +DIGITS, however it was written. Any other id stays as it is."""
    number = _AS_TYPED.fullmatch(re.sub(r"\(0\)|[\s()/\u202a-\u202e-]|\.(?=\d)", "", written))
    return f"+{number[1]}" if number else written


class LinkedSettings(ChatSettings):
    owner: list[Title] = []  # the linked number; `yabby gateway add` sets it
    guests: list[Title] = []  # numbers whose messages it answers, with no memory, files or tools
    device: str = ""  # the folder of this device's keys; `yabby gateway add` sets it

    def __post_init__(self) -> None:
        force_setattr(self, "owner", [as_id(number) for number in self.owner])
        force_setattr(self, "guests", [as_id(number) for number in self.guests])
        force_setattr(self, "routes", [replace(it, chat=as_id(it.chat)) for it in self.routes])
        for number in (*self.guests, *(route.chat for route in self.routes)):
            if re.fullmatch(r"0[\d /-]+", number):
                raise ValueError(f"write {number} with + and the country's code")
        if len(self.owner) > 1:
            raise ValueError("`owner` is the linked number alone; list others under `guests`")
        if self.private_groups:
            raise ValueError("only your chat with yourself is private here; use `groups`")
        if not re.fullmatch(r"\w*", self.device):
            raise ValueError("`device` is the name that `yabby gateway add` gave it")
