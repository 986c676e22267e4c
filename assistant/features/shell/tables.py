"""What running commands stores."""

from assistant.store.declarations import Expires, Limited, Place, Store

STORES: list[Store] = [
    Place("clones", backup="never", bound=Limited("each clone expires")),
    Place("clones/*", holds="owners", backup="never", bound=Expires(30)),
]
