"""Slack's Web API and Socket Mode on loopback, with their documented limits."""

import html
import json
import time
from contextlib import suppress

from aiohttp import web

from tests.gateways.chats.fake import WRITTEN, Fake, Seen, fields

TOKEN, APP_TOKEN, ME = "xoxb-not-a-real-token", "xapp-not-a-real-token", "UBOT"


class FakeSlack(Fake):
    name, limit, has_typing, never_repeats = "slack", 4000, False, True
    owner, guest, stranger, group = "U11", "U22", "U33", "C900"

    def __init__(self):
        super().__init__()
        self.socket, self.history, self.unacknowledged, self.uploads = None, [], set(), {}

    @property
    def config(self):
        return {"token": TOKEN, "app_token": APP_TOKEN, "base_url": f"{self.url}/api"}

    def direct(self, user):
        return f"D{user}"

    def routes(self):
        return [
            web.route("*", "/api/{method}", self.api),
            web.get("/socket", self.connect),
            web.get("/files/{file}", self.serve_file),
            web.post("/upload/{name}", self.upload),
        ]

    def stamp(self):
        return f"{int(time.time())}.{next(self.ids):06}"

    # What people do

    def event(self, text, user=None, chat=None, mention=False, thread="", **more):
        user, text = user or self.owner, html.escape(text, quote=False)
        event = {"type": "message", "user": user, "channel": chat or self.direct(user)}
        event |= {"ts": self.stamp(), "text": f"<@{ME}> {text}" if mention else text}
        if file := more.get("file") or more.get("voice"):
            self.files[event["ts"]] = file[1]
            about = {"name": file[0], "url_private": f"{self.url}/files/{event['ts']}"}
            about |= {"subtype": "slack_audio"} if "voice" in more else {}
            event |= {"subtype": "file_share", "files": [about]}
        if thread := thread or ("quoting" in more and more["quoting"].id):
            event["thread_ts"] = thread
        self.history.append(event)
        return event

    async def say(self, text, *who, **more):
        await self.deliver(self.event(text, *who, **more))

    async def forward(self, text, comment="", **more):
        """What is forwarded stands in `attachments`, and the comment in the same event."""
        share = {"is_share": True, "is_msg_unfurl": True, "text": text, "ts": f"{WRITTEN}.000100"}
        share |= {"author_name": "Ada", "channel_name": "harbour", **more}
        await self.deliver(self.event(comment) | {"attachments": [share]})

    async def redeliver(self):
        await self.deliver(next(event for event in reversed(self.history) if "user" in event))

    async def deliver(self, event):
        await self.envelope("events_api", {"event_id": f"Ev{next(self.ids)}", "event": event})

    async def press(self, seen, label, user=None):
        who = {"user": {"id": user or self.owner}, "channel": {"id": seen.chat}}
        actions = [{"value": seen.buttons[label]}]
        await self.envelope("interactive", who | {"type": "block_actions", "actions": actions})

    # The socket

    async def envelope(self, kind, payload):
        if self.socket is not None and not self.socket.closed:
            self.unacknowledged.add(id := str(next(self.ids)))
            with suppress(ConnectionError):  # the bot was killed
                await self.socket.send_json({"type": kind, "envelope_id": id, "payload": payload})

    async def hang_up(self):
        await self.socket.close()

    async def connect(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.socket = socket
        async for frame in socket:
            self.unacknowledged.discard(frame.json()["envelope_id"])
        return socket

    # The API

    def failure(self, status, why="", after=None):
        headers = {"Retry-After": str(after)} if after else {}
        body = {"ok": False, "error": why or "ratelimited"}
        return web.json_response(body, status=status if status >= 429 else 200, headers=headers)

    def ok(self, **result):
        return web.json_response({"ok": True, **result})

    async def upload(self, request):
        self.uploads[request.match_info["name"]] = await request.read()
        return web.Response(text="OK")

    async def api(self, request):
        method, given = request.match_info["method"], await fields(request)
        token = APP_TOKEN if method == "apps.connections.open" else TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            return self.failure(401, "invalid_auth")
        match method:
            case "auth.test":
                return self.ok(user_id=ME, user="yabby")
            case "apps.connections.open":
                return self.ok(url=f"ws{self.url[4:]}/socket")
            case "conversations.open":
                return self.ok(channel={"id": self.direct(given["users"])})
            case "conversations.history" | "conversations.replies":
                where, oldest = (given["channel"], given.get("ts")), given.get("oldest", "")
                found = [e for e in self.history if (e["channel"], e.get("thread_ts")) == where]
                found = [event for event in found if event["ts"] > oldest]
                if opening := self.find(given.get("ts")):
                    found.insert(0, {"ts": opening.id, "text": opening.text, "bot_id": "B1"})
                return self.ok(messages=found if "ts" in given else found[::-1][:100])
            case "chat.postMessage" | "chat.update":
                return self.message(request, given)
            case "chat.postEphemeral":
                self.remarks.append(given["text"])
                return self.ok()
            case "files.getUploadURLExternal":
                name = given["filename"]
                return self.ok(file_id=name, upload_url=f"{self.url}/upload/{name}")
            case "files.completeUploadExternal":
                name = json.loads(given["files"])[0]["id"]
                file = name, self.uploads[name]
                self.messages.append(Seen(self.stamp(), given["channel_id"], file=file))
                return self.ok(files=[{"id": name}])
        return self.failure(404, "unknown_method")

    def message(self, request, given):
        rich, *rows = given["blocks"]
        pieces = [(s["type"], piece) for s in rich["elements"] for piece in s["elements"]]
        text = "".join(piece["text"] for _, piece in pieces)
        styled = [
            (style, p["text"]) for _, p in pieces for style in [*p.get("style", {}), p["type"]]
        ]
        styled += [("pre", p["text"]) for kind, p in pieces if kind == "rich_text_preformatted"]
        buttons = {b["text"]["text"]: b["value"] for row in rows for b in row["elements"]}
        if max(len(text), len(given["text"])) > self.limit:
            return self.refuse("msg_too_long")
        if not all(piece["text"] for _, piece in pieces) or "<" in given["text"]:
            return self.refuse("invalid_blocks")

        def send():
            if given.get("unfurl_links") is not False:
                self.refusals.append("a link preview would fetch an address")
            where = given["channel"], given.get("thread_ts") or ""
            self.messages.append(Seen(self.stamp(), *where, text, styled, buttons))
            about = {"channel": where[0], "ts": self.messages[-1].id, "bot_id": "B1"}
            about |= {"thread_ts": where[1]} if where[1] else {}
            self.history.append(about | {"text": given["text"], "blocks": given["blocks"]})
            return self.ok(ts=about["ts"])

        def edit():
            if not (seen := self.find(given["ts"])):
                return self.failure(404, "message_not_found")
            seen.edit(text, styled, buttons)
            return self.ok()

        take = edit if "ts" in given else send
        return self.write(request, take.__name__, given["channel"], text, take)
