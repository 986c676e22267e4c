"""How large a prompt is, and when it must be compacted."""

from msgspec.structs import replace

from assistant.context.workspace import MAX_FILE_CHARS
from assistant.core.errors import ModelError, YabbyError
from assistant.core.events import DraftDiscarded, Notice
from assistant.core.messages import ModelRequest, Reply
from assistant.core.middleware import Middleware, ModelHandler
from assistant.core.turn import Turn
from assistant.features.compaction.config import CompactionConfig
from assistant.providers import loaded
from assistant.providers.endpoint import Endpoint
from assistant.providers.models import context_window, is_free
from assistant.providers.sizes import size, tokens
from assistant.runtime import omissions, outage
from assistant.runtime.prompt import start_epoch
from assistant.runtime.rejected import UNEXPLAINED
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

FULL = 0.75  # of a window; the rest is for the reply and for a wrong estimate
MAX_SQUEEZES = 3


def fixed_size(session: Session) -> int:
    """Of the system prompt and the tools, which no summary can shrink."""
    epoch = session.conversation.epoch
    return tokens([epoch.parts, epoch.tools]) if epoch else 0


def prompt_size(session: Session) -> int:
    """The provider's last count where there is one, and an estimate for what came after."""
    messages, usage = session.conversation.messages, session.conversation.last_usage
    # Some servers count only what they had not cached, or give the same few tokens every time.
    if usage.prompt <= (fixed := fixed_size(session)) // 2 or not messages:
        return fixed + size(messages)
    return usage.prompt + usage.output + size(messages[-1:] if messages[-1].role == "user" else [])


def limit(session: Session) -> int:
    """The size past which a prompt is compacted."""
    settings = session.runtime.settings
    most: int = (
        session.profile.data.get("compact_at")
        or settings.of(CompactionConfig).compaction.max_tokens
    )
    window = context_window(settings, session.model)
    return min(most, int(window * FULL)) if window else most


class Requested:
    """The sessions whose owner asked for /compact during a turn, with what to focus on."""

    def __init__(self, runtime: Runtime) -> None:
        self.focus: dict[int, str] = {}


class Window(Middleware):
    def __init__(self, session: Session) -> None:
        self.session, self.runtime = session, session.runtime
        self.requested = self.runtime.service(Requested).focus
        self.failed = False  # then it is not tried again before the next turn
        self.warned = False
        self.limit: int | None = None
        self.server: Endpoint | None = None  # if the model runs on this machine

    async def before_agent(self, turn: Turn) -> None:
        self.server = loaded.own_server(self.runtime.settings, self.session.model)

    async def before_model(self, turn: Turn) -> None:
        session, now = self.session, prompt_size(self.session)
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
        for _ in range(MAX_SQUEEZES):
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

        session, shrank = self.session, False
        try:
            shrank = await compact(session, target, focus)
            if most and prompt_size(session) > most:
                shrank |= await compact(session, target, focus, everything=True)
        except YabbyError as error:
            refused = isinstance(error, ModelError) and error.kind in UNEXPLAINED
            if refused and most and prompt_size(session) > most and self._cut(error, most):
                return True
            self.failed = True
            text = "Could not summarise the conversation. Nothing was dropped, and it will be tried"
            self.session.record(Notice(f"{text} again with the next message. {error}", "warning"))
        return shrank

    def _cut(self, error: YabbyError, most: int) -> bool:
        """The way on when the prompt is too long and its summary is refused as well."""
        session = self.session
        conversation = session.conversation
        for omission in omissions.large(
            conversation.messages, conversation.turn.messages if conversation.turn else []
        ):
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
        last = self.runtime.journal.last_reply_or_compaction(self.session.id)
        paused = last and self.runtime.now() - last > settings.of(CompactionConfig).compaction.pause
        return bool(paused) and not is_free(settings, self.session.model)

    async def _measure(self, server: Endpoint) -> None:
        """Servers that cut silently are asked ahead; the others, once they have refused."""
        model, url = self.session.model, server.base_url or ""
        if server.provider in ("ollama", "lmstudio") or ":11434/" in url or ":1234/" in url:
            await loaded.measure(server, model)
        window = context_window(self.runtime.settings, model)
        if window and not self.warned and (fixed := fixed_size(self.session)) > window * 0.6:
            self._warn(f"The instructions alone take about {fixed:,} of {window:,} tokens.")

    async def _check_for_cut(self, server: Endpoint, reply: Reply) -> None:
        """Notice that a server read much less than it was sent."""
        session, read = self.session, reply.usage.prompt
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
