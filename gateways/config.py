"""Settings for the gateways. Each chat service adds a section of its own: see `service.py`."""

from typing import ClassVar

from msgspec import defstruct, field

from assistant.config.document import FeatureConfig, Section
from assistant.config.settings import Settings
from assistant.manifest import Feature
from gateways.http.config import Http
from gateways.service import ChatService, ChatSettings, chat_services


class Voice(Section):
    # PROVIDER/NAME on OpenAI's protocol, or whisper/SIZE_OR_FOLDER to transcribe on this machine;
    # default: whisper/base with the `voice` extra, else openai/gpt-transcribe if you use OpenAI
    model: str | None = None
    language: str | None = None  # such as en; default: detected
    # piper/VOICE to speak on this machine, or PROVIDER/NAME on OpenAI's protocol;
    # default: piper/en_US-ljspeech-medium with the `speech` extra, unless `language` is another
    speaker: str | None = None
    speaker_voice: str = "alloy"  # which of a provider's voices
    answer_aloud: bool = True  # a voice note of yours is answered with one, beside the text


class Gateways(Section):
    services: ClassVar[dict[str, ChatService]] = {}  # all that are declared, set up or not

    http: Http | None = None
    voice: Voice = field(default_factory=Voice)  # hearing and speaking

    def section_of(self, name: str) -> ChatSettings | None:
        """A chat service's settings, if it is set up. It may be switched off."""
        return getattr(self, name) if name in self.services else None

    def chats(self) -> dict[str, ChatSettings]:
        """The chat services that are switched on."""
        sections = {name: self.section_of(name) for name in self.services}
        return {name: section for name, section in sections.items() if section and section.enabled}


class GatewaysConfig(FeatureConfig):
    gateways: Gateways = field(default_factory=Gateways)

    @classmethod
    def extended_by(cls, features: tuple[Feature, ...]) -> type[FeatureConfig]:
        services = chat_services(features)
        sections = [(name, service.settings | None, None) for name, service in services.items()]
        whole = defstruct("Gateways", sections, bases=(Gateways,), namespace={"services": services})
        key = ("gateways", whole, field(default_factory=whole))
        return defstruct(cls.__name__, [key], bases=(cls,))  # type: ignore[return-value]


def gateways_of(settings: Settings) -> Gateways:
    return settings.of(GatewaysConfig).gateways
