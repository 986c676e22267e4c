"""A real browser: Playwright's MCP server, held to the owner's rules about sites and addresses."""
