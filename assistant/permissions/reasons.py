"""Wording a card: every reason for it, the gravest first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from typing import TYPE_CHECKING

from assistant.core.events import Decision
from assistant.permissions import rules
from assistant.permissions.defaults import unconfined
from assistant.permissions.envfiles import is_env_file
from assistant.permissions.needs import Asks, Fetches, Reads, Writes
from assistant.permissions.rules import Subject

if TYPE_CHECKING:
    from assistant.permissions.policy import Policy

MAX_NAMES = 20


class Gravity(IntEnum):
    """The gravest first."""

    UNCONFINED = auto()
    CREDENTIALS = auto()
    REACHES_OUT = auto()
    GUARDED = auto()  # by a rule, by a hook, or as instructions
    CHANGES = auto()
    OTHER = auto()


_BY_SUBJECT = {Asks: Gravity.REACHES_OUT, Fetches: Gravity.REACHES_OUT, Writes: Gravity.CHANGES}


def in_order(
    policy: Policy, forced_asks: Sequence[Decision], asks: Sequence[tuple[Subject, Decision]]
) -> str:
    """`forced_asks` are those of step 4, and `asks` those of the defaults."""
    found: list[tuple[Gravity, str]] = []
    if policy.runs and not policy.confined:
        found.append((Gravity.UNCONFINED, unconfined(exposed=policy.runs.sandboxed)))
    for subjects in (policy.required, policy.watched):
        if keys := policy.credentials(subjects):
            found.append((Gravity.CREDENTIALS, about_credentials(policy, keys)))
    if masked := _masked_files(policy):
        warning = "may hold secrets. The model sees the names, and masks in place of secret values."
        found.append((Gravity.CREDENTIALS, f"{names(policy, masked)} {warning}"))
    found += ((Gravity.GUARDED, ask.reason) for ask in forced_asks)
    changing = {rule for subject, ask in asks if isinstance(subject, Writes) for rule in ask.rules}
    for subject, ask in asks:
        # That it changes a folder says enough, though it reads the folder too.
        if not (isinstance(subject, Reads) and changing.intersection(ask.rules)):
            found.append((_BY_SUBJECT.get(type(subject), Gravity.OTHER), ask.reason))
    for subject, _ in asks:
        if changed := policy.scope.lapse(subject):
            found.append((Gravity.GUARDED, f"{changed} has changed since you said always."))
    found.sort(key=lambda reason: reason[0])
    return " ".join(dict.fromkeys(text for _, text in found))


def _masked_files(policy: Policy) -> list[Reads]:
    """The `.env` files that a tool would show to the model with their secrets masked."""
    if policy.call.name.lower() not in rules.READING:
        return []
    files = (need for need in policy.needs if isinstance(need, Reads))
    return [
        file for file in files if is_env_file(file.real.name) and not policy.credentials([file])
    ]


def about_credentials(policy: Policy, files: Sequence[Reads | Writes]) -> str:
    verb = "changes" if any(isinstance(file, Writes) for file in files) else "reads"
    return f"It {verb} keys or passwords: {names(policy, files)}."


def names(policy: Policy, files: Iterable[Reads | Writes]) -> str:
    show = policy.gate.environment.workspace.show
    paths = sorted({file.real for file in files})
    listed = ", ".join(map(show, paths[:MAX_NAMES]))
    more = len(paths) - MAX_NAMES
    return f"{listed} and {more:,} more" if more > 0 else listed
