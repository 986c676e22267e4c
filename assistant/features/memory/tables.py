"""What memory stores."""

from assistant.store.declarations import Limited, Place, StateKeys, Store, Table

STORES: list[Store] = [
    Table(
        "unreviewed",
        whole_row=["text", "replaces", "section"],
        no_text=["session", "state"],
        bound=Limited("the owner's review"),
    ),
    Table("outside_lines", bound=Limited("the lines that the model has added to notes")),
    StateKeys("memory.", bound=Limited("a fixed set of keys, and marks that the index clears")),
    # Made again from the notes and the journal. `Recall.erase` forgets in it.
    Place("index.db*", backup="never", bound=Limited("what it indexes")),
]
