from assistant.manifest import Feature

FEATURE = Feature(requires=["mcp"], commands={"browser": "cli"}, methods={"browser": "methods"})
