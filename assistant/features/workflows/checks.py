"""What can be known to be wrong before anything runs. Every fault names its node."""

import re
from graphlib import CycleError

from assistant.core.errors import YabbyError
from assistant.features.workflows.spec import ITEM, Graph, InvalidWorkflow, Node, Spec, reachable
from assistant.features.workflows.values import NAME, PATH, Condition, placeholders, root
from assistant.runtime.structured import checker

MAX_NODES = 1000
_MODEL = ("agent", "model", "tools")
_SHELL = ("sandbox", "hosts")
# For each kind, the keys that say what it does, each with the keys that may come with it.
_ACTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "worker": {"prompt": (*_MODEL, "schema")},
    "verifier": {"rubric": (*_MODEL, "on_fail", "prompt"), "run": (*_SHELL, "on_fail")},
    "human": {"question": ("on_fail",)},
    "deterministic": {
        "run": (*_SHELL, "schema"),
        "template": ("schema",),
        "tool": ("arguments", "schema"),
    },
    "workflow": {"workflow": ("schema",)},
}
_KIND_KEYS = sorted(
    {key for ways in _ACTIONS.values() for way, extras in ways.items() for key in (way, *extras)}
)
_ANNOTATIONS = {"title", "description", "default", "examples", "definitions", "then", "else"}
_VERDICT = ("passed", "issues", "redo", "comment")
_COMPUTED = re.compile(r"\{\{ *(" + PATH + r") *[\[|(].*?\}\}")  # {{ a | upper }}, {{ a[0] }}
_BLANK = Node(id="")


def check(name: str, spec: Spec) -> Graph:
    """The graph of a sound workflow. Raises InvalidWorkflow."""
    _check_names(spec)
    graph = Graph(name, spec)
    _check_keys(graph)
    try:
        graph.order  # noqa: B018
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        text = f"These nodes wait for each other: {circle}. Use `on_fail` to send work back."
        raise InvalidWorkflow("cycle_detected", text) from None
    for node in spec.nodes:
        _check_action(node)
        _check_placeholders(graph, node)
        _check_conditions(graph, node)
        if node.gives_verdict:
            _check_judge(graph, node)
    for node in spec.nodes:
        if node.for_each in graph.writer:
            _ask_for_a_list(graph.nodes[graph.writer[node.for_each]])
    return graph


def _ask_for_a_list(writer: Node) -> None:
    """Unless it is told, a model answers in prose, which nothing can fan out over."""
    plain = writer.schema is None and not writer.for_each and len(writer.writes) == 1
    if writer.kind == "worker" and plain:
        writer.schema = {"type": "array"}


def node_error(reason: str, node: Node, text: str) -> InvalidWorkflow:
    return InvalidWorkflow(reason, f"Node {node.id}: {text.rstrip('.')}.")


def _check_names(spec: Spec) -> None:
    if not 1 <= len(spec.nodes) <= MAX_NODES:
        raise InvalidWorkflow("bad_file", f"A workflow has 1 to {MAX_NODES} nodes.")
    seen = set()
    for node in spec.nodes:
        if node.id in seen:
            raise node_error("duplicate_node", node, "another node has this id")
        seen.add(node.id)
        names = [node.id, *node.inputs, *node.optional, *node.writes]
        for name in names:
            if not re.fullmatch(NAME, name):
                text = f"{name!r} is not 1 to 60 letters, digits, _ or -"
                raise node_error("bad_node", node, text)
        if node.for_each is not None and not re.fullmatch(PATH, node.for_each):
            raise node_error("bad_node", node, "`for_each` names a list, as KEY or KEY.FIELD")
        if node.for_each and ITEM in (*node.inputs, *node.optional, root(node.for_each)):
            raise node_error("bad_node", node, f"with `for_each`, `{ITEM}` comes by itself")
        try:
            for text in (*node.requires, *node.when):
                Condition.parse(text)
        except ValueError as error:
            raise node_error("bad_node", node, str(error)) from None


def _check_keys(graph: Graph) -> None:
    owners = dict.fromkeys(graph.spec.graph.inputs, "the workflow's inputs")
    for node in graph.spec.nodes:
        for key in node.writes:
            if key in owners:
                text = f"it writes `{key}`, which also comes from {owners[key]}"
                raise node_error("shared_write_conflict", node, text)
            owners[key] = f"node {node.id}"
    for node in graph.spec.nodes:
        for key in node.reads:
            if key not in owners:
                text = f"it reads `{key}`, which no node writes and `graph.inputs` does not list"
                raise node_error("missing_input", node, text)


def _check_action(node: Node) -> None:
    ways = _ACTIONS[node.kind]
    given = [key for key in _KIND_KEYS if getattr(node, key) != getattr(_BLANK, key)]
    if not (way := next((key for key in ways if key in given), None)):
        raise node_error("bad_node", node, f"a {node.kind} node needs `{'` or `'.join(ways)}`")
    for key in given:
        if key != way and key not in ways[way] and (key, node.tools) != ("tools", []):
            spelt = "with" if key == "arguments" else key
            raise node_error(
                "bad_node", node, f"`{spelt}` does nothing on a {node.kind} with `{way}`"
            )
    if node.tool == "Bash":
        raise node_error(
            "bad_node", node, "use `run`, where inputs cannot become part of the command"
        )
    if node.schema is not None:
        try:
            checker(node.schema)
        except YabbyError as error:
            raise node_error("bad_node", node, str(error)) from None
        from jsonschema import Draft202012Validator as Current

        for key in sorted(node.schema.keys() - Current.VALIDATORS.keys() - _ANNOTATIONS):
            if not key.startswith("$"):
                text = f"`{key}` means nothing in a JSON schema. Fields go under `properties`"
                raise node_error("bad_node", node, text)


def _check_placeholders(graph: Graph, node: Node) -> None:
    def is_key(path: str) -> bool:
        """In a command or a prompt, other braces may be meant as they are."""
        return bool(graph.writer_of(path)) or root(path) in (
            *graph.spec.graph.inputs,
            *node.visible_keys,
        )

    for path in filter(is_key, placeholders(node.run)):
        text = f'a command has no placeholders. Read its input with "$(jq -r .{path})"'
        raise node_error("bad_node", node, text)
    filled = [node.template, node.question, node.arguments]
    for found in _COMPUTED.finditer(str(filled)):
        if root(found[1]) in node.visible_keys:
            text = f"`{found[0]}` would stay as it is. A placeholder is only KEY or KEY.FIELD"
            raise node_error("bad_node", node, text)
    for path in (*placeholders(filled), *filter(is_key, placeholders([node.prompt, node.rubric]))):
        if root(path) not in node.visible_keys:
            raise node_error(
                "missing_input", node, f"it uses `{path}`, which is not among its inputs"
            )


def _check_conditions(graph: Graph, node: Node) -> None:
    """A condition on a verdict must name a field of it: the whole is true even if it failed."""
    for text in (*node.requires, *node.when):
        key, _, field = Condition.parse(text).path.partition(".")
        if (
            (author := graph.writer_of(key))
            and author.gives_verdict
            and root(field) not in _VERDICT
        ):
            raise node_error("bad_node", node, f"`{key}` is a verdict. Write `{key}.passed`")


def _check_judge(graph: Graph, judge: Node) -> None:
    if len(judge.writes) > 1:
        raise node_error("bad_node", judge, "it writes one key, its verdict")
    earlier = reachable([judge.id], graph.before)
    retried = judge.on_fail.retry if judge.on_fail else []
    for id in retried:
        if id not in graph.nodes:
            raise node_error("bad_retry", judge, f"it retries {id}, but no node has that id")
        if id not in earlier:
            raise node_error(
                "bad_retry", judge, f"it retries {id}, but reads nothing that comes of it"
            )
    if judge.kind != "verifier":
        return
    if retried:
        checked = (set(retried) | reachable(retried, graph.after)) & earlier
    else:  # an input that another was made from, such as a plan, is there for context
        read = graph.writers([*judge.visible_keys, root(judge.for_each or "")])
        checked = set(read) - reachable(read, graph.before)
    # An optional input holds nothing back: its writer may be skipped.
    hard_edges: dict[str, list[str]] = {id: [] for id in graph.nodes}
    for node in graph.spec.nodes:
        for id in graph.writers(node.needs):
            hard_edges[id].append(node.id)
    safe = earlier | reachable([judge.id], hard_edges)
    for node in graph.spec.nodes:
        unchecked = [key for key in node.reads if graph.writer.get(key) in checked]
        if unchecked and node.id not in safe and not node.gives_verdict:
            verdict = (judge.writes or ["VERDICT"])[0]
            text = f"it could use `{unchecked[0]}` before {judge.id} has passed it"
            raise node_error(
                "verifier_bypassed", node, f"{text}. Add `requires: [{verdict}.passed]`"
            )
