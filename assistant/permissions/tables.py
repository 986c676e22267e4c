"""What the gate and the hooks store."""

from assistant.store.declarations import Limited, Place, StateKeys, Store, WithSession

STORES: list[Store] = [
    StateKeys("skills-in-use:", bound=WithSession()),
    Place("transcripts", backup="never", bound=Limited("a file lasts while its hook runs")),
]
