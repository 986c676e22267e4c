"""Telegram, by long polling.

Updates are read as plain JSON, so that one of a kind or shape that the library does not know
cannot hold up those behind it.
"""

import asyncio
import re
import time
import warnings
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from telegram import Bot, InputFile
from telegram import error as errors
from telegram.request import HTTPXRequest
from telegram.warnings import PTBDeprecationWarning, PTBUserWarning

from assistant import network
from assistant.core.errors import YabbyError
from assistant.core.messages import Json
from assistant.runtime import slash
from gateways import access
from gateways.adapter import Adapter, Buttons, Incoming, Refused, Retry, VoiceNote
from gateways.dialects import to_html, utf16_length
from gateways.markdown import Text, plain
from gateways.telegram import reading

POLL_SECONDS = 20
POLL_GRACE = 5.0
MAX_STYLES = 100  # later ones take no effect
MAX_PHOTO = 10 * 2**20
PRIVACY_MODE = (
    "unless the bot is a group's admin, Telegram shows it replies there but no mentions; "
    "or disable /setprivacy at BotFather, then add it to the group again"
)
# The fields of what Telegram itself puts in a chat, such as that a message was pinned.
_NOTICE = re.compile(
    "^(pinned_message|forum_topic_|message_auto_delete|chat_background|write_access)"
)
_ESSENTIAL = ("getMe", "getUpdates", "sendMessage")


class Unsupported(Refused):
    """A server of the owner's own may lack any method that is not essential."""


class Telegram(Adapter):
    limit = reading.LIMIT
    max_download = 20 * 2**20
    max_upload = 50 * 2**20
    typing_lasts = 5
    _offset: int | None = None  # asking from here acknowledges all before it
    _offset_time = 0.0

    def interval(self, chat: str) -> float:
        return 3 if chat.startswith("-") else 1

    def size(self, part: Text) -> int:
        crowded = sum(len(run.styles) for run in part) > MAX_STYLES
        return utf16_length(to_html(part)) + (self.limit if crowded else 0)

    def explain(self, error: Exception) -> Retry | Refused | None:
        match error:
            case errors.RetryAfter():
                with warnings.catch_warnings(action="ignore", category=PTBDeprecationWarning):
                    after = error.retry_after
                seconds = after.total_seconds() if isinstance(after, timedelta) else after
                return Retry(f"rate limited for {seconds:g} s", seconds)
            case errors.InvalidToken():  # a 404 too, which is how a malformed token is answered
                text = "Telegram rejects the token"
                if not _unauthorized(error):
                    text += f", or {self.settings.base_url} is no Bot API"
                return self.bad_token(text)
            case errors.Conflict():
                return Retry(f"another program is using this bot's token (409: {error})")
            case errors.BadRequest() | errors.Forbidden():
                return Refused(str(error))
            case errors.TelegramError():
                return Retry(str(error))
        return None

    async def open(self) -> str:
        warnings.filterwarnings("ignore", "Please use 'Bot", PTBUserWarning)  # its typed methods
        base = self.settings.base_url.rstrip("/")
        # Plain HTTP would show a proxy the token.
        options = {"transport": network.httpx_transport(direct=base.startswith("http:"))}
        self.http = await asyncio.to_thread(
            HTTPXRequest, read_timeout=30, media_write_timeout=300, httpx_kwargs=options
        )
        self.bot = Bot(
            self.settings.token,
            base_url=f"{base}/bot",
            request=self.http,
            get_updates_request=self.http,
        )
        self.files_url = f"{base}/file/bot{self.settings.token}"
        self.me = await self._call("getMe")
        self.missing_permission = (
            "" if self.me.get("can_read_all_group_messages", True) else PRIVACY_MODE
        )
        return f"@{self.me.get('username', 'bot')}"

    async def close(self) -> None:
        await self.http.shutdown()

    async def _call(self, method: str, wait: float = 30, **fields: Any) -> Any:
        try:
            return await self.bot.do_api_request(method, fields, read_timeout=wait)
        except errors.ChatMigrated as moved:  # a group became a supergroup
            return await self._call(method, wait, **fields | {"chat_id": moved.new_chat_id})
        except (errors.InvalidToken, errors.NetworkError) as error:
            if method not in _ESSENTIAL and _unknown_method(error):
                raise Unsupported(f"{self.settings.base_url} has no {method}") from None
            raise

    async def _try(self, method: str, **fields: Any) -> bool:
        """A call that chatting can do without. Returns whether it worked."""
        with suppress(YabbyError):
            async with self.link.calling(self, 5):
                await self._call(method, **fields)
                return True
        return False

    async def listen(self) -> None:
        seconds = 0  # the first poll only proves the connection
        while True:
            if time.time() - self._offset_time > 86400:
                self._offset = None  # after a quiet week, ids start again at random
            began = time.monotonic()
            updates = await self._poll(seconds)
            self.link.report(None)
            await self._take(updates)
            if not seconds:
                await self._set_menu()
            if seconds and not updates and time.monotonic() - began < 0.1:
                await asyncio.sleep(0.1)  # a server that does not hold the poll open
            seconds = POLL_SECONDS

    async def _poll(self, seconds: int) -> Any:
        kinds = ["message", "callback_query"]
        fields: Json = {"offset": self._offset, "timeout": seconds, "allowed_updates": kinds}
        try:
            return await self._call("getUpdates", seconds + POLL_GRACE, **fields)
        except errors.Conflict as error:
            if "webhook is active" in str(error):
                await self._call("deleteWebhook")
            raise

    async def _take(self, updates: list[Json]) -> None:
        messages = []
        for update in (update for update in updates if "message" in update):
            with self.link.reading():
                messages.append(self._read(update["update_id"], update["message"]))
        await self.link.receive([message for message in messages if message])
        for press in (u["callback_query"] for u in updates if "callback_query" in u):
            user = str(press.get("from", {}).get("id"))
            id = press.get("id")
            said = await self.link.press(user, press.get("data") or "")
            await self._try("answerCallbackQuery", callback_query_id=id, text=said[:200])
        if updates:
            self._offset = updates[-1]["update_id"] + 1
            self._offset_time = time.time()

    async def _set_menu(self) -> None:
        known = slash.available(self.link.runtime).values()
        menu = [
            {"command": command.name, "description": command.help[:256]}
            for command in known
            if re.fullmatch("[a-z0-9_]{1,32}", command.name) and command.help
        ][:100]
        if menu != self.link.recall("menu") and await self._try("setMyCommands", commands=menu):
            self.link.remember("menu", menu)

    def _read(self, update: int, message: Json) -> Incoming | None:
        sender = message.get("from") or {}
        chat = message.get("chat") or {}
        if new := message.get("migrate_to_chat_id"):  # a group became a supergroup
            access.follow_group(self.link, str(chat["id"]), str(new))
        elif old := message.get("migrate_from_chat_id"):
            access.follow_group(self.link, str(old), str(chat["id"]))
        text = reading.words(message)
        shared = reading.shared(message)
        files = reading.files(message)
        unreadable = reading.unreadable(message)
        # Whoever writes in the name of a group or channel is shown as a bot of Telegram's.
        disguise = message.get("sender_chat") if sender.get("is_bot") else None
        sender = disguise or sender
        if "id" not in sender or "id" not in chat or sender.get("is_bot"):
            return None
        direct = chat.get("type", "private" if chat["id"] == sender["id"] else "") == "private"
        # An empty direct message goes on, so that its sender hears that it could not be read.
        if not (text or shared or files or unreadable) and (
            not direct or any(map(_NOTICE.search, message))
        ):
            return None
        mention = re.escape(f"@{self.me.get('username', 'bot')}") + r"\b"
        addressed = bool(re.search(mention, text, re.IGNORECASE))
        text = re.sub(rf"^(/\w+)?{mention}[,:]?", r"\1", text, flags=re.IGNORECASE)
        quoted = message.get("reply_to_message") or {}
        if "forum_topic_created" in quoted:  # everything in a topic "replies" to its start
            quoted = {}
        in_topic = message.get("is_topic_message")  # a mere reply has a thread id too
        origin = message.get("forward_origin") or {"sender_user": message.get("via_bot")}
        return Incoming(
            id=f"{chat['id']}:{message.get('message_id')}:{update}",
            chat=str(chat["id"]),
            thread=str(message.get("message_thread_id") or "") if in_topic else "",
            user=str(sender["id"]),
            name=sender.get("first_name") or sender.get("title") or "",
            anonymous=bool(disguise),
            direct=direct,
            addressed=addressed or quoted.get("from", {}).get("id", "") == self.me.get("id"),
            sent=message.get("date", 0),
            text=text.strip(),
            cut=reading.cut(message),
            shared=shared,
            unreadable=unreadable,
            origin=reading.origin(origin),
            origin_time=origin.get("date", 0),
            forwarded=bool(message.keys() & {"forward_origin", "forward_date", "via_bot"}),
            quote=reading.quote(message, quoted),
            replies_to=str(quoted.get("message_id", "")),
            files=files + [file for file in reading.files(quoted) if not file.voice],
            album=str(message.get("media_group_id") or ""),
        )

    def _where(self, place: str) -> Json:
        chat, thread = self.locate(place)
        return {"chat_id": chat, "message_thread_id": thread or None}

    async def direct_chat(self, user: str) -> str:
        return user

    async def send(self, place: str, part: Text, buttons: Buttons, key: str) -> str:
        row = [{"text": label, "callback_data": data} for label, data in buttons]
        fields = self._where(place) | _content(part)
        fields["reply_markup"] = {"inline_keyboard": [row]} if row else None
        sent = await self._call("sendMessage", **fields)
        return str(sent.get("message_id", "")) if isinstance(sent, dict) else ""

    async def edit(self, place: str, message: str, part: Text) -> None:
        where: Json = {"chat_id": self.locate(place)[0], "message_id": message}
        try:
            edited = await self._call("editMessageText", **where | _content(part))
            if not isinstance(edited, dict):  # a server that says yes to whatever it does not know
                raise Unsupported(f"{self.settings.base_url} edits no messages")
        except Unsupported:
            self.can_edit = False
            raise
        except errors.BadRequest as error:
            if "not modified" not in str(error):
                raise

    async def send_file(self, place: str, file: Path, key: str) -> None:
        content = await asyncio.to_thread(file.read_bytes)
        upload = InputFile(content, file.name)
        where = self._where(place)
        if file.suffix.lower() in (".jpg", ".jpeg", ".png") and len(content) <= MAX_PHOTO:
            with suppress(errors.BadRequest, Unsupported):  # such as a very tall one
                await self._call("sendPhoto", 300, photo=upload, **where)
                return
        await self._call("sendDocument", 300, document=upload, **where)

    async def send_voice(self, place: str, note: VoiceNote, key: str) -> None:
        voice = InputFile(note.audio, "voice-note.ogg")
        seconds = round(note.seconds)
        await self._call("sendVoice", 300, voice=voice, duration=seconds, **self._where(place))

    async def download(self, source: str) -> bytes:
        found = await self._call("getFile", file_id=source)
        try:
            return await self.http.retrieve(f"{self.files_url}/{found['file_path']}")
        except errors.InvalidToken:
            raise Refused(f"{self.settings.base_url} does not serve it.") from None

    async def typing(self, place: str, on: bool) -> None:
        if on:
            await self._call("sendChatAction", action="typing", **self._where(place))


def _unauthorized(error: Exception) -> bool:
    return "unauthorized" in str(error.__cause__).lower()


def _unknown_method(error: Exception) -> bool:
    """The library tells a 404, 405 or 501 from others only by its words."""
    if isinstance(error, errors.InvalidToken):
        return not _unauthorized(error)
    return bool(re.search("method not|unknown method|not implemented", str(error).lower()))


def _content(part: Text) -> Json:
    styled = any(run.styles for run in part)
    words: Json = {"text": to_html(part), "parse_mode": "HTML"} if styled else {"text": plain(part)}
    return words | {"link_preview_options": {"is_disabled": True}}
