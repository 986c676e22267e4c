from assistant.manifest import Feature

FEATURE = Feature(
    commands={"mcp": "cli"},
    methods={"mcp": "methods"},
    switched_on_by=["mcp_servers"],
)
