"""Settings for compaction."""

from typing import Annotated

from msgspec import Meta, field

from assistant.config.document import Duration, FeatureConfig, Section

Tokens = Annotated[int, Meta(ge=1000)]


class Compaction(Section):
    max_tokens: Tokens = 150_000  # summarise past this size, however large the model's window
    pause: Duration = Duration(3600)  # after this long, the provider's cache is taken to be cold
    pause_tokens: Tokens = 40_000  # after such a pause, summarise past this size


class CompactionConfig(FeatureConfig):
    compaction: Compaction = field(default_factory=Compaction)
