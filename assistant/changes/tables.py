"""What the record of changes stores."""

from assistant.store.declarations import Expires, Limited, Place, Store, Table, WithSession

_EXPIRY = Limited("expiry.py, by age and size")

STORES: list[Store] = [
    Table("changes", text=["label"], no_text=["steps", "kind", "busy"], bound=_EXPIRY),
    Place("undo", holds="copies", bound=_EXPIRY),
    Place("layers", backup="never", bound=Limited("each layer expires")),
    Place("layers/*", holds="owners", backup="never", bound=Expires(30)),
    Table("seen_files", no_text=["path_digest", "version"], bound=WithSession()),
]
