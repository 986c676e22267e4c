"""Which chats hear of an event. Their outbox rows are part of the write that stores it."""

import json
import re
from collections.abc import Container

from assistant.core import events as e
from assistant.core.conversation import TurnProgress
from assistant.core.messages import Json
from assistant.core.text import forgets, media_paths, without_media_lines
from assistant.rpc.approvals import Card, grouped
from assistant.runtime.presence import Presence
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.store.outbox import KeyedRow
from gateways.config import gateways_of
from gateways.receipts import leaves_out_some, receipt
from gateways.voice.speaking import speaker

PHONE_AFTER = 120  # seconds that a card waits for an owner who is at a terminal
_THOUGHT = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
# A workspace that came from OpenClaw teaches the model these.
_MARKERS = re.compile(r"\[\[\s*(?:reply_to_current|reply_to:[^\]\n]*|audio_as_voice)\s*\]\] *")
_SILENCE = ("NO_REPLY", "HEARTBEAT_OK")


def shown(text: str) -> str:
    """A reply without the reasoning that some models put first, or markers for a gateway."""
    return _MARKERS.sub("", _THOUGHT.sub("", text)).strip("\n")


def service(address: str) -> str:
    return address.partition(":")[0]


def _card_key(card: Card) -> str:
    """How the outbox keys of all the messages about one card begin."""
    return f"card:{card['together'][0]}"


def calls_of(body: Json) -> list[str]:
    """The approvals that a card's message shows, from its outbox row."""
    return [body["approval"], *body.get("others", [])]


def rows_showing(runtime: Runtime, card: Card) -> list[KeyedRow]:
    rows = runtime.outbox.keyed(_card_key(card))
    return [row for row in rows if card["id"] in calls_of(json.loads(row["body"]))]


def queue_card(
    runtime: Runtime, group: list[Card], address: str, origin: bool, due: float = 0
) -> None:
    """One message for these calls. `origin` says that their turn came from this chat."""
    first, *others = (card["id"] for card in group)
    body = {"approval": first, "others": others, "origin": origin}
    key = f"{_card_key(group[0])}:{first}+{len(others)}:{address}"
    runtime.outbox.add(address, body, kind="card", key=key, not_before=due)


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
                attaches = media_paths(reply.text)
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
            case e.ApprovalRequested(approval) if approval.completes_card:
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
            body = {"text": text, "note": self._receipt(address, turn, text) if turn else ""}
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

    def _receipt(self, address: str, turn: TurnProgress, reply: str) -> str:
        """Each chat is told of /changes once."""
        line = receipt(turn, reply)
        key = f"gateways.knows_changes.{address}"
        if not leaves_out_some(turn) or self.db.get(key):
            return line
        self.db.put(key, True)
        return f"{line} (/changes lists them)"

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
        if (asked_in := root.profile.asked_in) and service(asked_in) in chats:
            origins.append(asked_in)  # a task's chat gets its cards, but not its every reply
        covered = {service(address) for address in origins}
        others = [name for name, chat in chats.items() if chat.owner and name not in covered]
        hours = self.runtime.config.notifications.quiet_hours
        morning = hours.until(self.runtime.local_now()) if hours and root.profile.job else None
        due = morning.timestamp() if morning else 0
        is_at_terminal = self.runtime.service(Presence).is_at_terminal
        later = max(due, self.runtime.now() + PHONE_AFTER) if is_at_terminal else due
        cards = [self.runtime.approvals.card(id) for id in approval.together or [approval.id]]
        for group in grouped(cards):
            for address in origins:
                queue_card(self.runtime, group, address, origin=True, due=due)
            if any(forgets(card["tool"], card["input"]) for card in group):
                continue  # it quotes what is to be erased, and a chat's service would keep that
            for address in others:
                queue_card(self.runtime, group, address, origin=False, due=later)

    def _update_cards(self, approval: str) -> None:
        """A message keeps its buttons until none of its calls waits."""
        card = self.runtime.approvals.card
        for row in rows_showing(self.runtime, card(approval)):
            body = json.loads(row["body"])
            if all(card(id)["state"] != "waiting" for id in calls_of(body)):
                if row["state"] == "waiting":
                    self.outbox.settle(row["id"])
                if ":" in row["address"]:  # else it never got as far as a chat
                    self.outbox.add(row["address"], body | {"card": row["id"]}, kind="verdict")

    def _follow(self, session: Session, approval: e.Approval, answer: e.Answer) -> None:
        """An answer may start a turn with no message in it, so note which chats get its reply."""
        root = session.root
        goes_on = root.conversation.turn or (approval.kind == "call" and root is session)
        if not goes_on or root.stored_profile.kind != "chat":  # a job delivers its own result
            return
        chats = [
            card["address"]
            for card in rows_showing(self.runtime, self.runtime.approvals.card(approval.id))
            if json.loads(card["body"])["origin"] or service(card["address"]) == answer.surface
        ]
        self.db.put(_followers(root), [*self.db.get(_followers(root), []), *chats])


def _followers(session: Session) -> str:
    return f"gateways.followers.{session.id}"
