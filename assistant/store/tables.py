"""What the runtime itself stores."""

from assistant.store.declarations import (
    Expires,
    Limited,
    Place,
    StateKeys,
    Store,
    Table,
    WithSession,
)

_ONE_FILE = Limited("it is one small file")
_OWNER = Limited("the owner")
# A workflow reads its rows again when it is resumed, however late. They go with its session.
_IN_AN_IDLE_CHAT = """session in (select id from sessions where state = 'idle'
    and coalesce(profile ->> 'kind', 'chat') in ('chat', 'http', 'memory'))"""
_CALL_OFF = "update {} set state = '{}' where state = 'waiting' returning body ->> 'text'"

STORES: list[Store] = [
    Table(
        "sessions",
        text=["title"],
        json_fields=["profile"],
        no_text=["name", "state"],
        bound=Limited("the owner, and `BackgroundSessions`"),
        on_restore=["update sessions set updated = 0 where state = 'running'"],
    ),
    Table("ancestors", bound=WithSession()),
    Table("events", json_fields=["body"], no_text=["type"], bound=WithSession()),
    Table("drafts", text=["text"], bound=WithSession()),
    Table(
        "queue",
        json_fields=["body"],
        no_text=["key", "state"],
        bound=Expires(90, only=f"state in ('answered', 'dropped') and {_IN_AN_IDLE_CHAT}"),
        on_restore=[_CALL_OFF.format("queue", "dropped")],
    ),
    Table(
        "approvals",
        json_fields=["body", "answer"],
        no_text=["id", "state"],
        bound=Expires(
            90,
            only=f"""state != 'waiting' and {_IN_AN_IDLE_CHAT} and id not in (
                select value from approvals as open, json_each(open.body, '$.together')
                where open.state = 'waiting')""",  # a card is kept whole while any of it waits
        ),
    ),
    Table("usage", no_text=["session", "job", "model", "purpose"], bound=Expires(400)),
    Table("inbox", text=["text"], no_text=["key", "source"], bound=Expires(90)),
    Table(
        "outbox",
        text=["error"],
        json_fields=["body"],
        no_text=["key", "address", "kind", "state", "message"],
        bound=Expires(
            30,
            only="""state != 'waiting' and not exists (select 1 from approvals
                where id = outbox.body ->> 'approval' and state = 'waiting')""",
        ),
        on_restore=[_CALL_OFF.format("outbox", "failed")],
    ),
    Table(
        "processes",
        bound=Limited("a row goes when its process ends"),
        on_restore=["delete from processes"],
    ),
    Table("state", no_text=["key", "value"], bound=Limited("the `StateKeys` of each package")),
    Table("state_ages", no_text=["key"], bound=Limited("a row goes with its key")),
    StateKeys("probe", bound=Limited("one key")),
    StateKeys("background.started", holds="json_values", bound=Limited("one key")),
    StateKeys("calls.under_way", bound=Limited("one key")),
    StateKeys("pruned", bound=Limited("one key")),
    StateKeys("restored", bound=Limited("one key")),
    # The home
    Place("state.db", holds="database", bound=Limited("its tables")),
    Place("state.db-*", backup="never", bound=Limited("SQLite")),
    Place("state.db.before-*", holds="database", backup="never", bound=Expires(30)),
    Place("state.db.before-*-wal", backup="never", bound=Expires(30)),
    Place("state.db.before-*-shm", backup="never", bound=Expires(30)),
    Place("config.yaml", holds="owners", bound=_OWNER),
    Place(".env", backup="with_secrets", bound=_OWNER),
    # Copies such as an editor leaves, keys and all.
    Place("*.env*", backup="with_secrets", bound=_OWNER),
    Place("?*config.yaml*", backup="with_secrets", bound=_OWNER),
    Place("config.yaml?*", backup="with_secrets", bound=_OWNER),
    Place("grants.json", holds="owners", bound=Limited("one entry for each saved rule")),
    Place("last-workspace", bound=_ONE_FILE),
    Place("look.json", bound=_ONE_FILE),
    Place("daemon.sock", backup="never", bound=_ONE_FILE),
    Place("host.sock", backup="never", bound=_ONE_FILE),
    Place("daemon.lock", backup="never", bound=_ONE_FILE),
    Place("runtime.lock", backup="never", bound=_ONE_FILE),
    Place("new-state.db*", backup="never", bound=_ONE_FILE),  # while the database is first made
    Place("disk-was-full", backup="never", bound=_ONE_FILE),
    Place("start-failed", backup="never", bound=_ONE_FILE),
    Place("yabby.log*", holds="text", backup="never", bound=Limited("rotation")),
    Place("new-state.db*", backup="never", bound=_ONE_FILE),  # while the database is first made
    Place(
        "agents",
        holds="owners",
        bound=Limited("the owner; each is a home of its own, of the Python API"),
    ),
    Place("workspace", holds="owners", bound=_OWNER),
    # The workspace
    Place("scratch", inside="workspace", holds="text", bound=_OWNER),
    Place(".yabby", inside="workspace", holds="text", bound=WithSession()),
    Place(".yabby/sent/*", inside="workspace", holds="text", bound=Expires(30)),
    Place(".yabby/replaced", inside="workspace", holds="owners", bound=_OWNER),  # their skills
]
