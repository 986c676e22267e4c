"""The one place that builds HTTP clients and TLS contexts, so that all of them behave alike.

Proxies and certificates come from the usual variables, in the shell or in the home's `.env`.
The libraries are imported on use, since an idle daemon needs none of them.
"""

from __future__ import annotations

import errno
import ipaddress
import os
import re
import socket
import ssl
import sys
from collections.abc import Mapping
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote, urlsplit

if TYPE_CHECKING:
    import asyncio

    import aiohttp
    import httpx
    import httpx2

_VARIABLE = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)")
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
_variables: dict[str, str] = {}


class SettingError(OSError):
    """A proxy or certificate variable cannot be used. Callers see a failed connection."""


def configure(dotenv: Mapping[str, str]) -> None:
    """Take the variables for every later request. The shell's win over those in `.env`."""
    for name, value in os.environ.items():
        # GNOME writes `socks://`, on which some libraries fail as they are imported.
        if _VARIABLE.fullmatch(name) and value.startswith("socks://"):
            os.environ[name] = _proxy_url(value)
    found = {}
    for source in (dotenv, os.environ):
        for name in sorted(source):  # so that the lower-case spelling wins, as it does in curl
            if _VARIABLE.fullmatch(name) and source[name].strip():
                found[name.upper()] = source[name].strip()
    global _variables
    _variables = found


def variables() -> dict[str, str]:
    """The variables in force, for a program that we start."""
    lower_case = {name.lower(): value for name, value in _variables.items() if "PROXY" in name}
    return _variables | lower_case


def advice_on(error: BaseException | None) -> str:
    """More to say of a failed connection, with a blank before it; mostly nothing."""
    while error and sys.platform == "darwin":
        if isinstance(error, OSError) and error.errno == errno.EHOSTUNREACH:
            return (
                " macOS keeps a service off the local network until you allow Python under "
                "System Settings, Privacy & Security, Local Network."
            )
        if isinstance(error, BaseExceptionGroup):  # one error for each of the host's addresses
            error = error.exceptions[0]
        else:
            error = error.__cause__ or error.__context__
    return ""


# Proxies


def proxy_for(url: str) -> str | None:
    """The proxy through which to reach `url`. This machine is always reached directly."""
    target = urlsplit(url)
    host = (target.hostname or "").rstrip(".")
    if _is_this_machine(host) or is_exempt(url):
        return None
    for name in (f"{target.scheme.upper()}_PROXY", "ALL_PROXY"):
        if name in _variables:
            return _checked(name, _proxy_url(_variables[name]))
    if sys.platform == "darwin" and target.scheme in ("http", "https"):
        from urllib.request import getproxies, proxy_bypass  # these read System Settings

        return None if proxy_bypass(host) else getproxies().get(target.scheme)
    return None


def is_exempt(url: str) -> bool:
    """Whether NO_PROXY lists it: as `*`, a domain, `host:port`, an address or a range."""
    target = urlsplit(url)
    host = (target.hostname or "").rstrip(".")
    port = target.port or {"http": 80, "https": 443}.get(target.scheme)
    for entry in _variables.get("NO_PROXY", "").lower().replace(",", " ").split():
        name = entry.rpartition("://")[2].rstrip("/")
        try:
            if ipaddress.ip_address(host) in ipaddress.ip_network(name.strip("[]"), strict=False):
                return True
        except ValueError:
            pass  # one of the two is a name
        domain = name.removesuffix(f":{port}").lstrip("*.")
        if entry == "*" or f".{host}".endswith(f".{domain}"):
            return True
    return False


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _proxy_url(text: str) -> str:
    scheme, _, rest = text.rpartition("://")
    scheme = scheme.lower() or "http"
    return f"{'socks5' if scheme == 'socks' else scheme}://{rest}"


def _checked(name: str, proxy: str) -> str:
    try:
        parts = urlsplit(proxy)
        if parts.scheme in _PROXY_SCHEMES and parts.hostname and parts.port != 0:
            return proxy
    except ValueError:
        pass
    # The value is not shown, since it may hold a password.
    raise SettingError(f"{name} must look like http://HOST:PORT or socks5://HOST:PORT")


def _tunnel_options(proxy: str) -> dict[str, Any]:
    """The proxy, as python-socks takes it."""
    from python_socks import ProxyType

    parts = urlsplit(proxy)
    return {
        "proxy_type": ProxyType.HTTP if parts.scheme.startswith("http") else ProxyType.SOCKS5,
        "host": parts.hostname,
        "port": parts.port or {"http": 80, "https": 443}.get(parts.scheme, 1080),
        "username": unquote(parts.username or "") or None,
        "password": unquote(parts.password or "") or None,
        "rdns": True,
    }


# Certificates


def tls_context() -> ssl.SSLContext:
    """Trusts what SSL_CERT_FILE or SSL_CERT_DIR holds, or else what the system trusts."""
    return _tls_context(_variables.get("SSL_CERT_FILE"), _variables.get("SSL_CERT_DIR"))


@cache
def _tls_context(file: str | None, folder: str | None) -> ssl.SSLContext:
    if not file and not folder:
        import httpx2

        # This is truststore on macOS, where Python may have no certificates of its own.
        return httpx2.create_ssl_context(trust_env=False)
    try:
        return ssl.create_default_context(
            cafile=file and os.path.expanduser(file), capath=folder and os.path.expanduser(folder)
        )
    except OSError as error:
        raise SettingError(f"SSL_CERT_FILE names {file}, which cannot be used: {error}") from None


# Clients


class Transport:
    """For httpx and httpx2 alike. Each request takes the proxy that its own address calls for."""

    def __init__(self, library: ModuleType, direct: bool = False, **options: Any) -> None:
        self._library = library
        self._direct = direct
        self._options = options
        self._pools: dict[tuple[str | None, ssl.SSLContext | None], Any] = {}

    async def handle_async_request(self, request: Any) -> Any:
        try:
            proxy = None if self._direct else proxy_for(str(request.url))
            # Plain HTTP is spared the time that loading the certificates takes.
            tls = tls_context() if request.url.scheme == "https" else None
            if (proxy, tls) not in self._pools:
                self._pools[proxy, tls] = self._pool(proxy, tls)
        except SettingError as error:
            raise self._library.ConnectError(str(error), request=request) from None
        if proxy is None:
            return await self._pools[proxy, tls].handle_async_request(request)
        from socksio import SOCKSError

        try:
            return await self._pools[proxy, tls].handle_async_request(request)
        except (self._library.ConnectError, self._library.ProxyError, SOCKSError) as error:
            cause = f"{error} (through the proxy at {urlsplit(proxy).hostname})"
            raise self._library.ConnectError(cause, request=request) from None

    def _pool(self, proxy: str | None, tls: ssl.SSLContext | None) -> Any:
        route = None
        if proxy:
            proxy_tls = tls_context() if proxy.startswith("https:") else None
            route = self._library.Proxy(proxy, ssl_context=proxy_tls)
        return self._library.AsyncHTTPTransport(proxy=route, verify=tls or False, **self._options)

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class _TunnelTransport(Transport):
    def _pool(self, proxy: str | None, tls: ssl.SSLContext | None) -> Any:
        if tls or not proxy or not proxy.startswith("http"):
            return super()._pool(proxy, tls)  # these take a tunnel anyway, or no proxy
        import httpcore2

        from assistant.tunnel import Tunnels

        pool = super()._pool(None, None)
        # httpx has no option for the way in which it connects.
        proxy_tls = tls_context() if proxy.startswith("https:") else None
        pool._pool = httpcore2.AsyncConnectionPool(network_backend=Tunnels(proxy, proxy_tls))
        return pool


def tunnel_client(direct: bool, **options: Any) -> httpx2.AsyncClient:
    """Asks a proxy only for tunnels, even for plain HTTP, so that the proxy looks up no name."""
    import httpx2

    tunnels: Any = _TunnelTransport(httpx2, direct)
    return httpx2.AsyncClient(transport=tunnels, trust_env=False, **options)


def transport(*, direct: bool = False, **options: Any) -> Any:
    """For an SDK that builds its httpx2 client itself. `direct` ignores every proxy."""
    import httpx2

    return Transport(httpx2, direct, **options)


def client(*, direct: bool = False, **options: Any) -> httpx2.AsyncClient:
    import httpx2

    return httpx2.AsyncClient(transport=transport(direct=direct), trust_env=False, **options)


def httpx_transport(*, direct: bool = False) -> Any:
    """For the libraries that are built on httpx, and not on httpx2."""
    import httpx

    return Transport(httpx, direct)


def httpx_client(**options: Any) -> httpx.AsyncClient:
    import httpx

    return httpx.AsyncClient(transport=httpx_transport(), trust_env=False, **options)


def aiohttp_connector(service: str) -> aiohttp.TCPConnector:
    """Every connection that it makes takes the proxy for the address `service`."""
    import aiohttp

    proxy = proxy_for(service)
    if proxy is None:
        return aiohttp.TCPConnector(ssl=tls_context())
    import aiohttp_socks as socks

    class Connector(socks.ProxyConnector):
        async def connect(self, *args: Any, **options: Any) -> Any:
            try:
                return await super().connect(*args, **options)
            except (socks.ProxyError, socks.ProxyConnectionError, socks.ProxyTimeoutError) as error:
                raise aiohttp.ClientConnectionError(f"the proxy failed: {error}") from None

    proxy_tls = tls_context() if proxy.startswith("https:") else None
    return Connector(ssl=tls_context(), proxy_ssl=proxy_tls, **_tunnel_options(proxy))


def aiohttp_session(service: str, **options: Any) -> aiohttp.ClientSession:
    import aiohttp

    return aiohttp.ClientSession(connector=aiohttp_connector(service), **options)


def search_client() -> Any:
    """The keyless web search, which brings an HTTP library of its own."""
    from ddgs import DDGS

    certificates = os.path.expanduser(_variables.get("SSL_CERT_FILE", ""))
    return DDGS(proxy=proxy_for("https://duckduckgo.com"), verify=certificates or True)


async def open_connection(
    host: str, port: int, proxy: str | None
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """A plain connection, through a tunnel in `proxy` if there is one."""
    import asyncio

    if proxy is None:
        return await asyncio.open_connection(host, port)
    from python_socks import ProxyError
    from python_socks.async_.asyncio.v2 import Proxy

    proxy_tls = tls_context() if proxy.startswith("https:") else None
    try:
        tunnel = await Proxy(**_tunnel_options(proxy), proxy_ssl=proxy_tls).connect(host, port)
    except (ProxyError, OSError) as error:
        raise OSError(f"the proxy at {urlsplit(proxy).hostname} failed: {error}") from None
    return tunnel.reader, tunnel.writer


def connect(host: str, port: int, timeout: float | None) -> socket.socket:
    """A blocking socket for mail. It is not HTTP, so only ALL_PROXY applies."""
    proxy = proxy_for(f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}")
    if proxy is None:
        return socket.create_connection((host, port), timeout)
    from python_socks import ProxyError
    from python_socks.sync import Proxy

    try:
        return Proxy(**_tunnel_options(proxy)).connect(host, port, timeout)
    except (ProxyError, OSError) as error:
        raise OSError(f"the proxy in ALL_PROXY failed: {error}") from None
