"""Stands where signal-cli would. `fake_signal.py` decides what it says.

Like signal-cli's ReceiveHelper, it acknowledges a message before it prints it. Once its
input has ended it prints no more, not even the message in hand: see removeReceiveHandler.
"""

import json
import os
import socket
import sys
import time
from threading import Event, Lock, Thread

service = socket.create_connection(("127.0.0.1", int(os.environ["YABBY_TEST_SIGNAL"])))
service.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
busy = Lock()
unsubscribed = Event()


def tell(said):
    service.sendall(json.dumps(said).encode() + b"\n")


def obey():
    for order in map(json.loads, service.makefile()):
        with busy:
            if "message" in order:
                tell("ack")
                time.sleep(order["takes"])
                if unsubscribed.is_set():
                    break
            if line := order.get("message") or order.get("response"):
                print(json.dumps(line, ensure_ascii=False), flush=True)
            if "log" in order:
                print(order["log"], file=sys.stderr, flush=True)
            if "exit" in order:
                os._exit(order["exit"])
    os._exit(0 if unsubscribed.is_set() else 1)


tell({"arguments": sys.argv[1:]})
Thread(target=obey, daemon=True).start()
for request in sys.stdin:
    with busy:
        if request.endswith("\n"):
            tell({"request": json.loads(request)})
unsubscribed.set()
with busy:
    os._exit(0)
