"""Settings for memory."""

from msgspec import field

from assistant.config.document import FeatureConfig, Section
from assistant.config.forms import Folder


class Memory(Section):
    folders: list[Folder] = []  # more folders of notes for Recall to search, such as a vault
    embeddings: str | None = None  # search by meaning too: `local`, a folder, or provider/model
    tidy: bool = True  # each night, lift lasting facts from your messages into MEMORY.md


class MemoryConfig(FeatureConfig):
    memory: Memory = field(default_factory=Memory)
