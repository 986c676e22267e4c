from assistant.manifest import Feature

FEATURE = Feature(
    commands={"memory": "cli"},
    methods={"memory": "methods"},
    view=40,
    undoes={"review": "changes"},
)
