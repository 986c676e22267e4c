"""MCP servers and their tools. Only `connection`, `requests` and `login` import the SDK."""
