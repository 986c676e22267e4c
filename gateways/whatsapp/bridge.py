"""neonize as a program that speaks JSON-RPC, as signal-cli does. It runs in a device's folder.

In a process of its own, a panic in its Go library cannot take Yabby down. It subscribes to no
history and announces no presence, so the owner does not seem online and their phone still rings.
"""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from mimetypes import guess_type
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

from google.protobuf.json_format import MessageToDict, ParseDict
from neonize import events
from neonize.client import NewClient
from neonize.proto.waCompanionReg.WAWebProtobufsCompanionReg_pb2 import DeviceProps
from neonize.proto.waE2E.WAWebProtobufsE2E_pb2 import AudioMessage, Message
from neonize.utils.enum import MediaType
from neonize.utils.jid import Jid2String

from gateways.whatsapp.identity import Identities, address_of

DRAIN = 0.3  # seconds of quiet after which all that whatsmeow acknowledged has come through
_ENDINGS = {  # the adapter knows these words
    events.LoggedOutEv: "ended: logged out",
    events.StreamReplacedEv: "ended: replaced",
    events.TemporaryBanEv: "ended: banned",
    events.ClientOutdatedEv: "ended: outdated",
    events.ConnectFailureEv: "WhatsApp refused the connection",
}


class Bridge:
    def __init__(self, may_link: bool) -> None:
        self._output = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # the library prints
        self._writing = Lock()
        self._is_up = Event()
        self._ended = Event()
        self._has_received = Event()
        self.may_link = may_link
        device = DeviceProps(os="Yabby", platformType=DeviceProps.DESKTOP, requireFullSync=False)
        self.client = NewClient("keys.db", props=device)
        self.identities = Identities(self.client)
        self.client.event.qr(lambda _, code: self._show(code))
        self._on(events.MessageEv, self._receive)
        self._on(events.UndecryptableMessageEv, self._receive)
        self._on(events.PairStatusEv, lambda it: self._end(it.Error) if it.Error else None)
        for event in (events.ConnectedEv, events.KeepAliveRestoredEv):
            self._on(event, lambda _: self._is_up.set())
        for event in (events.DisconnectedEv, events.KeepAliveTimeoutEv):
            self._on(event, lambda _: self._lose())
        for event in _ENDINGS:
            self._on(event, lambda it: self._end(_ENDINGS[type(it)]))

    def run(self) -> None:
        Thread(target=self._connect, daemon=True).start()
        Thread(target=self._serve, daemon=True).start()
        self._ended.wait()
        self.client.disconnect()
        while self._has_received.wait(DRAIN):
            self._has_received.clear()
        with self._writing:
            os._exit(0)  # the library's thread never returns

    def _on(self, event: Any, handle: Callable[[Any], object]) -> None:
        self.client.event(event)(lambda _, it: handle(it))

    def _connect(self) -> None:
        try:
            self.client.connect()
        except Exception as error:
            self._end(str(error))

    def _end(self, cause: str) -> None:
        print(cause, file=sys.stderr, flush=True)
        self._ended.set()

    def _lose(self) -> None:
        self._is_up.clear()
        self._write(method="lost", params={})

    def _show(self, code: bytes) -> None:
        if self.may_link:
            self._write(method="code", params={"text": code.decode()})
        else:
            self._end(_ENDINGS[events.LoggedOutEv])

    def _receive(self, event: Any) -> None:
        self._has_received.set()
        if origin := self.identities.origin(event):
            fields = MessageToDict(event)
            fields.pop("Raw", None)
            self._write(method="receive", params=origin | {"event": fields})

    def _write(self, **message: Any) -> None:
        with self._writing, suppress(BrokenPipeError):
            print(json.dumps(message), file=self._output, flush=True)

    def _serve(self) -> None:
        try:
            for line in sys.stdin:
                Thread(target=self._answer, args=[json.loads(line)], daemon=True).start()
        finally:  # a kill of Yabby may leave half a line
            self._ended.set()

    def _answer(self, request: dict[str, Any]) -> None:
        try:
            result = getattr(self, f"do_{request['method']}")(**request["params"])
            self._write(id=request["id"], result=result)
        except Exception as error:
            self._write(id=request["id"], error={"message": str(error) or type(error).__name__})

    # The methods that Yabby calls

    def do_account(self) -> str:
        """The number, once it is connected."""
        self._is_up.wait()
        return f"+{self.client.get_me().JID.User}"

    def do_is_up(self) -> bool:
        return self._is_up.is_set()

    def do_send(self, chat: str, text: str, replaces: str) -> str:
        message = Message(conversation=text)  # given a string, neonize would make mentions of it
        if replaces:
            return str(self.client.edit_message(address_of(chat), replaces, message).ID)
        return str(self.client.send_message(address_of(chat), message).ID)

    def do_send_file(self, chat: str, path: str, caption: str) -> None:
        file = Path(path)
        kind = guess_type(file.name)[0] or "application/octet-stream"
        message = self.client.build_document_message(
            file.read_bytes(), title=file.name, filename=file.name, mimetype=kind
        )
        message.documentMessage.caption = caption
        self.client.send_message(address_of(chat), message)

    def do_send_voice(self, chat: str, path: str, seconds: int, label: str) -> None:
        """neonize's own builder needs ffmpeg, and leaves out the codec, which phones require."""
        upload = self.client.upload(Path(path).read_bytes(), MediaType.MediaAudio)
        audio = AudioMessage(
            URL=upload.url,
            directPath=upload.DirectPath,
            mediaKey=upload.MediaKey,
            fileSHA256=upload.FileSHA256,
            fileEncSHA256=upload.FileEncSHA256,
            fileLength=upload.FileLength,
            mimetype="audio/ogg; codecs=opus",
            PTT=True,
            seconds=seconds,
            accessibilityLabel=label,
        )
        self.client.send_message(address_of(chat), Message(audioMessage=audio))

    def do_download(self, message: dict[str, Any], path: str) -> None:
        self.client.download_any(ParseDict(message, Message()), path)

    def do_groups(self) -> dict[str, str]:
        return {Jid2String(it.JID): it.GroupName.Name for it in self.client.get_joined_groups()}


if __name__ == "__main__":
    Bridge(may_link="--link" in sys.argv).run()
