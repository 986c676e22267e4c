"""Workflows written as Python values, and a model that answers by what it is asked."""

import json
import re

import yaml

from tests.harness import says
from tests.standin import text_of

PASS = says('{"passed": true, "issues": []}')


def fails(*issues, **more):
    return says(f"```json\n{json.dumps({'passed': False, 'issues': issues, **more})}\n```")


def node(id, inputs="", writes=None, **keys):
    """Unless the keys say what it does, a worker whose prompt is `Do ID.`."""
    kinds = {"rubric": "verifier", "question": "human", "workflow": "workflow"}
    kinds |= dict.fromkeys(("run", "template", "tool"), "deterministic")
    kind = next((kinds[key] for key in keys if key in kinds), None)
    own = {"kind": kind} if kind else {"prompt": f"Do {id}.", "tools": []}
    writes = id if writes is None else writes
    return {"id": id, "inputs": inputs.split(), "writes": writes.split(), **own, **keys}


def save(yabby, *nodes, name="flow", inputs=("topic",), **budget):
    spec = {"graph": {"inputs": list(inputs), "budget": budget}, "nodes": list(nodes)}
    return yabby.write(f"workflows/{name}.yaml", yaml.safe_dump(spec))


async def start(yabby, name="flow", **inputs):
    return await yabby.call("workflows.start", source=name, inputs=inputs or {"topic": "tea"})


async def wait(yabby, run):
    return await yabby.call("workflows.wait", id=run["id"]) if run["id"] else run


async def run(yabby, *nodes, **budget):
    save(yabby, *nodes, **budget)
    return await wait(yabby, await start(yabby))


async def steps(yabby, run):
    history = await yabby.call("workflows.history", id=run["id"])
    return [step["node"] + (f"[{step['item']}]" if step["item"] else "") for step in history]


def ending(run):
    return run["status"], run["reason"]


def asked(request):
    return text_of(next(own for own in request.messages if own["role"] == "user")["content"])


def given(request, name="item"):
    return re.search(f"{name}:\n```\n(.*?)\n```", asked(request), re.DOTALL)[1]


def answer_by(model, rules):
    """The reply, or function, of the first phrase that the node's brief holds."""

    def reply(request):
        found = next(own for phrase, own in rules.items() if phrase in asked(request))
        found = found(request) if callable(found) else found
        return says(found) if isinstance(found, str) else found

    model.otherwise = reply
