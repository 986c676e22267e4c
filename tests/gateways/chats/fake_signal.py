"""Signal as signal-cli shows it, after its man pages and its source.

The envelopes follow JsonMessageEnvelope, JsonSyncDataMessage and JsonDataMessage; the errors,
SignalJsonRpcCommandHandler, JsonSendMessageResult and App.
"""

import argparse
import itertools
import math
import mimetypes
import os
import shutil
import sys
import tempfile
import time
import uuid
from pathlib import Path

from tests.gateways.chats.fake_linked import DEVICES, MARK, FakeLinked

STYLES = {"BOLD": "bold", "ITALIC": "italic", "STRIKETHROUGH": "strike", "MONOSPACE": "pre"}
SEND_OPTIONS = {"recipient", "groupId", "notifySelf", "noteToSelf", "message", "attachments"}
SEND_OPTIONS |= {"textStyle", "editTimestamp", "voiceNote"}
LINK = "sgnl://linkdevice?uuid=8VHzYkK7NlxTmv0nXrJ3xQ%3D%3D&pub_key=" + "BcD4" * 11

PARSER = argparse.ArgumentParser(exit_on_error=False)
PARSER.add_argument("-c", "--config", type=Path)
PARSER.add_argument("-a", "--account")
JSON_RPC = PARSER.add_subparsers().add_parser("jsonRpc")
JSON_RPC.add_argument("--receive-mode", choices=["on-start", "on-connection", "manual"])
for flag in ("--ignore-stories", "--ignore-attachments", "--send-read-receipts"):
    JSON_RPC.add_argument(flag, action="store_true")


class Failure(Exception):
    pass


def uuid_of(number):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, number))


def address(role, number, hidden=False):
    shown = None if hidden else number
    return {role: shown or uuid_of(number), f"{role}Number": shown, f"{role}Uuid": uuid_of(number)}


class FakeSignal(FakeLinked):
    name, limit = "signal", 2000
    group = "Pmpi+EfPWmsxiomLe9Nx2XF9HOE483p6iKiFj65iM/I="

    def install(self):
        self.ids = itertools.count(int(time.time() * 1000))
        self.subscribed = []  # for each subscription, the start of the program that made it
        self.bin = Path(tempfile.mkdtemp())
        script = f'#!/bin/sh\nexec "{sys.executable}" -IS "{DEVICES}/signal_cli.py" "$@"\n'
        (self.bin / "signal-cli").write_text(script)
        (self.bin / "signal-cli").chmod(0o755)
        os.environ["PATH"] = f"{self.bin}:{os.environ['PATH']}"

    async def stop(self):
        await super().stop()
        shutil.rmtree(self.bin)

    # What people do

    async def say(self, text, user=None, chat=None, mention=False, **more):
        user = user or self.owner
        data = {"message": (f"Yabby, {text}" if mention else text) or None}
        if file := more.get("file") or more.get("voice"):
            kind = mimetypes.guess_type(file[0])[0] if "file" in more else "audio/aac"
            named = "file" in more and not kind.startswith("image/")
            data["attachments"] = [self.attachment(kind, file[1], file[0] if named else None)]
        if seen := more.get("quoting"):
            quoted = {"id": int(seen.id), "text": f"{MARK} {seen.text}", "attachments": []}
            data["quote"] = quoted | address("author", self.owner)
        self.send(data, user, chat or user)

    def echo(self, seen):
        """A voice note, as it comes when another device of the account has sent it."""
        sound = self.attachment("audio/aac", seen.file[1], seen.file[0]) | {"isVoiceNote": True}
        self.send({"message": f"{MARK} {seen.text}", "attachments": [sound]}, self.owner, seen.chat)

    def attachment(self, kind, content, name=None):
        id = f"{next(self.ids)}{mimetypes.guess_extension(kind) or ''}"
        self.files[id] = content
        unset = dict.fromkeys(["width", "height", "caption", "uploadTimestamp"])
        return {"contentType": kind, "filename": name, "id": id, "size": len(content)} | unset

    def send(self, data, user, chat, hidden=False):
        """`hidden` leaves out phone numbers, as for people who do not share theirs."""
        data = {"timestamp": next(self.ids), "message": None, "expiresInSeconds": 0} | data
        if not chat.startswith("+"):
            data["groupInfo"] = {
                "groupId": chat,
                "groupName": "G",
                "revision": 1,
                "type": "DELIVER",
            }
            destination = dict.fromkeys(address("destination", chat))
        else:
            destination = address("destination", chat, hidden)
        if user == self.owner:
            self.envelope(user, hidden, syncMessage={"sentMessage": destination | data})
        else:
            self.envelope(user, hidden, dataMessage=data)

    def envelope(self, user, hidden=False, exception=None, **content):
        source = address("source", user, hidden) | {"sourceName": "Someone", "sourceDevice": 1}
        result = {"envelope": source | {"timestamp": next(self.ids)} | content}
        result |= {"account": self.owner} | ({"exception": exception} if exception else {})
        params = {"subscription": 0, "result": result}
        self.push({"jsonrpc": "2.0", "method": "receive", "params": params})

    def hand_over(self, message):
        for id in [id for id in self.files if id in str(message)]:
            (self.options.config / "attachments").mkdir(exist_ok=True)
            (self.options.config / "attachments" / id).write_bytes(self.files[id])
        return message

    def unlink(self):
        """Its account is closed, and the program runs on."""
        self.is_linked = False
        self.receiving(False)

    def cut_off(self):
        self.is_reachable = False
        self.receiving(False)
        for attempt in range(8):
            wait = 100 * 2**attempt
            closed = f"Connection closed unexpectedly, reconnecting in {wait} ms"
            self.tell(log=f"WARN  ReceiveHelper - {closed}")

    def restore(self):
        self.is_reachable = True

    # What signal-cli does

    async def handle(self, arguments=None, request=None):
        if arguments:
            return self._start(arguments)
        self.calls.append(request["method"])
        response = {"jsonrpc": "2.0", "id": request["id"]}
        try:
            if not (method := getattr(self, f"_{request['method']}", None)):
                raise Failure(-32601, "Method not implemented", None)
            if self.options.account and not self.is_linked:
                raise Failure(-32603, "HikariDataSource (HikariPool-1) has been closed.", None)
            response["result"] = await method(**request["params"])
        except Failure as failure:
            response["error"] = dict(zip(["code", "message", "data"], failure.args, strict=True))
        return self.tell(response=response)

    def _start(self, arguments):
        self.options = PARSER.parse_args(arguments)
        if self.options.send_read_receipts:
            self.refusals.append("others would see their messages as read")
        account = self.options.account
        if account and not self.is_linked:
            self.tell(log=f"User {account} is not registered.", exit=1)
        elif account and not self.is_reachable:
            cause = "java.net.UnknownHostException: chat.signal.org"
            self.tell(log=f"Error while checking account {account}: {cause}", exit=3)

    async def _subscribeReceive(self):
        self.receiving(self.is_reachable)
        self.subscribed.append(self.starts)
        return self.subscribed.count(self.starts) - 1

    async def _unsubscribeReceive(self, subscription):
        if not 0 < subscription < self.subscribed.count(self.starts):
            self.refusals.append(f"it ended subscription {subscription}")

    async def _startLink(self):
        return {"deviceLinkUri": LINK}

    async def _finishLink(self, deviceLinkUri, deviceName="cli"):
        if deviceLinkUri != LINK:
            raise Failure(-1, "Unknown device link uri.", None)
        await self.scanned.wait()
        self.is_linked = True
        return {"number": self.owner}

    async def _listGroups(self):
        return [
            {"id": self.group, "name": "Family", "isMember": True},
            {"id": "bGVmdA==", "name": None, "isMember": False},
        ]

    async def _send(self, **options):
        text = options.get("message", "")
        if options.keys() - SEND_OPTIONS or len(text.encode()) > self.limit:
            self.refusals.append(options)
        units = text.encode("utf-16-le")
        styled = []
        for start, length, style in (it.split(":") for it in options.get("textStyle", [])):
            words = units[int(start) * 2 :][: int(length) * 2].decode("utf-16-le")
            styled.append((STYLES[style], words))
        files = [(Path(it).name, Path(it).read_bytes()) for it in options.get("attachments", [])]
        chat = options.get("groupId") or options["recipient"][0]
        stamp = next(self.ids)
        replaces, is_voice = options.get("editTimestamp"), options.get("voiceNote", False)
        if is_voice and not files[0][0].endswith(".aac"):
            self.refusals.append("an iPhone would not play it")
        trouble = self.show(stamp, chat, text, styled, replaces, *files, is_voice=is_voice)
        result = {"recipientAddress": {"uuid": uuid_of(chat), "number": chat}, "type": "SUCCESS"}
        response = {"timestamp": stamp, "results": [result]}
        match trouble:
            case None:
                return response
            case (429, seconds):
                result |= {"type": "RATE_LIMIT_FAILURE", "retryAfterSeconds": math.ceil(seconds)}
                raise Failure(
                    -5, "Failed to send message due to rate limiting", {"response": response}
                )
        result["type"] = "UNREGISTERED_FAILURE" if trouble == 404 else "NETWORK_FAILURE"
        raise Failure(-1, "Failed to send message", {"response": response})
