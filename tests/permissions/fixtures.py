import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from assistant.permissions import addresses, sandbox
from tests.harness import require


class Site(ThreadingHTTPServer):
    """A loopback server. `pages` holds text or (status, headers, body) by path."""

    daemon_threads, tls = True, None

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.seen, self.bodies, self.headers = {}, [], [], []
        self.port = self.server_address[1]

    def url(self, host, path="/"):
        return f"http://{host}:{self.port}{path}"

    def get_request(self):
        link, address = super().get_request()
        return self.tls.wrap_socket(link, server_side=True) if self.tls else link, address

    def handle_error(self, request, address):
        pass  # a client that hung up at its limit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.seen.append(self.headers["Host"].partition(":")[0] + self.path)
        site.headers.append(self.headers)
        site.bodies.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        page = site.pages.get(self.path.partition("?")[0], "plain words")
        page = page() if callable(page) else page
        status, headers, body = (200, {}, page) if isinstance(page, str) else page
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *words):
        pass


@pytest.fixture
def site(monkeypatch):
    """Every name leads to it: those in .example count as public, the rest as private."""
    server = Site()
    server.looked_up = []

    async def resolve(host):
        server.looked_up.append(host)
        if host.endswith(".invalid"):
            raise socket.gaierror(-2, "Name or service not known")
        return [addresses.Address("127.0.0.1", host.endswith(".example"))]

    monkeypatch.setattr(addresses, "resolve", resolve)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def jail():
    require(not sandbox.problem(), f"a sandbox. {sandbox.problem()}")


@pytest.fixture
def marker(user_home):
    return user_home / "marker"
