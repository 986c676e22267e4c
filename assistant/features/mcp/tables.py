"""What MCP servers store."""

from assistant.store.declarations import Limited, Place, StateKeys, Store

STORES: list[Store] = [
    StateKeys("mcp:", bound=Limited("one for each server")),
    Place("logins", backup="with_secrets", bound=Limited("one for each server or account")),
    Place("mcp", holds="owners", bound=Limited("the servers, whose working folder it is")),
]
