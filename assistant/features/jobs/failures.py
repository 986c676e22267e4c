"""What a run did and what went wrong in it, read from its journal and not from its reply."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from msgspec import Struct

from assistant.core import events as e
from assistant.core.messages import Reply, ToolCall
from assistant.core.text import for_owner, headline, main_argument, shorten
from assistant.features.jobs import scripts

if TYPE_CHECKING:  # an idle daemon loads this module, and needs no session
    from assistant.runtime.session import Session

MAX_REPORTED = 5  # failures of one run
_BAD_ENDINGS = {
    "length": "The model's reply was cut off at its length limit.",
    "refused": "The model declined to answer.",
}
# How the usual programs are told to send data, rather than to fetch it.
_UPLOAD = re.compile(
    r"""\b(?:curl|wget|https?|xh|gh)\b[^|;\n]*\s(?:
        -[A-Za-z]*[dFT]\b | --(?:data|form|json|upload-file|post-|body-)
        | (?:-[A-Za-z]*X|--request=?|--method=?)?["']?(?:POST|PUT|PATCH|DELETE)\b
    ) | \.(?:post|put|patch|delete)\(""",
    re.VERBOSE,
)


class CallAttempt(Struct):
    finished: e.ToolFinished
    step: int  # how many replies had come before it


class RunLog(Struct):
    """What a run's journal holds, in order."""

    attempts: list[CallAttempt] = []
    notices: list[str] = []  # of failures outside the calls, such as a hook's
    last_reply: Reply | None = None


def of_run(session: Session, task: str, has_result: bool) -> list[str]:
    """The failures that the model did not go on to overcome.

    With a result in hand, a call that never ran and a subagent's trouble are no news.
    """
    log = _read(session, with_children=not has_result)
    attempts = log.attempts
    last_reply = log.last_reply
    causes = list(log.notices)
    for index, attempt in enumerate(attempts):
        finished = attempt.finished
        if not _failed(finished) or (has_result and finished.outcome in ("invalid", "denied")):
            continue
        later = (other for other in attempts[index + 1 :] if not other.finished.result.is_error)
        if not any(_overcomes(other, attempt, task) for other in later):
            call = headline(finished.call.name, finished.call.input)
            cause = for_owner(finished.result.text, finished.result.details)
            causes.append(f"{call}: {shorten(cause, 300)}")
    if last_reply and last_reply.stop in _BAD_ENDINGS:
        causes.append(_BAD_ENDINGS[last_reply.stop])
    elif last_reply and not (has_result or last_reply.text.strip() or _acted(attempts)):
        causes.append("The model's reply was empty.")
    return list(dict.fromkeys(causes))[:MAX_REPORTED]


def changes_of(session: Session, ended: e.TurnEnded) -> list[str]:
    """What the turn changed.

    A turn names a command that reached a granted host only beside another change, since a job
    may poll every minute. One that plainly sent data there is a change in itself.
    """
    if ended.changes:
        return ended.changes
    attempts = _read(session, with_children=True).attempts
    calls = (attempt.finished.call for attempt in attempts if not attempt.finished.result.is_error)
    commands = (_subject(call) for call in calls if call.name == "Bash" and call.input.get("hosts"))
    return [f"ran {shorten(command, 120)}" for command in commands if _UPLOAD.search(command)]


def _read(session: Session, with_children: bool) -> RunLog:
    runtime = session.runtime
    family = [session]
    if with_children:
        for member in family:
            family += runtime.sessions.children(member)
    events = [
        (seq, member, event)
        for member in family
        for seq, event in runtime.journal.events(member.id)
    ]
    log = RunLog()
    step = 0
    for _, member, event in sorted(events, key=lambda entry: entry[0]):
        if isinstance(event, e.ModelReplied):
            step += 1
            if member is session:
                log.last_reply = event.reply
        elif isinstance(event, e.ToolFinished):
            log.attempts.append(CallAttempt(event, step))
        elif isinstance(event, e.Notice) and event.unresolved:
            log.notices.append(event.text)
    return log


def _failed(finished: e.ToolFinished) -> bool:
    if not finished.result.is_error or finished.outcome in ("awaiting", "skipped"):
        return False
    if finished.decision and finished.decision.by.startswith("owner"):
        return False  # they said no themselves
    if finished.call.name == "Bash" and (
        code := re.match(r"Exit code (\d+)", finished.result.text)
    ):
        last_command = re.split(r"[;|\n]", _subject(finished.call).strip())[-1]
        return not scripts.is_harmless(scripts.Failure(last_command, int(code[1])))
    return True


def _overcomes(success: CallAttempt, failure: CallAttempt, task: str) -> bool:
    """Whether a later call did the same thing, or was another way to it and not the next chore."""
    failed = failure.finished.call
    worked = success.finished.call
    wanted = _subject(failed)
    got = _subject(worked)
    if wanted == got and (wanted or failed.name == worked.name):
        return True
    if success.step == failure.step:
        return False  # it was asked for before the failure was seen
    if failure.finished.outcome == "invalid":
        return True
    if wanted and wanted in got.replace("'", " ").replace('"', " ").split():
        return True  # such as `curl` for a page
    is_next_chore = _is_named(got, task)
    return failed.name == worked.name and not is_next_chore and _hosts(wanted) <= _hosts(got)


def _is_named(subject: str, task: str) -> bool:
    return bool(subject and re.search(rf"(?<![\w/]){re.escape(subject)}(?![\w/])", task))


def _subject(call: ToolCall) -> str:
    return main_argument(call.input)


def _hosts(text: str) -> set[str]:
    return set(re.findall(r"https?://([^/\s'\"]+)", text))


def _acted(attempts: list[CallAttempt]) -> bool:
    """Models often have nothing to add once they have sent a message or made a change."""
    done = [attempt.finished for attempt in attempts if not attempt.finished.result.is_error]
    return any(finished.result.change or finished.call.name == "Message" for finished in done)
