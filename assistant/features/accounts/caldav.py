"""The few CalDAV requests that we need: find the calendars, list a span, get, put and delete.

The `caldav` package would bring a second HTTP stack, with a fork of urllib3.
"""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urljoin
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import httpx2

from assistant.core.errors import ToolError
from assistant.features.accounts.config import CalendarAccount
from assistant.features.accounts.errors import AccountError
from assistant.features.accounts.http_client import FEED_AGENT, HttpClient, open_client
from assistant.features.accounts.repair import calendar_text

NAMES = {"d": "DAV:", "c": "urn:ietf:params:xml:ns:caldav"}
_XMLNS = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMES.items())
_DESCRIBE = f"""<d:propfind {_XMLNS}><d:prop><d:resourcetype/><d:displayname/>
<d:current-user-principal/><c:calendar-home-set/><c:supported-calendar-component-set/>
<d:current-user-privilege-set/></d:prop></d:propfind>"""
_BETWEEN = f"""<c:calendar-query {_XMLNS}><d:prop><d:getetag/><c:calendar-data/></d:prop>
<c:filter><c:comp-filter name="VCALENDAR"><c:comp-filter name="VEVENT">
<c:time-range start="{{:%Y%m%dT%H%M%SZ}}" end="{{:%Y%m%dT%H%M%SZ}}"/>
</c:comp-filter></c:comp-filter></c:filter></c:calendar-query>"""
CHANGED = "The event has changed since it was listed, so it was left alone. List it again."


class DavRefusal(ToolError):
    """The server answered, and did nothing."""


class DavNotFound(DavRefusal):
    """There is nothing at that address."""


@asynccontextmanager
async def connect(account: CalendarAccount, secret: str) -> AsyncIterator["Dav"]:
    login: dict[str, Any] = {}
    if account.oauth:
        login = {"headers": {"Authorization": f"Bearer {secret}"}}
    elif secret:
        login = {"auth": (account.user or "", secret)}
    async with open_client(account.server, private=bool(login), **login) as client:
        if account.feed:
            client.client.headers["User-Agent"] = FEED_AGENT
        yield Dav(client)


class Dav:
    def __init__(self, client: HttpClient) -> None:
        self.client = client
        self.host = client.server.host

    async def calendars(self) -> dict[str, str]:
        """The address of each calendar of events, by name. Read-only ones come last."""
        start: str = self.client.server
        causes = []
        for url in (start, urljoin(start, "/.well-known/caldav")):
            try:
                if found := await self._discover(url):
                    return found
                causes.append(f"{self.host} shows no calendar. Check the address, or create one.")
            except AccountError:
                raise
            except ToolError as error:  # perhaps an ordinary web page
                causes.append(str(error))
        raise AccountError(causes[0])

    async def _discover(self, url: str) -> dict[str, str]:
        for _ in range(2):  # the server names the user, and the user names their calendars' folder
            if not (rows := await self._describe(url, "0")):
                return {}
            if found := _calendars(rows):
                return found
            url, row = rows[0]
            if home := row.findtext(".//c:calendar-home-set/d:href", "", NAMES).strip():
                return _calendars(await self._describe(urljoin(url, home), "1"))
            user = row.findtext(".//d:current-user-principal/d:href", "", NAMES).strip()
            url = urljoin(url, user)
        return _calendars(await self._describe(url, "1"))

    async def _describe(self, url: str, depth: str) -> list[tuple[str, Element]]:
        return await self._query("PROPFIND", url, _DESCRIBE, depth)

    async def between(self, url: str, start: datetime, end: datetime) -> list[tuple[str, str]]:
        """The address and text of each series that touches a span."""
        query = _BETWEEN.format(start.astimezone(UTC), end.astimezone(UTC))
        rows = await self._query("REPORT", url, query, "1")
        found = ((href, row.findtext(".//c:calendar-data", "", NAMES)) for href, row in rows)
        return [(href, text) for href, text in found if text.strip()]

    async def get(self, url: str) -> tuple[str, str]:
        """The text and its ETag."""
        reply = await self._request("GET", url)
        return calendar_text(reply.content, reply.charset_encoding), reply.headers["etag"]

    async def put(self, url: str, content: bytes | None, etag: str = "") -> None:
        """With an `etag` it must be unchanged. No `content` deletes it."""
        headers = {"Content-Type": "text/calendar; charset=utf-8"}
        if etag:  # a server that compresses marks it as weak, and matches only the strong form
            headers["If-Match"] = etag.removeprefix("W/")
        await self._request("PUT" if content else "DELETE", url, content=content, headers=headers)

    async def _query(
        self, method: str, url: str, body: str, depth: str
    ) -> list[tuple[str, Element]]:
        headers = {"Depth": depth, "Content-Type": "application/xml; charset=utf-8"}
        reply = await self._request(method, url, content=body, headers=headers)
        try:
            rows = ElementTree.fromstring(reply.content).findall("d:response", NAMES)
        except ElementTree.ParseError:
            raise ToolError(f"{self.host} does not answer as a CalDAV server.") from None
        base = str(reply.url)
        return [(urljoin(base, row.findtext("d:href", "", NAMES).strip()), row) for row in rows]

    async def _request(self, method: str, url: str, **options: Any) -> httpx2.Response:
        reply = await self.client.request(method, url, **options)
        status = f"{reply.status_code} {reply.reason_phrase}"
        if reply.status_code == 401:
            raise AccountError(f"{self.host} refused the login.")
        if reply.status_code == 412:
            raise DavRefusal(CHANGED)
        if reply.status_code == 403 and method in ("PUT", "DELETE"):
            raise DavRefusal(f"{self.host} answered {status}. Is that calendar read-only?")
        if not reply.is_success:
            kind: type[ToolError] = AccountError if reply.is_server_error else DavRefusal
            if reply.status_code in (404, 410):
                kind = DavNotFound
            # Google explains here, in XML or JSON, that its CalDAV API is not enabled.
            said = re.search(r'(?:<internalReason>|"message": ?")([^<"]{1,400})', reply.text)
            raise kind(f"{self.host} answered {status}. {said[1] if said else ''}".strip())
        return reply


def _read_only(row: Element) -> bool:
    rights = {one.tag.rpartition("}")[2] for one in row.iterfind(".//d:privilege/*", NAMES)}
    return bool(rights) and not rights & {"all", "write", "write-content", "bind"}


def _calendars(rows: list[tuple[str, Element]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for url, row in sorted(rows, key=lambda pair: _read_only(pair[1])):
        holds = [part.get("name") for part in row.iterfind(".//c:comp", NAMES)] or ["VEVENT"]
        if row.find(".//d:resourcetype/c:calendar", NAMES) is not None and "VEVENT" in holds:
            last = url.rstrip("/").rpartition("/")[2]
            name = row.findtext(".//d:displayname", "", NAMES).strip() or last
            found[f"{name} ({last})" if name in found else name] = f"{url.rstrip('/')}/"
    return found
