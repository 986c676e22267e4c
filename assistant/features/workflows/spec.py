"""What a workflow file says, and the graph that follows from it."""

from functools import cached_property
from graphlib import TopologicalSorter
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from assistant.config.document import Duration, Section
from assistant.config.forms import Command, Word
from assistant.config.models import ModelName
from assistant.core.errors import ConfigError
from assistant.features.workflows.api import NodeKind
from assistant.features.workflows.values import Condition, root

Count = Annotated[int, Meta(ge=1)]
ITEM = "item"  # what a node with `for_each` calls its element


class InvalidWorkflow(ConfigError):
    """The workflow cannot run. `reason` is for programs, the text for the owner."""

    def __init__(self, reason: str, text: str) -> None:
        super().__init__(text)
        self.reason = reason


class Strict(Section, omit_defaults=True):
    strict = True  # a misspelt `requires` would leave a guard off


class RunBudget(Strict):
    max_steps: Annotated[int, Meta(ge=0)] | None = None  # node runs
    max_parallel: Count = 4
    max_cost: Annotated[float, Meta(ge=0)] | None = None  # US dollars

    def cost_within(self, limit: float | None) -> float | None:
        """The lower of its own `max_cost` and another limit. None if there is neither."""
        return min((cap for cap in (self.max_cost, limit) if cap is not None), default=None)


class GraphSettings(Strict):
    goal: str = ""
    inputs: list[Word] = []
    budget: RunBudget = field(default_factory=RunBudget)


class OnFail(Strict):
    retry: list[Word] = []  # the nodes that get the issues
    max_rounds: Count = 3  # failed verdicts in all, the last included
    then: Literal["block", "continue"] = "block"


class Node(Strict, dict=True):
    id: str
    kind: NodeKind = "worker"
    inputs: list[Word] = []
    optional: list[Word] = []  # inputs that may be absent, since a branch was not taken
    writes: list[Word] = []
    requires: list[str] = []  # conditions; a false one blocks the run
    when: list[str] = []  # conditions; a false one skips the node
    for_each: str | None = None
    schema: dict[str, Any] | None = None
    retries: Annotated[int, Meta(ge=0, le=100)] = 0
    timeout: Duration | None = None
    failure: str | None = None
    on_fail: OnFail | None = None
    prompt: str | None = None
    rubric: str | None = None
    agent: str | None = None
    model: ModelName | None = None
    tools: list[Word] | None = None
    question: str | None = None
    run: Command | None = None
    sandbox: bool = True
    hosts: list[Word] = []
    template: str | None = None
    tool: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict, name="with")
    workflow: str | None = None

    @property
    def gives_verdict(self) -> bool:
        return self.kind in ("verifier", "human")

    @cached_property
    def needs(self) -> list[str]:
        """The keys without which it does not run."""
        paths = [Condition.parse(text).path for text in (*self.requires, *self.when)]
        keys = [root(path) for path in paths if not (self.for_each and root(path) == ITEM)]
        listed = [root(self.for_each)] if self.for_each else []
        return list(dict.fromkeys([*self.inputs, *listed, *keys]))

    @cached_property
    def reads(self) -> list[str]:
        return [*self.needs, *self.optional]

    @cached_property
    def visible_keys(self) -> list[str]:
        """The keys that it is shown. With `for_each`, `item` takes the place of the list."""
        keys = [key for key in (*self.inputs, *self.optional) if key != self.for_each]
        return [*keys, ITEM] if self.for_each else keys

    @cached_property
    def answer_schema(self) -> dict[str, Any] | None:
        """The schema of its answer. Several keys come as one object."""
        if len(self.writes) < 2:
            return self.schema
        required = dict.fromkeys([*(self.schema or {}).get("required", []), *self.writes])
        return (self.schema or {}) | {"type": "object", "required": list(required)}


class Spec(Strict):
    nodes: list[Node]
    graph: GraphSettings = field(default_factory=GraphSettings)


class Graph:
    """The edges, derived from who writes and who reads each key."""

    def __init__(self, name: str, spec: Spec) -> None:
        self.name = name
        self.spec = spec
        self.budget = spec.graph.budget
        self.nodes = {node.id: node for node in spec.nodes}
        self.writer = {key: node.id for node in spec.nodes for key in node.writes}
        self.before = {node.id: self.writers(node.reads) for node in spec.nodes}
        self.after: dict[str, list[str]] = {id: [] for id in self.nodes}
        for id, earlier in self.before.items():
            for other in earlier:
                self.after[other].append(id)

    def writers(self, keys: list[str]) -> list[str]:
        return list(dict.fromkeys(self.writer[key] for key in keys if key in self.writer))

    def writer_of(self, path: str) -> Node | None:
        """The node that writes a path's key. None for an input."""
        return self.nodes.get(self.writer.get(root(path), ""))

    @cached_property
    def order(self) -> list[str]:
        """Each node after those that it reads. Raises CycleError."""
        return list(TopologicalSorter(self.before).static_order())

    @cached_property
    def results(self) -> list[str]:
        """The keys of the nodes that no other work follows. A verdict is not a result."""
        leads_on: dict[str, bool] = {}
        for id in reversed(self.order):
            leads_on[id] = any(
                not self.nodes[n].gives_verdict or leads_on[n] for n in self.after[id]
            )
        last = (
            node for node in self.spec.nodes if not node.gives_verdict and not leads_on[node.id]
        )
        return [key for node in last for key in node.writes]

    def source_list(self, id: str) -> str | None:
        """The first list in a chain of `for_each` nodes, which numbers the items of them all."""
        path = self.nodes[id].for_each
        writer = self.writer.get(path or "")
        return (writer and self.source_list(writer)) or path

    def aligned(self, one: str, other: str) -> bool:
        """Whether the two work through the same list, so that item 3 needs only item 3."""
        return bool(self.nodes[one].for_each) and self.source_list(one) == self.source_list(other)


def reachable(starts: list[str], edges: dict[str, list[str]]) -> set[str]:
    """The nodes that one or more edges lead to."""
    found: set[str] = set()
    frontier = list(starts)
    while frontier:
        fresh = [id for id in edges[frontier.pop()] if id not in found]
        found.update(fresh)
        frontier += fresh
    return found
