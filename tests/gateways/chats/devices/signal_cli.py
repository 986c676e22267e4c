"""Stands where signal-cli would. `fake_signal.py` decides what it says.

Like signal-cli's ReceiveHelper, it acknowledges a message before it prints it.
"""

import json
import os
import socket
import sys
from threading import Lock, Thread

service = socket.create_connection(("127.0.0.1", int(os.environ["YABBY_TEST_SIGNAL"])))
service.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
busy = Lock()


def tell(said):
    service.sendall(json.dumps(said).encode() + b"\n")


def obey():
    for order in map(json.loads, service.makefile()):
        with busy:
            if "message" in order:
                tell("ack")
            if line := order.get("message") or order.get("response"):
                print(json.dumps(line, ensure_ascii=False), flush=True)
            if "log" in order:
                print(order["log"], file=sys.stderr, flush=True)
            if "exit" in order:
                os._exit(order["exit"])
    os._exit(1)


tell({"arguments": sys.argv[1:]})
Thread(target=obey, daemon=True).start()
for request in sys.stdin:
    with busy:
        if request.endswith("\n"):
            tell({"request": json.loads(request)})
with busy:
    os._exit(0)
