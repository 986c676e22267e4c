"""Keeps a test, and every Python process that it starts, from reaching past loopback.

Libraries fall back on their live service when an address fails to reach them.
"""

import socket
import sys

LOCAL = (None, "", "localhost", "::1", "0.0.0.0", "::")


def refuse_other_hosts(event, arguments):
    if event == "ctypes.dlopen" and "neonize-" in str(arguments[0]):
        raise OSError("tests may not load neonize's Go library, whose sockets nothing here sees")
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    if host not in LOCAL and not str(host).startswith("127."):
        raise socket.gaierror(socket.EAI_NONAME, f"tests may not reach {host}")


sys.addaudithook(refuse_other_hosts)
