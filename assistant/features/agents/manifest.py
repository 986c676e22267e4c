from assistant.manifest import Feature

FEATURE = Feature(commands={"tasks": "cli"}, methods={"tasks": "methods"})
