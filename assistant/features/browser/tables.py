"""What the browser stores."""

from assistant.store.declarations import Expires, Limited, Place, Store

STORES: list[Store] = [
    Place(".yabby/browser/*", inside="workspace", holds="text", bound=Expires(30)),
    Place("logins/browser", backup="with_secrets", bound=Limited("one for each site")),
]
