"""Stands where signal-cli would. `fake_signal.py` decides what it says.

Like signal-cli's ReceiveHelper, it caches a message, acknowledges it, prints it and then deletes it
from the cache. Once its input has ended it prints no more, not even the message in hand: see
removeReceiveHandler.
"""

import json
import os
import socket
import sys
import time
from pathlib import Path
from threading import Event, Lock, Thread

service = socket.create_connection(("127.0.0.1", int(os.environ["YABBY_TEST_SIGNAL"])))
service.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
busy, telling = Lock(), Lock()
unsubscribed, one_more = Event(), Event()
cached = Path(sys.argv[sys.argv.index("--config") + 1], "data/123456.d/msg-cache/7/envelope")


def tell(said):
    with telling:
        service.sendall(json.dumps(said).encode() + b"\n")


def receive(message, takes):
    cached.parent.mkdir(parents=True, exist_ok=True)
    cached.touch()
    tell("ack")
    time.sleep(takes)
    if not unsubscribed.is_set():
        print(json.dumps(message, ensure_ascii=False), flush=True)
    cached.unlink()


def obey():
    for order in map(json.loads, service.makefile()):
        with busy:
            if "message" in order and not unsubscribed.is_set():
                receive(order["message"], order["takes"])
            if "response" in order:
                print(json.dumps(order["response"], ensure_ascii=False), flush=True)
            if "one_more_at_the_end" in order:
                one_more.set()
            if "log" in order:
                print(order["log"], file=sys.stderr, flush=True)
            if "exit" in order:
                os._exit(order["exit"])
    os._exit(0 if unsubscribed.is_set() else 1)


tell({"arguments": sys.argv[1:]})
Thread(target=obey, daemon=True).start()
for request in sys.stdin:
    if request.endswith("\n"):
        tell({"request": json.loads(request)})
unsubscribed.set()
with busy:
    if one_more.is_set():  # it came between the end of the input and the end of receiving
        cached.touch()
        cached.unlink()
    os._exit(0)
