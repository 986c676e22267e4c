"""Linking the owner's account by a code that is shown on their machine."""

import hashlib
import re
import secrets

from assistant.home import Home
from assistant.runtime.runtime import Runtime
from gateways.api import PairedAccount

LIFETIME = 600  # seconds
MAX_GUESSES = 50
_KEY = "gateways.pairing"
_LETTERS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # none that looks like another
_OFFER = re.compile(r"(?:[/!]?(?:pair|start)\s+)?([A-Z2-9]{4})[ -]?([A-Z2-9]{4})", re.IGNORECASE)


def new_code(runtime: Runtime) -> str:
    """It replaces any earlier one, and works once."""
    code = "".join(secrets.choice(_LETTERS) for _ in range(8))
    runtime.db.put(_KEY, {"hash": _hash(code), "until": runtime.now() + LIFETIME, "guesses": 0})
    return code


def is_open(runtime: Runtime) -> bool:
    state = runtime.db.get(_KEY, {})
    return bool(runtime.now() < state.get("until", 0) and state["guesses"] < MAX_GUESSES)


def result(runtime: Runtime) -> PairedAccount | None:
    """Who used the newest code."""
    paired: PairedAccount | None = runtime.db.get(_KEY, {}).get("paired")
    return paired


def matches(runtime: Runtime, text: str) -> bool:
    offer = _OFFER.fullmatch(text.strip())
    if not offer or not is_open(runtime):
        return False
    state = runtime.db.get(_KEY)
    runtime.db.put(_KEY, state | {"guesses": state["guesses"] + 1})
    return secrets.compare_digest(_hash((offer[1] + offer[2]).upper()), state["hash"])


def add_to_setting(home: Home, gateway: str, key: str, id: str) -> None:
    """Add an id to a list in config.yaml, such as `gateways.telegram.owner`."""
    from assistant.config.edit import extend_config  # its YAML library is slow to load

    extend_config(home, ["gateways", gateway, key], [id])


def pair(runtime: Runtime, gateway: str, user: str, name: str) -> None:
    add_to_setting(runtime.home, gateway, "owner", user)
    runtime.db.put(_KEY, {"paired": {"gateway": gateway, "user": user, "name": name}})
    runtime.changed("gateways")


def _hash(code: str) -> str:
    return hashlib.sha256(code.encode()).hexdigest()
