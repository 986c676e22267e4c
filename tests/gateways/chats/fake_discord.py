"""Discord's API and socket on loopback, with their documented limits."""

import json
import re
import time
from contextlib import suppress
from datetime import UTC, datetime

from aiohttp import web

from tests.gateways.chats.fake import WRITTEN, Fake, Seen, fields, units

TOKEN, ME, GUILD, THREAD = "not-a-real-discord-token", "4242", "900", "902"
_MARKUP = re.compile(
    r"\\(?P<escaped>.)|```\w*\n(?P<pre>.*?)\n```|`(?P<code>[^`]+)`|\*\*(?P<bold>.+?)\*\*"
    r"|\*(?P<italic>.+?)\*|_(?P<underline>.+?)_|\[(?P<link>[^]]+)\]\(http\S+?\)|(?P<broken>```)",
    re.DOTALL,
)


def person(id):
    return {
        "id": id,
        "username": f"user{id}",
        "discriminator": "0",
        "avatar": None,
        "bot": id == ME,
    }


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def reply(body, status=200, **headers):
    headers["Content-Type"] = "application/json"
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


class FakeDiscord(Fake):
    name, limit, never_repeats = "discord", 2000, True
    owner, guest, stranger, group = "11", "22", "33", "901"

    def __init__(self):
        super().__init__()
        self.socket, self.history, self.nonces, self.events = None, [], {}, []
        self.socket_failures = 0
        self.may_read = self.reads = False  # the content intent: switched on, and asked for

    @property
    def config(self):
        return {"token": TOKEN, "base_url": f"{self.url}/api"}

    def direct(self, user):
        return f"7{user}"

    def routes(self):
        return [
            web.route("*", "/api/{path:.*}", self.api),
            web.get("/", self.connect),
            web.get("/files/{file}", self.serve_file),
        ]

    # What people do

    def payload(self, id, user, chat, text):
        flags = {"tts": False, "mention_everyone": False, "pinned": False, "edited_timestamp": None}
        lists = {"mentions": [], "mention_roles": [], "attachments": [], "embeds": []}
        about = {"id": id, "channel_id": chat, "author": person(user), "type": 0}
        return flags | lists | about | {"content": text, "timestamp": stamp(time.time())}

    async def say(self, text, user=None, chat=None, mention=False, **more):
        user = user or self.owner
        text = f"<@{ME}> {text}" if mention else text
        message = self.payload(str(next(self.ids)), user, chat or self.direct(user), text)
        message["mentions"] = [person(ME)] * mention
        if file := more.get("file") or more.get("voice"):
            self.files[id := message["id"]] = file[1]
            url = f"{self.url}/files/{id}"
            about = {"id": id, "filename": file[0], "size": len(file[1])}
            message["attachments"] = [about | {"url": url, "proxy_url": url}]
            message["flags"] = 8192 * ("voice" in more)
        if seen := more.get("quoting"):
            message["referenced_message"] = self.payload(seen.id, ME, seen.chat, seen.text)
        message |= more.get("fields", {})
        if chat and not (mention or self.reads):
            message |= {"content": "", "attachments": []}
        self.history.append(message)  # where, as on Discord, it has no guild_id
        await self.dispatch("MESSAGE_CREATE", message | ({"guild_id": GUILD} if chat else {}))

    async def forward(self, text, **shown):
        """A snapshot has no author, and the message around it no content."""
        snapshot = self.payload("5", ME, "801", text) | {"timestamp": stamp(WRITTEN)} | shown
        for key in ("id", "author", "channel_id"):
            del snapshot[key]
        source = {"type": 1, "guild_id": "800", "channel_id": "801", "message_id": "5"}
        fields = {"message_snapshots": [{"message": snapshot}], "message_reference": source}
        await self.say("", fields=fields | {"flags": 1 << 14})

    async def redeliver(self):
        await self.dispatch("MESSAGE_CREATE", self.history[-1])

    async def press(self, seen, label, user=None):
        about = {"id": "1", "type": 3, "token": "t", "version": 1, "application_id": ME}
        data = {"custom_id": seen.buttons[label], "component_type": 2}
        more = {"data": data, "user": person(user or self.owner), "attachment_size_limit": 1}
        await self.dispatch("INTERACTION_CREATE", about | more)

    # The socket

    async def dispatch(self, kind, data):
        self.events.append({"op": 0, "t": kind, "s": len(self.events) + 1, "d": data})
        if self.socket is not None and not self.socket.closed:
            with suppress(ConnectionError):  # the bot was killed
                await self.socket.send_json(self.events[-1])

    async def hang_up(self):
        await self.socket.close(code=4000)

    async def connect(self, request):
        if self.socket_failures:
            self.socket_failures -= 1
            raise web.HTTPBadGateway
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        async for frame in socket:
            match frame.json():
                case {"op": 1}:
                    await socket.send_json({"op": 11})
                case {"op": 2, "d": {"intents": intents}}:  # a new session replays nothing
                    self.reads = bool(intents & 1 << 15)
                    if self.reads and not self.may_read:
                        self.refusals.append("Disallowed intent")
                    self.socket, self.events = socket, []
                    resume = {"session_id": "s", "resume_gateway_url": f"ws{self.url[4:]}"}
                    await self.dispatch("READY", resume | {"user": person(ME), "guilds": []})
                case {"op": 6, "d": {"seq": seen}}:
                    for event in self.events[seen:]:
                        await socket.send_json(event)
                    self.socket = socket
                    await self.dispatch("RESUMED", {})
        return socket

    # The API

    def failure(self, status, why="", after=None):
        return reply({"message": why, "code": 0, "retry_after": after}, status, Via="1.1 google")

    async def api(self, request):
        if request.headers.get("Authorization") != f"Bot {TOKEN}":
            return self.failure(401, "401: Unauthorized")
        given = await fields(request)
        match [request.method, *request.match_info["path"].split("/")]:
            case ["GET", "users", "@me"]:
                return reply(person(ME))
            case ["GET", "oauth2", "applications", "@me"]:
                app = {"id": ME, "name": "Yabby", "description": "", "icon": None, "verify_key": ""}
                more = {"bot_public": False, "bot_require_code_grant": False, "owner": person("11")}
                return reply(app | more | {"flags": self.may_read << 19})
            case ["GET", "gateway", "bot"]:
                return reply({"url": f"ws{self.url[4:]}"})
            case ["POST", "users", "@me", "channels"]:
                return reply({"id": self.direct(given["recipient_id"]), "type": 1})
            case ["GET", "channels", chat]:
                kind = 11 if chat == THREAD else int(chat.startswith("7"))
                ids = [None, *(m["id"] for m in self.history if m["channel_id"] == chat)]
                about = {"id": chat, "type": kind, "parent_id": self.group}
                return reply(about | {"last_message_id": ids[-1]})
            case ["GET", "channels", chat, "messages"]:
                after = int(given["after"])
                later = [
                    m for m in self.history if m["channel_id"] == chat and int(m["id"]) > after
                ]
                return reply(later[: min(int(given["limit"]), 100)][::-1])
            case ["POST", "channels", chat, "messages"] if file := given.get("files[0]"):
                content = file.filename, file.file.read()
                self.messages.append(seen := Seen(str(next(self.ids)), chat, file=content))
                if (payload := json.loads(given["payload_json"])).get("flags", 0) & 8192:
                    [about] = payload["attachments"]
                    if not (file.content_type.startswith("audio/") and about["waveform"]):
                        return self.refuse("Voice messages must have supporting metadata")
                    seen.seconds = about["duration_secs"]
            case [_, "channels", chat, "messages", *id]:
                return self.message(request, chat, given, *id)
            case ["POST", "channels", chat, "typing"]:
                self.typing.append(chat)
            case ["POST", "interactions", _, _, "callback"]:
                self.remarks.append(given["data"]["content"])
            case _:
                return self.failure(404, "404: Not Found")
        return reply({})

    def message(self, request, chat, given, id=None):
        styled = []

        def show(found):
            style, words = found.lastgroup, found[found.lastgroup]
            styled.append((style, words))
            return _MARKUP.sub(show, words) if style in ("bold", "italic", "link") else words

        text = _MARKUP.sub(show, given["content"])
        buttons = {b["label"]: b["custom_id"] for r in given["components"] for b in r["components"]}
        if (
            not text.strip()
            or units(given["content"]) > self.limit
            or len(given.get("nonce", "")) > 25
        ):
            return self.refuse("Invalid Form Body")
        if given["allowed_mentions"] != {"parse": []} or not given["flags"] & 4:
            self.refusals.append("it could ping someone, or preview a link")
        if "broken" in dict(styled):
            self.refusals.append("a code block is left open")

        def send():
            nonce = given["nonce"] if given.get("enforce_nonce") else object()
            if nonce not in self.nonces:
                self.nonces[nonce] = str(next(self.ids))
                self.messages.append(Seen(self.nonces[nonce], chat, "", text, styled, buttons))
            return reply({"id": self.nonces[nonce]})

        def edit():
            if not (seen := self.find(id)):
                return self.failure(404, "Unknown Message")
            seen.edit(text, styled, buttons)
            return reply({"id": id})

        take = edit if id else send
        return self.write(request, take.__name__, chat, text, take)
