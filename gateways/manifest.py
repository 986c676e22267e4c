from assistant.manifest import Feature

FEATURE = Feature(
    commands={"gateway": "cli", "pair": "cli_pair"},
    methods={"gateways": "methods"},
    gateways={
        "telegram": "telegram",
        "discord": "discord",
        "slack": "slack",
        "matrix": "matrix",
        "signal": "signal",
        "whatsapp": "whatsapp",
    },
)
