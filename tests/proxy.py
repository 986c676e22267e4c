"""A proxy that speaks SOCKS5 (RFC 1928) and HTTP CONNECT, and reaches only loopback."""

import select
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Proxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Tunnel)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.asked = []  # (host, port) of each tunnel
        self.only = None  # if set: the ports that it allows, and the local port that each leads to

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class Tunnel(BaseRequestHandler):
    def handle(self):
        socks = self.request.recv(1, socket.MSG_PEEK) == b"\5"
        host, port = self.read_socks() if socks else self.read_connect()
        self.server.asked.append((host, port))
        if self.server.only is not None:
            if port not in self.server.only:
                self.request.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
                return
            port = self.server.only[port]
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as target:
            self.request.sendall(b"\5\0\0\1" + bytes(6) if socks else b"HTTP/1.1 200 OK\r\n\r\n")
            other = {self.request: target, target: self.request}
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                other[source].sendall(data)

    def read(self, size):
        return self.request.recv(size, socket.MSG_WAITALL)

    def read_socks(self):
        self.read(self.read(2)[1])
        self.request.sendall(b"\5\0")
        if self.read(4)[3] == 1:
            host = socket.inet_ntoa(self.read(4))
        else:
            host = self.read(self.read(1)[0]).decode()
        return host, int.from_bytes(self.read(2))

    def read_connect(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += self.read(1)
        host, _, port = head.split()[1].decode().rpartition(":")
        return host, int(port)
