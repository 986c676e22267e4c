from assistant.manifest import Feature

FEATURE = Feature(
    commands={"eval": "cli"},
    methods={"evals": "methods"},
)
