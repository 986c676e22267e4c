"""Running a command that the gate has allowed, with just what it may see."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import AsyncExitStack, closing, contextmanager
from pathlib import Path

from assistant import processes
from assistant.changes.files import Files
from assistant.core.messages import ToolCall
from assistant.core.text import shorten
from assistant.features.shell import hints
from assistant.features.shell.capture import Capture, capture_for
from assistant.files import with_tilde
from assistant.permissions import credentials, rules, sandbox, sharing
from assistant.permissions.bindings import Bindings
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Runs, Writes
from assistant.permissions.sandbox import hidden
from assistant.permissions.sandbox.jail import SandboxView
from assistant.permissions.secrets import Secrets
from assistant.permissions.shell.command import ShellCommand
from assistant.permissions.survey import Survey
from assistant.runtime.running import Running
from assistant.runtime.session import Session
from assistant.runtime.skills_in_use import SkillsInUse

MAX_NAMED = 50  # of the paths in a command, those whose surroundings are checked anew


async def execute(
    session: Session,
    call: ToolCall,
    runs: Runs,
    seconds: float,
    stdin: bytes | None = None,
    output: processes.Output | None = None,
) -> processes.Finished:
    """`output` is given for a background command, which can change nothing outside scratch/."""
    gate = Gate(session)
    gate.places.lent = runs.folders
    gate.places.ruled = sharing.opened_by_rules(gate)
    may_write = runs.sandboxed and not (sandbox.problem() or output or gate.mode == "plan")
    capture = (capture_for if may_write else Capture)(session, gate, call, runs)
    with closing(capture):
        if approval := session.conversation.held(call):
            from assistant.features.shell.pending import resume

            done = await resume(capture, approval)
        else:
            done = await _run(capture, seconds, stdin, output)
            while await capture.must_repeat(done):
                done = await _run(capture, seconds, stdin, output)
            await capture.settle(done)
    if capture.notes:
        done.stderr = f"{done.stderr.rstrip()}\n[{' '.join(capture.notes)}]"
    return done


async def _run(
    capture: Capture, seconds: float, stdin: bytes | None, output: processes.Output | None
) -> processes.Finished:
    session = capture.session
    gate = capture.gate
    runs = capture.runs
    runtime = session.runtime
    survey = runtime.service(Survey)
    arguments = ["bash", "-c", runs.command]
    fds = []
    proxy = None
    confined = runs.sandboxed and not sandbox.problem()
    gate.places.readable  # noqa: B018 (looked up on the event loop, since it asks other features)
    handed, withheld = _secrets(session, gate, runs)
    with_packages = set(handed) <= set(gate.config.permissions.secrets_with_packages)
    async with AsyncExitStack() as cleanup:
        if confined:
            view = await asyncio.to_thread(_view, capture, survey, with_packages)
            jail = cleanup.enter_context(sandbox.confine(view))
            arguments = [*jail.prefix, *arguments]
            env = jail.env
            fds = jail.fds
            if jail.door:
                from assistant.permissions.sandbox.proxy import Proxy

                proxy = Proxy(runs.hosts)
                await cleanup.enter_async_context(proxy.serving(jail.door))
        else:
            await asyncio.to_thread(_learn_secrets, gate, survey, runs)
            env = _owners_environment(session)
            bindings = runtime.service(Bindings)
            named = gate.policy(ToolCall("", "Bash"), [runs]).files()
            bindings.note_changes(file.real for file in named if isinstance(file, Writes))
            cleanup.enter_context(bindings.watching())
            files = ShellCommand(runs.command, gate.places).redirections
            written = dict.fromkeys(file.real for file in files if isinstance(file, Writes))
            label = f"ran {shorten(runs.command, 40)}"
            cleanup.enter_context(runtime.service(Files).watching(written, label, session))
        if zone := gate.config.timezone:
            env["TZ"] = zone

        @contextmanager
        def watch(pid: int) -> Iterator[None]:
            live = runtime.service(Running).confined if confined else set()
            live.add(pid)
            try:
                with runtime.track(pid):
                    yield
            finally:
                live.discard(pid)

        env |= handed
        done = await processes.run(
            arguments,
            gate.places.workspace,
            env,
            seconds,
            stdin=stdin,
            track=watch,
            hold=not confined,
            output=output,
            pass_fds=fds,
        )
    if not confined:  # it may have made a `.env`, and printed it
        await asyncio.to_thread(_learn_secrets, gate, survey, runs)
    done.stdout = _masked(done.stdout, runtime.secrets)
    done.stderr = _masked(done.stderr, runtime.secrets)
    refused = proxy.refused if proxy else []
    if confined and (
        hint := hints.hint(gate, runtime.workspace, runs, done, refused, with_packages)
    ):
        done.stderr = f"{done.stderr.rstrip()}\n[Sandbox: {hint}]"
    if withheld:
        why = "only if every part of the line matches its rule. Run that command by itself"
        done.stderr = f"{done.stderr.rstrip()}\n[{', '.join(withheld)} is handed over {why}.]"
    return done


def _masked(output: str, secrets: Secrets) -> str:
    """Without private keys, and without the start of a secret where the output was cut."""
    output = credentials.without_keys(output)
    if output.endswith(processes.CUT):
        return secrets.mask_cut(output.removesuffix(processes.CUT)) + processes.CUT
    return output


def _learn_secrets(gate: Gate, survey: Survey, runs: Runs) -> list[Path]:
    """Have the `.env` files within its reach masked. Returns what the survey found."""
    places = gate.places
    secrets = gate.environment.secrets
    words = re.split(r"""[\s'"=;&|<>()]+""", runs.command)
    words = [word for word in words if "/" in word and len(word) < 250][:MAX_NAMED]
    paths = (places.workspace / os.path.expanduser(with_tilde(word)) for word in words)
    near = {Path(os.path.realpath(p if os.path.isdir(p) else p.parent)) for p in paths}
    closed = [places.scratch, places.home.root, *places.credentials]
    notable = survey.notable(places.readable, near, closed)
    for path in notable:
        secrets.learn(path)
    if not runs.sandboxed or sandbox.problem():  # it reaches folders that are not shared
        for path in (path for folder in near for path in folder.glob(".env*")):
            secrets.learn(path)
    return notable


def _named_files(gate: Gate, runs: Runs) -> list[Path]:
    """Those that its words may mean, from the workspace or from a folder that it names."""
    found = re.findall(r""""([^"]+)"|'([^']+)'|([^\s'"=;&|<>()]+)""", runs.command)
    words = [word for word in map("".join, found) if len(word) < 250][:MAX_NAMED]
    names = [os.path.expanduser(with_tilde(word)) for word in words]
    workspace = gate.places.workspace
    folders = {workspace, *filter(os.path.isdir, (workspace / name for name in names))}
    paths = (folder / name for folder in folders for name in names)
    return [Path(os.path.realpath(path)) for path in paths if os.path.isfile(path)]


def _view(capture: Capture, survey: Survey, with_packages: bool) -> SandboxView:
    gate = capture.gate
    runs = capture.runs
    notable = _learn_secrets(gate, survey, runs)
    view = hidden.view(gate.places, gate.closed, notable, _named_files(gate, runs), with_packages)
    view.networked = bool(runs.hosts)
    view.frozen = gate.mode == "plan"
    view.repositories = [path.parent for path in notable if path.parent.name == ".git"]
    capture.prepare(view)
    return view


def _owners_environment(session: Session) -> dict[str, str]:
    withheld = session.runtime.secrets.variables
    env = {name: value for name, value in os.environ.items() if name not in withheld}
    env.pop("CDPATH", None)  # `cd` must go where the gate saw it go
    # Plain files, which the model may write, can pass for a bare repository that runs commands.
    at = int(env.get("GIT_CONFIG_COUNT") or 0)
    env |= {f"GIT_CONFIG_KEY_{at}": "safe.bareRepository", f"GIT_CONFIG_VALUE_{at}": "explicit"}
    return env | {"GIT_CONFIG_COUNT": str(at + 1)}


def _secrets(session: Session, gate: Gate, runs: Runs) -> tuple[dict[str, str], list[str]]:
    """Those that the owner gave to this command or to a skill that is in use, and the names of
    those that it would get if it were not joined to other commands."""
    values = gate.places.settings.env
    skills = session.runtime.service(SkillsInUse).skills_in_use(session)
    env = {
        k: v
        for skill in skills
        for plugin in session.runtime.plugins
        for k, v in plugin.skill_variables(skill).items()
    }
    withheld = []
    for name, takers in gate.config.permissions.secrets.items():
        if name not in values:
            continue
        policy = gate.policy(ToolCall("", "Bash"), [runs])
        for_skill = any(("skill", skill) in map(rules.split, takers) for skill in skills)
        if for_skill or policy.covered_by(takers):
            env[name] = values[name]
        elif any(policy.rule(takers, part, allowing=True) for part in policy.command.parts):
            withheld.append(name)
    return env, [name for name in withheld if name not in env]
