from assistant.manifest import Feature

FEATURE = Feature(
    commands={"skills": "cli"},
    methods={"skills": "methods"},
)
