"""Running a command, and ending all that it started."""

import asyncio
import os
import time

import psutil
import pytest

from assistant import processes
from tests.harness import until


async def test_a_command_that_is_stopped_as_it_starts_leaves_nothing_running(tmp_path):
    noted = tmp_path / "child"
    command = ["sh", "-c", "sleep 90 & echo $! > draft; mv draft child; wait"]
    running = asyncio.create_task(processes.run(command, tmp_path, os.environ, 60))
    before = set(psutil.Process().children())
    while not set(psutil.Process().children()) - before:
        await asyncio.sleep(0)
    while not noted.exists():
        time.sleep(0.01)  # without yielding, so that asyncio is still connecting the pipes
    child = psutil.Process(int(noted.read_text()))
    running.cancel()
    await until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    with pytest.raises(asyncio.CancelledError):
        await running
