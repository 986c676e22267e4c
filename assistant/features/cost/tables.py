"""What the budget stores."""

from assistant.store.declarations import Expires, Limited, StateKeys, Store, Table

STORES: list[Store] = [
    Table("spending", no_text=["job"], bound=Expires(400, time="quarter * 900")),
    StateKeys("budget.", bound=Limited("a fixed set of keys")),
]
