from assistant.manifest import Feature

FEATURE = Feature(
    commands={"dice": "cli"}, methods={"dice": "methods"}, gateways={"folder": "folder"}
)
