"""Runs die_at.py many times for the price of one start: all is imported once, then forked.

Each line read is a JSON list of a home folder and die_at.py's arguments. It prints the exit code.
"""

import json
import os
import runpy
import sys
from importlib import import_module
from pathlib import Path

for name in (
    "daemon.hosting",
    "providers.anthropic_api",
    "features.workflows.runner",
    "permissions.policy",
):
    import_module(f"assistant.{name}")
for feature in import_module("assistant.manifest").shipped():
    for part in ("config", "plugin", "background", "tools", *feature.methods.values()):
        feature.modules(part)
for name in ("anthropic.resources", "jsonschema", "pydantic", "docstring_parser"):
    import_module(name)

for line in sys.stdin:
    if pid := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
    else:
        os.environ["YABBY_HOME"], *sys.argv[1:] = json.loads(line)
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        runpy.run_path(str(Path(__file__).parents[2] / "die_at.py"))
