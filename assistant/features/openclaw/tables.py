"""What the import from OpenClaw stores."""

from assistant.store.declarations import Limited, StateKeys, Store

STORES: list[Store] = [
    StateKeys("openclaw:", bound=Limited("one for each imported conversation")),
]
