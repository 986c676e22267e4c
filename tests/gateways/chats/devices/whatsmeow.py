"""Stands where neonize's Go library would, after goneonize/main.go. neonize's Python half is real.

`fake_whatsapp.py` decides what it says, in JSON, which must fit the real protobuf types. As in
main.go, a message is acknowledged once it is in a channel, before any handler has seen it.
"""

import ctypes
import json
import os
import socket
from concurrent.futures import Future
from itertools import count
from queue import Queue
from threading import Lock, Thread

from google.protobuf.json_format import MessageToDict, ParseDict


def types():
    from neonize.proto import Neonize_pb2

    return Neonize_pb2


def filled(message):
    """Go's encoders set every required field."""
    for field in message.DESCRIPTOR.fields:
        if field.message_type and not field.is_repeated:
            if field.is_required or message.HasField(field.name):
                filled(getattr(message, field.name)).SetInParent()
        elif field.message_type:
            for item in getattr(message, field.name):
                filled(item)
        elif field.is_required:
            setattr(message, field.name, getattr(message, field.name))
    return message


def encoded(kind, fields):
    return filled(ParseDict(fields, getattr(types(), kind)())).SerializeToString()


def jid(data):
    return MessageToDict(types().JID.FromString(data))


def e2e(data):
    from neonize.proto.waE2E.WAWebProtobufsE2E_pb2 import Message

    return MessageToDict(Message.FromString(data))


class Function:
    """As in ctypes, it takes attributes such as `argtypes`."""

    def __init__(self, run):
        self.run = run

    def __call__(self, *arguments):
        return self.run(*arguments)


class GoLibrary:
    def __init__(self):
        self._ids = count()
        self._answers = {}
        self._channel = Queue()
        self._writing = Lock()
        self._online = True

    def __getattr__(self, name):
        run = vars(GoLibrary).get(f"_{name}")
        unknown = lambda *_: self._ask(name, None)  # noqa: E731
        setattr(self, name, Function(run.__get__(self) if run else unknown))
        return getattr(self, name)

    def _tell(self, said):
        with self._writing:
            self._service.sendall(json.dumps(said).encode() + b"\n")

    def _ask(self, call, returns, **arguments):
        self._answers[id := next(self._ids)] = Future()
        self._tell({"call": call, "id": id, "arguments": arguments})
        return encoded(returns, self._answers[id].result()) if returns else b""

    def _obey(self):
        for order in map(json.loads, self._service.makefile()):
            if "answer" in order:
                self._answers[order["id"]].set_result(order["answer"])
            elif "me" in order:
                self._me = encoded("Device", order["me"])
            elif self._online:
                self._channel.put(order.get("message") or order)
                if "message" in order:
                    self._tell("ack")
        os._exit(1)

    def _GetVersion(self):
        from neonize.download import __GONEONIZE_VERSION__

        return __GONEONIZE_VERSION__.encode()

    def _Neonize(self, db, id, *arguments):
        from neonize.events import EVENT_TO_INT

        show_code, _, on_event, _, subscribed = arguments[4:9]
        port = int(os.environ["YABBY_TEST_WHATSAPP"])
        self._service = socket.create_connection(("127.0.0.1", port))
        self._service.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        Thread(target=self._obey, daemon=True).start()
        print("Press Ctrl+C to exit", flush=True)
        self._ask("Connect", None, folder=os.getcwd(), tag=os.environ.get("NEONIZE_BOT_TAG"))
        while order := self._channel.get():
            if "fails" in order:
                return order["fails"].encode()
            if "code" in order:
                show_code(None, ctypes.create_string_buffer(order["code"].encode()))
            elif (number := EVENT_TO_INT[getattr(types(), order["event"])]) in subscribed.raw:
                data = encoded(order["event"], order["fields"])
                on_event(id, ctypes.create_string_buffer(data), len(data), number)
        return b""

    def _Disconnect(self, id):
        self._online = False

    def _GetMe(self, id):
        return self._me

    def _GetPNFromLID(self, id, lid, size):
        return self._ask("GetPNFromLID", "GetJIDFromStoreReturnFunction", lid=jid(lid))

    def _SendMessage(self, id, to, to_size, message, size):
        return self._ask(
            "SendMessage", "SendMessageReturnFunction", to=jid(to), message=e2e(message)
        )

    def _Upload(self, id, content, size, kind):
        from neonize.utils.enum import MediaType

        name = MediaType(kind).name
        return self._ask("Upload", "UploadReturnFunction", content=content.hex(), kind=name)

    def _DownloadAny(self, id, message, size):
        return self._ask("DownloadAny", "DownloadReturnFunction", message=e2e(message))

    def _GetJoinedGroups(self, id):
        return self._ask("GetJoinedGroups", "GetJoinedGroupsReturnFunction")
