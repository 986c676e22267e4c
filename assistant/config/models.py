"""Settings for models and their providers."""

from typing import Annotated, Literal

from msgspec import Meta

from assistant.config.document import Duration, Section


class ModelName(str):
    @classmethod
    def parse(cls, text: str) -> "ModelName":
        provider, _, name = text.strip().partition("/")
        if not provider or not name:
            raise ValueError(
                f"expected provider/model, such as anthropic/claude-sonnet-5-6, not {text!r}"
            )
        return cls(text.strip())


class Provider(Section):
    api_key: str | None = None  # default: the provider's usual variable
    base_url: str | None = None  # any unknown provider with one speaks OpenAI's protocol
    protocol: Literal["anthropic", "openai", "gemini", "litellm"] | None = None  # default: by name
    context_window: Annotated[int, Meta(ge=1024)] | None = None  # tokens
    max_output: Annotated[int, Meta(ge=1)] | None = None  # tokens in one reply
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None  # how hard to think
    idle_timeout: Duration | None = None  # silence before giving up; default 2m, 10m on this host
    headers: dict[str, str] = {}  # sent with every request
