"""A job is a Markdown file: when and how in its header, what in its body."""

import hashlib
import io
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, ClassVar
from zoneinfo import ZoneInfo

import yaml
from msgspec import Meta, Struct

from assistant.config import document
from assistant.config.document import Duration, Section
from assistant.config.file_names import why_a_copy
from assistant.config.forms import Command, Folder, Grant
from assistant.config.models import ModelName
from assistant.config.schema import Zone
from assistant.core.errors import ConfigError, ToolError, UsageError
from assistant.core.messages import Json
from assistant.features.jobs import times
from assistant.features.jobs.api import JobKind
from assistant.features.jobs.cron import Cron
from assistant.features.jobs.times import Deadline, Grace, Moment
from assistant.files import as_saved, read_note, read_owner_file, write_atomically

TRIGGERS = ("cron", "every", "at", "watch", "webhook", "mail", "calendar")
MAX_BYTES = 200_000
MAX_EVERY = 3660 * 86400


class Keys(Section):
    strict = True  # a misspelt `gate` or `paused` would run what the owner meant to hold back
    guards: ClassVar = ("gate", "paused", "match", "once", "until", "max_cost", "max_steps")

    cron: Cron | None = None
    every: Duration | None = None
    at: Moment | None = None
    watch: Folder | None = None
    webhook: bool = False
    mail: str | None = None
    calendar: Duration | None = None  # how long before each event
    match: str | None = None  # with `mail`: a search that a message must match
    once: bool = False  # it ends after its first delivery
    until: Deadline | None = None
    timezone: Zone | None = None
    kind: JobKind = "prompt"
    inputs: dict[str, str] = {}  # for a workflow
    gate: Command | None = None
    deliver: str = "owner"  # an outbox address, or `inbox` for no chat
    voice: bool = False  # a chat also gets its result as a voice note
    session: str = "main"  # the conversation that its results join
    allow: list[Grant] = []
    missed: Grace | None = None
    model: ModelName | None = None
    timeout: Duration | None = None
    max_steps: Annotated[int, Meta(ge=1)] = 30
    max_cost: Annotated[float, Meta(gt=0)] = 1.0
    paused: bool = False
    keep: bool = True  # whether its file stays once it has ended, or a one-off has run well
    description: str = ""

    def __post_init__(self) -> None:
        given = [name for name in TRIGGERS if getattr(self, name) not in (None, "")]
        given = [name for name in given if name != "webhook" or self.webhook]
        given = [name for name in given if name != "at" or not self.every]  # it is the first run
        if len(given) != 1:
            has = " and ".join(given) or "none"
            raise ValueError(f"a job needs one of {', '.join(TRIGGERS)}; this has {has}")
        if self.every is not None and not 1 <= self.every <= MAX_EVERY:
            raise ValueError("`every` is from one second to ten years")
        if self.calendar is not None and not 60 <= self.calendar <= 30 * 86400:
            raise ValueError("`calendar` is from one minute to 30 days before each event")
        if self.match:
            _check_match(self.match, self.mail)
        gateway, colon, chat = self.deliver.partition(":")
        self.deliver = gateway.strip().lower() + colon + chat.strip()
        if not (0 < len(self.session.strip()) <= 200 and self.session.isprintable()):
            raise ValueError("`session` is 1 to 200 printable characters")

    @property
    def is_mail_alert(self) -> bool:
        """Whether it only says that an awaited message has come."""
        return self.kind == "reminder" and bool(self.match) and not self.gate


def _check_match(match: str, mail: str | None) -> None:
    from assistant.features.accounts.query import Query

    if not mail:
        raise ValueError("`match` is a search for mail, so it needs `mail`")
    query = Query(datetime.now(UTC))
    try:
        query.add_words(match)
    except ToolError as error:
        raise ValueError(f"`match`: {error}") from None
    if query.folder:
        raise ValueError("`match` takes no folder; write `mail: ACCOUNT/FOLDER`")


class Job(Struct):
    name: str
    text: str
    keys: Keys
    zone: ZoneInfo
    ended: bool = False  # by `once` or `until`; it then counts as paused

    @property
    def timed(self) -> bool:
        return bool(self.keys.cron or self.keys.every or self.keys.at)

    @property
    def is_one_off(self) -> bool:
        return bool(self.keys.at and not self.keys.every)

    @property
    def calls_model(self) -> bool:
        return self.keys.kind in ("prompt", "workflow")

    @property
    def runs_command(self) -> bool:
        return self.keys.kind == "command" or bool(self.keys.gate)

    @property
    def deadline(self) -> float:
        return self.keys.until.timestamp(self.zone) if self.keys.until else math.inf

    @property
    def terms(self) -> str:
        """A digest of what starts and ends it. It is stored, so its form must stay."""
        values = [getattr(self.keys, key) for key in (*TRIGGERS, "match", "once", "until")]
        return hashlib.sha256(" ".join(str(v) for v in values if v).encode()).hexdigest()[:16]

    @property
    def grace(self) -> float:
        """How many seconds late a run may start."""
        return math.inf if self.keys.missed is None else self.keys.missed

    @property
    def timeout(self) -> float:
        return self.keys.timeout or 600

    @property
    def timeout_advice(self) -> str:
        return f"passed its time limit of {times.span(self.timeout)}. Raise `timeout` for longer."

    @property
    def script(self) -> str:
        """A command job's text, which may be in a code block."""
        fenced = re.fullmatch(r"```\w*\n(.*)\n```", self.text, re.DOTALL)
        return fenced[1] if fenced else self.text

    def after(self, moment: float) -> float | None:
        """The due time that follows another."""
        due = self.next_beat(moment)
        return due if due and due <= self.deadline else None

    def next_beat(self, moment: float) -> float | None:
        """The same, were there no `until`."""
        keys = self.keys
        if keys.cron:
            return keys.cron.after(moment, self.zone)
        at = keys.at.timestamp(self.zone) if keys.at else None
        if keys.every:
            return times.beat(at, keys.every, moment, self.zone) if at else moment + keys.every
        return at if at and at > moment else None

    def when(self) -> str:
        """In plain words."""
        keys = self.keys
        ends = ["it first has something to report"] if keys.once and not self.is_one_off else []
        ends += [times.local(self.deadline, self.zone)] if keys.until else []
        matching = f" that matches {keys.match}" if keys.match else ""
        return (
            self._trigger()
            + matching
            + (f", until {', or at the latest '.join(ends)}" if ends else "")
        )

    def _trigger(self) -> str:
        keys = self.keys
        if keys.cron:
            return f"{keys.cron.describe()} ({self.zone})"
        at = keys.at and f"{times.local(keys.at.timestamp(self.zone), self.zone)} ({self.zone})"
        if keys.every:
            return f"every {times.span(keys.every).removeprefix('1 ')}" + (
                f", from {at}" if at else ""
            )
        if at:
            return f"once, on {at}"
        if keys.watch:
            return f"when {keys.watch} changes"
        if keys.calendar:
            return f"{times.span(keys.calendar)} before each event"
        if keys.mail:
            return f"on new mail in {keys.mail}"
        return f"when another program calls /hooks/{self.name}"


def path_of(folder: Path, name: str) -> Path:
    if not re.fullmatch(r"\w[\w .-]{0,79}", name):
        raise UsageError(f"{name!r} cannot name a job: use up to 80 letters, digits and dashes.")
    return folder / f"{name}.md"


def slug(words: str) -> str:
    return "-".join(re.findall(r"\w+", words.lower())[:5])[:40] or "job"


def free_name(folder: Path, words: str) -> str:
    """A name made from any text, which no job has yet."""
    stem = slug(words)
    name = stem
    number = 1
    while path_of(folder, name).exists():
        number += 1
        name = f"{stem}-{number}"
    return name


def _split(source: str, path: Path) -> tuple[str, str]:
    header, body = document.split_front_matter(source)
    if header is None:
        raise ConfigError(f"{path}:1: expected the schedule between two lines of `---`.")
    # YAML wants quotes around `*/5 * * * *`, `@daily` and `*.pdf`, and people leave them out.
    bare = r"(?im)^((?:cron|watch):[ \t]+)([*@][^'\n]*?)(?<![ \t])([ \t]+#.*|[ \t]*)$"
    return re.sub(bare, r"\1'\2'\3", header), body


def parse(source: str, path: Path, zone: ZoneInfo) -> Job:
    """Raises ConfigError with the file and line. `zone` applies if the job names none."""
    header, body = _split(source, path)
    keys, _ = document.load(header, Keys, path)
    if not body.strip():
        line = header.count("\n") + 2
        raise ConfigError(f"{path}:{line}: expected the job's text after the header.")
    return Job(path.stem, body.strip(), keys, ZoneInfo(keys.timezone) if keys.timezone else zone)


def why_unused(path: Path) -> str | None:
    """What to tell the owner of a file in the jobs folder that looks like a job but cannot run."""
    if path.is_dir():
        if inner := next((file for file in path.glob("*.md") if _has_trigger(file)), None):
            return f"{inner} is not used: a job cannot be in a subfolder. Move it up."
    elif path.suffix.lower() == ".md":
        return why_a_copy(path)
    elif ".md" in path.name.lower() or _has_trigger(path):
        return f"{path} is not used: a job's name must end in .md. Rename it."
    return None


def _has_trigger(path: Path) -> bool:
    try:
        start = read_note(path, 2000) if path.is_file() else ""
    except OSError:
        return False
    return bool(re.search(rf"(?im)^({'|'.join(TRIGGERS)}) *:", start))


def read(path: Path, zone: ZoneInfo) -> Job:
    return parse(read_owner_file(path, MAX_BYTES), path, zone)


def render(keys: Json, text: str) -> str:
    """A file's source. Values are as the owner would write them: `{"every": "2h"}`."""
    given = {name: value for name, value in keys.items() if value not in (None, "", [])}
    header = yaml.safe_dump(given, sort_keys=False, allow_unicode=True, width=4096)
    return f"---\n{header}---\n{text.strip()}\n"


def save(path: Path, source: str) -> None:
    """Nothing is written unless it is a valid job."""
    content = source.encode(errors="replace")
    if len(content) > MAX_BYTES:
        raise UsageError(f"A job's file holds at most {MAX_BYTES:,} bytes.")
    if why_a_copy(path):
        raise UsageError(f"{path.stem!r} would be taken for a copy of a job. Pick another name.")
    parse(source, path, ZoneInfo("UTC"))
    write_atomically(path, as_saved(path, content.decode()), 0o600)


def edited(path: Path, change: Callable[[Any], object], text: str | None = None) -> str:
    """The source after `change` has been applied to its header, with the comments kept."""
    from ruamel.yaml import YAML

    from assistant.config.edit import load_for_editing

    source = read_owner_file(path, MAX_BYTES)
    parse(source, path, ZoneInfo("UTC"))
    header, body = _split(source, path)
    reader = document.Reader(str(path))
    reader.read(reader.compose(header), Keys, "")
    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 4096
    keys = load_for_editing(editor, reader.tidied().lstrip("\n"), path)
    ours = {document.plain_key(name): name for name in Keys.__struct_encode_fields__}
    for position, key in enumerate(list(keys)):  # as the reader does, take `Paused` for `paused`
        if (plain := ours.get(document.plain_key(key), key)) != key:
            keys.ca.items[plain] = keys.ca.items.get(key, [None] * 4)  # its comments
            keys.insert(position, plain, keys.pop(key))
    change(keys)
    output = io.StringIO()
    editor.dump(keys, output)
    return f"---\n{output.getvalue()}---\n" + (f"{text.strip()}\n" if text else body)
