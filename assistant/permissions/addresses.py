"""Where a web address leads, and whether someone other than the model wrote it."""

from __future__ import annotations

import asyncio
import ipaddress
import re
import socket
from collections.abc import Iterable
from itertools import chain
from urllib.parse import quote

from msgspec import Struct

from assistant.core import events as e
from assistant.core.authorship import unquoted
from assistant.permissions import rules
from assistant.permissions.caller import Caller

# The tools whose results list the addresses that a page or a search engine gave.
_GIVE_LINKS = ("WebFetch", "WebSearch")
MAX_TYPED = 500  # characters of a message
_IP = ipaddress.IPv4Address | ipaddress.IPv6Address
_LOCAL_ENDINGS = (".localhost", ".local", ".lan", ".home.arpa", ".internal")
_URL = re.compile(
    r"(?<![\w@./-])(?:https?://[\w\[]|[\w-]+\.\w|localhost\b)[^\s<>\"`]*", re.IGNORECASE
)


class Address(Struct, frozen=True):
    ip: str
    public: bool


def literal(host: str) -> _IP | None:
    """The address, if the host is one in any spelling that the system would take."""
    try:
        return ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
    except (OSError, ValueError):
        return None


def is_public(ip: _IP) -> bool:
    if isinstance(ip, ipaddress.IPv6Address):
        if inner := ip.ipv4_mapped or ip.sixtofour:
            return is_public(inner)
        if int(ip) >> 32 in (0, 0x64FF9B << 64):  # IPv4 inside, plainly or through NAT64
            return is_public(ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF))
        return ip.is_global and int(ip) >> 125 == 1
    return ip.is_global and not ip.is_multicast and str(ip) != "168.63.129.16"  # Azure's host


def is_plainly_private(host: str) -> bool:
    """Known without a look-up, which would itself tell the name's server something."""
    ip = literal(host)
    return not is_public(ip) if ip else f".{host}".endswith(".localhost")


def place(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def resolve(host: str) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    ips = dict.fromkeys(str(entry[4][0]) for entry in found)
    return [Address(ip, is_public(ipaddress.ip_address(ip))) for ip in ips]


def _plain(url: str) -> str:
    """Without what changes nothing: the scheme, the host's case, the fragment.

    Escapes stay as they are, since a choice among them could spell a message."""
    host, rest = re.findall(r"(?i)^(?:https?://)?([^/?#]*)([^#]*)", url.strip())[0]
    host = host.lower().encode("idna").decode() if not host.isascii() else host.lower()
    path = quote(rest, safe="%/?:@!$&'()*+,;=[]")
    return f"{host}/{path.removeprefix('/')}".removesuffix("/")


def _holds(text: str, wanted: str) -> bool:
    for found in _URL.findall(text):
        # A sentence or a Markdown link may add punctuation.
        for url in {found, found.rstrip(".,;:!?'*_"), found.rstrip(".,;:!?'*_)]}")}:
            try:
                if _plain(url) == wanted:
                    return True
            except UnicodeError:
                continue
    return False


def is_typed_local(lineage: Iterable[Caller], url: str) -> bool:
    """Whether the owner typed just this address in this turn, and could see that it is local.

    Fetching a device's address may switch something, so neither an older message counts, nor one
    that may hold a paste.
    """
    host = rules.host_of(url)
    if ip := literal(host):
        looks_local = not ip.is_link_local and host == str(ip)
    else:
        looks_local = "." not in host or host.endswith(_LOCAL_ENDINGS)
    turns = filter(None, (caller.conversation.turn for caller in lineage))
    typed = (own.text for turn in turns for own in turn.messages if own.author == "owner")
    lines = (unquoted(text).strip() for text in typed)
    short = (line for line in lines if "\n" not in line and len(line) <= MAX_TYPED)
    return looks_local and any(_holds(line, _plain(url)) for line in short)


def was_given(lineage: Iterable[Caller], url: str) -> bool:
    """Whether the owner, their files, a job, a search result or a fetched page gave just this."""
    wanted = _plain(url)
    # SQLite finds the few events that are worth reading.
    words = re.findall(r"[a-z0-9]+", wanted.partition("/")[0]) if "xn--" not in wanted else []
    clue = max(words, key=len, default="")
    for caller in lineage:
        # A subagent's and a workflow's instructions may be a model's words.
        files = (text for name, text in caller.conversation.parts.items() if name.endswith(".md"))
        own = (text for plugin in caller.runtime.plugins for text in plugin.instruction_texts())
        if any(clue in text.lower() and _holds(text, wanted) for text in chain(files, own)):
            return True
        for event in caller.runtime.gate_state.decisions.mentioning(caller.id, clue, _GIVE_LINKS):
            match event:
                case e.MessageReceived(text, author="owner" | "job"):
                    pass
                case e.ToolFinished(_, result) if not result.is_error:
                    text = " ".join(result.details.get("links", []))
                case _:
                    continue
            if _holds(text, wanted):
                return True
    return False
