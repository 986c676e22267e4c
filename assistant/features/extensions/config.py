"""Settings for the owner's own tools and middleware."""

from msgspec import field

from assistant.config.document import FeatureConfig, Section
from assistant.config.forms import Title


class Extensions(Section):
    strict = True

    tools: list[Title] = []  # functions, as FILE.py:NAME or MODULE:NAME; they ask unless allowed
    middleware: list[Title] = []  # Middleware classes or objects, named the same way

    def adds_tools(self) -> bool:
        return bool(self.tools)


class ExtensionsConfig(FeatureConfig):
    extensions: Extensions = field(default_factory=Extensions)
