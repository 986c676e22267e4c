"""One attempt at a call to any model, priced."""

import asyncio
import gc
import re
from collections.abc import Callable
from importlib import import_module

import msgspec

from assistant.config.settings import Settings
from assistant.core.errors import ModelError
from assistant.core.events import TextDelta, ThinkingDelta
from assistant.core.messages import Json, ModelRequest, Reply, Usage
from assistant.providers import catalog, loaded, sizes
from assistant.providers.endpoint import Adapter, Emit, Endpoint, endpoint_for

ASSUMED = catalog.rates(input=5, output=25, cache_read=0.5, cache_write=6.25)  # a dear model's
FREE = catalog.rates(input=0, output=0)
# No one runs these at home, so a server on this machine that offers one is a relay.
_HOSTED_ONLY = r"(?i)/(?:claude-|gpt-\d|gemini-|grok-\d)"
# What the manuals of local servers say to type where a client insists on a key.
_NO_KEY = r"(?i)(?:sk-)?(?:none|empty|dummy|local|ollama|lm-?studio|not?[-_].*|x*)"
_KEY_HEADER = r"(?i)authorization|api-?key"

Count = Callable[[Usage], object]


class Models:
    def __init__(self) -> None:
        self._adapters: dict[Endpoint, asyncio.Future[Adapter]] = {}

    def adapter(self, endpoint: Endpoint) -> asyncio.Future[Adapter]:
        """Starts loading the SDK, in a thread, the first time."""
        if endpoint not in self._adapters:
            self._adapters[endpoint] = asyncio.ensure_future(asyncio.to_thread(_load, endpoint))
        return self._adapters[endpoint]

    async def call(
        self, settings: Settings, request: ModelRequest, emit: Emit, count: Count | None = None
    ) -> Reply:
        """`count` gets what the attempt cost, even if it was stopped or broke off midway."""
        endpoint = endpoint_for(settings, request.model)
        adapter = await asyncio.shield(self.adapter(endpoint))
        # These load with the adapter. Their many patterns would slow the daemon's start.
        from assistant.providers import failures, repair
        from assistant.providers.dialects.withholding import Withholder

        usage, streamed = None, 0
        withholder = Withholder(request.tools)

        def tally(delta: TextDelta | ThinkingDelta) -> None:
            nonlocal streamed
            streamed += len(delta.text)
            if isinstance(delta, ThinkingDelta):
                emit(delta)
            elif text := withholder.feed(delta.text):
                emit(TextDelta(text))

        try:
            reply = await adapter.stream(request, tally)
            as_written = reply.text
            reply = repair.tidy(reply, request)
            rest = withholder.held if reply.text == as_written else withholder.rest_of(reply.text)
            if withholder.held and rest:
                emit(TextDelta(rest))
            if not reply.usage.prompt:  # a server that reports nothing must not look free or empty
                guess = sizes.usage(request, sizes.tokens(reply.blocks))
                reply.usage.input, reply.usage.output = guess.prompt, guess.output
            usage = reply.usage
            return reply
        except BaseException as error:
            if isinstance(error, ModelError) and withholder.held:
                error.garbled = True
            if isinstance(error, failures.Spoiled) and error.usage.prompt:
                usage = error.usage
            elif streamed or _was_abandoned(error):  # a refusal is not billed
                usage = sizes.usage(request, streamed // 4)
            raise
        finally:
            if usage and (usage.cost is None or request.model in settings.config.prices):
                usage.cost = cost_of(settings, request.model, usage)
            if usage and count:
                count(usage)

    async def close(self) -> None:
        for loading in self._adapters.values():
            if loading.done() and not loading.cancelled() and not loading.exception():
                await loading.result().close()


def _was_abandoned(error: BaseException) -> bool:
    """Whether we stopped waiting for a call. The provider may bill it all the same."""
    timed_out = isinstance(error, ModelError) and error.kind == "silent"
    return timed_out or isinstance(error, asyncio.CancelledError)


def prices(settings: Settings, model: str) -> Json:
    """The owner's prices, or the table's. A remote model that is in neither gets ASSUMED."""
    if own := settings.config.prices.get(model):
        return catalog.rates(**msgspec.structs.asdict(own))
    if _runs_here(settings, model):
        return FREE
    return entry if catalog.is_priced(entry := catalog.describe(model)) else ASSUMED


def _runs_here(settings: Settings, model: str) -> bool:
    """A server on this machine that needs a key is a relay, unless it has loaded the model."""
    endpoint = loaded.own_server(settings, model)
    if not endpoint or re.search(_HOSTED_ONLY, model):
        return False
    has_key = bool(endpoint.api_key) and not re.fullmatch(_NO_KEY, endpoint.api_key or "")
    needs_key = has_key or any(re.search(_KEY_HEADER, name) for name, _ in endpoint.headers)
    return not needs_key or loaded.window(endpoint, model) is not None


def cost_of(settings: Settings, model: str, usage: Usage) -> float:
    entry = prices(settings, model)
    if usage.long_cache_write:
        entry = catalog.with_long_writes(entry, model)
    return catalog.price(entry, usage)


def is_free(settings: Settings, model: str) -> bool:
    return not cost_of(settings, model, Usage(1, 1))


def context_window(settings: Settings, model: str) -> int | None:
    """In tokens. A server on this machine has the size that it loaded, whatever the table says."""
    own = settings.config.providers.get(model.partition("/")[0])
    stated = own.context_window if own else None
    if endpoint := loaded.own_server(settings, model):
        return min(filter(None, [stated, loaded.window(endpoint, model)]), default=None)
    return stated or catalog.describe(model).get("max_input_tokens")


def _load(endpoint: Endpoint) -> Adapter:
    collecting = gc.isenabled()
    gc.disable()  # an SDK's thousands of classes are not garbage, and scanning them is slow
    try:
        module = import_module(f"assistant.providers.{endpoint.protocol}_api")
        adapter: Adapter = module.Adapter(endpoint)
        return adapter
    finally:
        if collecting:
            gc.freeze()
            gc.enable()
