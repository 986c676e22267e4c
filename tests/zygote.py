"""Starts real daemons quickly, for the soak: everything is imported once, then forked.

Usage: zygote.py CLOCK_FILE. Each line read starts a daemon and prints its process id. The file
holds one double: seconds to add to the daemons' wall clock.
"""

import mmap
import os
import signal
import struct
import sys
import time
from importlib import import_module

with open(sys.argv[1], "r+b") as file:
    skew, true_time = mmap.mmap(file.fileno(), 8), time.time
time.time = lambda: true_time() + struct.unpack_from("d", skew)[0]

for name in ("cli.daemon", "daemon.hosting", "providers.openai_api", "features.workflows.runner"):
    import_module(f"assistant.{name}")
for feature in import_module("assistant.manifest").shipped():
    for part in ("config", "plugin", "background", "tools", *feature.methods.values()):
        feature.modules(part)

signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that killed daemons leave no zombies
for _ in sys.stdin:
    if pid := os.fork():
        print(pid, flush=True)
    else:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        sys.argv = ["yabby", "daemon"]
        import_module("assistant.cli").main()
