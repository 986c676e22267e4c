from assistant.manifest import Feature

FEATURE = Feature(
    commands={"jobs": "cli", "service": "cli_service"},
    methods={"jobs": "methods"},
    view=30,
    undoes={"jobs": "changes"},
)
