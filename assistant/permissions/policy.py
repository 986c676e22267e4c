"""One call's needs, held against the owner's rules and then the defaults."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from assistant.core.events import OWNER_ONLY, Decision
from assistant.core.messages import ToolCall
from assistant.permissions import grants, privacy, reasons, rules, sandbox, sharing
from assistant.permissions.defaults import default
from assistant.permissions.envfiles import is_env_file
from assistant.permissions.needs import AlwaysAsks, Fetches, Need, Reads, Runs, Writes
from assistant.permissions.places import within
from assistant.permissions.rules import Subject
from assistant.permissions.scope import SAME_CALL, Scope
from assistant.permissions.shell import programs
from assistant.permissions.shell.command import ShellCommand
from assistant.permissions.shell.loads import Loads
from assistant.permissions.shell.parser import Part

if TYPE_CHECKING:
    from assistant.permissions.gate import Gate

MAX_PROPOSED = 8


class Policy:
    def __init__(self, gate: Gate, call: ToolCall, needs: Sequence[Need]) -> None:
        self.gate = gate
        self.call = call
        self.needs = needs
        self.places = gate.places
        self.permissions = gate.config.permissions
        self.required: list[Subject] = []  # the call runs only if each of these is allowed
        self.watched: list[Subject] = []  # need no allow rule, but deny and ask rules see them
        self.runs: Runs | None = None
        self.scope = Scope(self)
        for need in needs:
            if isinstance(need, Runs):
                self.runs = need
                add = self._add_confined if self.confined else self._add_unconfined
                add(need)
            else:
                self.required.append(need)

    @cached_property
    def command(self) -> ShellCommand:
        assert self.runs
        return ShellCommand(self.runs.command, self.places)

    @cached_property
    def loads(self) -> Loads:
        return Loads(self.command)

    @cached_property
    def confined(self) -> bool:
        """Whether it is a command that asks for the sandbox, and one works here."""
        return bool(self.runs and self.runs.sandboxed and not sandbox.problem())

    def _add_confined(self, runs: Runs) -> None:
        """The sandbox holds it in, so only its folders and hosts need allowing."""
        self.required.append(runs)
        for folder in runs.folders:
            self.required += [Reads(folder), Writes(folder)]
        hosts = [Fetches(host, by_command=True) for host in runs.hosts]
        if hosts and self.covered_by(self.scope.usable(self.gate.allow, runs)):
            self.watched += hosts  # a rule that lets it out of the sandbox covers any host
        else:
            self.required += hosts
        if self.gate.deny or self.permissions.ask:  # otherwise there is no cause to parse it
            scratch = [self.places.scratch]
            self.watched += self.command.script.parts
            self.watched += (r for r in self.command.redirections if within(r.real, scratch))

    def _add_unconfined(self, runs: Runs) -> None:
        """Each part and redirection needs allowing; if the parts are unclear, the whole line."""
        command = self.command
        self.watched += [runs, *command.script.parts]
        self.watched += (file for part in command.script.parts for file in command.named(part))
        line = runs.command.strip()
        own = self.scope.usable(self.gate.allow, runs)
        whole = any(rules.split(r) == ("bash", line) for r in own if "*" not in r)
        if command.doubt or not command.parts or whole:
            self.required.append(runs)
            self.watched += command.redirections
        else:
            # What only trims or labels another command's output needs no rule of its own.
            parts = [p for p in command.parts if command.script.writes or not _is_filter(p)]
            self.required += [*(parts or command.parts), *command.redirections]

    def files(self) -> list[Reads | Writes]:
        """All that the call names, a script that it would run included."""
        found = [s for s in (*self.required, *self.watched) if isinstance(s, Reads | Writes)]
        for part in self.command.parts if self.runs and not self.confined else ():
            found += (Reads(folder / part.own[0]) for folder in self.command.folders)
        return found

    def scripts(self) -> list[Path]:
        """The files that a command would run, if it can reach beyond the sandbox."""
        return self.loads.files if self.runs and (self.runs.hosts or not self.confined) else []

    def pin(self) -> None:
        """Note where the call's paths lead now, so that it runs only if they still do."""
        if files := [need for need in self.needs if isinstance(need, Reads | Writes)]:
            self.gate.state.pins.add(self.gate.caller.id, self.call, files)

    # Rules

    def rule(self, own: Iterable[str], subject: Subject, allowing: bool = False) -> str | None:
        """The first of these rules that matches the subject."""
        workspace = self.places.workspace
        return next(
            (r for r in own if rules.matches(r, self.call, subject, workspace, allowing)), None
        )

    def caught_by(self, rule: str) -> bool:
        """Whether a rule, read widely, may have to do with this call."""
        subjects = [
            *self.required,
            *self.watched,
            *(self.command.script.parts if self.runs else ()),
        ]
        unclear = self.runs and self.command.doubt and rules.names_tool(rule, self.call.name)
        return bool(unclear) or any(self.rule([rule], subject) for subject in subjects)

    def covered_by(self, own: Sequence[str]) -> bool:
        """Whether these rules alone would allow all of it."""
        subjects: Sequence[Subject] = self.needs
        if self.runs and not self.rule(own, self.runs, True):
            script = self.command.script
            if not own or self.command.doubt or not self.command.parts or script.writes:
                return False
            subjects = self.command.parts
        return all(self.rule(own, subject, True) for subject in subjects)

    # Step 1

    def forbidden(self) -> Decision | None:
        for subject in (*self.required, *self.watched):
            if isinstance(subject, Reads | Writes) and self.places.is_protected(subject.real):
                return Decision("deny", "Yabby's own files are closed to the model.", "protected")
            if self.rule(self.gate.withheld, subject):
                return Decision("deny", privacy.REFUSAL, "audience")
            if rule := self.rule(self.gate.deny, subject):
                return Decision("deny", f"Your rule {rule} forbids this.", f"rule:{rule}")
        for profile in self.gate.profiles:
            only = [r for r in profile.only if rules.names_tool(r, self.call.name)]
            if only and not self.covered_by(only):
                return Decision("deny", f"This agent may use only {', '.join(only)}.", "tools")
        return None

    # Step 3

    def only_looks(self) -> bool:
        """Whether plan mode may run it. The sandbox then makes sure, with nothing writable."""
        if not (self.runs and self.runs.sandboxed) or self.runs.hosts or self.command.script.writes:
            return False
        command = self.command
        if self.confined:
            return not any(isinstance(f, Writes) for p in command.parts for f in command.named(p))
        return not command.doubt and all(map(command.only_reads, command.parts))

    # Steps 4 to 6

    def weigh(self, hook: Decision | None) -> Decision:
        """`hook` is a hook's ask or allow. The call is allowed only if all that it requires is."""
        forced_asks = list(self._must_ask(hook))
        if own := [need.reason for need in self.needs if isinstance(need, AlwaysAsks)]:
            return Decision("ask", " ".join([*own, *(a.reason for a in forced_asks)]), OWNER_ONLY)
        if self.gate.mode == "bypassPermissions" and not forced_asks:
            return Decision("allow", "Permissions are bypassed.", "mode:bypassPermissions")
        decisions = [self._allowed(s, hook) or default(self, s) for s in self.required]
        asks = [
            pair for pair in zip(self.required, decisions, strict=True) if pair[1].verdict == "ask"
        ]
        if not asks and not forced_asks:
            return next((d for d in decisions if d.by != "default"), decisions[0])
        combined = Decision("ask", reasons.in_order(self, forced_asks, asks))
        proposed = list(dict.fromkeys(rule for _, ask in asks for rule in ask.rules))
        if forced_asks:
            combined.by = forced_asks[0].by
        elif all(ask.rules for _, ask in asks) and self._is_bindable():
            combined.rules = proposed
            combined.shares = sharing.offers(self, [subject for subject, _ in asks])
            if len(combined.other_rules) + len(combined.shares) > MAX_PROPOSED:
                combined.rules, combined.shares = [], []
        offered = [(rule, s) for s, ask in asks for rule in ask.rules if combined.rules]
        if not offered and self.runs and not self.confined:
            offered = [(SAME_CALL, self.runs)]
        combined.bindings = list(filter(None, (self.scope.bind(*pair) for pair in offered)))
        return self._unless_granted(combined)

    def _is_bindable(self) -> bool:
        """Whether a rule may be offered: it names no key, and runs no code from scratch/."""
        if not self.runs or self.confined:
            return True
        if self.credentials(self.watched):
            return False
        scratch = [self.places.scratch]
        reached = (*self.loads.files, *self.loads.folders)
        return not self.loads.is_cut and not any(within(path, scratch) for path in reached)

    def _must_ask(self, hook: Decision | None) -> Iterator[Decision]:
        """Step 4: what no allow rule overrides."""
        subjects = [*self.required, *self.watched]
        bypass = self.gate.mode == "bypassPermissions"
        for subject in subjects:
            if rule := self.rule(self.permissions.ask, subject):
                yield Decision("ask", f"Your rule {rule} asks first.", f"rule:{rule}")
        if hook and hook.verdict == "ask":
            yield hook
        if self.runs and (rule := self._may_hide(lenient=self.confined or bypass)):
            reason = f"It is unclear whether your rule {rule} applies to this command."
            yield Decision("ask", reason, f"rule:{rule}")
        if bypass or self.confined:  # what a sandboxed command changes is judged afterwards
            return
        if keys := self.credentials(self.required):
            yield Decision("ask", reasons.about_credentials(self, keys))
        writes = [subject for subject in subjects if isinstance(subject, Writes)]
        if guarded := list(filter(self._is_guarded, writes)):
            names = reasons.names(self, guarded)
            verb = "holds" if len({write.real for write in guarded}) == 1 else "hold"
            yield Decision("ask", f"It changes {names}, which {verb} instructions or settings.")
        unvetted = [w for w in writes if not w.vetted and self.places.is_memory(w.real)]
        if unvetted and self.gate.tainted:
            names = reasons.names(self, unvetted)
            yield Decision("ask", f"It changes {names} in words that you did not type.")

    def _is_guarded(self, write: Writes) -> bool:
        if write.leaves and self.places.is_attachment(write.real):
            return False
        return self.places.instructs(write.real) or is_env_file(write.real.name)

    def credentials(self, subjects: Iterable[Subject]) -> list[Reads | Writes]:
        """Those that are keys. Only a rule for the key itself covers one, not one for a folder."""
        found = []
        for file in (subject for subject in subjects if isinstance(subject, Reads | Writes)):
            key = self.places.credential(file.real, any_name=isinstance(file, Reads))
            if key:
                own = [r for r in self.gate.allow if rules.starts_in(r, key, self.places.workspace)]
                if not self.rule(own, file, allowing=True):
                    found.append(file)
        return found

    def _may_hide(self, lenient: bool) -> str | None:
        """A deny or ask rule that may match the line once the shell has expanded it."""
        for rule in (*self.gate.deny, *self.permissions.ask):
            name, pattern = rules.split(rule)
            if name != "bash" or not self.runs:
                continue
            program = re.split(r"[ :*]", pattern)[0]
            command = self.command
            words = re.split(r"[^\w.-]+", re.sub(r"['\"\\]", "", self.runs.command))
            if command.doubt and (not lenient or program in words):
                return rule
            if any(rules.may_become(pattern, part, lenient) for part in command.parts):
                return rule
        return None

    def _allowed(self, subject: Subject, hook: Decision | None) -> Decision | None:
        """Step 5: a rule, a job's grant, a preset, the mode or a hook."""
        if rule := self.rule(self.scope.usable(self.gate.allow, subject), subject, allowing=True):
            return Decision("allow", f"Your rule {rule} covers this.", f"rule:{rule}")
        if isinstance(subject, Part) and (name := subject.texts[0]) in self.permissions.presets:
            words = subject.texts
            if programs.preset_prefix(words) and not programs.is_risky(words, subject.literal):
                return Decision("allow", f"The preset {name} covers this.", f"preset:{name}")
        accepts = self.gate.mode == "acceptEdits"
        if accepts and isinstance(subject, Writes) and within(subject.real, self.places.shared):
            return Decision("allow", "Edits are accepted.", "mode:acceptEdits")
        return hook

    def _unless_granted(self, ask: Decision) -> Decision:
        """An ask, unless the owner allowed such calls for the rest of the turn."""
        granted = list(grants.for_this_turn(self.gate.lineage, self.call))

        def passes(subject: Subject) -> bool:
            for grant in granted:
                own = [r for r in grant.rules if self.scope.holds(grant.holder, r, subject)]
                if self.rule(own, subject, allowing=True):
                    return True
            return (self._allowed(subject, None) or default(self, subject)).verdict == "allow"

        def repeats(grant: grants.Grant) -> bool:
            if grant.same_call and self.runs and not self.confined:
                return self.scope.holds(grant.holder, SAME_CALL, self.runs)
            return grant.same_call

        # If the ask offers no rule, only a grant for this exact call can answer it.
        if any(map(repeats, granted)) or (
            granted and ask.rules and all(map(passes, self.required))
        ):
            reason = "You allowed its like for this turn."
            return Decision("allow", reason, f"owner:{granted[-1].surface}")
        return ask


def _is_filter(part: Part) -> bool:
    return part.literal and not part.start and programs.is_filter(part.own)
