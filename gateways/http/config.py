"""Settings for the HTTP gateway."""

from typing import Annotated

from msgspec import Meta

from assistant.config.document import Section
from assistant.config.hosts import THIS_MACHINE

MIN_PUBLIC_TOKEN = 16  # characters


class Http(Section):
    host: str = "127.0.0.1"  # the address to listen on
    port: Annotated[int, Meta(ge=1, le=65535)] = 8765
    token: str = ""  # required; whoever has it speaks as the owner
    hook_token: str | None = None  # opens only /hooks
    guest_token: str | None = None  # opens only /a2a

    def __post_init__(self) -> None:
        tokens = list(filter(None, [self.token, self.hook_token, self.guest_token]))
        if not self.token.strip():
            raise ValueError("`token` is missing; set it to a long random text")
        if len(set(tokens)) < len(tokens):
            raise ValueError("`token`, `hook_token` and `guest_token` must differ")
        local = self.host in THIS_MACHINE
        if not local and min(map(len, tokens)) < MIN_PUBLIC_TOKEN:
            raise ValueError(f"beyond loopback, a token has {MIN_PUBLIC_TOKEN} characters or more")
