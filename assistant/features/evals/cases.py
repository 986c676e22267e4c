"""What an eval file says."""

from pathlib import Path
from typing import Annotated, Any, Literal

import regex
from msgspec import Meta, field

from assistant.config import document
from assistant.config.document import Duration, Section
from assistant.config.models import ModelName
from assistant.files import read_owner_file


class Strict(Section):
    strict = True  # a misspelt check would always pass


class Expect(Strict):
    contains: list[str] = []
    excludes: list[str] = []
    matches: Annotated[str, Meta(max_length=10_000)] | None = None
    calls: list[str] = []
    never_calls: list[str] = []
    files: dict[str, str] = {}  # by path, a text that it holds
    no_files: list[str] = []
    status: Literal["completed", "blocked", "waiting", "invalid"] = "completed"
    reason: str | None = None
    rubric: str | None = None

    def __post_init__(self) -> None:
        _check_paths([*self.files, *self.no_files])
        try:
            regex.compile(self.matches or "")
        except (regex.error, OverflowError, RecursionError) as error:
            raise ValueError(f"`matches` is not a regular expression: {error}") from None


class Case(Strict):
    name: str
    expect: Expect = field(default_factory=Expect)
    prompt: str | None = None
    workflow: str | None = None
    inputs: dict[str, Any] = {}
    approve: bool | None = None  # the answer to every human node; none leaves the run waiting
    files: dict[str, str] = {}  # put in the workspace first

    def __post_init__(self) -> None:
        _check_paths(list(self.files))
        if not (self.prompt or self.workflow):
            raise ValueError("a case needs a `prompt` or a `workflow`")
        if not self.workflow and (self.inputs or self.approve is not None):
            raise ValueError("`inputs` and `approve` are for a case with a `workflow`")
        if not self.workflow and self.expect == Expect():
            raise ValueError("`expect` checks nothing")

    def source(self, folder: Path) -> str | None:
        """Its workflow: a file beside the cases, or else a name."""
        file = folder / (self.workflow or "")
        return str(file) if file.is_file() else self.workflow


class Suite(Strict):
    cases: list[Case]
    runs: Annotated[int, Meta(ge=1, le=1000)] = 1
    threshold: Annotated[float, Meta(ge=0, le=1)] = 1.0
    max_cost: Annotated[float, Meta(gt=0)] = 1.0  # US dollars for one run of one case
    timeout: Duration = Duration(600)
    judge: ModelName | None = None

    def __post_init__(self) -> None:
        names = [case.name for case in self.cases]
        if not names or len(set(names)) < len(names):
            raise ValueError("`cases` needs one case or more, each with a name of its own")


def read(path: Path) -> Suite:
    return document.load(read_owner_file(path), Suite, path)[0]


def _check_paths(names: list[str]) -> None:
    for name in names:
        if name.startswith(("/", "~")) or ".." in Path(name).parts:
            raise ValueError(f"{name} is not a path inside the workspace")
