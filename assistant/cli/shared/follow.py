"""Following a turn to its end: progress on standard error, the answer on standard output.

Events are read as plain JSON. Loading their classes would add half to this command's start-up.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable

from assistant.cli.shared.approval import ask_at_terminal, describe
from assistant.cli.shared.output import remark, say
from assistant.core.text import dollars, for_owner, headline, shorten
from assistant.daemon.client import Client
from assistant.daemon.protocol import Disconnected, Json
from assistant.rpc.approvals import ApprovalsApi, Scope, how_to_answer
from assistant.rpc.connection import ConnectionApi
from assistant.rpc.sessions import SessionsApi
from assistant.rpc.turn import Sent, TurnApi

WAITING = 3
MAX_RECONNECTS = 50  # each command that hosts the runtime and then ends costs the others one
_PASSED_ON = ("approvals", "changes", "structured_output")
_ERRORS = {"limit": "error_max_turns", "waiting": "waiting"}


def add_output_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output-format", choices=["text", "json", "stream-json"], default="text")


class Follower:
    def __init__(self, client: Client, session: str, after: int, output: str = "text") -> None:
        self.client = client
        self.session = session
        self.after = after
        self.output = output
        self.item: int | None = None  # a queued message whose turn has not begun
        self.begun = False
        self.denials: list[Json] = []
        self.started = time.monotonic()

    def follow(self, send: Callable[[], Sent] | None = None) -> int:
        """`send` must be safe to repeat: if the runtime changes hands, it is called again."""
        self._stream("system", subtype="init")
        for _ in range(MAX_RECONNECTS):
            try:
                if self._can_ask():
                    self.client.call(ConnectionApi.in_use)
                self.client.call(ConnectionApi.watch, session=self.session, after=self.after)
                if send and not self.begun:
                    sent = send()
                    if sent["reply"] is not None:
                        return self._finish({"status": "done", "text": sent["reply"]})
                    self.item = sent["item"]
                else:
                    self.client.call(TurnApi.wake, session=self.session)
                return self._finish(self._until_end())
            except Disconnected:
                self.client.reconnect()
            except KeyboardInterrupt:
                self._stop()
                raise
        raise Disconnected

    def _stop(self) -> None:
        try:
            self.client.call(TurnApi.stop, session=self.session)
        except Disconnected:  # the next runtime would go on with the turn
            self.client.reconnect()
            self.client.call(TurnApi.stop, session=self.session)
        remark("\nyabby: Stopped.")

    def _until_end(self) -> Json:
        while True:
            entry = self.client.next_event()
            event = entry["event"]
            own = entry["session"] == self.session
            if own and entry["seq"]:
                self.after = entry["seq"]
            if self.item is not None:
                if not own or event.get("item") != self.item:
                    continue
                self.item = None
                self.begun = True
                if event["type"] == "message_dropped":
                    return {"status": "stopped", "reason": "Stopped.", "exit_code": 1}
            self._show(event, own)
            if own and event["type"] == "turn_ended":
                return dict(event)
            if own and event["type"] == "turn_paused" and (ending := self._paused()):
                return ending

    def _can_ask(self) -> bool:
        return sys.stdin.isatty() and sys.stderr.isatty() and self.output == "text"

    def _paused(self) -> Json | None:
        """None if the turn goes on, since the approval is answered here or was elsewhere."""
        cards = self.client.call(ApprovalsApi.list_, session=self.session)
        if self.client.call(SessionsApi.status, name=self.session)["state"] != "waiting":
            return None
        newest = [card for card in cards if card["id"] in cards[-1]["together"]]
        reason = f"Waiting for you: {how_to_answer(newest) if cards else '`yabby approvals`'}."
        if cards and self._can_ask():
            if ask_at_terminal(self.client, newest):
                return None
        elif cards:
            remark(describe(cards))
            if self.output == "text":  # the commands stand just above
                reason = "Waiting for your answer."
        return {"status": "waiting", "reason": reason, "exit_code": WAITING, "approvals": cards}

    def _show(self, event: Json, own: bool) -> None:
        indent = "" if own else "  "
        match event["type"]:
            case "notice":
                remark(f"{indent}! {event['text']}")
            case "tool_started" if self.output == "text":
                remark(f"{indent}* {headline(event['call']['name'], event['call']['input'])}")
            case "tool_finished":
                call = event["call"]
                result = event["result"]
                if result["is_error"] and self.output == "text":
                    cause = for_owner(result["text"], result["details"])
                    remark(f"{indent}  {call['name']}: {shorten(cause, 200)}")
                if event["outcome"] == "denied":
                    denial = {"tool_name": call["name"], "tool_use_id": call["id"]}
                    self.denials.append(denial | {"tool_input": call["input"]})
                block = {
                    "type": "tool_result",
                    "tool_use_id": call["id"],
                    "content": result["text"],
                    "is_error": result["is_error"],
                }
                self._message("user", [block], own)
            case "model_replied":
                self._message("assistant", _content_blocks(event["reply"]["blocks"]), own)

    def _message(self, role: str, content: list[Json], own: bool) -> None:
        if own:
            self._stream(role, message={"role": role, "content": content}, parent_tool_use_id=None)

    def _stream(self, kind: str, **fields: object) -> None:
        """One line in Claude Code's output format."""
        if self.output == "stream-json" or (self.output == "json" and kind == "result"):
            ids = {"session_id": self.session, "uuid": os.urandom(16).hex()}
            print(json.dumps({"type": kind, **fields, **ids}, ensure_ascii=False), flush=True)

    def _finish(self, ending: Json) -> int:
        done = ending["status"] == "done"
        usage = ending.get("usage", {})
        if (value := ending.get("output")) is not None:
            ending |= {"text": json.dumps(value, ensure_ascii=False), "structured_output": value}
        if self.output == "text":
            if ending.get("text"):
                say(ending["text"])
                sys.stdout.flush()  # or, in one pipe with standard error, it would come last
            if ending.get("reason"):
                remark(f"yabby: {ending['reason']}")
            if ending.get("steps"):
                changes = "; ".join(ending["changes"]) or "nothing changed"
                remark(f"[{changes} | {dollars(usage['cost'] or 0)} | session {self.session}]")
            if done and ending.get("text", "").rstrip().endswith("?"):
                from shlex import quote

                remark(f'To answer: yabby run --session {quote(self.session)} "..."')
        self._stream(
            "result",
            subtype="success" if done else _ERRORS.get(ending["status"], "error_during_execution"),
            is_error=not done,
            **({"result": ending["text"]} if done else {"errors": [ending["reason"]]}),
            **{key: ending[key] for key in _PASSED_ON if key in ending},
            num_turns=ending.get("steps", 0),
            duration_ms=round((time.monotonic() - self.started) * 1000),
            total_cost_usd=usage.get("cost") or 0,
            usage={
                "input_tokens": usage.get("input", 0),
                "output_tokens": usage.get("output", 0),
                "cache_read_input_tokens": usage.get("cache_read", 0),
                "cache_creation_input_tokens": usage.get("cache_write", 0),
            },
            permission_denials=self.denials,
        )
        return int(ending.get("exit_code", 0))


def _content_blocks(blocks: list[Json]) -> list[Json]:
    """A reply's texts and calls, as Claude Code writes them."""
    content = []
    for block in blocks:
        if block["type"] == "text":
            content.append(block)
        elif block["type"] == "call":
            fields = {key: block[key] for key in ("id", "name", "input")}
            content.append({"type": "tool_use", **fields})
    return content


def answer_and_follow(args: argparse.Namespace, allow: bool, scope: Scope = "once") -> int:
    with Client() as client:
        answered = client.call(
            ApprovalsApi.answer, args.id, allow, scope, args.message, whole_card=args.all
        )
        if not answered["session"]:
            return 0
        return Follower(client, answered["session"], answered["after"], args.output_format).follow()
