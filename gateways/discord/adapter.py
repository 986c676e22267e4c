"""Discord. The library keeps the socket alive and resumes it; a new session reads back history."""

import asyncio
import json
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp
import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from assistant import network
from assistant.core.messages import Json
from gateways import cursors
from gateways.adapter import Adapter, Attachment, Buttons, Incoming, Refused, Retry, VoiceNote
from gateways.dialects import to_discord, utf16_length
from gateways.discord import reading
from gateways.markdown import Text

# Message flags
NO_EMBEDS = 1 << 2
EPHEMERAL = 1 << 6
VOICE_NOTE = 1 << 13
# Channel types
DIRECT = 1
THREADS = (10, 11, 12)

WRITTEN = (0, 19)  # message types: an ordinary one, a reply
PAGE = 100
NO_CONTENT = (
    "in a server, Discord shows the bot only messages that ping it, unless you switch on "
    "Message Content Intent in the developer portal and restart Yabby"
)
_EVEN_WAVEFORM = b64encode(bytes([96] * 64)).decode()  # Discord requires one, only to draw it
_BUTTON_STYLES = {"Allow once": 3, "Deny": 4}


class Discord(Adapter):
    limit = 2000
    max_upload = 10 * 2**20
    per_second = 45
    typing_lasts = 9
    max_backoff = 120  # a thousand new sessions in a day would void the token

    def size(self, part: Text) -> int:
        return utf16_length(to_discord(part))

    def explain(self, error: Exception) -> Retry | Refused | None:
        match error:
            case discord.RateLimited():
                return Retry(f"rate limited for {error.retry_after:g} s", error.retry_after)
            case discord.LoginFailure():
                return Refused("Discord rejects the token. Run `yabby gateway add discord`.")
            case discord.HTTPException() if error.status < 500 and error.status not in (401, 429):
                return Refused(str(error))
            case discord.DiscordException() | aiohttp.ClientError():
                return Retry(str(error))
        return None

    async def open(self) -> str:
        Route.BASE = self.settings.base_url.rstrip("/")
        intents = discord.Intents(guild_messages=True, dm_messages=True, guilds=True)
        self.client = discord.Client(
            intents=intents,
            enable_debug_events=True,
            max_messages=None,
            max_ratelimit_timeout=30,
            connector=network.aiohttp_connector(Route.BASE),
        )
        self._events: asyncio.Queue[Json | None] = asyncio.Queue()
        self._channels: dict[str, Json] = {}

        @self.client.event
        async def on_socket_raw_receive(text: str) -> None:
            self._events.put_nowait(json.loads(text))

        @self.client.event
        async def on_disconnect() -> None:
            self.link.report("reconnecting")

        await self.client.login(self.settings.token)
        # Asking for this intent without the owner's switch would close the socket.
        flags = self.client.application_flags
        granted = flags.gateway_message_content or flags.gateway_message_content_limited
        intents.message_content = granted
        self.missing_permission = "" if granted else NO_CONTENT
        assert self.client.user
        self.me = str(self.client.user.id)
        return self.client.user.name

    async def close(self) -> None:
        await self.client.close()

    async def _call(self, method: str, path: str, chat: str = "", **options: Any) -> Any:
        route = Route(method, f"/channels/{{channel_id}}{path}" if chat else path, channel_id=chat)
        if self.client.is_closed():
            raise Retry("reconnecting")
        return await self.client.http.request(route, **options)

    async def listen(self) -> None:
        try:
            if self.client.is_closed():
                await self.open()
            DiscordWebSocket.DEFAULT_GATEWAY = URL((await self._call("GET", "/gateway/bot"))["url"])
            events = self._events
            socket = asyncio.create_task(self.client.connect())
            socket.add_done_callback(lambda _: events.put_nowait(None))
            try:
                while event := await events.get():
                    await self._take(event.get("t"), event.get("d") or {})
                if not self.client.ws:  # the library then trips over a session that it never had
                    raise Retry("its socket cannot be reached") from socket.exception()
                await socket
            finally:
                socket.cancel()
        finally:
            await self.client.close()

    async def _take(self, kind: str | None, data: Json) -> None:
        if kind == "READY":
            await cursors.catch_up(self, self._newest, self._read_history)
        if kind in ("READY", "RESUMED"):
            self.link.report(None)
        elif kind == "MESSAGE_CREATE":
            await self._receive([data], direct="guild_id" not in data)
        elif kind == "INTERACTION_CREATE" and "custom_id" in data.get("data", {}):
            user = data.get("member", data)["user"]["id"]
            said = await self.link.press(user, data["data"]["custom_id"])
            reply = {"type": 4, "data": {"content": said, "flags": EPHEMERAL}}
            with suppress(discord.HTTPException):  # it may be too late to say
                await self._call(
                    "POST", f"/interactions/{data['id']}/{data['token']}/callback", json=reply
                )

    async def _newest(self, chat: str) -> str:
        return str((await self._channel(chat)).get("last_message_id") or 0)

    async def _read_history(self, chat: str, after: str) -> None:
        while page := await self._call(
            "GET", "/messages", chat, params={"after": after, "limit": PAGE}
        ):
            page.sort(key=lambda message: int(message["id"]))
            await self._receive(page, (await self._channel(chat))["type"] == DIRECT)
            after = page[-1]["id"]
            cursors.advance(self.link, {chat: after}, start=False)  # past the bot's own, too

    async def _channel(self, chat: str) -> Json:
        if chat not in self._channels:
            self._channels[chat] = await self._call("GET", "", chat)
        return self._channels[chat]

    async def _receive(self, messages: list[Json], direct: bool) -> None:
        read = []
        for data in messages:
            with self.link.reading():
                if not data["author"].get("bot") and data["type"] in WRITTEN:
                    read.append(self._read(data, direct))
        access = self.link.access
        for message in read:
            if not direct and (message.addressed or message.user in access.owner):
                with suppress(discord.Forbidden, discord.NotFound):
                    channel = await self._channel(message.chat)
                    message.within = channel["parent_id"] if channel["type"] in THREADS else ""
            if not (message.addressed or {message.chat, message.within} & {*access.private_groups}):
                message.fault = ""  # it was not meant for the bot
        await self.link.receive(read)

    def _read(self, message: Json, direct: bool) -> Incoming:
        author = message["author"]
        quoted = message.get("referenced_message") or {}
        forwards = [snapshot["message"] for snapshot in message.get("message_snapshots", [])]
        body = forwards[0] if forwards else message
        called = [*message.get("mentions", []), quoted.get("author", {})]
        voice = bool(body.get("flags", 0) & VOICE_NOTE)
        text = reading.whole(body, self.me) if forwards else reading.words(body, self.me)
        hidden = not (direct or text or body["content"] or body.get("attachments"))
        return Incoming(
            id=message["id"],
            chat=message["channel_id"],
            user=author["id"],
            name=reading.name(author),
            direct=direct,
            addressed=any(user.get("id") == self.me for user in called),
            sent=reading.time(message),
            text=text,
            forwarded=bool(forwards),
            origin=reading.origin(message) if forwards else "",
            origin_time=reading.time(body) if forwards else 0,
            quote=reading.whole(quoted, self.me),
            replies_to=quoted.get("id", ""),
            files=[
                Attachment(file["filename"], file["url"], file["size"], voice)
                for file in body.get("attachments", [])
            ],
            fault=self.missing_permission if hidden else "",
            positions={message["channel_id"]: message["id"]},
        )

    async def direct_chat(self, user: str) -> str:
        return str(
            (await self._call("POST", "/users/@me/channels", json={"recipient_id": user}))["id"]
        )

    async def send(self, place: str, part: Text, buttons: Buttons, key: str) -> str:
        body = _content(part, buttons) | {"nonce": key, "enforce_nonce": True}
        return str((await self._call("POST", "/messages", place, json=body))["id"])

    async def edit(self, place: str, message: str, part: Text) -> None:
        await self._call("PATCH", f"/messages/{int(message)}", place, json=_content(part, ()))

    async def send_file(self, place: str, file: Path, key: str) -> None:
        await self._upload(place, {"value": file.read_bytes(), "filename": file.name}, {}, key)

    async def send_voice(self, place: str, note: VoiceNote, key: str) -> None:
        file = {"value": note.audio, "filename": "voice-message.ogg", "content_type": "audio/ogg"}
        about = {"id": 0, "duration_secs": note.seconds, "waveform": _EVEN_WAVEFORM}
        await self._upload(place, file, {"flags": VOICE_NOTE, "attachments": [about]}, key)

    async def _upload(self, place: str, file: Json, message: Json, key: str) -> None:
        payload = json.dumps(message | {"nonce": key, "enforce_nonce": True})
        form = [{"name": "payload_json", "value": payload}, {"name": "files[0]", **file}]
        await self._call("POST", "/messages", place, form=form)

    async def download(self, source: str) -> bytes:
        async with network.aiohttp_session(source) as web, web.get(source) as response:
            if response.status in (403, 404):
                raise Refused("Discord no longer has it.")
            response.raise_for_status()
            return await response.read()

    async def typing(self, place: str, on: bool) -> None:
        if on:
            await self._call("POST", "/typing", place)


def _content(part: Text, buttons: Buttons) -> Json:
    row = [
        {"type": 2, "style": _BUTTON_STYLES.get(label, 2), "label": label, "custom_id": data}
        for label, data in buttons
    ]
    return {
        "content": to_discord(part),
        "flags": NO_EMBEDS,
        "allowed_mentions": {"parse": []},
        "components": [{"type": 1, "components": row}] if row else [],
    }
