"""Passing what a command changed through the gate and the hooks, as Write, Move and Delete."""

from __future__ import annotations

import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from assistant.changes import expiry, git
from assistant.changes.differences import CACHES, Difference
from assistant.core.events import Decision
from assistant.core.messages import ToolCall
from assistant.features.shell import summary
from assistant.files import with_tilde
from assistant.permissions import credentials, envfiles, rules
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Asks, Need, Runs, Writes
from assistant.permissions.places import within
from assistant.permissions.policy import Policy
from assistant.runtime.session import Session

# In one folder, this many files stand for the rest, unless a name or a rule singles one out.
JUDGED_IN_A_FOLDER = 20
_INSTALL = re.compile(r".*?/(\.venv|node_modules)(?=/|\Z)", re.DOTALL)
_CACHE = re.compile(rf"/({'|'.join(map(re.escape, CACHES))})(/|\Z)")
_TOOLS = {"move": "Move", "delete": "Delete"}


class Review:
    def __init__(
        self, session: Session, gate: Gate, id: str, runs: Runs, differences: Sequence[Difference]
    ) -> None:
        self.session = session
        self.gate = gate
        self.places = gate.places
        self.id = id
        self.runs = runs
        self.differences = differences
        self.show = session.runtime.workspace.show
        self._after = {found.path: found.verb != "delete" for found in differences}
        self._after |= {found.origin: False for found in differences if found.origin}
        self._git_directories: dict[str, str | None] = {}
        self._projects: dict[str, bool] = {}
        self._obeyed: dict[str, set[str]] = {}

    async def decide(self) -> Decision:
        """One decision for all of it."""
        judged: dict[str, list[Need]] = defaultdict(list)
        routine: dict[str, list[Need]] = defaultdict(list)  # only the owner's rules stop these
        installs = set()
        for found, path in self._worth_judging():
            need = Writes(Path(path), itself=True, leaves=path == found.origin or not found.new)
            need.real = need.path  # the comparison followed no link
            install = self._install(path)
            installs.add(install)
            is_routine = install or self._is_routine(found, path)
            (routine if is_routine else judged)[_TOOLS.get(found.verb, "Write")].append(need)
        judged["Write"] += map(self._ask_to_install, sorted(filter(None, installs)))
        judged["Write"] += self._room()
        ask_rules = self.gate.config.permissions.ask
        for tool, needs in routine.items():
            policy = self._policy(tool, needs)
            judged[tool] += (need for need in needs if policy.rule(ask_rules, need))
        for tool, needs in (*judged.items(), *routine.items()):
            names = [tool, "Edit"] if tool == "Write" else [tool]
            for name in names if needs else ():
                if denial := self._policy(name, needs).forbidden():
                    return denial
        answers = await self._consult_hooks()
        if denial := next((answer for answer in answers if answer.verdict == "deny"), None):
            return denial
        if self.gate.mode != "bypassPermissions":
            answers += (Decision("ask", reason) for reason in self._hazards())
        answers += (
            self._policy(tool, needs).weigh(None) for tool, needs in judged.items() if needs
        )
        if not (asks := [answer for answer in answers if answer.verdict == "ask"]):
            return Decision("allow", "It changes folders that you share, and can be undone.")
        reasons = list(dict.fromkeys(ask.reason for ask in asks))[: summary.MAX_NAMES]
        decision = Decision(
            "ask", " ".join(reasons), asks[0].by, title="Apply this command's changes?"
        )
        if all(ask.rules and not ask.shares for ask in asks):
            decision.rules = list(dict.fromkeys(rule for ask in asks for rule in ask.rules))
        return decision

    def _policy(self, tool: str, needs: Sequence[Need]) -> Policy:
        return self.gate.policy(ToolCall(self.id, tool), needs)

    def _worth_judging(self) -> Iterator[tuple[Difference, str]]:
        """Each path, but not thousands in one folder on which the gate could only say the same."""
        places = self.places
        permissions = self.gate.config.permissions
        against = map(rules.split, [*self.gate.deny, *permissions.ask])
        patterns = [pattern for name, pattern in against if pattern and name != "bash"]
        tests = [rules.path_test(pattern, places.workspace, allowing=False) for pattern in patterns]
        named = (*places.own, *places.credentials, *places.linked, *places.scripts, *places.memory)
        special = {str(path).casefold() for path in named}
        is_limited = any(profile.only for profile in self.gate.profiles)
        writable = list(map(str, places.writable))
        counts: Counter[tuple[str, str]] = Counter()
        for found in self.differences:
            for path in found.paths:
                folder, _, name = path.rpartition("/")
                install = self._install(path)
                counts[found.verb, install or folder] += 1
                if (
                    counts[found.verb, install or folder] <= JUDGED_IN_A_FOLDER
                    or is_limited
                    or any(test(path) for test in tests)
                    or path.casefold() in special
                    or all(rules.relative(path, root) is None for root in writable)
                    or (not install and self._stands_out(found, folder, name))
                ):
                    yield found, path

    def _stands_out(self, found: Difference, folder: str, name: str) -> bool:
        if name[0] == "." or not stat.S_ISREG(found.mode) or self._git_directory(folder):
            return True
        if name.casefold().removesuffix(".md").isalpha():  # as the names of instructions are
            return True
        if credentials.may_be_one(name) or envfiles.is_env_file(name):
            return True
        if folder not in self._obeyed:
            named = (*self.places.imports(Path(folder)), *self.places.git_hooks(Path(folder)))
            self._obeyed[folder] = {str(path).casefold() for path in named}
        return f"{folder}/{name}".casefold() in self._obeyed[folder]

    # What needs no question, though its name begins with a dot

    def _install(self, path: str) -> str | None:
        """The project's .venv or node_modules that it lies in."""
        found = _INSTALL.match(path)
        return found[0] if found and self._is_project(os.path.dirname(found[0])) else None

    def _ask_to_install(self, folder: str) -> Need:
        rule = rules.for_path("Write", Path(folder), inside=True)
        return Asks(f"It changes the packages in {self.show(Path(folder))}.", rule=rule)

    def _is_project(self, folder: str) -> bool:
        """Whether it is an ordinary folder: a shared one, and no part of any instructions."""
        if folder not in self._projects:
            inside = Path(folder, "any file")
            is_shared = within(inside, self.places.writable)
            self._projects[folder] = is_shared and not self.places.instructs(inside)
        return self._projects[folder]

    def _is_routine(self, found: Difference, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if stat.S_ISLNK(found.mode):
            return False
        if name == ".gitignore" and stat.S_ISREG(found.mode):
            return self._is_project(folder)
        if found.verb == "delete" and (cache := _CACHE.search(path)):
            return self._is_project(path[: cache.start()])
        return self.is_bookkeeping(found, path)

    def is_bookkeeping(self, found: Difference, path: str) -> bool:
        """Whether it is one of git's new objects, its refs, index or logs."""
        directory = self._git_directory(path.rpartition("/")[0])
        if not directory or stat.S_ISLNK(found.mode):
            return False
        inner = path[len(directory) + 1 :]
        is_new_object = found.verb == "add" and git.OBJECT.fullmatch(inner)
        if not (is_new_object or git.BOOKKEEPING.fullmatch(inner)):
            return False
        return self._is_project(directory.removesuffix("/.git"))

    def _git_directory(self, folder: str) -> str | None:
        """The outermost one that the folder is or lies in, before the change or after it."""
        if folder and folder not in self._git_directories:
            outer = self._git_directory(folder.rpartition("/")[0])
            is_one = git.is_directory(folder, self._will_exist) or git.is_directory(folder)
            self._git_directories[folder] = outer or (folder if is_one else None)
        return self._git_directories.get(folder)

    def _will_exist(self, path: str) -> bool:
        return self._after[path] if path in self._after else os.path.lexists(path)

    # What only a command can do, and always asks

    def _hazards(self) -> Iterator[str]:
        memory = set(map(str, self.places.memory))
        for found in self.differences:
            if not found.new:
                continue
            directory = self._git_directory(found.path.rpartition("/")[0])
            is_hidden = directory and directory.endswith("/.git")  # the gate asks about those
            if directory and not is_hidden and not self._install(found.path):
                is_routine = self.is_bookkeeping(found, found.path) and git.is_directory(directory)
                if not is_routine:
                    yield f"Git would obey the settings and hooks in {self.show(Path(directory))}."
            if stat.S_ISLNK(found.mode) and self._is_risky_link(found):
                name = self.show(Path(found.path))
                yield f"It makes {name} a link to {os.readlink(found.source)}."
            elif found.path in memory and not self._is_spelt_out(found):
                yield f"It changes {self.show(Path(found.path))} in words from somewhere else."

    def _is_spelt_out(self, found: Difference) -> bool:
        """Whether the model wrote each new line itself. A command can copy what it never read."""
        if not stat.S_ISREG(found.mode):
            return False
        before = summary.text_of(found.path) or "" if found.verb != "move" else ""
        after = summary.text_of(found.source)
        if after is None:
            return False
        added = set(after.splitlines()) - set(before.splitlines())
        return all(line.strip() in self.runs.command for line in added)

    def _is_risky_link(self, found: Difference) -> bool:
        """Whether it would be read as a note, stand in for a folder that a setting names, or lead
        to what is not open to the model."""
        places = self.places
        path = Path(found.path)
        if places.is_memory(path) or within(path, [places.workspace / "memory"]):
            return True
        if any(within(named, [path]) for named in self._named_in_settings):
            return True
        if self._install(found.path):
            return False
        target = os.readlink(found.source)
        if re.search(r"(^|/)(?!\.\.(/|$))[^/]+/+\.\.(/|$)", target):
            return True  # where `link/..` leads depends on links that may not be there yet
        real = Path(os.path.realpath(os.path.normpath(path.parent / target)))
        if within(real, [places.scratch]):  # what is there changes unseen
            return True
        return not (places.is_readable(real) and self.gate.can_read(real))

    @cached_property
    def _named_in_settings(self) -> list[Path]:
        workspace = self.places.workspace
        permissions = self.gate.config.permissions
        names = [with_tilde(name) for name in (*permissions.writable, *permissions.directories)]
        every = map(rules.split, [*self.gate.deny, *permissions.ask, *self.gate.allow])
        for pattern in (pattern for name, pattern in every if pattern and name != "bash"):
            names += (base for base, _ in rules.anchors(pattern, workspace, allowing=False))
        return [*(workspace / os.path.expanduser(name) for name in names), *self.places.scripts]

    def _room(self) -> list[Need]:
        replaced = (own.old for own in self.differences if own.verb in ("change", "delete"))
        size = sum(old.st_size for old in replaced if old)
        if not size or self.session.runtime.service(expiry.Expiry).has_room(self.session, size):
            return []
        reason = (
            f"It replaces or deletes {size >> 20:,} MB, and undo keeps "
            f"{expiry.MAX_TURN_BYTES >> 20:,} MB of a turn. It may not be undoable for long."
        )
        return [Asks(reason, always=False)]

    # The owner's hooks

    def as_calls(self) -> Iterator[ToolCall]:
        """The calls that would make the same changes. An install's folder stands for all of it."""
        installs = set()
        for found in self.differences:
            if install := self._install(found.path):
                if install not in installs:
                    yield ToolCall(self.id, "Write", {"file_path": install, "content": ""})
                installs.add(install)
                if not found.origin or self._install(found.origin):
                    continue
            if found.origin:
                yield ToolCall(self.id, "Move", {"file_path": found.origin, "to": found.path})
            elif self.is_bookkeeping(found, found.path):
                continue
            elif not found.new:
                yield ToolCall(self.id, "Delete", {"file_path": found.path})
            else:
                content = summary.text_of(found.source) or ""
                yield ToolCall(self.id, "Write", {"file_path": found.path, "content": content})

    async def _consult_hooks(self) -> list[Decision]:
        answers = []
        for call in self.as_calls() if self.gate.config.hooks.get("PreToolUse") else ():
            answer = await self.session.call_hooks.before_tool(call)
            if answer and answer.verdict != "deny" and answer.input not in (None, call.input):
                reason = (
                    f"A hook rewrites the change to {call.input['file_path']}. Use {call.name}."
                )
                answer = Decision("deny", reason, answer.by)
            if answer:
                answers.append(answer)
                if answer.verdict == "deny":
                    break
        return answers
