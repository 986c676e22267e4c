"""Slack, by Socket Mode. It replays little, so each new connection reads back history."""

import asyncio
import html
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from assistant import network
from assistant.core.messages import Json
from gateways import cursors, describe, pieces
from gateways.adapter import Adapter, Attachment, Buttons, Incoming, Refused, Retry
from gateways.dialects import to_slack, utf16_length
from gateways.markdown import Text, plain

PING_SECONDS = 15.0
WRITTEN = (None, "file_share", "thread_broadcast", "me_message")  # message subtypes
CUT_FROM = 3000  # characters; Slack cuts a text of over 4,000 at a break before that
_SHARED = {"is_share", "is_msg_unfurl"}
_PASSING = (
    "ratelimited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
)
_BAD_TOKEN = ("invalid_auth", "not_authed", "token_revoked", "account_inactive")


class Slack(Adapter):
    limit = 3000
    max_upload = 200 * 2**20

    def size(self, part: Text) -> int:
        return utf16_length(html.escape(plain(part), quote=False))

    def explain(self, error: Exception) -> Retry | Refused | None:
        if isinstance(error, SlackApiError):
            status = getattr(error.response, "status_code", 500)
            data = getattr(error.response, "data", None)
            code = data.get("error", "") if isinstance(data, dict) else ""
            if status == 429:
                headers = {name.lower(): value for name, value in error.response.headers.items()}
                after = float(headers.get("retry-after", 30))
                return Retry(f"rate limited for {after:g} s", after)
            if code in _BAD_TOKEN:
                return self.bad_token(f"Slack rejects a token ({code})")
            passing = status >= 500 or code in _PASSING
            return Retry(code or f"HTTP {status}") if passing else Refused(code or f"HTTP {status}")
        if isinstance(error, aiohttp.ClientError | SlackClientError):
            return Retry(str(error))
        return None

    async def open(self) -> str:
        base = self.settings.base_url.rstrip("/")
        self.http = network.aiohttp_session(base)
        self.web = AsyncWebClient(
            self.settings.token, f"{base}/", session=self.http, retry_handlers=[]
        )
        self.web.proxy = None  # the session has it; the library's own choice ignores NO_PROXY
        self._quoted: set[str] = set()  # threads whose first message the model has been given
        # By channel and sender: the thread and time of a text whose rest may follow.
        self._cut: dict[tuple[str, str], tuple[str, float]] = {}
        me = await self.web.auth_test()
        if not self.settings.app_token:
            raise Refused("Socket Mode needs an app_token. Run `yabby gateway add slack`.")
        await self.web.apps_connections_open(app_token=self.settings.app_token)
        self.me = me["user_id"]
        return f"@{me['user']}"

    async def close(self) -> None:
        await self.http.close()

    async def listen(self) -> None:
        # The library would run its listeners side by side, and lose the messages' order.
        frames: asyncio.Queue[aiohttp.WSMessage] = asyncio.Queue()
        socket = SocketModeClient(
            self.settings.app_token,
            web_client=self.web,
            auto_reconnect_enabled=False,
            ping_interval=PING_SECONDS,
            on_message_listeners=[frames.put],
            on_close_listeners=[frames.put],
        )
        try:
            async with asyncio.timeout(30):
                await socket.aiohttp_client_session.close()
                socket.aiohttp_client_session = network.aiohttp_session(self.settings.base_url)
                socket.proxy = None
                socket.wss_uri = await socket.issue_new_wss_url()
                await socket.connect()  # type: ignore[no-untyped-call]
            while await socket.is_connected() or not frames.empty():
                try:
                    async with asyncio.timeout(PING_SECONDS):
                        frame = await frames.get()
                except TimeoutError:
                    continue
                if frame.type == aiohttp.WSMsgType.TEXT:
                    await self._take(envelope := frame.json())
                    if id := envelope.get("envelope_id"):
                        await socket.send_socket_mode_response({"envelope_id": id})
        finally:
            await socket.close()  # type: ignore[no-untyped-call]

    async def _take(self, envelope: Json) -> None:
        payload = envelope.get("payload", {})
        if envelope["type"] == "hello":
            await cursors.catch_up(self, self._newest, self._read_history)
            self.link.report(None)
        elif payload.get("event", {}).get("type") in ("message", "app_mention"):
            await self._receive(payload["event"]["channel"], [payload["event"]])
        elif payload.get("type") == "block_actions":
            user = payload["user"]["id"]
            said = await self.link.press(user, payload["actions"][0].get("value", ""))
            if said not in ("Allowed.", "Denied."):  # which the card itself will show
                with suppress(SlackClientError):
                    chat = payload["channel"]["id"]
                    await self.web.chat_postEphemeral(channel=chat, user=user, text=said)

    async def _newest(self, chat: str) -> str:
        last = (await self.web.conversations_history(channel=chat, limit=1))["messages"]
        return str(last[0]["ts"]) if last else "0"

    async def _history(self, place: str, after: str | None = None) -> AsyncSlackResponse:
        chat, thread = self.locate(place)
        if thread:
            return await self.web.conversations_replies(channel=chat, ts=thread, oldest=after)
        return await self.web.conversations_history(channel=chat, oldest=after)

    async def _read_history(self, place: str, after: str) -> None:
        pages = await self._history(place, after)
        missed = [one async for page in pages for one in page["messages"] if one["ts"] > after]
        missed.sort(key=lambda message: message["ts"])
        await self._receive(self.locate(place)[0], missed)

    async def _receive(self, chat: str, events: list[Json]) -> None:
        read = []
        for event in events:
            if event.get("subtype") in WRITTEN and "user" in event and "bot_id" not in event:
                with self.link.reading():
                    read.append(message := self._read(chat, event))
                    if "thread_ts" in event and (message.direct or message.addressed):
                        message.quote += await self._opening(chat, event["thread_ts"])
        await self.link.receive(read)

    async def _opening(self, chat: str, thread: str) -> str:
        if thread not in self._quoted:
            self._quoted.add(thread)
            with suppress(SlackClientError, LookupError):
                found = await self.web.conversations_replies(channel=chat, ts=thread, limit=1)
                return _words(found["messages"][0]["text"])
        return ""

    def _read(self, chat: str, event: Json) -> Incoming:
        text = event.get("text", "")
        thread = event.get("thread_ts", "")
        direct = chat[0] == "D"
        shares = [item for item in event.get("attachments", []) if item.keys() & _SHARED]
        files = [file for holder in (event, *shares) for file in holder.get("files", [])]
        opens = "" if direct or thread else self._thread_for(chat, event)
        places = [f"{chat}:{thread}" if thread else chat, *([f"{chat}:{opens}"] if opens else [])]
        return Incoming(
            id=f"{chat}:{event['ts']}",  # a mention comes as two events, each with an id of its own
            chat=chat,
            thread=thread or opens,
            opens_thread=bool(opens),
            user=event["user"],
            direct=direct,
            addressed=f"<@{self.me}>" in text,
            text=_words(text.replace(f"<@{self.me}>", "")).strip(),
            sent=float(event["ts"]),
            cut="between words" if len(text) >= CUT_FROM else "",
            shared="\n\n".join(map(self._share, shares)),
            files=[
                Attachment(
                    file.get("name", "file"),
                    file.get("url_private", ""),
                    file.get("size", 0),
                    # Another's voice stays a file, or its words would count as the sender's.
                    voice=file.get("subtype") == "slack_audio" and file in event.get("files", []),
                )
                for file in files
            ],
            positions=dict.fromkeys(places, str(event["ts"])),
        )

    def _thread_for(self, chat: str, event: Json) -> str:
        """The answer goes in a thread under the message, or under its first piece if it was cut."""
        sender = chat, event["user"]
        thread, sent = self._cut.pop(sender, ("", 0))
        if not 0 <= float(event["ts"]) - sent <= pieces.TOGETHER:
            thread = event["ts"]
        if len(event.get("text", "")) >= CUT_FROM:
            self._cut[sender] = thread, float(event["ts"])
        return thread

    def _share(self, item: Json) -> str:
        """A message that was forwarded, or whose link Slack unfolded."""
        about = [f"From {item.get('author_name') or 'someone'}"]
        about += [f"in #{item['channel_name']}"] if item.get("channel_name") else []
        if "ts" in item:
            written = datetime.fromtimestamp(float(item["ts"]), self.link.runtime.settings.zone)
            about.append(f"on {written:%a %Y-%m-%d %H:%M}")
        text = _words(item.get("text") or item.get("fallback", ""))
        return describe.lines(f"{' '.join(about)}:", text, item.get("from_url"))

    async def direct_chat(self, user: str) -> str:
        return str((await self.web.conversations_open(users=user))["channel"]["id"])

    async def send(self, place: str, part: Text, buttons: Buttons, key: str) -> str:
        chat, thread = self.locate(place)
        content = _content(part, buttons)
        content["blocks"][0]["block_id"] = key  # for `find`
        sent = await self.web.chat_postMessage(
            channel=chat,
            thread_ts=thread or None,
            unfurl_links=False,
            unfurl_media=False,
            **content,
        )
        return str(sent["ts"])

    async def find(self, place: str, key: str) -> str | None:
        async for page in await self._history(place):
            for message in page["messages"]:
                if any(block.get("block_id") == key for block in message.get("blocks", ())):
                    return str(message["ts"])
            if not self.locate(place)[1]:  # a chat's newest come first, a thread's last
                break
        return None

    async def edit(self, place: str, message: str, part: Text) -> None:
        await self.web.chat_update(channel=self.locate(place)[0], ts=message, **_content(part, ()))

    async def send_file(self, place: str, file: Path, key: str) -> None:
        chat, thread = self.locate(place)
        await self.web.files_upload_v2(file=file, channel=chat, thread_ts=thread or None)

    async def download(self, source: str) -> bytes:
        host = urlsplit(source).hostname or ""
        own = urlsplit(self.settings.base_url).hostname
        if not (host == own or host.endswith(".slack.com")):  # the request carries the token
            raise Refused("it is not kept on Slack.")
        headers = {"Authorization": f"Bearer {self.settings.token}"}
        async with self.http.get(source, headers=headers) as response:
            if response.status in (403, 404):
                raise Refused("Slack withholds it; the app needs the scope files:read.")
            response.raise_for_status()
            return await response.read()


def _words(text: str) -> str:
    """Slack's `<address|label>` and escapes, as they were typed."""

    def as_typed(link: re.Match[str]) -> str:
        address, _, label = link[1].partition("|")
        if address in (f"http://{label}", f"mailto:{label}", f"tel:{label}", label):
            return label  # Slack made a link of it, as it does of `notes.md`
        return f"{label} ({address})" if label else address

    return html.unescape(re.sub(r"<(?![@#!])([^>]+)>", as_typed, text))


def _content(part: Text, buttons: Buttons) -> Json:
    row = [
        {"type": "button", "text": {"type": "plain_text", "text": label}}
        | {"action_id": data, "value": data}
        for label, data in buttons
    ]
    blocks = [to_slack(part), *([{"type": "actions", "elements": row}] if row else [])]
    return {"text": html.escape(plain(part), quote=False), "blocks": blocks}
