"""Which chats hear of an event. Their outbox rows are part of the write that stores it."""

import json
import re
from collections.abc import Container

from assistant.core import events as e
from assistant.core.text import MEDIA_LINE, without_media_lines
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from gateways.config import gateways_of
from gateways.receipts import receipt
from gateways.voice.speaking import speaker

_THOUGHT = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
# A workspace that came from OpenClaw teaches the model these.
_MARKERS = re.compile(r"\[\[\s*(?:reply_to_current|reply_to:[^\]\n]*|audio_as_voice)\s*\]\] *")
_SILENCE = ("NO_REPLY", "HEARTBEAT_OK")


def shown(text: str) -> str:
    """A reply without the reasoning that some models put first, or markers for a gateway."""
    return _MARKERS.sub("", _THOUGHT.sub("", text)).strip("\n")


def service(address: str) -> str:
    return address.partition(":")[0]


def card_key(approval: str) -> str:
    """The outbox key of an approval's card is this, a colon and the chat's address."""
    return f"card:{approval}"


class Router:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self.outbox = runtime.outbox
        self.commanding: set[str] = set()  # chats whose slash command is running

    def audience(self, session: Session) -> list[str]:
        """The chats that wrote in this turn, or asked or answered the question that it follows."""
        messages = session.conversation.turn.messages if session.conversation.turn else []
        addresses = [*(m.reply_to or "" for m in messages), *self.db.get(_followers(session), [])]
        services = gateways_of(self.runtime.settings).services
        return [address for address in dict.fromkeys(addresses) if service(address) in services]

    def route(self, session: Session, event: e.Fact) -> None:
        match event:
            case e.ModelReplied(reply):
                # Every reply, not just the turn's last: a second message may have joined the turn.
                text = shown(without_media_lines(reply.text))
                attaches = MEDIA_LINE.search(reply.text)
                if reply.text.strip() and not (text.strip() or reply.calls or attaches):
                    text = "⚠️ The model's reply held no answer."
                if not (text.strip() in _SILENCE and session.profile.guest):
                    self._say(session, text, last=not reply.calls)
                if text.strip() and not reply.calls:
                    self._answer_aloud(session, text)
            case e.Notice(text, level) if level != "info" and not session.profile.guest:
                self._say(session, f"⚠️ {text}")
            case e.TurnEnded():
                self._end(session, event)
            case e.ApprovalRequested(approval):
                self._ask(session, approval)
            case e.ApprovalAnswered(approval, answer):
                self._follow(session, approval, answer)
                self._update_cards(approval.id)
            case e.ApprovalCancelled(id):
                self._update_cards(id)

    def _say(
        self, session: Session, text: str, last: bool = False, skip: Container[str] = ()
    ) -> None:
        """Queue a reply for the session's chats. The `last` of a turn carries its receipt."""
        for address in self.audience(session):
            turn = last and not session.profile.guest and session.conversation.turn
            body = {"text": text, "note": receipt(turn, text) if turn else ""}
            if address not in skip and (text.strip() or body["note"]):
                self.outbox.add(address, body, kind="reply")

    def _answer_aloud(self, session: Session, text: str) -> None:
        """In each chat where the owner's latest message was a voice note."""
        turn = session.conversation.turn
        latest = {m.reply_to: m for m in turn.messages if m.author == "owner"} if turn else {}
        settings = gateways_of(self.runtime.settings).voice
        for address, message in latest.items():
            if address and message.transcribed and settings.answer_aloud and speaker(settings):
                self.outbox.add(address, {"text": text}, kind="voice")

    def _end(self, session: Session, ended: e.TurnEnded) -> None:
        if ended.status != "done":
            reason = "I could not answer that." if session.profile.guest else ended.reason
            confirmed = self.commanding if ended.status == "stopped" else ()  # by /stop itself
            self._say(session, reason or "Stopped.", last=True, skip=confirmed)
        if ended.status != "done" or not session.conversation.due_calls():
            self.db.drop(_followers(session))

    def _ask(self, session: Session, approval: e.Approval) -> None:
        root = session.root
        origins = [] if root.profile.guest else self.audience(root)
        chats = gateways_of(self.runtime.settings).chats()
        covered = {service(address) for address in origins}
        others = [name for name, chat in chats.items() if chat.owner and name not in covered]
        hours = self.runtime.config.notifications.quiet_hours
        morning = hours.until(self.runtime.local_now()) if hours and root.profile.job else None
        due = morning.timestamp() if morning else 0
        for address in origins + others:
            body = {"approval": approval.id, "origin": address in origins}
            key = f"{card_key(approval.id)}:{address}"
            self.outbox.add(address, body, kind="card", key=key, not_before=due)

    def _update_cards(self, approval: str) -> None:
        for card in self.outbox.keyed(card_key(approval)):
            body = {"approval": approval, "card": card["id"]}
            self.outbox.add(card["address"], body, kind="verdict")

    def _follow(self, session: Session, approval: e.Approval, answer: e.Answer) -> None:
        """An answer may start a turn with no message in it, so note which chats get its reply."""
        root = session.root
        goes_on = root.conversation.turn or (approval.kind == "call" and root is session)
        if not goes_on or root.stored_profile.kind != "chat":  # a job delivers its own result
            return
        chats = [
            card["address"]
            for card in self.outbox.keyed(card_key(approval.id))
            if json.loads(card["body"])["origin"] or service(card["address"]) == answer.surface
        ]
        self.db.put(_followers(root), [*self.db.get(_followers(root), []), *chats])


def _followers(session: Session) -> str:
    return f"gateways.followers.{session.id}"
