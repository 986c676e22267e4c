from assistant.manifest import Feature

FEATURE = Feature(
    requires=["cost", "extensions", "workflows"],
    commands={"eval": "cli"},
    methods={"evals": "methods"},
)
