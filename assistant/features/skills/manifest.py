from assistant.manifest import Feature

FEATURE = Feature(
    requires=["agents"],
    commands={"skills": "cli"},
    methods={"skills": "methods"},
)
