"""Settings for memory and compaction."""

from typing import Annotated

from msgspec import Meta

from assistant.config.document import Duration, Section
from assistant.config.forms import Folder

Tokens = Annotated[int, Meta(ge=1000)]


class Memory(Section):
    folders: list[Folder] = []  # more folders of notes for Recall to search, such as a vault
    embeddings: str | None = None  # search by meaning too: `local`, a folder, or provider/model
    tidy: bool = True  # each night, lift lasting facts from your messages into MEMORY.md


class Compaction(Section):
    max_tokens: Tokens = 150_000  # summarise past this size, however large the model's window
    pause: Duration = Duration(3600)  # after this long, the provider's cache is taken to be cold
    pause_tokens: Tokens = 40_000  # after such a pause, summarise past this size
