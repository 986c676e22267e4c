"""A real Synapse on loopback, and people who talk to the bot through real clients."""

import asyncio
import hmac
import io
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp
import nio
import yaml
from nio.crypto.attachments import decrypt_attachment

from assistant.core.turn import new_id
from tests.gateways.chats.fake import Seen, Service
from tests.gateways.chats.fake_telegram import Markup
from tests.harness import free_port, require, until, wait_for

PYTHON = Path(__file__).parents[3] / ".cache/synapse/bin/python"
PASSWORD = "not a real password"


@contextmanager
def synapse(folder):
    require(PYTHON.exists(), "Synapse: run .ci/parts/synapse.sh")
    port = free_port()
    fast = {"per_second": 1000, "burst_count": 1000}
    listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
    settings = {
        "server_name": "localhost",
        "report_stats": False,
        "listeners": [listener | {"resources": [{"names": ["client"]}]}],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "signing_key": f"ed25519 a_test {'A' * 43}",
        "macaroon_secret_key": "test",
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "registration_shared_secret": PASSWORD,
        "bcrypt_rounds": 4,
        "presence": {"enabled": False},
        "caches": {"sync_response_cache_duration": 0},
        "rc_login": {"address": fast, "account": fast},
        "rc_joins": {"local": fast},
        "rc_invites": dict.fromkeys(["per_room", "per_user", "per_issuer"], fast),
        "rc_message": {"per_second": 0.001, "burst_count": 40},  # all that a user gets in a test
        **dict.fromkeys(["rc_registration", "rc_room_creation"], fast),
    }
    (folder / "server.yaml").write_text(yaml.safe_dump(settings))
    command = [PYTHON, "-m", "synapse.app.homeserver", "-c", "server.yaml"]
    url, offline = f"http://127.0.0.1:{port}", {"PYTHONPATH": Path(__file__).parents[2] / "offline"}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=offline, stdout=log, stderr=log)

    def ready():
        assert process.poll() is None, (folder / "log").read_text()
        with (
            suppress(OSError),
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/health"),
        ):
            return True

    try:
        wait_for(ready, 100)
        yield url
    finally:
        process.kill()
        process.wait()


class RealMatrix(Service):
    name, limit, has_buttons, never_repeats = "matrix", 16_000, False, True
    refusals = ()

    def __init__(self, url, folder, encrypted=False):
        super().__init__()
        self.url, self.folder, self.encrypted = url, folder, encrypted
        self.clients, self.rooms, self.tasks, self.last = {}, {}, [], None

    async def register(self, encrypts=False):
        config = nio.AsyncClientConfig(encryption_enabled=encrypts)
        client = nio.AsyncClient(self.url, store_path=str(self.folder), config=config)
        await client.register(f"u{new_id()}", PASSWORD)
        self.clients[client.user_id] = client
        return client.user_id

    async def start(self, others=False):
        """Each person's room with the bot. The guest, stranger and group only with `others`."""
        self.bot, self.owner = await self.register(), await self.register(self.encrypted)
        self.config = {"homeserver": self.url, "token": self.clients[self.bot].access_token}
        self.guest = self.stranger = "@nobody:localhost"
        self.group = "!nowhere"
        if others:
            self.guest, self.stranger = await self.register(), await self.register()
            self.group = await self.room(self.owner, self.bot, self.guest, self.stranger)
        for user in self.clients.keys() - {self.bot}:
            self.rooms[user] = await self.room(user, self.bot)
            self.tasks.append(asyncio.create_task(self.watch(self.clients[user])))
        await until(lambda: self.rooms[self.owner] in self.clients[self.owner].rooms)
        return self

    async def room(self, maker, *others, join=True):
        state = [nio.EnableEncryptionBuilder().as_dict()] * self.encrypted
        room = (await self.clients[maker].room_create(invite=others, initial_state=state)).room_id
        for user in others if join else ():
            await self.clients[user].join(room)
        return room

    async def throttle(self):
        """Use up the messages that the server allows the bot."""
        room = await self.room(self.bot)
        token = {"Authorization": f"Bearer {self.config['token']}"}
        path = f"{self.url}/_matrix/client/v3/rooms/{room}/send/filler"
        async with aiohttp.ClientSession(headers=token) as web:
            while (status := (await web.post(path, json={})).status) == 200:
                pass
        assert status == 429

    async def lift_limit(self):
        api, name = f"{self.url}/_synapse/admin/v1", f"a{new_id()}"
        async with aiohttp.ClientSession(raise_for_status=True) as web:
            nonce = (await (await web.get(f"{api}/register")).json())["nonce"]
            signed = f"{nonce}\0{name}\0{PASSWORD}\0admin".encode()
            form = {"nonce": nonce, "username": name, "password": PASSWORD, "admin": True}
            form["mac"] = hmac.new(PASSWORD.encode(), signed, "sha1").hexdigest()
            admin = await (await web.post(f"{api}/register", json=form)).json()
            await web.post(
                f"{api}/users/{self.bot}/override_ratelimit",
                json={"messages_per_second": 0, "burst_count": 0},
                headers={"Authorization": f"Bearer {admin['access_token']}"},
            )

    async def stop(self):
        for task in self.tasks:
            task.cancel()
        await asyncio.wait(self.tasks)
        for client in self.clients.values():
            await client.close()

    def direct(self, user):
        return self.rooms[user]

    async def watch(self, client):
        async def see(room, event):
            if event.sender == self.bot and (
                client.user_id == self.owner or room.room_id != self.group
            ):
                await self.see(client, room.room_id, event)

        async def typing(room, event):
            self.typing += [room.room_id] * (self.bot in event.users)

        client.add_event_callback(see, (nio.RoomMessage, nio.RoomEncryptedMedia))
        client.add_ephemeral_callback(typing, nio.TypingNoticeEvent)
        await client.sync_forever(30_000, {"room": {"timeline": {"limit": 200}}})

    async def see(self, client, room, event):
        assert event.decrypted == self.encrypted
        content = event.source["content"]
        relation = content.get("m.relates_to", {})
        content = content.get("m.new_content", content)
        text, styled = content["body"], []
        if "formatted_body" in content:
            markup = Markup(content["formatted_body"])
            text, styled = markup.text, markup.styled
        if relation.get("rel_type") == "m.replace":
            next(s for s in self.messages if s.id == relation["event_id"]).edit(text, styled)
            return
        seen = Seen(event.event_id, room, relation.get("event_id", ""), text, styled)
        if "org.matrix.msc3245.voice" in content:
            seen.seconds = content["info"]["duration"] / 1000
        if content["msgtype"] != "m.text":
            data = (await client.download(event.url)).body
            if self.encrypted:
                data = decrypt_attachment(data, event.key["k"], event.hashes["sha256"], event.iv)
            seen.text, seen.file = "", (text, data)
        self.messages.append(seen)

    async def say(self, text, user=None, chat=None, mention=False, thread="", **more):
        client = self.clients[user or self.owner]
        content = {
            "msgtype": "m.text",
            "body": text,
            "m.mentions": {"user_ids": [self.bot] * mention},
        }
        if file := more.get("file") or more.get("voice"):
            name, data = file
            sent, keys = await client.upload(
                io.BytesIO(data), encrypt=self.encrypted, filesize=len(data)
            )
            where = {"url": sent.content_uri}
            content |= {"msgtype": "m.file", "filename": name, "body": text or name}
            content |= {"file": where | keys} if keys else where
        if "voice" in more:
            content |= {"msgtype": "m.audio", "org.matrix.msc3245.voice": {}}
        if thread:
            content["m.relates_to"] = {"rel_type": "m.thread", "event_id": thread}
        if seen := more.get("quoting"):
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": seen.id}}
        room = chat or self.direct(client.user_id)
        sent = await client.room_send(
            room, "m.room.message", content, ignore_unverified_devices=True
        )
        assert isinstance(sent, nio.RoomSendResponse), sent

    async def press(self, seen, label, user=None):
        word = {"Allow once": "yes", "Always": "always", "Deny": "no"}[label]
        await self.say(word, user, seen.chat, quoting=seen)
