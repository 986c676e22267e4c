"""Getting one address. Each hop is looked up once, judged, and reached at just that address."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2
from msgspec import Struct

from assistant import network
from assistant.core.errors import ToolError
from assistant.download import read_body
from assistant.permissions import addresses
from assistant.version import __version__

MAX_REDIRECTS = 10
HEADERS = {"User-Agent": f"Mozilla/5.0 (compatible; Yabby/{__version__})", "Accept": "*/*"}

# Gets an address and whether it is known to be private. Raises if it may not be reached.
Check = Callable[[str, bool], Awaitable[None]]


class Page(Struct):
    url: str  # after any redirects
    status: int
    kind: str  # its media type
    charset: str | None
    body: bytes


class _OnlyAscii(DefaultCookiePolicy):
    """httpx fails on a cookie that it cannot send back."""

    def set_ok(self, cookie: Cookie, request: Any) -> bool:
        return f"{cookie.name}{cookie.value}".isascii() and super().set_ok(cookie, request)


async def fetch(address: str, check: Check) -> Page:
    try:
        url = httpx2.URL(address)
        cookies = httpx2.Cookies(CookieJar(_OnlyAscii()))  # some sites redirect until one is back
        for _ in range(MAX_REDIRECTS + 1):
            if url.scheme not in ("http", "https") or not url.host:
                raise ToolError(f"{url} is not a web address.")
            await check(str(url), False)  # first, since a look-up already tells its server a name
            found = await addresses.resolve(url.raw_host.decode())
            if not all(address.public for address in found):
                await check(str(url), True)
            answer = await _get_or_upgrade(url, [address.ip for address in found], cookies)
            if isinstance(answer, Page):
                return answer
            url = answer
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        raise ToolError(f"Cannot fetch it: {str(error) or type(error).__name__}") from None
    raise ToolError(f"It redirects more than {MAX_REDIRECTS} times.")


async def _get_or_upgrade(
    url: httpx2.URL, ips: list[str], cookies: httpx2.Cookies
) -> Page | httpx2.URL:
    """Many proxies open tunnels only to port 443. Most plain pages are served there as well."""
    try:
        return await _get(url, ips, cookies)
    except (httpx2.ConnectError, httpx2.ProxyError):
        is_plain = url.scheme == "http" and url.port is None
        if is_plain and not _is_direct(url, ips[0]) and network.proxy_for(str(url)):
            with suppress(httpx2.TransportError):  # the first failure says more
                return await _get(url.copy_with(scheme="https"), ips, cookies)
        raise


def _is_direct(url: httpx2.URL, ip: str) -> bool:
    return addresses.is_plainly_private(ip) or network.is_exempt(str(url))


async def _get(url: httpx2.URL, ips: list[str], cookies: httpx2.Cookies) -> Page | httpx2.URL:
    """The page, or where it redirects to."""
    # Headers and cookies go by the name, and the connection by the address.
    named = httpx2.Request("GET", url, headers=HEADERS, cookies=cookies)
    # A proxy is asked only for a tunnel to that address. Given the name, as plain HTTP would give
    # it, it would look it up again, unchecked.
    direct = _is_direct(url, ips[0])
    timeout = httpx2.Timeout(None, connect=8)
    unused = CookieJar(_OnlyAscii())  # the client keeps cookies too, by the address
    async with network.tunnel_client(direct, timeout=timeout, cookies=unused) as client:
        try:
            async with client.stream(
                "GET",
                url.copy_with(host=ips[0]),
                headers=named.headers,
                extensions={"sni_hostname": url.raw_host.decode()},
            ) as response:
                if response.has_redirect_location:
                    response.request = named
                    cookies.extract_cookies(response)
                    return url.join(response.headers["Location"])
                kind = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
                body = await read_body(response)
                return Page(str(url), response.status_code, kind, response.charset_encoding, body)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            if len(ips) == 1:
                raise
    return await _get(url, ips[1:], cookies)
