import asyncio

import pytest

from assistant import network
from assistant.features.browser.proxy import Proxy
from assistant.permissions import addresses
from tests.proxy import Proxy as OwnersProxy


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_the_owners_proxy_is_asked_only_for_the_checked_address(site, monkeypatch, scheme):
    monkeypatch.setattr(addresses, "is_public", lambda ip: True)
    proxy = Proxy(lambda host, port, private: True)
    serving = asyncio.create_task(proxy.serve())
    with OwnersProxy() as owners:
        monkeypatch.setattr(network, "_variables", {"ALL_PROXY": f"{scheme}://{owners.address}"})
        reader, writer = await network.open_connection("a.example", site.port, proxy.url)
        writer.write(b"GET / HTTP/1.0\r\nHost: a.example\r\n\r\n")
        assert (await reader.read()).endswith(b"plain words")
        writer.close()
    serving.cancel()
    assert owners.asked == [("127.0.0.1", site.port)]
