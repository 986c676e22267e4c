"""Getting a reply despite a failing provider: retries, then fallbacks, then waiting."""

from __future__ import annotations

import asyncio
import time
from functools import partial
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from assistant.core.errors import ConfigError, ModelError
from assistant.core.events import DraftDiscarded, Notice
from assistant.core.messages import ModelRequest, Reply
from assistant.core.middleware import Middleware, ModelHandler
from assistant.runtime.crashes import Crashes
from assistant.runtime.outage import Outage, is_temporary, is_worth_waiting
from assistant.runtime.rejected import UNEXPLAINED

if TYPE_CHECKING:
    from assistant.runtime.session import Session

PAUSES = (0.25, 1.0, 3.0)  # seconds before each retry
MAX_PAUSE = 60
MAX_TURN_PAUSE = 10  # for a longer one, a turn takes a fallback or says that it waits
_CURED_ELSEWHERE = ("signature", "image", "too_long")  # by a change to the history


class ModelRetry(Middleware):
    """Retries a temporary failure, then tries each fallback. A turn then waits out the outage."""

    def __init__(self, session: Session) -> None:
        self.session = session
        # These are not tried again in this turn while a fallback works.
        self.down: dict[str, ModelError | ConfigError] = {}
        self.crashes = Crashes()

    async def wrap_model_call(self, request: ModelRequest, handler: ModelHandler) -> Reply:
        began = time.monotonic()
        plain = partial(self.crashes.call, handler=handler, check=False)
        checking = partial(self.crashes.call, handler=handler, check=True)
        try:
            return await self._try_each(request, plain)
        except ModelError as error:
            if not (is_temporary(error) and is_worth_waiting(request)):
                raise
            first_error = error
        chosen = self.session.model

        async def try_again() -> Reply:
            self.down.clear()
            # The owner may have chosen another model meanwhile.
            model = request.model if self.session.model == chosen else self.session.model
            return await self._try_each(replace(request, model=model), checking, quietly=True)

        return await Outage(self.session, began).wait(first_error, try_again)

    async def _try_each(
        self, request: ModelRequest, handler: ModelHandler, quietly: bool = False
    ) -> Reply:
        """`quietly` makes one attempt at each model, and says nothing of those that fail."""
        fallbacks = self.session.runtime.config.fallback_models
        models = list(dict.fromkeys([request.model, *fallbacks]))
        for model, following in zip(models, [*models[1:], None], strict=True):
            if following and model in self.down:
                continue
            attempt = replace(request, model=model)
            try:
                if not quietly:
                    return await self._try(attempt, handler, last=following is None)
                reply = await handler(attempt)
            except (ModelError, ConfigError) as error:
                if isinstance(error, ModelError) and error.kind in _CURED_ELSEWHERE:
                    raise
                self.down[model] = error
                if following and not quietly:
                    self._say(f"{error} Switching to {following}.", "warning")
                elif following:
                    self.session.emit(DraftDiscarded())
            else:
                if quietly and model != request.model:
                    self.session.record(Notice(f"Going on with {model}.", "warning"))
                return reply
        raise self._most_curable(models)

    def _most_curable(self, models: list[str]) -> ModelError | ConfigError:
        """A fallback with a wrong key must not hide that a wait or an omission would help."""
        errors = [self.down[model] for model in models]
        if passing := next(filter(is_temporary, errors), None):
            return passing
        for model, error in reversed(list(zip(models, errors, strict=True))):
            if isinstance(error, ModelError) and error.kind in UNEXPLAINED:
                del self.down[model]  # it is asked again, with something left out
                return error
        return errors[-1]

    async def _try(self, request: ModelRequest, handler: ModelHandler, last: bool) -> Reply:
        longest = MAX_TURN_PAUSE if request.purpose == "turn" else MAX_PAUSE
        for attempt, usual in enumerate(PAUSES, 1):
            try:
                return await handler(request)
            except ModelError as error:
                pause = usual if error.retry_after is None else error.retry_after
                first_silence = error.kind == "silent" and last and attempt == 1
                if not (error.kind == "transient" or first_silence) or pause > longest:
                    raise
                self._say(f"{error} Retry {attempt} of {len(PAUSES)} in {pause:g} s.", "info")
                await asyncio.sleep(pause)
        return await handler(request)

    def _say(self, text: str, level: Literal["info", "warning"]) -> None:
        self.session.emit(DraftDiscarded())
        self.session.record(Notice(text, level))
