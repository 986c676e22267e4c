"""A run's state, built from its steps. Replaying them rebuilds it exactly, loops included."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from assistant.core.messages import Json
from assistant.core.text import shorten
from assistant.features.workflows.api import StepStatus
from assistant.features.workflows.spec import ITEM, Graph, Node, OnFail, reachable
from assistant.features.workflows.values import as_text, look_up, root, structured

MAX_ITEMS = 1000


class Unit(NamedTuple):
    """A node or, with `for_each`, one item of it."""

    node: str
    item: int | None = None  # from 1

    def __str__(self) -> str:
        return f"{self.node}[{self.item}]" if self.item else self.node


class StepOutcome(Struct, omit_defaults=True):
    """What became of one attempt at a unit."""

    node: str
    item: int | None
    status: StepStatus  # a failed one may be tried again
    writes: Json = {}
    verdict: Json | None = None
    error: str = ""
    reason: str | None = None  # why the run stops, if blocked
    cost: float = 0
    seconds: float = 0
    session: str | None = None  # where the work can be read
    outside: bool = False
    copied: bool = False  # from the run that this one was forked from

    @property
    def unit(self) -> Unit:
        return Unit(self.node, self.item)

    @property
    def is_setback(self) -> bool:
        """Whether it failed or gave a failed verdict, so that other work may now be stale."""
        if self.status in ("failed", "blocked"):
            return True
        return bool(self.verdict and not self.verdict.get("passed", True))


class Stop(Struct):
    reason: str
    detail: str
    node: str
    failure: str | None


class RunProgress:
    def __init__(self, graph: Graph, inputs: Json, steps: Iterable[StepOutcome] = ()) -> None:
        self.graph = graph
        self.inputs = inputs
        self.values = dict(inputs)  # the keys of nodes that have finished
        self.finished: set[str] = set()
        self.results: dict[str, dict[int | None, Json]] = {id: {} for id in graph.nodes}
        self.stop: Stop | None = None
        self.count = 0  # of all steps
        self.spent_steps = 0  # those that count against the budget
        self.outside = False
        self.verdicts: dict[Unit, list[Json]] = defaultdict(list)  # a judge's failed ones
        self.issues: dict[Unit, str] = {}  # for a unit that was sent back
        self.replaced: dict[Unit, Json] = {}  # what it wrote the time before
        self._rounds: Counter[Unit] = Counter()
        self._failures: Counter[Unit] = Counter()
        self._reset: dict[Unit, int] = {}  # the step that last made a unit due again
        self._lists: dict[str, list[Any] | None] = {}
        for step in steps:
            self.apply(step)

    # Reading

    def key(self, unit: Unit) -> str:
        """Names the attempt that is due, the same after any restart."""
        since = max(self._reset.get(unit, 0), self._reset.get(Unit(unit.node), 0))
        return f"{unit}@{since}"

    def items(self, id: str) -> list[Any] | None:
        """The list that a node fans out over, if there is one by now."""
        path = self.graph.source_list(id)
        if not path or root(path) not in self.values:
            return None
        if path not in self._lists:
            found = structured(look_up(self.values, path))
            self._lists[path] = found if isinstance(found, list) else None
        return self._lists[path]

    def units(self, id: str) -> list[Unit]:
        count = len(self.items(id) or ()) if self.graph.nodes[id].for_each else 0
        return [Unit(id, n) for n in range(1, count + 1)] if 0 < count <= MAX_ITEMS else [Unit(id)]

    def due(self) -> list[Unit]:
        return [unit for id in self.graph.nodes for unit in self.units(id) if self.ready(unit)]

    def ready(self, unit: Unit) -> bool:
        if unit.node in self.finished or unit.item in self.results[unit.node]:
            return False
        return all(
            id in self.finished
            or (unit.item in self.results[id] and self.graph.aligned(unit.node, id))
            for id in reversed(self.graph.before[unit.node])
        )

    def view(self, unit: Unit) -> Json:
        """The keys that a unit reads. Of a list made item by item, it gets its own item."""
        graph = self.graph
        node = graph.nodes[unit.node]
        found = {}
        for key in node.reads:
            writer = graph.writer.get(key)
            source = self.values
            if unit.item and writer and graph.aligned(node.id, writer):
                source = self.results[writer].get(unit.item, {})
            if key in source:
                found[key] = source[key]
        if unit.item and node.for_each:
            if graph.source_list(node.id) == node.for_each:
                found[ITEM] = (self.items(node.id) or [])[unit.item - 1]
            else:
                found[ITEM] = found.get(node.for_each)
        return found

    def parts(self, judge: Unit) -> dict[str, Unit]:
        """What a judge can send back, by the names that it knows them under."""
        found = {}
        for id in (self.graph.nodes[judge.node].on_fail or OnFail()).retry:
            name = (self.graph.nodes[id].writes or [id])[0]
            same = judge.item and self.graph.aligned(judge.node, id)
            for unit in [Unit(id, judge.item)] if same else self.units(id):
                found[str(Unit(name, unit.item))] = unit
        return found

    def state(self) -> Json:
        """Every value, with unfinished lists and work that is being redone."""
        state = dict(self.inputs)
        results = {id: dict(own) for id, own in self.results.items()}
        for unit, writes in self.replaced.items():
            results[unit.node].setdefault(unit.item, writes)
        for id, own in results.items():
            state |= self._gather(self.graph.nodes[id], own)
        return state

    def _gather(self, node: Node, results: dict[int | None, Json]) -> Json:
        if None in results:
            return results[None]
        each = [results.get(unit.item, {}) for unit in self.units(node.id)]
        return {key: [own.get(key) for own in each] for key in node.writes} if any(each) else {}

    # Advancing

    def apply(self, step: StepOutcome) -> list[Unit]:
        """Gives the units that it made due."""
        unit = step.unit
        node = self.graph.nodes[step.node]
        self.count += 1
        if step.status in ("done", "failed") and not step.copied:
            self.spent_steps += 1
        self.outside |= step.outside
        if step.status in ("failed", "blocked"):
            self._failures[unit] += 1
            self._reset[unit] = self.count
            if step.status == "blocked" or self._failures[unit] > node.retries:
                self._halt(step.reason or "node_failed", unit, step.error)
            return [unit]
        self.issues.pop(unit, None)
        self.replaced.pop(unit, None)
        self.results[node.id][unit.item] = step.writes
        if step.verdict and not step.verdict["passed"] and self._fail(node, unit, step.verdict):
            return self.due()
        if not unit.item or len(self.results[node.id]) == len(self.items(node.id) or ()):
            self.finished.add(node.id)
            self.values |= self._gather(node, self.results[node.id])
            following = (own for id in self.graph.after[node.id] for own in self.units(id))
        else:
            aligned = (id for id in self.graph.after[node.id] if self.graph.aligned(id, node.id))
            following = (Unit(id, unit.item) for id in aligned)
        return list(filter(self.ready, following))

    def _halt(self, reason: str, unit: Unit, text: str) -> None:
        detail = f"Node {unit}: {text}"
        label = self.graph.nodes[unit.node].failure
        self.stop = self.stop or Stop(reason, detail, unit.node, label)

    def _fail(self, node: Node, judge: Unit, verdict: Json) -> bool:
        """Act on a failed verdict. Returns whether work was sent back."""
        rule = node.on_fail or OnFail()
        said = verdict.get("comment") or "\n".join(map(as_text, verdict.get("issues", [])))
        self.verdicts[judge].append(verdict)
        self._rounds[judge] += 1
        final = node.kind == "human" and not said  # a bare no gives nothing to work on
        if rule.retry and self._rounds[judge] < rule.max_rounds and not (final or self.stop):
            parts = self.parts(judge)
            named = [parts[name] for name in verdict.get("redo", []) if name in parts]
            self._send_back(judge, named or list(parts.values()), said)
            return True
        if rule.then == "block" and node.kind == "human":
            self._halt("rejected", judge, f"you said no. {said}".strip())
        elif rule.then == "block":
            text = f"it failed in round {self._rounds[judge]}. {shorten(said, 500)}"
            self._halt("verifier_failed", judge, text.strip())
        return False

    def _send_back(self, judge: Unit, units: list[Unit], issues: str) -> None:
        for unit in (*units, judge):
            self.replaced[unit] = self.results[unit.node].get(unit.item, {})
        self.issues |= dict.fromkeys(units, issues)
        inner = reachable([judge.node], self.graph.before)
        for stale in list(self._downstream(units)):
            node = self.graph.nodes[stale.node]
            self._reset[stale] = self.count
            self.finished.discard(node.id)
            for key in node.writes:
                self.values.pop(key, None)
            for item in [stale.item] if stale.item else {*self.results[node.id], None}:
                self.results[node.id].pop(item, None)
                self._failures.pop(Unit(node.id, item), None)
                if node.id in inner:  # an inner loop starts afresh; this judge bounds it
                    self._rounds.pop(Unit(node.id, item), None)
        self._lists.clear()
        # A list that is made again may have other items, so drop the notes on its old ones.
        for notes in (self.issues, self.replaced, self.verdicts):
            for unit in [unit for unit in notes if unit.item and not self.items(unit.node)]:
                del notes[unit]

    def _downstream(self, units: list[Unit]) -> Iterator[Unit]:
        """These, and all that was made from them."""
        seen = set(units)
        frontier = list(units)
        while frontier:
            unit = frontier.pop()
            yield unit
            for id in self.graph.after[unit.node]:
                later = Unit(id, unit.item if self.graph.aligned(id, unit.node) else None)
                if later not in seen:
                    seen.add(later)
                    frontier.append(later)
