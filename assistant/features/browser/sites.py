"""Which site an address belongs to, and what visiting one asks of the gate."""

import re

from assistant.core.errors import ToolError
from assistant.permissions.needs import Asks

# Only a plain host, which a browser cannot read differently.
_ADDRESS = re.compile(r"https?://(?:www\.)?([a-z0-9.-]+)(:\d+)?([/?#]|\Z)", re.IGNORECASE)


def site_of(address: str) -> str:
    """Its host without `www.`, or nothing if a rule could not name it."""
    return found[1].lower() if (found := _ADDRESS.match(address)) else ""


def with_scheme(url: str) -> str:
    return f"https://{url}" if url and not re.match(r"\w+://|about:", url) else url


def plain_site(address: str) -> str:
    if not (site := site_of(address)):
        raise ToolError(
            "Give an http or https address with a plain host: "
            "with no login, and in Punycode if not ASCII."
        )
    return site


def is_within(host: str, domain: str) -> bool:
    return f".{host}".endswith(f".{domain}")


def using(server: str, site: str, signed_in: bool = False) -> Asks:
    """One answer covers working on one site, rather than one tool on every site."""
    where = f"{site}, signed in as you" if signed_in else site
    reason = f"It uses the browser on {where}, where typing and clicking can send a form."
    return Asks(reason, rule=f"{server}({site})")
