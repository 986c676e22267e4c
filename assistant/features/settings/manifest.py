from assistant.manifest import Feature

FEATURE = Feature(undoes={"settings": "undo"})
