from assistant.manifest import Feature

FEATURE = Feature(
    requires=["accounts", "cost"],
    commands={"jobs": "cli", "service": "cli_service"},
    methods={"jobs": "methods"},
    view=30,
    undoes={"jobs": "undo"},
)
