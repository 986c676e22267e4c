"""WhatsApp as whatsmeow shows it. Senders and chats follow parseMessageSource in its message.go."""

import mimetypes
import os
import re
import time
from base64 import b64encode
from pathlib import Path

from tests.gateways.chats.fake_linked import DEVICES, MARK, FakeLinked

THIS_DEVICE = 7
MARKS = {"*": "bold", "_": "italic", "~": "strike", "`": "code"}
# A mark counts at the edge of a word, with no blank inside it.
STYLED = re.compile(r"```((?s:.+?))```|(?<![\w*_~`])([*_~`])(?![\s*_])(.+?)(?<!\s)\2(?!\w)")


def number(user, device=0):
    return {"User": user.removeprefix("+"), "Server": "s.whatsapp.net", "Device": device}


def lid(user, device=0):
    return {"User": f"9{user[:0:-1]}", "Server": "lid", "Device": device}


def jid(text):
    user, _, server = text.partition("@")
    return {"User": user, "Server": server}


def written(jid):
    return f"{jid['User']}@{jid['Server']}"


def shown(markup):
    styled = []

    def unmark(found):
        styled.append((MARKS[found[2]], found[3]) if found[2] else ("pre", found[1]))
        return styled[-1][1]

    return STYLED.sub(unmark, markup), styled


class FakeWhatsApp(FakeLinked):
    name, limit = "whatsapp", 4000
    group = "120363420500389503@g.us"

    def install(self):
        os.environ["PYTHONPATH"] = str(DEVICES)
        self.known_lids = {}
        self.sent = {}  # each of the device's messages, by its id
        self.uploaded_as = {}  # the keys of a file are derived from its kind

    # What people do

    async def say(self, text, user=None, chat=None, mention=False, **more):
        user = user or self.owner
        text = f"Yabby, {text}" if mention else text
        if file := more.get("file"):
            kind = mimetypes.guess_type(file[0])[0]
            body = self.media(kind, file[1]) | {"caption": text}
            is_photo = kind.startswith("image/")
            named = body | {"fileName": file[0]}
            message = {"imageMessage": body} if is_photo else {"documentMessage": named}
        elif voice := more.get("voice"):
            body = self.media("audio/ogg; codecs=opus", voice[1])
            message = {"audioMessage": body | {"PTT": True}}
        elif seen := more.get("quoting"):
            context = {"stanzaID": seen.id, "participant": written(lid(self.owner))}
            context["quotedMessage"] = {"conversation": f"{MARK} {seen.text}"}
            message = {"extendedTextMessage": {"text": text, "contextInfo": context}}
        else:
            message = {"conversation": text}
        self.send(message, user, chat or user)

    def echo(self, seen):
        """As it comes when another device of the account has sent it."""
        self.send(self.sent[seen.id], self.owner, seen.chat)

    def media(self, kind, content):
        self.files[path := f"/v/t62.7118-24/{next(self.ids)}.enc"] = content
        return {"directPath": path, "mimetype": kind, "fileLength": len(content)}

    def send(self, message, user, chat, by=lid, hidden=False, info=None, **flags):
        """`by` is how people are addressed, and `hidden` leaves their other address out."""
        other = number if by is lid else lid
        is_mine, is_group = user == self.owner, not chat.startswith("+")
        source = {"Sender": by(user), "IsFromMe": is_mine, "IsGroup": is_group}
        source["Chat"] = jid(chat) if is_group else by(chat)
        if not hidden and (is_group or not is_mine):
            source["SenderAlt"] = other(user)
        elif not hidden:
            source["RecipientAlt"] = other(chat)
        stated = {"DeviceSentMeta": {"DestinationJID": written(source["Chat"])}} if is_mine else {}
        self.event(source, message, stated | (info or {}), **flags)

    def event(self, source, message, info=None, kind="Message", **flags):
        usual = {"ID": f"3A{next(self.ids):018X}", "Timestamp": int(time.time() * 1000)}
        fields = {"Info": usual | {"MessageSource": source, "Pushname": "Someone"} | (info or {})}
        fields |= flags | ({"Message": message} if message else {})
        self.push({"event": kind, "fields": fields})

    def unlink(self):
        self.is_linked = False
        self.receiving(False)
        self.tell(event="LoggedOut", fields={"Reason": "LOGGED_OUT"})

    def cut_off(self):
        self.is_reachable = False
        self.receiving(False)
        self.tell(event="Disconnected", fields={"status": True})

    def restore(self):
        self.is_reachable = True
        self._connected()

    # What whatsmeow does

    async def handle(self, call, id, arguments):
        self.calls.append(call)
        self.tell(id=id, answer=await getattr(self, f"_{call}")(**arguments))

    async def _Connect(self, folder, tag):
        if tag != "off":
            self.refusals.append("its messages would be tagged as a business's bot")
        if not self.is_reachable:
            return self.tell(fails="failed to dial whatsapp web websocket: no such host")
        if not (self.is_linked and Path(folder, "account").exists()):
            self.tell(code="2@" + ",".join(["kQ3v" * 20, *["Zm9v" * 11] * 3]))
            await self.scanned.wait()
            self.is_linked = True
            self.tell(event="PairStatus", fields={"ID": number(self.owner), "Status": "SUCCESS"})
        return self._connected()

    def _connected(self):
        self.tell(me={"JID": number(self.owner, THIS_DEVICE), "LID": lid(self.owner, THIS_DEVICE)})
        self.tell(event="Connected", fields={"status": True})
        self.receiving(True)

    async def _GetPNFromLID(self, lid):
        return {"Jid": self.known_lids.get(lid["User"], {"IsEmpty": True})}

    async def _GetJoinedGroups(self):
        return {"Group": [{"JID": jid(self.group), "GroupName": {"Name": "Family"}}]}

    async def _Upload(self, content, kind):
        path = self.media("", bytes.fromhex(content))["directPath"]
        self.uploaded_as[path] = kind
        return {"UploadResponse": {"DirectPath": path}}

    async def _DownloadAny(self, message):
        [body] = message.values()
        if body["directPath"] not in self.files:
            return {"Error": "download failed with status code 404"}
        return {"Binary": b64encode(self.files[body["directPath"]]).decode()}

    def _fetch(self, body, kind):
        if self.uploaded_as[body["directPath"]] != kind:
            self.refusals.append(f"a phone could not decrypt it as {kind}")
        return self.files[body["directPath"]]

    async def _SendMessage(self, to, message):
        chat = f"+{to['User']}" if to["Server"] == "s.whatsapp.net" else written(to)
        id = f"3EB0{next(self.ids):018X}"
        self.sent[id] = message
        replaces, file, voice = None, None, {}
        if edit := message.get("editedMessage", {}).get("message", {}).get("protocolMessage"):
            message, replaces = edit["editedMessage"], edit["key"]["ID"]
        if document := message.get("documentMessage"):
            file = document["fileName"], self._fetch(document, "MediaDocument")
            markup = document["caption"]
        elif audio := message.get("audioMessage"):
            if audio["mimetype"] != "audio/ogg; codecs=opus":
                self.refusals.append("a phone would not play it")
            file = "voice.ogg", self._fetch(audio, "MediaAudio")
            markup = audio.get("accessibilityLabel", "")
            voice = {"is_voice": audio.get("PTT"), "seconds": audio["seconds"]}
        else:
            markup = message["conversation"]
        match self.show(id, chat, *shown(markup), replaces, file, **voice):
            case None:
                return {"SendResponse": {"ID": id}}
            case "drop":
                return {"Error": "websocket not connected"}
            case "lose":
                return {"Error": "timed out waiting for message send response"}
            case (status, _) | status:
                return {"Error": f"server returned error {status}"}
