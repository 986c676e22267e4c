"""The connection settings for a model's API, named as the SDKs name them."""

import socket
from collections.abc import Callable
from typing import Any

import httpx2

from assistant import network
from assistant.providers import lazy
from assistant.providers.endpoint import Endpoint

# Most of what httpx2 connects through is for blocking calls, HTTP/2 and SOCKS.
lazy.defer("httpcore2")
lazy.defer("httpcore2._async")


def client_options(endpoint: Endpoint, http_client: Callable[..., Any]) -> dict[str, Any]:
    # llama.cpp may drop a connection after a streamed reply, so none is used twice.
    own_server = endpoint.local and not endpoint.hosted_api
    limits = httpx2.Limits(max_keepalive_connections=0 if own_server else None)
    keep_alive = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)]
    transport = network.transport(limits=limits, socket_options=keep_alive)
    return {
        "api_key": endpoint.api_key or "none",  # local servers want one and ignore it
        "base_url": endpoint.base_url,
        "max_retries": 0,  # ours are visible, and capped
        "timeout": httpx2.Timeout(endpoint.idle_timeout, connect=10),
        "default_headers": dict(endpoint.headers),
        "http_client": http_client(transport=transport),
    }
