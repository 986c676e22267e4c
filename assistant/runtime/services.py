"""The objects of which a runtime has one each, such as a feature's store."""

from typing import Any, TypeVar, get_type_hints

T = TypeVar("T")


class Services:
    """Makes each on first use, and gives its constructor the services that its annotations name.

    So `class History: def __init__(self, db: Database, now: Now)` says what it depends on, and a
    test can also make one by hand.
    """

    def __init__(self, given: dict[type, Any]) -> None:
        self._made = given
        self._names = {kind.__name__: kind for kind in given}

    def get(self, kind: type[T]) -> T:
        if kind not in self._made:
            needs = get_type_hints(kind.__init__, localns=self._names)
            needs.pop("return", None)
            self._made[kind] = kind(**{name: self.get(need) for name, need in needs.items()})
        service: T = self._made[kind]
        return service
