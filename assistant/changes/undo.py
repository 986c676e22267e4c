"""Taking changes back, and making them again."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from assistant.changes import disk
from assistant.changes.host import Author, Host
from assistant.changes.kinds import Attempt, Left, Reversed
from assistant.changes.record import Record
from assistant.changes.store import IRREVERSIBLE, Change, ChangeStore
from assistant.core.errors import UsageError, YabbyError
from assistant.core.events import Delivered
from assistant.core.text import shorten, valid_unicode
from assistant.rpc.undo import ChangeRow
from assistant.store.sessions import SessionStore

MAX_LINES = 50  # about what stays as it is, in a report
MAX_DONE_LINES = 12
MAX_LABEL = 200  # characters


class Report(Struct):
    undoing: bool = True
    changes: dict[str, bool] = {}  # the labels of those reversed, each with whether in full
    irreversible: list[str] = []  # labels
    left: dict[str, Left] = {}  # by name
    done: dict[str, str] = {}  # the verb, by name
    advice: str = ""
    counts: dict[str, int] = {}  # by the name for one

    def add(self, outcome: Reversed[Any]) -> None:
        name = outcome.name
        if outcome.name_for:
            before = self.counts.get(name, 0)
            self.counts[name] = before + 1
            self.done.pop(outcome.name_for(before), None)
            name = outcome.name_for(before + 1)
        self.done[name] = outcome.verb

    @property
    def restored(self) -> list[str]:
        return [name for name in self.done if name not in self.left]

    @property
    def kept(self) -> list[str]:
        """A sentence for each thing that stays as it is, the irreversible first."""
        return [
            *(f"Cannot be undone: {label}." for label in self.irreversible),
            *(f"Left {name} as it is: {left.reason}" for name, left in self.left.items()),
        ]

    @property
    def may_work_later(self) -> bool:
        return any(left.temporary for left in self.left.values())

    def __str__(self) -> str:
        if self.undoing:
            done = [f"{self.done[name]} {name}." for name in self.restored]
        else:
            done = [
                f"Did again{'' if in_full else ' in part'}: {shorten(deed, MAX_LABEL).rstrip('.')}."
                for deed, in_full in self.changes.items()
            ]
        lines = [*_capped(self.kept, MAX_LINES), *_capped(done, MAX_DONE_LINES)]
        return "\n".join([*lines, *filter(None, [self.advice])])


def _capped(lines: list[str], most: int) -> list[str]:
    more = len(lines) - most
    return [*lines[:most], f"And {more:,} more."] if more > 0 else lines


def _due(steps: list[Any], undoing: bool) -> dict[int, Any]:
    """The steps to reverse, by their place, in the order in which to do so."""
    due = [(index, step) for index, step in enumerate(steps) if step.undone != undoing]
    return dict(reversed(due) if undoing else due)


class Undo:
    def __init__(
        self, host: Host, record: Record, store: ChangeStore, sessions: SessionStore
    ) -> None:
        self.host = host
        self.record = record
        self.store = store
        self.sessions = sessions

    def changes(self, session: Author | None = None, limit: int = 50) -> list[ChangeRow]:
        """Newest first."""
        return [
            {
                "id": change.id,
                "time": change.time,
                "session": self._session_name(change.session),
                "kind": change.kind,
                "label": change.label,
                "paths": self._paths(change),
                "undone": change.undone,
            }
            for change in self.store.newest(session.id if session else None, limit)
        ]

    def _session_name(self, session: int | None) -> str | None:
        return self.sessions.name_of(session) if session else None

    def _paths(self, change: Change) -> list[str]:
        if change.kind not in self.record.kinds:
            return []
        paths = self.record.kind_of(change).paths(self.record.steps_of(change))
        return [valid_unicode(self.host.workspace.show(path)) for path in paths]

    async def last_turn(self, session: Author | None = None, skip: bool = False) -> Report:
        """Take back the newest turn that changed anything: of one session, or of any."""
        turns = self.store.turns_to_undo(session.id if session else None)
        return await self._alone(self._first(turns, undoing=True, skip=skip))

    async def redo(self, session: Author | None = None, skip: bool = False) -> Report:
        """Make again what the newest undo took back."""
        undos = self.store.undos_to_redo(session.id if session else None)
        return await self._alone(self._first(undos, undoing=False, skip=skip))

    async def since(self, session: int, turn: int) -> Report:
        """Take back what a session changed from the turn that began at an event."""
        return await self.revert([change.id for change in self.store.since(session, turn)])

    async def revert(self, ids: Sequence[int], session: Author | None = None) -> Report:
        """Take back these changes. A redo in `session` then finds them, whoever made them."""

        async def work() -> Report:
            changes = []
            for id in ids:
                if not (change := self.store.get(id)) or change.undone:
                    raise UsageError(f"Change {id} is unknown, too old or already undone.")
                changes.append(change)
            for change in changes:
                self.store.update(change, undone_in=session.id if session else None)
            report = await self._reverse_all(changes, undoing=True)
            self._tell_models(changes, report, undoing=True)
            return report

        return await self._alone(work())

    async def _alone(self, work: Awaitable[Report]) -> Report:
        """One at a time, and to its end even if whoever asked for it goes away."""

        async def locked() -> Report:
            async with self.record.lock:
                return await work

        return await asyncio.shield(self.host.spawn(locked()))

    async def _first(self, groups: Iterable[list[Change]], undoing: bool, skip: bool) -> Report:
        """Reverse the first group. One is passed only if the owner knows that it was left."""
        word = "undo" if undoing else "redo"
        passed = Report()
        for changes in groups:
            known = all(change.told for change in changes)
            report = await self._reverse_all(changes, undoing)
            if known and not report.done and (skip or not report.may_work_later):
                passed = passed if passed.left else report
                continue
            self._tell_models(changes, report, undoing)
            if report.may_work_later:
                report.advice = f"Repeat {word} to try again, or add `skip` to go past this."
            elif report.kept and undoing and self._has_older(changes):
                report.advice = "Another undo takes back the turn before this one."
            return report
        return passed

    def _has_older(self, changes: list[Change]) -> bool:
        turns = self.store.turns_to_undo(changes[0].session)
        return any(turn[0].id < changes[0].id for turn in turns)

    async def _reverse_all(self, changes: list[Change], undoing: bool) -> Report:
        if any(change.busy == "making" for change in changes):
            raise UsageError("That turn is still changing files. Try again in a moment.")
        report = Report(undoing)
        number = self.store.next_undo()
        changes = sorted(changes, key=lambda change: change.id, reverse=undoing)
        held = await self._held_back(changes, undoing)
        for change in changes:
            if change.kind == IRREVERSIBLE:
                report.irreversible.insert(0, change.label)
                self.store.update(change, told=True)
            else:
                await self._reverse(change, undoing, number, report, held[change.id])
        return report

    async def _held_back(self, changes: list[Change], undoing: bool) -> dict[int, dict[int, Left]]:
        """By the change's id and the step's place in it."""
        held: dict[int, dict[int, Left]] = defaultdict(dict)
        if any(change.busy for change in changes):  # what a kill cut off must be finished
            return held
        for kind in {change.kind for change in changes} & set(self.record.kinds):
            own = [change for change in changes if change.kind == kind]
            due = [
                (change.id, index, step)
                for change in own
                for index, step in _due(self.record.steps_of(change), undoing).items()
            ]
            left = await self.record.kind_of(own[0]).hold_back([step for _, _, step in due])
            for at, outcome in left.items():
                id, index, _ = due[at]
                held[id][index] = outcome
        return held

    async def _reverse(
        self, change: Change, undoing: bool, number: int, report: Report, held: dict[int, Left]
    ) -> None:
        steps = self.record.steps_of(change)
        free = {index: step for index, step in _due(steps, undoing).items() if index not in held}
        due = [*held, *free]
        outcomes = [*held.values(), *await self._attempt(change, free, undoing)]
        spent = []
        for index, outcome in zip(due, outcomes, strict=True):
            if isinstance(outcome, Left):
                report.left.setdefault(outcome.name, outcome)
                continue
            if steps[index].kept != outcome.step.kept:
                spent.append(steps[index])
            outcome.step.undone = undoing
            steps[index] = outcome.step
            report.add(outcome)
        left = sum(isinstance(outcome, Left) for outcome in outcomes)
        if left < len(due):
            deed = self._deed(change)
            report.changes[deed] = not left and report.changes.get(deed, True)
        undo = number if undoing and left < len(due) else change.undo
        self.record.save(
            change,
            steps,
            undone=all(step.undone for step in steps),
            undo=undo if any(step.undone for step in steps) else None,
            told=left > 0,
            undone_in=change.undone_in if any(step.undone for step in steps) else None,
        )
        for copy in self.record.copies(spent):
            disk.remove(copy)

    async def _attempt(
        self, change: Change, steps: dict[int, Any], undoing: bool
    ) -> list[Reversed[Any] | Left]:
        folder = self.record.new_copy().parent
        version = "later" if undoing else "earlier"
        resumed = change.busy == "reversing"
        attempts = [
            (step, Attempt(folder / f"{change.id}-{index}-{version}", resumed))
            for index, step in steps.items()
        ]
        self.store.update(change, busy="reversing")
        try:
            return await self.record.kind_of(change).reverse(attempts)
        except (YabbyError, OSError) as error:
            return [Left(f"the change ({change.label})", str(error), temporary=True)] * len(steps)

    def _deed(self, change: Change) -> str:
        is_known = change.kind in self.record.kinds
        return self.record.kind_of(change).deed(change.label) if is_known else change.label

    def _tell_models(self, changes: list[Change], report: Report, undoing: bool) -> None:
        """Or a model would go on believing in its changes."""
        labels = shorten("; ".join(map(self._deed, changes)), 200)
        text = f"{'Undo' if undoing else 'Redo'} of: {labels}\n{report}"
        for name in {self._session_name(change.session) for change in changes}:
            if name:
                self.host.sessions.get(name).record(Delivered(text, "undo", outside=False))
