"""A workflow's overhead for each node, beside LangGraph with its SQLite checkpointer.

The way in is each side's usual one. Here `yabby workflow run` asks a real daemon, follows the run
over the socket and prints a line for each node. There the program calls `invoke` and prints
nothing. Both are warm: the command's code is called in this process, so that neither figure holds
the start of Python. The first run is shown apart. It includes reading and checking the file, or
building and compiling the graph.

The work is equal in each row:
- A plain node copies one short text, so nearly all its time is the engine's. Here that is a
  `template` node, there a Python function.
- A model node streams one answer from the same scripted server through the Anthropic SDK. Ours also
  keeps a session of its own and counts the cost.
- A command node runs `true` in bash. Ours also passes the gate and runs in the sandbox.

The durability: both commit a node's result before anything that depends on it starts
(`durability="sync"`), to a file in WAL mode with `synchronous=NORMAL`. That survives a kill, not a
power cut. Yabby also syncs fully once, when it accepts the run. Its nodes that end together share
one commit, where LangGraph makes one for each.

A figure is the median time of one run, divided by its nodes. LangGraph is installed on first use,
in an environment of its own under .cache/.
"""

import argparse
import io
import json
import os
import subprocess
import time
from contextlib import redirect_stderr, redirect_stdout
from importlib.metadata import version
from pathlib import Path
from statistics import median

from assistant.features.workflows import cli as workflow
from benchmarks.kit import heading, isolate, row, scratch
from tests.features.workflows.kit import node, save
from tests.harness import says

RUNS = 15  # after the first
PEER = Path(__file__).parents[1] / ".cache/langgraph"
PINS = ("langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.2.0")


def chain(length):
    """Each node with those that it reads."""
    return {f"n{n}": [f"n{n - 1}"] if n else [] for n in range(length)}


def fan_out(width):
    branches = [f"n{n}" for n in range(width)]
    return {"split": [], **{id: ["split"] for id in branches}, "join": branches}


MEASURES = [
    ("200-node chain", "plain", chain(200), "≤ 0.5×"),
    ("100-way fan-out", "plain", fan_out(100), "≤ 0.5×"),
    ("20 model nodes", "model", chain(20), ""),
    ("20 command nodes", "command", chain(20), ""),
]


def our_node(id, reads, work):
    keys = {"plain": {"template": "{{" + reads[0] + "}}"}, "model": {}, "command": {"run": "true"}}
    return node(id, " ".join(reads), **keys[work])


def ours(yabby, work, shape):
    nodes = (our_node(id, reads or ["topic"], work) for id, reads in shape.items())
    save(yabby, *nodes, max_parallel=100)
    workflow.configure(parser := argparse.ArgumentParser())
    args, times = parser.parse_args(["run", "flow", "--input", "topic=tea"]), []
    for _ in range(RUNS + 1):
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as progress:
            began = time.perf_counter()
            code = workflow.run(args)
            times.append(time.perf_counter() - began)
        assert code == 0 and progress.getvalue().count(": done") == len(shape)
    return times


def theirs(yabby, work, shape):
    script = Path(__file__).with_name("workflows_langgraph.py")
    given = json.dumps({"work": work, "shape": shape, "runs": RUNS + 1, "url": yabby.model.url})
    return json.loads(subprocess.check_output([PEER / "bin/python", "-P", script, given]))


def install_peer():
    python, sdk = PEER / "bin/python", f"anthropic=={version('anthropic')}"
    if not python.exists():
        subprocess.run(["uv", "venv", "-q", PEER], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "--python", python, *PINS, sdk], check=True)


def main():
    install_peer()
    heading("ms a node", "Yabby", "LangGraph", "ratio", "target")
    with scratch() as yabby:
        isolate(yabby.user_home)
        os.environ["YABBY_HOME"] = str(yabby.home.root)
        yabby.model.otherwise = lambda request: says("tea")
        yabby.configure(budget={"daily_usd": 1000})
        yabby.start_daemon()
        for work in ("plain", "model", "command"):  # the peer's imports are not timed either
            ours(yabby, work, chain(1))
        for name, work, shape, target in MEASURES:
            both = ours(yabby, work, shape), theirs(yabby, work, shape)
            compare(name, [median(times[1:]) / len(shape) for times in both], target)
            if target:
                compare(f"{name}, first run", [times[0] / len(shape) for times in both], "")


def compare(name, seconds, target):
    own, peer = seconds
    row(name, f"{1000 * own:.3f}", f"{1000 * peer:.3f}", f"{own / peer:.2f}×", target)


if __name__ == "__main__":
    main()
