"""A workflow's nodes, as `report.outline` gives them, drawn for a terminal or as Mermaid."""

from collections.abc import Sequence

from assistant.features.workflows.api import NodeOutline

Nodes = Sequence[NodeOutline]
_SHAPES = {"verifier": ("{", "}"), "human": ("(", ")")}


def _remarks(node: NodeOutline) -> list[str]:
    said = [f"{node['kind']} {node['workflow']}" if node["workflow"] else node["kind"]]
    if node["for_each"]:
        said.append(f"for each of {node['for_each']}")
    said += [f"when {text}" for text in node["when"]]
    return said + [f"requires {text}" for text in node["requires"]]


def edges(nodes: Nodes) -> list[tuple[str, str]]:
    """For each node, its row with a ● for itself, and the lanes that go on below it.

    A lane runs from each node to the last that reads it.
    """
    last = {id: node["id"] for node in nodes for id in node["depends_on"]}
    lanes: list[str | None] = []
    rows = []
    for node in nodes:
        joined = [lanes.index(id) for id in node["depends_on"]]
        before = list(lanes)
        lanes = [None if id and last[id] == node["id"] else id for id in lanes]
        own = lanes.index(None) if None in lanes else len(lanes)
        lanes[own : own + 1] = [node["id"] if node["id"] in last else None]
        left = min([own, *joined])
        right = max([own, *joined])
        cells = ""
        for n, id in enumerate(lanes):
            if n == own:
                cells += "●"
            elif n in joined:
                joints = "├┼┤" if id else "╰┴╯"  # at the left end, in between, at the right end
                cells += joints[(n > left) + (n == right)]
            elif before[n]:
                cells += "│"
            else:
                cells += "─" if left < n < right else " "
            cells += "─" if left <= n < right else " "
        rows.append((cells, "".join("│ " if id else "  " for id in lanes)))
    width = 2 * len(lanes)
    return [(cells.ljust(width), below.ljust(width)) for cells, below in rows]


def text(nodes: Nodes) -> str:
    width = max(len(node["id"]) for node in nodes)
    rows = []
    for node, (cells, _) in zip(nodes, edges(nodes), strict=True):
        said = _remarks(node)
        if node["retry"]:
            said.append(f"back to {', '.join(node['retry'])} ({node['max_rounds']} rounds at most)")
        rows.append(f"{cells}{node['id']:<{width}}  {'; '.join(said)}")
    return "\n".join(rows)


def mermaid(nodes: Nodes) -> str:
    # An id may be one of Mermaid's keywords.
    names = {node["id"]: f"n{n}" for n, node in enumerate(nodes)}
    lines = ["flowchart TD"]
    for node in nodes:
        label = "<br>".join(map(_escaped, [node["id"], *_remarks(node)]))
        opening, closing = _SHAPES.get(node["kind"], ("[", "]"))
        lines.append(f'    {names[node["id"]]}{opening}"{label}"{closing}')
    for node in nodes:
        own = names[node["id"]]
        lines += [f"    {names[id]} --> {own}" for id in node["depends_on"]]
        rounds = f"{node['max_rounds']} rounds at most"
        lines += [f'    {own} -. "{rounds}" .-> {names[id]}' for id in node["retry"]]
    return "\n".join(lines)


def _escaped(text: str) -> str:
    return "".join(f"#{ord(char)};" if char in '#"<>&`' else char for char in text)
