"""Following a workflow's run until it ends or waits, and the words for its steps."""

import argparse
import sys
from collections.abc import Callable

from assistant.cli._follow import MAX_RECONNECTS
from assistant.cli._output import print_json, remark, say
from assistant.cli._question import ask_at_terminal, describe
from assistant.core.text import dollars, shorten
from assistant.daemon.client import Client
from assistant.daemon.protocol import Disconnected, Json

EXIT_CODES = {"completed": 0, "valid": 0, "blocked": 1, "invalid": 2, "waiting": 3}
STOPS = ("turn_ended", "turn_paused")


def follow_run(args: argparse.Namespace, method: str, **params: object) -> int:
    with Client() as client:
        found = _to_next_stop(client, args, lambda: client.call(f"workflows.{method}", **params))
    if args.json:
        print_json(found)
    elif found["status"] == "invalid":
        remark(f"yabby: invalid ({found['reason']}). {found['detail']}")
    else:
        if found["text"]:
            (say if found["status"] == "completed" else remark)(found["text"])
        if found["node"] and found["reason"] != "rejected":
            remark(f"`yabby workflow fork {found['id']}` tries again from there.")
        remark(f"[{footer(found)}]")
    return EXIT_CODES[found["status"]]


def _to_next_stop(client: Client, args: argparse.Namespace, begin: Callable[[], Json]) -> Json:
    """`begin` is called again if the runtime changes hands before it has answered."""
    id = None
    for _ in range(MAX_RECONNECTS):
        try:
            client.call("watch")  # from before it starts, since tokens are not kept
            found: Json = client.call("workflows.resume", id=id) if id else begin()
            if found["status"] == "invalid":
                return found
            for name in found.get("unused", []):
                remark(f"yabby: warning: {found['name']} has no input {name}.")
            id = found["id"]
            client.call("watch", session=found["session"])
            return _watch(client, args, found)
        except Disconnected:
            client.reconnect()
        except KeyboardInterrupt:
            if id:
                client.call("workflows.cancel", id=id)
                remark(f"\nCancelled. `yabby workflow resume {id}` goes on from here.")
            raise
    raise Disconnected


def _watch(client: Client, args: argparse.Namespace, found: Json) -> Json:
    session, status = found["session"], found["status"]
    progress = _Progress(session, args.stream)
    while True:
        while status == "running":
            progress.show(entry := client.next_event())
            if entry["session"] == session and entry["event"]["type"] in STOPS:
                break
        found = client.call("workflows.result", id=found["id"])
        for entry in client.take_events():  # what it did before this result and is not yet shown
            progress.show(entry)
        status, cards = found["status"], client.call("approvals.list", session=session)
        if status == "waiting" and cards:
            attended = not args.json and sys.stdin.isatty() and sys.stderr.isatty()
            if not attended:
                remark("\n".join(map(describe, cards)))
            if not (attended and ask_at_terminal(client, cards[0])):
                id = cards[0]["id"]
                remark(f"Waiting for you: `yabby approve {id}` or `yabby deny {id}`.")
                return {**found, "approvals": cards}
            status = "running"
        elif status != "running":
            return {**found, "approvals": cards}


class _Progress:
    def __init__(self, session: str, stream: bool) -> None:
        self.session, self.stream = session, stream
        self.family = {session}  # it and those that work for it
        self.lines: dict[str, str] = {}  # nodes stream side by side, so whole lines are shown

    def show(self, entry: Json) -> None:
        event, name = entry["event"], entry["session"]
        if not (own := name == self.session) and entry["parent"] not in self.family:
            return
        self.family.add(name)
        if own and event["type"] == "marked" and event["name"] == "workflow_step":
            remark(f"* {unit(event['data'])}: {shorten(outcome(event['data']), 200)}")
        elif event["type"] == "notice":
            remark(f"! {event['text']}")
        elif self.stream and not own and event["type"] in ("text_delta", "model_replied"):
            *whole, rest = (self.lines.pop(name, "") + event.get("text", "\n")).split("\n")
            self.lines[name] = rest
            for line in filter(None, whole):
                remark(f"  {name.rpartition(':')[2].partition('@')[0]} | {line}")


def unit(step: Json) -> str:
    return f"{step['node']}[{step['item']}]" if step["item"] else str(step["node"])


def outcome(step: Json) -> str:
    if verdict := step.get("verdict"):
        said = verdict.get("comment") or "; ".join(map(str, verdict.get("issues", [])))
        return f"{'passed' if verdict['passed'] else 'not passed'}. {said}".strip(". ")
    return f"{step['status']}. {step.get('error', '')}".strip(". ")


def footer(found: Json) -> str:
    reason = f" ({found['reason']})" if found["reason"] else ""
    return f"{found['status']}{reason} | {dollars(found['cost'])} | run {found['id']}"
