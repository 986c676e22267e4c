"""Matrix, encrypted rooms too. The bot's keys are kept in `matrix/` in the home folder."""

import asyncio
import io
import json
import mimetypes
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp
import nio
from nio.crypto.attachments import decrypt_attachment

from assistant import network
from assistant.core.errors import UsageError
from assistant.core.messages import Json
from gateways import describe
from gateways.adapter import Adapter, Buttons, Incoming, Refused, Retry, VoiceNote
from gateways.dialects import to_html
from gateways.markdown import Text, plain
from gateways.matrix import reading, signing

SYNC_MILLISECONDS = 30_000
MAX_INVITATIONS = 20  # that wait for their sender to become welcome
UNREADABLE = "I could not decrypt that message: its key never reached me. Please send it again."
_FORWARDED = ("m.forwarded", "com.famedly.app.forwarded")
_FILTER = {"presence": {"types": []}, "room": {"ephemeral": {"types": []}}}


def _client(homeserver: str, **options: Any) -> Any:
    client = nio.AsyncClient(homeserver.rstrip("/"), **options)
    timeout = aiohttp.ClientTimeout(total=client.config.request_timeout)
    client.client_session = network.aiohttp_session(homeserver, timeout=timeout)
    return client


async def _discover(address: str) -> str:
    """A domain that is no homeserver may name one. That must not cost the password its TLS."""
    address = address.rstrip("/")
    with suppress(aiohttp.ClientError, OSError, ValueError, LookupError, TypeError):
        async with asyncio.timeout(20), network.aiohttp_session(address) as web:
            probe = await web.get(f"{address}/_matrix/client/versions")
            if probe.ok and probe.content_type == "application/json":
                return address
            answer = await web.get(f"{address}/.well-known/matrix/client")
            named = str((await answer.json(content_type=None))["m.homeserver"]["base_url"])
        if named.startswith(("https://", f"{address.partition(':')[0]}://")):
            return named.rstrip("/")
    return address


class Matrix(Adapter):
    limit = 16_000  # an event holds 64 KB: two forms of the text, and a third more if encrypted
    max_upload = 100 * 2**20
    typing_lasts = 20
    has_buttons = False

    @staticmethod
    def locate(place: str) -> tuple[str, str]:
        room, _, thread = place.partition(":$")  # a room's id may hold a colon itself
        return room, thread and f"${thread}"

    def size(self, part: Text) -> int:
        return len(json.dumps(to_html(part, "<br>")))

    def explain(self, error: Exception) -> Retry | Refused | None:
        if isinstance(error, nio.EncryptionError):
            return Refused(str(error))
        if isinstance(error, aiohttp.ClientError | nio.ProtocolError):
            return Retry(str(error))
        return None

    @staticmethod
    async def log_in(answers: dict[str, str]) -> dict[str, str]:
        """A device of its own: another client's token would come without that client's keys."""
        config = nio.AsyncClientConfig(
            max_timeouts=0, max_limit_exceeded=0, encryption_enabled=False
        )
        homeserver = await _discover(answers["homeserver"])
        client = _client(homeserver, user=answers["user"], config=config)
        try:
            response = await client.login(answers["password"], "Yabby")
        except (aiohttp.ClientError, OSError) as error:
            raise UsageError(f"Cannot reach {homeserver}: {error}") from None
        finally:
            await client.close()
        if isinstance(response, nio.ErrorResponse):
            raise UsageError(f"{homeserver} refuses the login: {response.message}")
        return {"homeserver": homeserver, "token": response.access_token}

    async def open(self) -> str:
        if not self.settings.homeserver:
            raise Refused("It has no homeserver. Run `yabby gateway add matrix`.")
        keys = self.link.runtime.home.root / "matrix"
        keys.mkdir(0o700, exist_ok=True)
        config = nio.AsyncClientConfig(max_timeouts=0, max_limit_exceeded=0)  # the retries are ours
        self.client = _client(self.settings.homeserver, store_path=str(keys), config=config)
        self.client.access_token = self.settings.token
        self._synced = asyncio.Event()
        me = self._ok(await self.client.whoami())
        self.client.restore_login(me.user_id, me.device_id, self.settings.token)
        return str(me.user_id)

    async def close(self) -> None:
        await self.client.close()

    def _ok(self, response: Any) -> Any:
        if not isinstance(response, nio.ErrorResponse):
            return response
        status = getattr(response.transport_response, "status", 500)
        if status == 429:
            stated = response.transport_response.headers.get("Retry-After", "")
            seconds = int(stated) if stated.isdigit() else 5
            after = (response.retry_after_ms or 0) / 1000 or seconds
            raise Retry(f"rate limited for {after:g} s", after)
        if status == 401:
            raise self.bad_token("The homeserver rejects the token")
        raise (Refused if 400 <= status < 500 else Retry)(f"{response.message} ({status})")

    async def listen(self) -> None:
        client = self.client
        wait = 0
        while True:
            since = self.link.recall("since")
            first = not self._synced.is_set()
            async with asyncio.timeout(wait / 1000 + 120):
                news = self._ok(await client.sync(wait, _FILTER, since, full_state=first or None))
            await self._tend_keys()
            if first:
                await self._cross_sign()
            self._synced.set()
            self.link.report(None)
            for room, info in news.rooms.join.items() if since else ():  # else all of it is old
                read = []
                for event in await self._since(room, info.timeline, since):
                    with self.link.reading():
                        read.append(await self._read(client.rooms[room], event))
                await self.link.receive([message for message in read if message])
            for room in news.rooms.leave:
                client.rooms.pop(room, None)
            await self._accept_invitations()
            self.link.remember("since", news.next_batch)
            wait = SYNC_MILLISECONDS

    async def _accept_invitations(self) -> None:
        """One is announced only once, and may be welcome later: the owner invites, then pairs."""
        known = self.link.recall("invitations", {})
        waiting = known | {id: room.inviter for id, room in self.client.invited_rooms.items()}
        for room, inviter in list(waiting.items()):
            if self.link.welcomes(inviter, room):
                with suppress(Refused):  # the invitation was taken back
                    self._ok(await self.client.join(room))
                del waiting[room]
                self.client.invited_rooms.pop(room, None)
        newest = dict(list(waiting.items())[-MAX_INVITATIONS:])
        if newest != known:
            self.link.remember("invitations", newest)

    async def _tend_keys(self) -> None:
        client = self.client
        if client.should_upload_keys:
            self._ok(await client.keys_upload())
        if client.should_query_keys:
            self._ok(await client.keys_query())
        if client.should_claim_keys:
            self._ok(await client.keys_claim(client.get_users_for_key_claiming()))
        await client.send_to_device_messages()

    async def _cross_sign(self) -> None:
        client = self.client
        try:
            await signing.sign_device(client, self._request, Path(client.store_path))
        except Refused as error:
            key = client.olm.account.identity_keys["ed25519"]
            text = (
                f"The bot's Matrix device is not cross-signed: {error}. Clients that insist on it "
                "will give it no keys in encrypted rooms. Sign in to Element as the bot and send "
                f"`/verify {client.device_id} {key}`, or talk in a room without encryption."
            )
            self.link.hub.warn(text, f"unsigned:{client.device_id}")

    async def _request(self, path: str, body: Json) -> Json:
        """A call for which the library has no method."""
        token = {"Authorization": f"Bearer {self.settings.token}"}
        url = f"/_matrix/client/v3/{path}"
        async with await self.client.send("POST", url, json.dumps(body), token) as response:
            if response.status != 200:
                raise Refused(f"the homeserver answers {response.status} to {path}")
            return dict(await response.json())

    async def _since(self, room: str, timeline: Any, since: str) -> list[Any]:
        """A room's new events with any gap filled, but none from before the bot was invited."""
        events = list(timeline.events)
        start = timeline.limited and timeline.prev_batch
        while start and not any(map(self._is_invitation, events)):
            page = self._ok(await self.client.room_messages(room, start, since, limit=100))
            events[:0] = reversed(page.chunk)
            start = page.chunk and page.end
        invitations = [index for index, event in enumerate(events) if self._is_invitation(event)]
        return events[max(invitations, default=0) :]

    def _is_invitation(self, event: Any) -> bool:
        mine = isinstance(event, nio.RoomMemberEvent) and event.state_key == self.client.user_id
        return mine and event.membership == "invite"

    def _content(self, room: str, event: Any) -> Json | None:
        """None if it cannot be decrypted."""
        if isinstance(event, nio.MegolmEvent):
            event.room_id = room
            try:
                event = self.client.decrypt_event(event)
            except nio.EncryptionError:
                return None
        if isinstance(event, nio.RoomMessage | nio.RoomEncryptedMedia):
            return dict(event.source["content"])
        source = getattr(event, "source", {})
        if content := source.get("content"):  # a redacted one has none
            if source.get("type") in reading.OTHER_KINDS:
                return {**content, "msgtype": source["type"]}
            if source.get("type") == "m.room.message":
                return {"msgtype": "malformed"}
        return {}

    async def _read(self, room: Any, event: Any) -> Incoming | None:
        me = self.client.user_id
        sender = getattr(event, "sender", None)
        if sender in (me, None):
            return None
        message = Incoming(
            id=event.event_id,
            chat=room.room_id,
            user=sender,
            name=room.user_name(sender) or sender,
            direct=set(room.users) <= {me, sender},
            sent=event.server_timestamp / 1000,
        )
        if (content := self._content(room.room_id, event)) is None:
            message.fault = UNREADABLE
            return message
        kind = content.get("msgtype")
        relation = reading.mapping(content, "m.relates_to")
        # A notice is another bot's, and an edit repeats what has been answered.
        if kind in (None, "m.notice") or relation.get("rel_type") == "m.replace":
            return None
        if relation.get("rel_type") == "m.thread":
            message.thread = str(relation.get("event_id", ""))
        if not relation.get("is_falling_back"):
            message.replies_to = str(reading.mapping(relation, "m.in_reply_to").get("event_id", ""))
        if message.replies_to:
            await self._add_quote(message)
        text = reading.words(content)
        message.shared = reading.shared(content)
        message.files[:0] = reading.files(content)
        if kind in ("m.image", "m.video", "m.file"):  # files that were picked together come singly
            message.album = "files"
        # Few clients mark a forward (MSC2723).
        if mark := next((key for key in _FORWARDED if key in content), None):
            message.forwarded = True
            message.origin = str(reading.mapping(content, mark).get("sender", ""))
        mentions = f"{text} {content.get('formatted_body')} {content.get('m.mentions')}"
        message.addressed |= me in mentions
        if not message.direct:
            names = "|".join(map(re.escape, [me, room.user_name(me) or me]))
            text = re.sub(rf"^(?:{names})[:,]?\s+", "", text)
        message.text = text.strip()
        return message

    async def _add_quote(self, message: Incoming) -> None:
        with suppress(Refused):
            found = await self.client.room_get_event(message.chat, message.replies_to)
            quoted = self._ok(found).event
            content = self._content(message.chat, quoted) or {}
            message.quote = describe.lines(reading.words(content), reading.shared(content))
            message.files = [file for file in reading.files(content) if not file.voice]
            message.addressed = getattr(quoted, "sender", None) == self.client.user_id

    async def direct_chat(self, user: str) -> str:
        await self._synced.wait()
        members = {self.client.user_id, user}
        made = self.link.recall(f"room.{user}")
        rooms = [id for id, room in self.client.rooms.items() if set(room.users) == members]
        if rooms:
            last = self.link.recall("owner", {}).get("chat")
            return str(max(rooms, key=lambda id: (id == last, self.client.rooms[id].encrypted)))
        if not made or made in self.client.rooms:  # else the next sync brings it
            state = [nio.EnableEncryptionBuilder().as_dict()]
            new = await self.client.room_create(is_direct=True, invite=[user], initial_state=state)
            self.link.remember(f"room.{user}", self._ok(new).room_id)
        raise Retry("opening a room with you", 0.5)

    async def _post(self, place: str, content: Json, key: str | None) -> str:
        await self._synced.wait()
        room, thread = self.locate(place)
        if room not in self.client.rooms:
            raise Refused("the bot is not in that room")
        if thread:
            content.setdefault("m.relates_to", {"rel_type": "m.thread", "event_id": thread})
        content["m.mentions"] = {}  # so that a name in the text pings nobody
        sent = await self.client.room_send(
            room, "m.room.message", content, key, ignore_unverified_devices=True
        )
        return str(self._ok(sent).event_id)

    async def send(self, place: str, part: Text, buttons: Buttons, key: str) -> str:
        return await self._post(place, _text(part), key)

    async def edit(self, place: str, message: str, part: Text) -> None:
        content = {
            "msgtype": "m.text",
            "body": f"* {plain(part)[:200]}",  # for clients that know no edits
            "m.new_content": _text(part),
            "m.relates_to": {"rel_type": "m.replace", "event_id": message},
        }
        await self._post(place, content, None)

    async def send_file(self, place: str, file: Path, key: str) -> None:
        data = await asyncio.to_thread(file.read_bytes)
        kind = mimetypes.guess_type(file)[0] or "application/octet-stream"
        content = await self._upload(place, data, file.name, kind)
        msgtype = "m.image" if kind.startswith("image/") else "m.file"
        await self._post(place, content | {"msgtype": msgtype}, key)

    async def send_voice(self, place: str, note: VoiceNote, key: str) -> None:
        content = await self._upload(place, note.audio, "voice-note.ogg", "audio/ogg")
        length = {"duration": round(note.seconds * 1000)}
        content["info"] |= length
        as_voice = {"org.matrix.msc3245.voice": {}, "org.matrix.msc1767.audio": length}
        await self._post(place, content | as_voice | {"msgtype": "m.audio"}, key)

    async def _upload(self, place: str, data: bytes, name: str, kind: str) -> Json:
        """Gives the part of a message that names the file."""
        await self._synced.wait()
        secret = self.locate(place)[0] in self.client.encrypted_rooms
        upload, keys = await self.client.upload(
            io.BytesIO(data), kind, None if secret else name, secret, None, len(data)
        )
        where = {"url": self._ok(upload).content_uri}
        content = {"body": name, "info": {"mimetype": kind, "size": len(data)}}
        return content | ({"file": where | keys} if secret else where)

    async def download(self, source: Json) -> bytes:
        data: bytes = self._ok(await self.client.download(source["url"])).body
        if "key" in source:
            data = decrypt_attachment(
                data, source["key"]["k"], source["hashes"]["sha256"], source["iv"]
            )
        return data

    async def typing(self, place: str, on: bool) -> None:
        self._ok(await self.client.room_typing(self.locate(place)[0], on))


def _text(part: Text) -> Json:
    content: Json = {"msgtype": "m.text", "body": plain(part)}
    content["com.beeper.linkpreviews"] = []  # MSC4095: no previews, in the clients that know it
    if any(run.styles for run in part):
        content |= {"format": "org.matrix.custom.html", "formatted_body": to_html(part, "<br>")}
    return content
