from assistant.manifest import Feature

FEATURE = Feature(requires=["cost"])
