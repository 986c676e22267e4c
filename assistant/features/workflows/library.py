"""Finding workflow files and reading them, with those that they call."""

import re
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path

from assistant.config import document
from assistant.config.file_names import left_by_editor, why_a_copy
from assistant.core.errors import YabbyError
from assistant.features.agents.catalog import profile_for
from assistant.features.workflows.checks import check, node_error
from assistant.features.workflows.spec import Graph, InvalidWorkflow, Node, Spec
from assistant.files import read_owner_file
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

MAX_NESTING = 5


def folder_of(runtime: Runtime) -> Path:
    return runtime.workspace.root / "workflows"


def files(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path, why in _survey(folder).items() if not why}


def _survey(folder: Path) -> dict[Path, str | None]:
    """Each file that looks like a workflow, with the reason if it is not used."""
    found: dict[Path, str | None] = {}
    for path in sorted(folder.glob("*")):
        if left_by_editor(path.name):
            continue
        if path.suffix.lower() in (".yaml", ".yml"):
            twins = (other for other in found if other.stem == path.stem and not found[other])
            if twin := next(twins, None):
                found[twin] = f"{twin} is not used: {path.name} has the same name. Rename one."
            found[path] = why_a_copy(path)
        elif re.search(r"\.ya?ml", path.name, re.IGNORECASE):
            found[path] = f"{path} is not used: its name must end in .yaml. Rename it."
    return found


def _unused(folder: Path) -> list[str]:
    return [why for why in _survey(folder).values() if why]


@lru_cache(maxsize=16)
def _parse(text: str, path: Path) -> Graph:
    """Makes the checks that need only the file's text, so that the result can be cached."""
    return check(path.stem, document.load(text, Spec, path)[0])


class Loader:
    """Reads one workflow. `graphs` then holds it and all that it calls, by name."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.folder = folder_of(runtime)
        self.graphs: dict[str, Graph] = {}
        self._open: list[str] = []  # the chain of workflows being read, outermost first

    def load(self, source: str) -> Graph:
        """By name, or by absolute path. Raises InvalidWorkflow."""
        return self._read(Path(source) if Path(source).is_absolute() else self._find(source))

    def _find(self, name: str, beside: Path | None = None) -> Path:
        known = files(self.folder) | (files(beside) if beside else {})
        folded = {own.casefold(): path for own, path in known.items()}
        if path := known.get(name) or folded.get(re.sub(r"\.ya?ml$", "", name.casefold())):
            return path
        text = f"There is no workflow {name}. {self.folder} has: {', '.join(known) or 'none'}."
        raise InvalidWorkflow("not_found", " ".join([text, *_unused(self.folder)]))

    def _read(self, path: Path) -> Graph:
        name = path.stem
        if name in self._open:
            circle = " -> ".join([*self._open, name])
            raise InvalidWorkflow("cycle_detected", f"These workflows call each other: {circle}.")
        if len(self._open) >= MAX_NESTING:
            raise InvalidWorkflow("bad_file", f"Workflows nest at most {MAX_NESTING} deep.")
        if name not in self.graphs:
            try:
                graph = _parse(read_owner_file(path), path)
            except InvalidWorkflow:
                raise
            except YabbyError as error:
                raise InvalidWorkflow(
                    "bad_file" if path.exists() else "not_found", str(error)
                ) from None
            self._open.append(name)
            for node in graph.spec.nodes:
                self._check_references(node, path.parent)
            self.graphs[self._open.pop()] = graph
        return self.graphs[name]

    def _check_references(self, node: Node, beside: Path) -> None:
        for tool in (*(node.tools or ()), node.tool):
            if tool is not None and not self.has_tool(tool):
                raise node_error("unknown_tool", node, f"there is no tool {tool}")
        try:
            if node.agent:
                profile_for(self.runtime, node.agent, Profile())
            if not node.workflow:
                return
            inner = self._read(self._find(node.workflow, beside))
        except YabbyError as error:
            raise node_error(getattr(error, "reason", "unknown_agent"), node, str(error)) from None
        node.workflow = inner.name
        for key in inner.spec.graph.inputs:
            if key not in node.visible_keys:
                raise node_error("missing_input", node, f"{inner.name} needs the input `{key}`")
        for key in node.writes:
            if key not in inner.writer:
                raise node_error("missing_input", node, f"no node of {inner.name} writes `{key}`")

    @cached_property
    def _tools(self) -> list[str]:
        return list(self.runtime.tools.all(Session(self.runtime, 0, "", Profile())))

    def has_tool(self, pattern: str) -> bool:
        if pattern.startswith("mcp__"):  # a server is not started just to list its tools
            server = pattern.split("__")[1]
            return any(fnmatchcase(own, server) for own in self.runtime.settings.tool_servers)
        return any(fnmatchcase(name, pattern) for name in self._tools)


def markdown_list(runtime: Runtime) -> str:
    """The workspace's workflows, as a Markdown list."""
    lines = []
    for name, path in files(folder_of(runtime)).items():
        try:
            header = Loader(runtime).load(str(path)).spec.graph
            lines.append(f"- {name} (inputs: {', '.join(header.inputs) or 'none'}): {header.goal}")
        except InvalidWorkflow as error:
            lines.append(f"- {name} is invalid: {error}")
    lines += (f"- {why}" for why in _unused(folder_of(runtime)))
    return "\n".join(lines) or "There are no workflows."
