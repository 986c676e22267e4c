from assistant.manifest import Feature

FEATURE = Feature(
    requires=("cost",),  # a provider's embeddings count against the caps
    commands={"memory": "cli"},
    methods={"memory": "methods"},
    view=40,
    undoes={"review": "changes"},
)
