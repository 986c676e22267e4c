from assistant.manifest import Feature

FEATURE = Feature(
    commands={"connect": "cli"},
    methods={"accounts": "methods"},
    undoes={"mail": "filing", "calendar": "event_changes"},
)
