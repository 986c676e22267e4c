"""What the reader stores."""

from assistant.store.declarations import Expires, Limited, Place, Store

STORES: list[Store] = [
    Place("documents", backup="never", bound=Limited("its files expire")),
    Place("documents/*", holds="cache", backup="never", bound=Expires(7)),
]
