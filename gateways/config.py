"""Settings for the gateways."""

from typing import ClassVar

from msgspec import field

from assistant.config.document import Section
from assistant.config.forms import Word
from gateways.http.config import Http

SERVICES = ("telegram", "discord", "slack", "matrix")


class Chat(Section):
    """What every chat service has. Whoever and whatever is not listed is ignored."""

    guards: ClassVar = ("enabled",)

    token: str = ""  # the bot's token
    owner: list[Word] = []  # the owner's user ids; `yabby pair` adds one
    guests: list[Word] = []  # ids of people who may chat directly, with no memory, files or tools
    groups: list[Word] = []  # ids of the groups or channels where it answers when addressed
    private_groups: list[Word] = []  # groups that only the owner reads: they count as direct chats
    stream: bool = True  # show a reply as it is written, by editing the message
    enabled: bool = True  # false keeps the settings and stays offline


class Telegram(Chat):
    base_url: str = "https://api.telegram.org"  # or a Bot API server of your own


class Discord(Chat):
    base_url: str = "https://discord.com/api/v10"  # or a proxy for it


class Slack(Chat):
    app_token: str = ""  # the app-level token (xapp-...) that Socket Mode needs
    base_url: str = "https://slack.com/api"  # or a proxy for it


class Matrix(Chat):
    homeserver: str = ""  # such as https://matrix.org


class Voice(Section):
    # PROVIDER/NAME on OpenAI's protocol, or whisper/SIZE_OR_FOLDER to transcribe on this machine;
    # default: whisper/base with the `voice` extra, else openai/gpt-transcribe if you use OpenAI
    model: str | None = None
    language: str | None = None  # such as en; default: detected


class Gateways(Section):
    telegram: Telegram | None = None
    discord: Discord | None = None
    slack: Slack | None = None
    matrix: Matrix | None = None
    http: Http | None = None
    voice: Voice = field(default_factory=Voice)  # how voice notes become text

    def chats(self) -> dict[str, Chat]:
        """The chat services that are switched on."""
        sections = {name: getattr(self, name) for name in SERVICES}
        return {name: own for name, own in sections.items() if own and own.enabled}
