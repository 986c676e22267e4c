"""Which connections the browser may make. Nobody can be asked in the middle of loading a page."""

from collections.abc import Iterator

from msgspec import Struct

from assistant.core.events import Decision
from assistant.core.messages import ToolCall
from assistant.features.browser.sites import is_within, site_of
from assistant.permissions import addresses, rules
from assistant.permissions.caller import Caller
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Fetches

MAX_REPORTED = 8


class Visit(Struct, frozen=True):
    """An address that passed the gate, so that the owner has had their say about it."""

    address: str = ""
    private: bool = False

    @property
    def place(self) -> tuple[str, int | None]:
        return rules.host_of(self.address), rules.port_of(self.address)

    def covers(self, host: str, port: int, private: bool) -> bool:
        if not private:
            return host.removeprefix("www.") == site_of(self.address)
        own_host, own_port = self.place
        return self.private and host == own_host and port in ([own_port] if own_port else [80, 443])


class Traffic:
    def __init__(self) -> None:
        self.caller: Caller | None = None  # whose rules hold: the last to use the browser
        self.visit = Visit()
        self.login = ""  # the site whose login the browser holds now
        self.login_domains: set[str] = set()  # the wider ones that its cookies are set for
        self._private_names: set[str] = set()  # those that the model has been told of
        self._refused: dict[tuple[str, int], tuple[bool, Decision]] = {}

    def is_private(self, address: str) -> bool:
        host = rules.host_of(address)
        return host in self._private_names or addresses.is_plainly_private(host)

    def allows(self, host: str, port: int, private: bool) -> bool:
        decision = self._decide(host, port, private)
        if decision.verdict != "allow" and len(self._refused) < MAX_REPORTED:
            self._refused[host, port] = private, decision
        return decision.verdict == "allow"

    def _decide(self, host: str, port: int, private: bool) -> Decision:
        if not self.caller:
            return Decision("deny", "Nobody is using the browser.")
        url = f"{'https' if port == 443 else 'http'}://{addresses.place(host, port)}"
        call = ToolCall("", "WebFetch", {"url": url})
        policy = Gate(self.caller).policy(call, [Fetches(url, private, given=True)])
        if denial := policy.forbidden():
            return denial
        if domain := self._would_get_login(host):
            reason = (
                f"It would be sent the login for {self.login}. browser_navigate opens it without "
                f"that. If the site needs it, the owner can run `yabby browser login {domain}`."
            )
            return Decision("deny", reason)
        if self.visit.covers(host, port, private):
            return Decision("allow", "It was judged with the call.")
        # Leave to read a device at home is no leave for a stranger's page to send it commands.
        if private and not self.visit.private:
            return Decision("ask", "It is on your own machine or network.")
        return policy.weigh(None)

    def _would_get_login(self, host: str) -> str:
        """The domain by whose cookies a host outside the login's site would, if any."""
        if not self.login or is_within(host, self.login):
            return ""
        return next((domain for domain in self.login_domains if is_within(host, domain)), "")

    def report(self) -> Iterator[str]:
        """A line for each place that was refused since the last report."""
        refused, self._refused = self._refused, {}
        for (host, port), (private, decision) in refused.items():
            if private:
                self._private_names.add(host)
            advice = " Opening it with browser_navigate asks." if decision.verdict == "ask" else ""
            yield f"Blocked {addresses.place(host, port)}. {decision.reason}{advice}"
