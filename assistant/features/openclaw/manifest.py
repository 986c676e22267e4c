from assistant.manifest import Feature

FEATURE = Feature(
    commands={"import": "cli"},
    methods={"openclaw": "methods"},
)
