"""What the gateways store."""

from assistant.store.declarations import (
    BackgroundSessions,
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
        bound=Expires(30, only="state = 'done'"),  # no service redelivers after that long
        on_restore=[
            "update arrivals set state = 'done' where state = 'waiting' returning body ->> 'text'"
        ],
    ),
    StateKeys(
        "gateways.",
        bound=Limited("a few for each service and each chat"),
        # Without these, a chat is read from its end, and not from where it was at the backup.
        on_restore=[
            f"delete from state where key glob 'gateways.*.{position}'"
            for position in ("cursors", "followed", "since")
        ],
    ),
    BackgroundSessions("a2a", names="a2a-*", days=30, newest=1000),
    StateKeys("gateways.followers.", bound=WithSession()),
    StateKeys("a2a-task:", holds="json_fields", bound=Expires(30), session="value ->> 'session'"),
    StateKeys("http:", holds="json_values", bound=Expires(30)),  # replies to slash commands
    StateKeys("http-thread:", bound=Expires(90)),
    # A linked device's keys change with each message, so an old copy would be of no use.
    Place("signal", backup="never", bound=Limited("one device's keys")),
    Place("signal/*/attachments/*", backup="never", bound=Expires(7)),
    Place("whatsapp", backup="never", bound=Limited("one device's keys")),
    Place("matrix", backup="with_secrets", bound=Limited("one store of keys")),
]
