"""What the gate and the hooks store."""

from assistant.store.declarations import Limited, Place, StateKeys, Store, WithSession

STORES: list[Store] = [
    StateKeys("skills-in-use:", bound=WithSession()),
    Place("transcripts", backup="never", bound=Limited("a file lasts while its hook runs")),
    Place("toolchain", backup="never", bound=Limited("it holds a copy of git's settings")),
    Place("packages", backup="never", bound=Limited("the owner may delete it at any time")),
]
