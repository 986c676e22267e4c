"""Keeping to a service's rate limits."""

from collections.abc import Callable


class RateLimiter:
    """One message per `interval` in the long run, and up to `burst` at once."""

    def __init__(self, now: Callable[[], float], interval: float, burst: int) -> None:
        self._clock = now
        self._latest = now()
        self._setback = 0.0
        self.interval = interval
        self.slack = interval * (burst - 1)
        self.held_until = 0.0
        self._paid_until = 0.0

    def now(self) -> float:
        """A time that never goes back, so that setting the clock lengthens no wait."""
        time = self._clock()
        self._setback += max(self._latest - time, 0)
        self._latest = time
        return time + self._setback

    @property
    def is_held(self) -> bool:
        return self.held_until > self.now()

    @property
    def wait(self) -> float:
        return max(self.held_until, self._paid_until - self.slack) - self.now()

    def take(self) -> None:
        self._paid_until = max(self._paid_until, self.now()) + self.interval

    def earn(self) -> None:
        """A person wrote. One answer to each of their messages is no flood."""
        self._paid_until -= self.interval

    def hold(self, seconds: float) -> None:
        """The service asked for a pause."""
        self.held_until = max(self.held_until, self.now() + seconds)


def backoff(failures: int, most: float) -> float:
    return min(0.5 * 2.0 ** min(failures, 20), most)
