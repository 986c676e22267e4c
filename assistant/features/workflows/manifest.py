from assistant.manifest import Feature

FEATURE = Feature(
    commands={"workflow": "cli"},
    methods={"workflows": "methods"},
    view=50,
)
