from assistant.manifest import Feature

FEATURE = Feature(
    requires=["jobs"],
    commands={"import": "cli"},
    methods={"openclaw": "methods"},
)
