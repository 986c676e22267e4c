from assistant.manifest import Feature

FEATURE = Feature(
    commands={"cost": "cli"},
    methods={"cost": "methods"},
    view=80,
)
