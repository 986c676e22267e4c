"""The Bot API on loopback, with its documented limits."""

import asyncio
import json
import time
from contextlib import suppress
from html.parser import HTMLParser

from aiohttp import web

from tests.gateways.chats.fake import WRITTEN, Fake, Seen, fields, units

TOKEN = "4242:not-a-real-token"
ME = {"id": 4242, "is_bot": True, "first_name": "Yabby", "username": "yabby_bot"}
STYLES = {"b": "bold", "i": "italic", "s": "strike", "a": "link", "blockquote": "quote"}
STYLES |= {"code": "code", "pre": "pre"}


class Markup(HTMLParser):
    """The text and styles of a message in HTML. Raises ValueError where a client would choke."""

    def __init__(self, source):
        super().__init__()
        self.text, self.styled, self._open = "", [], []
        self.feed(source)
        self.close()
        if self._open:
            raise ValueError("unclosed tag")

    def handle_starttag(self, tag, attrs):
        if tag == "br":
            self.text += "\n"
        elif tag in STYLES:
            self._open.append((tag, len(self.text)))
        else:
            raise ValueError(f"unsupported start tag {tag}")

    def handle_endtag(self, tag):
        if not self._open or self._open[-1][0] != tag:
            raise ValueError(f"unmatched end tag {tag}")
        self.styled.append((STYLES[tag], self.text[self._open.pop()[1] :]))

    def handle_data(self, data):
        self.text += data


class FakeTelegram(Fake):
    name, limit = "telegram", 4096
    owner, guest, stranger, group = "11", "22", "33", "-1001"

    def __init__(self):
        super().__init__()
        self.updates = []  # until they are acknowledged
        self.history = []
        self.polls = 0
        self.poll_trouble = None  # "hang", or a status
        self.parses = True
        self.privacy_mode = self.webhook = False
        self.otherwise = None  # the status for all but the essential methods, on a minimal server
        self.answering = asyncio.Event()  # cleared, it holds back the answers to sends
        self.answering.set()
        self.moved = {}  # groups that became supergroups
        self._news = asyncio.Event()

    @property
    def config(self):
        return {"token": TOKEN, "base_url": self.url}

    def direct(self, user):
        return user

    def routes(self):
        return [
            web.post("/bot{token}/{method}", self.api),
            web.get(f"/file/bot{TOKEN}/{{file}}", self.serve_file),
        ]

    # What people do

    def push(self, **update):
        self.history.append({"update_id": next(self.ids), **update})
        self.updates.append(self.history[-1])
        self._news.set()

    async def say(self, text, user=None, chat=None, mention=False, thread="", **more):
        user = user or self.owner
        chat = chat or user
        message = {
            "message_id": next(self.ids),
            "date": int(time.time()),
            "from": {"id": int(user), "is_bot": False, "first_name": f"User {user}"},
            "chat": {"id": int(chat), "type": "private" if chat == user else "supergroup"},
        }
        text = f"@yabby_bot {text}" if mention else text
        if file := more.pop("file", None) or more.get("voice"):
            self.files[id := str(next(self.ids))] = file[1]
            about = {"file_id": id, "file_size": len(file[1])}
            if more.pop("voice", None):
                message["voice"] = about
            elif file[0].endswith(".jpg"):
                message["photo"] = [{"file_id": "thumbnail"}, about]
            else:
                message["document"] = about | {"file_name": file[0]}
        message["caption" if file else "text"] = text
        if thread:
            message |= {"message_thread_id": int(thread), "is_topic_message": True}
        if seen := more.pop("quoting", None):
            quoted = {"message_id": int(seen.id), "text": seen.text, "from": ME}
            message["reply_to_message"] = quoted
        self.push(message=message | more)

    async def forward(self, text, **more):
        """A channel's post."""
        channel = {"id": -1009, "type": "channel", "title": "Harbour News", "username": "harbour"}
        origin = {"type": "channel", "chat": channel, "message_id": 5, "date": WRITTEN}
        await self.say(text, forward_origin=origin, **more)

    async def redeliver(self):
        self.updates.append(self.history[-1])
        self.replay = True
        self._news.set()

    async def press(self, seen, label, user=None):
        sender = {"id": int(user or self.owner), "is_bot": False, "first_name": "Someone"}
        self.push(callback_query={"id": "7", "from": sender, "data": seen.buttons[label]})

    # The API

    def failure(self, status, why="", after=None, **more):
        body = {"ok": False, "error_code": status, "description": why or "Too Many Requests"}
        more |= {"retry_after": after} if after else {}
        return web.json_response(body | ({"parameters": more} if more else {}), status=status)

    def ok(self, result=True):
        return web.json_response({"ok": True, "result": result})

    def unknown(self):
        return web.Response(status=self.otherwise, text="<html>No such page</html>")

    async def api(self, request):
        if request.match_info["token"] != TOKEN:
            return self.failure(401, "Unauthorized")
        given = await fields(request)
        match method := request.match_info["method"]:
            case "getMe":
                return self.ok(ME | {"can_read_all_group_messages": not self.privacy_mode})
            case _ if self.otherwise and method not in ("getUpdates", "sendMessage"):
                return self.ok() if self.otherwise == 200 else self.unknown()
            case "getUpdates" if self.webhook:
                return self.failure(
                    409, "Conflict: can't use getUpdates method while webhook is active"
                )
            case "deleteWebhook":
                self.webhook = False
            case "sendMessage" if new := self.moved.get(given["chat_id"]):
                return self.failure(400, "Bad Request: upgraded", migrate_to_chat_id=int(new))
            case "getUpdates":
                return await self.poll(int(given.get("offset", 0)), int(given["timeout"]))
            case "sendMessage" | "editMessageText":
                answer = self.message(request, given)
                await self.answering.wait()
                return answer
            case "sendDocument" | "sendPhoto" | "sendVoice":
                file = given[method[4:].lower()]
                seen = self.add(given, file=(file.filename, file.file.read()))
                seen.seconds = float(given.get("duration", 0))
                return self.ok({"message_id": int(seen.id)})
            case "getFile":
                return self.ok({"file_path": given["file_id"]})
            case "sendChatAction":
                self.typing.append(given["chat_id"])
            case "answerCallbackQuery" if len(given["text"]) <= 200:
                self.remarks.append(given["text"])
            case _:
                return self.failure(404, "Not Found")
        return self.ok()

    async def poll(self, offset, timeout):
        self.polls += 1
        if self.poll_trouble == "hang":
            await asyncio.Future()
        if self.poll_trouble:
            return self.failure(
                self.poll_trouble, "Conflict: terminated by other getUpdates request"
            )
        if not self.__dict__.pop("replay", None):
            self.updates = [update for update in self.updates if update["update_id"] >= offset]
        if not self.updates:
            self._news.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), timeout)
        return self.ok(self.updates[:100])

    def add(self, given, **content):
        thread = str(given.get("message_thread_id", ""))
        self.messages.append(Seen(str(next(self.ids)), given["chat_id"], thread, **content))
        return self.messages[-1]

    def message(self, request, given):
        text, styled = given["text"], []
        if given.get("parse_mode"):
            if not self.parses:
                return self.failure(400, "Bad Request: can't parse entities")
            try:
                markup = Markup(text)
            except ValueError as error:
                return self.refuse(f"Bad Request: can't parse entities: {error}")
            text, styled = markup.text, markup.styled[:100]
        rows = json.loads(given.get("reply_markup", "{}")).get("inline_keyboard", [])
        buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
        if not text.strip() or units(text) > self.limit:
            return self.refuse("Bad Request: message is empty or too long")
        if any(len(data.encode()) > 64 for data in buttons.values()):
            return self.refuse("Bad Request: BUTTON_DATA_INVALID")
        if not json.loads(given.get("link_preview_options", "{}")).get("is_disabled"):
            self.refusals.append("a link preview would fetch an address")

        def send():
            seen = self.add(given, text=text, styled=styled, buttons=buttons)
            return self.ok({"message_id": int(seen.id)})

        def edit():
            if not (seen := self.find(given["message_id"])):
                return self.failure(400, "Bad Request: message to edit not found")
            if (seen.text, seen.buttons) == (text, buttons):
                return self.failure(400, "Bad Request: message is not modified")
            seen.edit(text, styled, buttons)
            return self.ok({"message_id": int(seen.id)})

        take = edit if "message_id" in given else send
        return self.write(request, take.__name__, given["chat_id"], text, take)
