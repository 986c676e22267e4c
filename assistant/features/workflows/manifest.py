from assistant.manifest import Feature

FEATURE = Feature(
    requires=["agents", "shell"],
    commands={"workflow": "cli"},
    methods={"workflows": "methods"},
    view=50,
)
