"""Step 6, for what no rule covers: it runs unasked only if it is sandboxed or can be undone."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from assistant.core.events import Decision
from assistant.core.text import shorten
from assistant.permissions import folders, rules, sandbox, sharing
from assistant.permissions.needs import Asks, Fetches, Free, Reads, Runs, Writes
from assistant.permissions.places import within
from assistant.permissions.shell.parser import Part

if TYPE_CHECKING:
    from assistant.permissions.policy import Policy


def default(policy: Policy, subject: rules.Subject) -> Decision:
    places = policy.places
    # The command was meant for the sandbox, but none works here.
    exposed = bool(policy.runs and policy.runs.sandboxed and not policy.confined)
    match subject:
        case Reads() if within(subject.real, [places.workspace]) or within(
            subject.real, places.readable
        ):
            return _allow("It reads a folder that you share.")
        case Reads():
            return _outside(policy, subject)

        case Writes() if not within(subject.real, [*places.writable, *places.memory]):
            return _outside(policy, subject)
        case Writes() if exposed:
            return _ask("It writes a file.", _rule("Edit", subject))
        case Writes():
            return _allow("It changes a folder that you share, and can be undone.")

        case Runs() if policy.confined:
            return _allow("It runs in the sandbox.")
        case Runs():
            doubt = policy.command.doubt
            return _ask(f"No rule can cover it: {doubt}." if doubt else unconfined(exposed))
        case Part() if exposed and policy.command.only_reads(subject):
            return _allow("It only reads folders that you share.")
        case Part():
            return _ask(unconfined(exposed), policy.command.proposal(subject))

        case Fetches():
            return _fetch(policy, subject)

        # Mail, calendars, jobs, memory and MCP servers say which of these a call is.
        case Free(reason):
            return _allow(reason)
        case Asks(reason, always, rule):
            return _ask(reason, (rule or policy.call.name) if always else None)


def _outside(policy: Policy, file: Reads | Writes) -> Decision:
    """The question is about a whole folder, where there is one to offer."""
    changes = isinstance(file, Writes)
    if not (folder := sharing.folder_asked_for(policy, file)):
        verb = "changes a file" if changes else "reads"
        reason = f"It {verb} outside the folders that you share."
        return _ask(reason, _rule("Edit" if changes else "Read", file))
    where = "outside the folders that you share"
    if within(folder, policy.places.shared):
        where = "which you share only for reading"
    reason = f"It {'may change' if changes else 'reads'} files in {folders.spelt(folder)}, {where}."
    return Decision("ask", reason, rules=sharing.rules_for(folder, changes))


def _fetch(policy: Policy, need: Fetches) -> Decision:
    from assistant.permissions import addresses

    gate = policy.gate
    host = rules.host_of(need.url)
    rule = f"WebFetch(domain:{host})"
    port = rules.port_of(need.url)
    place = f"{shorten(host)}:{port}" if port else shorten(host)
    private = need.private or addresses.is_plainly_private(host)
    if need.by_command:
        sends = f"The command may send anything that it can read to {need.url}"
        if not private:
            return _ask(f"{sends}.", rule)
        if port:
            return _ask(f"{sends}, on your own machine or network.", rule)
        return _ask(f"{sends}, on your own machine or network, on any port.")
    if private:
        # A browser would go on to run the page, and load whatever that asks for.
        if policy.call.name == "WebFetch" and addresses.is_typed_local(gate.lineage, need.url):
            return _allow("It reads an address that you typed.")
        return _ask(f"It reaches {place}, on your own machine or network.", rule)
    if need.given or not gate.tainted or addresses.was_given(gate.lineage, need.url):
        return _allow("It reads a public page.")
    return _ask("The model made up this address, or found it in outside text.", rule)


def unconfined(exposed: bool) -> str:
    if exposed:
        return f"It would run with all your access. {sandbox.problem()}"
    return "It runs outside the sandbox, with all your access."


def _allow(reason: str) -> Decision:
    return Decision("allow", reason)


def _ask(reason: str, rule: str | None = None) -> Decision:
    """`rule` is the one that "always" would save."""
    return Decision("ask", reason, rules=[rule] if rule else [])


def _rule(name: str, file: Reads | Writes) -> str:
    return rules.for_path(name, file.real, inside=os.path.isdir(file.real))
