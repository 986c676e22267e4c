"""What the gateways store."""

from assistant.store.declarations import (
    Expires,
    Limited,
    Place,
    StateKeys,
    Store,
    Table,
    WithSession,
)

STORES: list[Store] = [
    Table(
        "arrivals",
        json_fields=["body"],
        no_text=["key", "address", "state"],
        bound=Expires(30, only="state = 'done'"),
        on_restore=[
            "update arrivals set state = 'done' where state = 'waiting' returning body ->> 'text'"
        ],
    ),
    StateKeys("gateways.", bound=Limited("a few for each service and each chat")),
    StateKeys("gateways.followers.", bound=WithSession()),
    StateKeys("a2a-task:", holds="json_fields", bound=Expires(30)),
    StateKeys("http:", holds="json_values", bound=Expires(30)),  # replies to slash commands
    StateKeys("http-thread:", bound=Expires(90)),
    Place("matrix", backup="with_secrets", bound=Limited("one store of keys")),
]
