"""What undo costs a sandboxed command: `python -m benchmarks.layer [FILES IN EACH FOLDER]`.

A step is the gate, the command and the applying of its changes, without the model.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from assistant.core.messages import ToolCall
from benchmarks.kit import heading, isolate, row
from tests.harness import Model, Yabby

ROUNDS = 30
FOLDERS = [f"Shared{n}" for n in range(5)]
NEW_FILES = 10_000
STEPS = {
    "`echo`, which needs no layer": "echo {n}",
    "a command that might write": "env true {n}",
    "a command that writes a file": "echo {n} > note{n}.txt",
}


async def step(yabby: Yabby, command: str) -> tuple[float, str]:
    """Its milliseconds and its output."""
    session = yabby.runtime.sessions.open("main")
    began = time.perf_counter()
    tool, call = await session.resolve(ToolCall("step", "Bash", {"command": command}))
    assert (await session.decide(tool, call)).verdict == "allow"
    result = await session.call_tool(tool, call)
    assert not result.is_error, result.text
    return (time.perf_counter() - began) * 1000, result.text


async def steps(yabby: Yabby, shared: str) -> None:
    for name, command in STEPS.items():
        lines = (command.format(n=f"{len(shared)}-{n}") for n in range(ROUNDS))
        times = [(await step(yabby, line))[0] for line in lines]
        row(f"{name}, {shared}", f"{statistics.median(times):.1f}", "≤ 14")


async def main(home: Path, model: Model, files: int) -> None:
    yabby = Yabby(home, model)
    for name in FOLDERS:
        for n in range(files // 100):
            (folder := home / name / str(n)).mkdir(parents=True)
            for number in range(100):
                (folder / f"{number}.txt").touch()
    await yabby.start()
    await asyncio.sleep(2)  # a folder that has only just changed is listed every time
    heading("measure", "ms", "target")
    await steps(yabby, "nothing shared")
    yabby.configure(permissions={"writable": [f"~/{name}" for name in FOLDERS]})
    await steps(yabby, f"five folders of {files:,}")
    make = f"mkdir new; for n in $(seq {NEW_FILES}); do echo $n > new/$n.txt; done; date +%s.%N"
    _, printed = await step(yabby, f"cd ~/{FOLDERS[0]}; {make}")
    applying = time.time() - float(printed.split()[0])
    assert len(list((home / FOLDERS[0] / "new").iterdir())) == NEW_FILES
    row(f"apply {NEW_FILES:,} new files", f"{applying * 1000:.0f}", "≤ 1000")
    await yabby.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Model() as server:
        isolate(folder)
        asyncio.run(main(Path(folder), server, int(sys.argv[1]) if sys.argv[1:] else 100_000))
