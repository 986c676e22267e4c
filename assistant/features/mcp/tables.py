"""What MCP servers store."""

from assistant.store.declarations import Expires, Limited, Place, StateKeys, Store

STORES: list[Store] = [
    StateKeys("mcp:", bound=Limited("one for each server")),
    Place("logins", backup="with_secrets", bound=Limited("one for each server or account")),
    Place(".yabby/browser/*", inside="workspace", holds="text", bound=Expires(30)),
    Place("mcp", holds="owners", bound=Limited("the servers, whose working folder it is")),
]
