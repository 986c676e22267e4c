"""What the gate and the hooks store."""

from assistant.store.declarations import Limited, Place, StateKeys, Store, Table, WithSession

STORES: list[Store] = [
    Table("changes", text=["label"], no_text=["steps"], bound=Limited("`Undo`, by age")),
    Place("undo", holds="copies", bound=Limited("`Undo`, by age")),
    StateKeys("skills-in-use:", bound=WithSession()),
    Place("transcripts", backup="never", bound=Limited("a file lasts while its hook runs")),
]
