"""What the record of changes stores."""

from assistant.store.declarations import Limited, Place, Store, Table, WithSession

_EXPIRY = Limited("expiry.py, by age and size")

STORES: list[Store] = [
    Table("changes", text=["label"], no_text=["steps", "kind", "busy"], bound=_EXPIRY),
    Place("undo", holds="copies", bound=_EXPIRY),
    Table("seen_files", no_text=["path_digest", "version"], bound=WithSession()),
]
