"""What only the terminal app needs."""

from urllib.parse import urlsplit

from msgspec.structs import replace

from assistant.builtin.methods import mentions
from assistant.builtin.methods.sessions import SessionsMethods
from assistant.builtin.methods.turn import TurnMethods
from assistant.core import events as e
from assistant.core.errors import ConfigError
from assistant.providers.endpoint import endpoint_for
from assistant.rpc.app import (
    AppApi,
    AppSettings,
    AppStatus,
    DelegatedCall,
    Entered,
    HistoryPage,
    ModelInUse,
    ModelRole,
    ThemeName,
)
from assistant.rpc.turn import Sent
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.runtime.sessions import Sessions
from assistant.store.drafts import Drafts
from assistant.store.events import Events
from assistant.store.inbox import Inbox
from assistant.store.sessions import SessionStore

MAX_RECALLED = 200  # messages that the input box can go back to
MAX_RESULT_CHARS = 2000  # of a subagent's call


class AppMethods(AppApi):
    def __init__(
        self,
        runtime: Runtime,
        sessions: Sessions,
        session_store: SessionStore,
        events: Events,
        drafts: Drafts,
        inbox: Inbox,
        session_methods: SessionsMethods,
        turn_methods: TurnMethods,
    ) -> None:
        self.runtime = runtime
        self.sessions = sessions
        self.session_store = session_store
        self.events = events
        self.drafts = drafts
        self.inbox = inbox
        self.session_methods = session_methods
        self.turn_methods = turn_methods

    async def settings(self) -> AppSettings:
        app = self.runtime.config.app
        return AppSettings(
            theme=app.theme,
            colors={str(role): color for role, color in app.colors.items()},
            keys=app.keys,
            notify=app.notify,
            model=self.runtime.default_model,
            first_run=self._is_first_run(),
            now=self.runtime.now(),
            timezone=self.runtime.settings.zone_name,
        )

    def _is_first_run(self) -> bool:
        if self.runtime.config.timezone or self.runtime.config.model:
            return False
        main = self.sessions.find("main")
        return not (main and main.conversation.epoch)

    async def set_theme(self, theme: ThemeName) -> None:
        from assistant.config.edit import set_config  # it loads a second YAML library

        set_config(self.runtime.home, "app.theme", theme)

    async def history(self, session: str, limit: int, before: int | None = None) -> HistoryPage:
        target = self.sessions.get(session)
        entries = self.events.for_transcript(target.id, limit, before)
        return HistoryPage(entries=entries, streaming="".join(target.draft))

    async def delegated(self, session: str, calls: list[str]) -> dict[str, list[DelegatedCall]]:
        children = self.session_store.started_by(session, calls)
        return {call: await self._calls(self.sessions.get(name)) for call, name in children.items()}

    async def _calls(self, session: Session) -> list[DelegatedCall]:
        calls: dict[str, DelegatedCall] = {}
        for _, event in self.runtime.journal.events(session.id):
            match event:
                case e.ApprovalRequested(e.Approval(call=call, kind="call")):
                    calls[call.id] = DelegatedCall(call=call, outcome="awaiting")
                case e.ToolStarted(call):
                    calls[call.id] = DelegatedCall(call=call, outcome="running")
                case e.ToolFinished(call, result, outcome):
                    brief = replace(result, text=result.text[:MAX_RESULT_CHARS], images=[])
                    calls[call.id] = DelegatedCall(call=call, outcome=outcome, result=brief)
        for id, inner in (await self.delegated(session.name, list(calls))).items():
            calls[id]["steps"] = inner
        return list(calls.values())

    async def enter(self, session: str) -> Entered:
        id = self.sessions.open(session).id
        sent = self.events.owner_texts(id, MAX_RECALLED)
        return Entered(id=id, draft=self.drafts.get(id), sent=sent[::-1])

    async def name_of(self, id: int) -> str | None:
        return self.session_store.name_of(id)

    async def status(self, id: int) -> AppStatus | None:
        name = self.session_store.name_of(id)
        if name is None:
            return None
        data = self.sessions.get(name).stored_profile.data
        return {
            **await self.session_methods.status(name),
            "assistant_name": self.runtime.workspace.assistant_name(),
            "agent": data["agent"] if "handoff" in data else None,
            "unseen": any(not item["seen"] for item in self.inbox.newest(1)),
        }

    async def keep_draft(self, session: str, text: str) -> None:
        if target := self.sessions.find(session):
            self.drafts.put(target.id, self.runtime.secrets.mask(text))

    async def send(self, session: str, text: str, key: str, cwd: str, steers: bool = True) -> Sent:
        files = await self.mentioned(text, cwd)
        return await self.turn_methods.send(
            session, text, key, files, steers=steers, source="app", cwd=cwd
        )

    async def mentioned(self, text: str, cwd: str) -> list[str]:
        return mentions.mentioned_files(text, self.runtime.workspace.root, cwd)

    async def complete_path(self, text: str, cwd: str) -> list[str]:
        return mentions.completions(text, self.runtime.workspace.root, cwd)

    async def models(self) -> list[ModelInUse]:
        config = self.runtime.config
        roles: list[tuple[str | None, ModelRole]] = [
            (self.runtime.default_model, "main"),
            (config.background_model, "background"),
        ]
        roles += [(name, "fallback") for name in config.fallback_models]
        return [self._model(name, role) for name, role in roles if name]

    def _model(self, name: str, role: ModelRole) -> ModelInUse:
        try:
            url = endpoint_for(self.runtime.settings, name).base_url
        except ConfigError as error:
            return ModelInUse(name=name, role=role, server=None, fault=str(error))
        return ModelInUse(name=name, role=role, server=urlsplit(url or "").hostname, fault=None)
