"""What workflows store."""

from assistant.store.declarations import Store, Table, WithSession

STORES: list[Store] = [
    Table(
        "workflow_runs",
        text=["reason"],
        json_values=["inputs"],
        no_text=["id", "name", "status", "origin", "report_to", "specs"],
        bound=WithSession(),
    ),
]
