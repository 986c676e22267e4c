"""What running commands stores."""

from assistant.store.declarations import Expires, Place, Store

STORES: list[Store] = [Place("clones/*", holds="owners", backup="never", bound=Expires(30))]
