from assistant.manifest import Feature

FEATURE = Feature(
    commands={"gateway": "cli", "pair": "cli_pair"},
    methods={"gateways": "methods"},
)
