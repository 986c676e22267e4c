"""Compacting before a model call when that is due, and after one that is refused as too long."""

from msgspec.structs import replace

from assistant.context.workspace import MAX_FILE_CHARS
from assistant.core.errors import ModelError, YabbyError
from assistant.core.events import DraftDiscarded, Notice
from assistant.core.messages import ModelRequest, Reply
from assistant.core.middleware import Middleware, ModelHandler
from assistant.core.turn import Turn
from assistant.features.compaction.config import CompactionConfig
from assistant.features.compaction.window import fixed_size, limit, prompt_size
from assistant.providers import loaded
from assistant.providers.endpoint import Endpoint
from assistant.providers.models import context_window, is_free
from assistant.providers.sizes import size
from assistant.runtime import omissions, outage
from assistant.runtime.prompt import start_epoch
from assistant.runtime.rejected import UNEXPLAINED
from assistant.runtime.session import Session

MAX_RETRIES = 3  # of a call that is refused as too long


class CompactRequests:
    """The sessions whose owner asked for /compact during a turn, with what to focus on."""

    def __init__(self) -> None:
        self.focus: dict[int, str] = {}


class AutoCompact(Middleware):
    def __init__(self, session: Session, requests: CompactRequests) -> None:
        self.session = session
        self.runtime = session.runtime
        self.requested = requests.focus
        self.failed = False  # then it is not tried again before the next turn
        self.warned = False
        self.limit: int | None = None
        self.server: Endpoint | None = None  # if the model runs on this machine

    async def before_agent(self, turn: Turn) -> None:
        self.server = loaded.own_server(self.runtime.settings, self.session.model)

    async def before_model(self, turn: Turn) -> None:
        session = self.session
        now = prompt_size(session)
        if self.runtime.workspace.oversized:
            self._report_oversized()
        if self.server:
            await self._measure(self.server)
        if self.server or self.limit is None:
            self.limit = limit(session)
        focus = self.requested.pop(session.id, None)
        if focus is not None:
            await self._compact(min(now, self.limit), focus)
        elif now > self.limit and not self.failed:
            await self._compact(
                self.limit, most=context_window(self.runtime.settings, session.model)
            )
        elif not self.failed and self._is_cold(now):
            await self._compact(self.runtime.settings.of(CompactionConfig).compaction.pause_tokens)

    async def wrap_model_call(self, request: ModelRequest, handler: ModelHandler) -> Reply:
        if request.purpose != "turn":
            return await handler(request)
        session = self.session
        for _ in range(MAX_RETRIES):
            try:
                reply = await handler(request)
                if self.server:
                    await self._check_for_cut(self.server, reply)
                return reply
            except ModelError as error:
                if error.kind != "too_long":
                    raise
                if self.server:
                    await loaded.measure(self.server, session.model)
                refused = fixed_size(session) + size(session.conversation.messages)
                self.limit = min(limit(session), refused // 2)
                with outage.essential():
                    shrank = await self._compact(self.limit, most=refused * 9 // 10)
                if not shrank:
                    text = f"{str(error).rstrip('.')}. {self._advice()}"
                    raise ModelError(text, "too_long") from None
                request = replace(session.request(), model=request.model)
        return await handler(request)

    async def _compact(
        self, target: int, focus: str | None = None, most: int | None = None
    ) -> bool:
        """Returns whether the prompt shrank. Past `most` tokens it would be refused or cut."""
        from assistant.features.compaction.compact import compact

        session = self.session
        shrank = False
        try:
            shrank = await compact(session, target, focus)
            if most and prompt_size(session) > most:
                shrank |= await compact(session, target, focus, everything=True)
        except YabbyError as error:
            refused = isinstance(error, ModelError) and error.kind in UNEXPLAINED
            if refused and most and prompt_size(session) > most and self._omit(error, most):
                return True
            self.failed = True
            text = "Could not summarise the conversation. Nothing was dropped, and it will be tried"
            self.session.record(Notice(f"{text} again with the next message. {error}", "warning"))
        return shrank

    def _omit(self, error: YabbyError, most: int) -> bool:
        """Leave part of the conversation out, since it is too long and its summary was refused."""
        session = self.session
        conversation = session.conversation
        received = conversation.turn.messages if conversation.turn else []
        for omission in omissions.large(conversation.messages, received):
            if fixed_size(session) + size(omission.messages) <= most:
                start_epoch(session, "rejected", omission.messages)
                text = f"The conversation is too long, and its summary was refused ({error})."
                text += f" Going on without {omission.what}."
                session.root.record(Notice(text, "warning", unresolved=True))
                return True
        return False

    def _is_cold(self, now: int) -> bool:
        """Whether a large prompt would have to be paid for in full, since its cache has expired."""
        settings = self.runtime.settings
        if now <= settings.of(CompactionConfig).compaction.pause_tokens:
            return False
        last = self.runtime.events.last_reply_or_compaction(self.session.id)
        paused = last and self.runtime.now() - last > settings.of(CompactionConfig).compaction.pause
        return bool(paused) and not is_free(settings, self.session.model)

    async def _measure(self, server: Endpoint) -> None:
        """Ask a server that cuts long prompts silently for the size of its window."""
        model = self.session.model
        url = server.base_url or ""
        if server.provider in ("ollama", "lmstudio") or ":11434/" in url or ":1234/" in url:
            await loaded.measure(server, model)
        window = context_window(self.runtime.settings, model)
        if not window or self.warned:
            return
        fixed = fixed_size(self.session)
        if fixed > window * 0.6:
            self._warn(f"The instructions alone take about {fixed:,} of {window:,} tokens.")

    async def _check_for_cut(self, server: Endpoint, reply: Reply) -> None:
        """Notice that a server read much less than it was sent."""
        session = self.session
        read = reply.usage.prompt
        sent = fixed_size(session) + size(session.conversation.messages)
        if self.warned or not 1000 < read < sent / 2:
            return
        await loaded.measure(server, session.model)
        text = f"The server read only {read:,} of about {sent:,} tokens."
        if sent > (loaded.window(server, session.model) or sent):
            session.emit(DraftDiscarded())
            raise ModelError(text, "too_long")
        self._warn(text)

    def _warn(self, what: str) -> None:
        self.warned = True
        self.session.record(Notice(f"{what} {self._advice()}", "warning"))

    def _advice(self) -> str:
        setting = f"providers.{self.session.model.partition('/')[0]}.context_window"
        if not self.server:
            return f"If the model's window is smaller than Yabby thinks, set {setting}."
        return f"{loaded.LOAD_LARGER}, and set {setting} to its real size."

    def _report_oversized(self) -> None:
        month = f"{self.runtime.local_now():%Y-%m}"
        for name in sorted(self.runtime.workspace.oversized):
            text = (
                f"{name} is over {MAX_FILE_CHARS:,} characters, so the model sees only its start "
                "and end. Move what is seldom needed into memory/, where Recall finds it."
            )
            self.runtime.notify_owner(
                text, "memory", key=f"oversized:{name}:{month}", outside=False
            )
