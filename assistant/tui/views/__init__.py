"""The workspace views. Each is loaded when it is first shown."""

from importlib import import_module

from textual.message import Message
from textual.widget import Widget

from assistant.manifest import shipped

# The places of the built-in views among the tabs. A feature's manifest gives the place of its own.
_PLACES = {"today": 10, "sessions": 20, "permissions": 60, "connections": 70}
_PLACES |= {feature.name: feature.view for feature in shipped() if feature.view}
VIEWS = tuple(sorted(_PLACES, key=_PLACES.__getitem__))


class Stale(Message, bubble=False):
    """Something has happened: a `Changed` topic, an event's type, or "shown"."""

    def __init__(self, topic: str, row: object = None) -> None:
        super().__init__()
        self.topic = topic
        self.row = row


def kind(name: str) -> type[Widget]:
    """The view's class, which is called after it: `Jobs` for "jobs"."""
    of_features = {feature.name: f"{feature.package}.view" for feature in shipped() if feature.view}
    module = import_module(of_features.get(name, f"{__name__}.{name}"))
    view: type[Widget] = getattr(module, name.title())
    return view
