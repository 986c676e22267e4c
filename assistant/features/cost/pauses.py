"""Asking for a provider's longer cache lifetime where the pauses so far show that it pays.

A usual write costs 1.25 times the input price, and a long-lived one 2 times at Anthropic and 2.5 at
OpenAI. So the long lifetime saves about 1.15 on a pause that only it survives, and wastes 0.75 or
1.25 on one that outlasts it: it pays from about every second pause.
"""

from collections import deque
from collections.abc import Hashable

from msgspec.structs import replace

from assistant.core.clock import Now
from assistant.core.messages import ModelRequest
from assistant.providers import caching

RECENT = 6  # pauses that count
MAX_PROMPTS = 500


class Pauses:
    def __init__(self, now: Now) -> None:
        self.now = now
        # By prompt, the least recently used first: its last use, and for each pause that outlasted
        # the usual lifetime, whether the long one would have covered it.
        self._seen: dict[Hashable, tuple[float, deque[bool]]] = {}

    def with_lifetime(self, request: ModelRequest) -> ModelRequest:
        """Call it for each request that is sent."""
        lifetimes = caching.lifetimes(request.model)
        if not lifetimes or request.purpose != "turn":
            return request
        # The runs of a job share only their system prompt; the turns of a chat share everything.
        system = request.model, hash(request.system)
        system_pays = self._use(system, lifetimes)
        if self._use((system, hash(request.messages[0].text)), lifetimes):
            return replace(request, cache_longer="all")
        return replace(request, cache_longer="system") if system_pays else request

    def _use(self, prompt: Hashable, lifetimes: caching.Lifetimes) -> bool:
        """Note a use. Returns whether the long lifetime covered half of the recent pauses."""
        now = self.now()
        last, covered = self._seen.pop(prompt, (now, deque(maxlen=RECENT)))
        if now - last > lifetimes.usual:
            covered.append(now - last < lifetimes.long)
        self._seen[prompt] = now, covered
        if len(self._seen) > MAX_PROMPTS:
            del self._seen[next(iter(self._seen))]
        return any(covered) and 2 * sum(covered) >= len(covered)
