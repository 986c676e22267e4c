"""Finding things: the command palette, the search, and help."""

from functools import partial
from typing import TYPE_CHECKING

from textual.binding import ActiveBinding, Binding

from assistant.rpc.sessions import SearchHit, SessionsApi
from assistant.rpc.turn import TurnApi
from assistant.tui.approval import CHOICES
from assistant.tui.dialogs import Action, NoticeDialog, Option, Picker
from assistant.tui.draw import Line, text
from assistant.tui.parts import key_name
from assistant.tui.setup import choose_model
from assistant.tui.sheet import Block

if TYPE_CHECKING:
    from assistant.tui.app import YabbyApp


def _keys(app: "YabbyApp") -> list[ActiveBinding]:
    """What can be pressed now, each once, the nearest first."""
    found: dict[str, ActiveBinding] = {}
    for active in app.screen.active_bindings.values():
        if active.binding.id:
            found.setdefault(active.binding.id, active)

    def place(active: ActiveBinding) -> tuple[int, int]:
        declared = [binding.id for binding in Binding.make_bindings(active.node.BINDINGS)]
        own = declared.index(active.binding.id) if active.binding.id in declared else len(declared)
        return -len(active.node.ancestors), own

    return sorted(found.values(), key=place)


async def palette(app: "YabbyApp") -> None:
    options: list[Option[Action]] = [
        Option(partial(app.run_action, key.action, node), key.description, key_name(key.key))
        for node, key, *_ in _keys(app)
        if not (key.id or "").startswith(("input.", "list.", "page_", "palette", "interrupt"))
    ]
    options.sort(key=lambda option: not option.label.startswith("Go to"))  # Enter alone is harmless
    options.append(Option(partial(choose_model, app), "Choose a model"))
    if not app.link.is_away:
        for command in await app.link.call(TurnApi.slash_commands):
            label = text((f"/{command['name']}", "info"), f"  {command['help']}")
            options.append(Option(partial(_type_command, app, command["name"]), label))
        for session in await app.link.call(SessionsApi.list_, limit=30):
            label = text(f"Open session {session['name']}  ", (session["title"], "muted"))
            options.append(Option(partial(app.open_session, session["name"]), label))
    if chosen := await app.ask(Picker("Do anything", options, "Type to find a command")):
        await chosen()


async def _type_command(app: "YabbyApp", name: str) -> None:
    await app.show("chat")
    app.chat.composer.insert(f"/{name} ", (0, 0))


async def search(app: "YabbyApp") -> None:
    async def hits(query: str) -> list[Option[SearchHit]]:
        return [
            Option(hit, hit["text"], f"{hit['session']} · {app.clock.show(hit['time'])}")
            for hit in await app.link.call(SessionsApi.search, query=query)
        ]

    if hit := await app.ask(Picker("Search all conversations", hits, "Words to find")):
        await app.open_session(hit["session"], hit["seq"])


class Help(NoticeDialog):
    BINDINGS = [("f1,question_mark", "cancel", "Close")]
    keys = [("↑↓", "scroll")]

    def __init__(self, app: "YabbyApp") -> None:
        super().__init__(f"Help: {app.view.title()}")
        about = " ".join(getattr(app.screen.query_one(f"#{app.view}"), "about", "").split())
        keys = [(key_name(key.key), key.description, key.id or "") for _, key, *_ in _keys(app)]
        if app.view == "chat":
            keys += [
                (app.keys.get(f"approval.{name}", key), f"Approval: {label}", f"approval.{name}")
                for name, (key, label) in CHOICES.items()
            ]
        rows = [Line(text((f"{k:<10}", "key"), f" {does}"), (id, "muted")) for k, does, id in keys]
        remap = "To change a key, put its id (on the right) under app.keys in config.yaml."
        self.sheet.blocks = [
            Block(text(about)),
            *(Block(row, gap=not number) for number, row in enumerate(rows)),
            Block(text((remap, "muted")), gap=True),
        ]
