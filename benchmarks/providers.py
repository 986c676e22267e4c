"""Each provider's cost beside Anthropic's, cold and warm: python -m benchmarks.providers

Every provider in the set-up menu, and those that are called without litellm, talks to the scripted
model on its own wire. They take turns, and a figure is the median of its tries.
"""

import statistics
import sys
import time
from contextlib import ExitStack
from itertools import pairwise

import psutil

from assistant.providers.endpoint import DIRECT, KNOWN
from benchmarks.kit import heading, isolate, row, scratch
from tests.harness import COMMAND, KEY, calls

RUNS = 5
STEPS = 30
TARGET = 1.5
MODELS = {name: known.model for name, known in KNOWN.items()} | {
    "ollama": "qwen3:8b",
    "deepseek": "deepseek-chat",
    "groq": "llama-3.3-70b-versatile",
    "mistral": "mistral-large-latest",
    "xai": "grok-4",
}
ROUTES = {"anthropic": "", "gemini": "/v1beta", "openai": "/v1"}
# On Linux a child's peak starts at its parent's size, so a small process starts the command.
MEASURED = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""
PEAK_UNITS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10


def set_up(yabby, name):
    url = yabby.model.url + ROUTES[(KNOWN | DIRECT)[name].protocol]
    key = {"api_key": KEY} if (KNOWN | DIRECT)[name].needs_key else {}
    yabby.configure(
        model=f"{name}/{MODELS[name]}",
        providers={name: {"base_url": url, **key}},
        budget={"daily_usd": 1000},
    )
    yabby.write("a.txt", "line\n" * STEPS)
    yabby.cli("run", "Hi")


def cold(yabby):
    command = [sys.executable, "-S", "-c", MEASURED, *COMMAND]
    printed, errors = yabby.spawn("run", "Hi", command=command).communicate()
    assert printed, errors
    wall, cpu, peak = map(float, printed.split())
    return {
        "cold turn, ms": wall * 1000,
        "its CPU, ms": cpu * 1000,
        "its peak, MiB": peak / PEAK_UNITS_PER_MIB,
    }


def warm(yabby, daemon):
    began = time.perf_counter()
    yabby.cli("run", "Hi")
    turn = time.perf_counter() - began
    yabby.model.will(*(calls("Read", file_path="a.txt", offset=n + 1) for n in range(STEPS)))
    cpu = sum(daemon.cpu_times()[:2])
    yabby.cli("run", "Read")
    cpu = sum(daemon.cpu_times()[:2]) - cpu
    assert not yabby.model.replies, "the turn ended early"
    requests = yabby.model.requests[-STEPS - 1 :]
    steps = [after.arrived - before.finished for before, after in pairwise(requests)]
    return {
        "warm turn, ms": turn * 1000,
        "file-read step, ms": statistics.median(steps) * 1000,
        "a step's CPU, ms": cpu / STEPS * 1000,
    }


def main():
    with ExitStack() as stack:
        homes = {name: stack.enter_context(scratch()) for name in KNOWN | DIRECT}
        isolate(homes["anthropic"].user_home)
        tries = {name: [] for name in homes}
        for name, yabby in homes.items():
            set_up(yabby, name)
        for _ in range(RUNS):
            for name, yabby in homes.items():
                tries[name].append(cold(yabby))
        daemons = {name: psutil.Process(yabby.start_daemon().pid) for name, yabby in homes.items()}
        for yabby in homes.values():
            yabby.cli("run", "Hi")
        for run in range(RUNS):
            for name, yabby in homes.items():
                tries[name][run] |= warm(yabby, daemons[name])
    report(tries)


def report(tries):
    measures = list(tries["anthropic"][0])
    figures = {
        name: [statistics.median(one[measure] for one in own) for measure in measures]
        for name, own in tries.items()
    }
    heading("provider", *measures, f"worst ratio to Anthropic; the target is {TARGET}")
    for name, own in figures.items():
        worst = max(ours / theirs for ours, theirs in zip(own, figures["anthropic"], strict=True))
        row(name, *(f"{figure:.1f}" for figure in own), f"{worst:.2f}")


if __name__ == "__main__":
    main()
