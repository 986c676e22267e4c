"""What mail and calendars store."""

from assistant.store.declarations import Limited, StateKeys, Store, Table

STORES: list[Store] = [
    Table("shown", whole_row=["body"], no_text=["id"], bound=Limited("`KEEP_IDS` in store.py")),
    StateKeys(
        "mail:",
        bound=Limited("one for each job that watches mail"),
        on_restore=[
            """update state set value = json_set(value, '$.mailbox', '', '$.time', :now)
            where key glob 'mail:*'"""
        ],
    ),
]
