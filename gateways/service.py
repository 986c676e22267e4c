"""How a chat service is declared. This loads with the settings, so it imports little.

A manifest names the module that holds the declaration, as in `gateways={"zulip": "zulip"}`:

    SERVICE = ChatService(settings=ZulipSettings, adapter="my_package.zulip_adapter:Zulip")

`gateways.zulip` in config.yaml, `yabby gateway add zulip`, pairing and cards follow from that.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import ClassVar

from msgspec import Struct

from assistant.config.document import Section
from assistant.config.forms import Word
from assistant.config.models import ModelName
from assistant.core.errors import ConfigError
from assistant.manifest import Feature

# Other keys under `gateways`, and addresses that mean something else.
_RESERVED_NAMES = ("http", "voice", "chats", "services", "owner", "inbox")


class Route(Section):
    """Which conversation a chat or topic belongs to."""

    strict: ClassVar = True  # a misspelt `agent` would lift the persona's limits

    chat: Word  # the id of a chat, group or channel; for a direct chat, the person's will do
    topic: Word | None = None  # the id of a topic or thread in it; default: all without a route
    session: str | None = None  # the conversation's name; default: SERVICE-CHAT-TOPIC
    agent: str | None = None  # its persona: the name of a file in the workspace's agents/
    model: ModelName | None = None  # default: the persona's, or else the usual one

    def __post_init__(self) -> None:
        if self.session == "main" and (self.agent or self.model):
            raise ValueError("other chats share `main`, so a route cannot set its agent or model")

    @property
    def place(self) -> tuple[str, str]:
        return self.chat, self.topic or ""


class ChatSettings(Section):
    """What every chat service has. Whoever and whatever is not listed is ignored."""

    guards: ClassVar = ("enabled", "routes")

    token: str = ""  # the bot's token
    owner: list[Word] = []  # the owner's user ids; `yabby pair` adds one
    guests: list[Word] = []  # ids of people who may chat directly, with no memory, files or tools
    groups: list[Word] = []  # ids of the groups or channels where it answers when addressed
    private_groups: list[Word] = []  # groups that only the owner reads: they count as direct chats
    routes: list[Route] = []  # chats and topics with a conversation of their own; /route adds one
    stream: bool = True  # show a reply as it is written, by editing the message
    enabled: bool = True  # false keeps the settings and stays offline


class SetupQuestion(Struct):
    """Something that `yabby gateway add` asks for."""

    key: str  # the setting that it fills, or something that `Adapter.log_in` needs
    label: str
    secret: bool = True  # hidden while it is typed, and saved in .env
    is_url: bool = False  # if so, https:// may be left out


class ChatService(Struct, kw_only=True):
    adapter: str  # MODULE:CLASS, imported only when the service connects
    settings: type[ChatSettings] = ChatSettings  # every key needs a default
    steps: Sequence[str] = ()  # what the owner must do before answering the questions
    questions: Sequence[SetupQuestion] = (SetupQuestion("token", "Bot token"),)
    needs_token: bool = True
    is_linked: bool = False  # a device on the owner's own number, set up by a QR code: see linked/
    extra: str = ""  # the extra of Yabby's own package that installs the adapter's library
    pairing_link: str = ""  # an address that sends `{code}` to `{bot}`, if there is one


@cache
def chat_services(features: tuple[Feature, ...]) -> dict[str, ChatService]:
    """Those that these features declare, by name."""
    services: dict[str, ChatService] = {}
    for feature in features:
        for name, module in feature.gateways.items():
            problem = f"{feature.package} cannot name a chat gateway `{name}`"
            if name in services or name in _RESERVED_NAMES:
                raise ConfigError(f"{problem}: that name is taken.")
            if not re.fullmatch("[a-z][a-z0-9]*", name):
                raise ConfigError(f"{problem}: use lower-case letters and digits.")
            services[name] = feature.load(module).SERVICE
    return services
