"""Plain HTTP through a tunnel in an HTTP proxy, which httpx itself opens only for HTTPS."""

import base64
import ssl
from typing import Any
from urllib.parse import unquote, urlsplit

import httpcore2


class Tunnels(httpcore2.AsyncNetworkBackend):
    def __init__(self, proxy: str, tls: ssl.SSLContext | None) -> None:
        self._tls = tls
        self._proxy = proxy

    async def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *args: Any, **options: Any
    ) -> httpcore2.AsyncNetworkStream:
        proxy = urlsplit(self._proxy)
        target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        headers = {"Host": target}
        if proxy.username:
            login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
            headers["Proxy-Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        url = httpcore2.URL(
            scheme=proxy.scheme, host=proxy.hostname or "", port=proxy.port, target=target
        )
        limits = {"timeout": {"connect": timeout, "read": timeout}}
        connection = httpcore2.AsyncHTTPConnection(url.origin, ssl_context=self._tls)
        response = await connection.handle_async_request(
            httpcore2.Request("CONNECT", url, headers=list(headers.items()), extensions=limits)
        )
        if not 200 <= response.status < 300:
            await connection.aclose()
            raise httpcore2.ProxyError(
                f"A tunnel for plain HTTP was refused with {response.status}. "
                "Allow its port in the proxy, or list the site in NO_PROXY"
            )
        stream: httpcore2.AsyncNetworkStream = response.extensions["network_stream"]
        return stream
