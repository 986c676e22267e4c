"""Telling the owner of a command that a kill cut off while it wrote in place."""

import os

from assistant.runtime.runtime import Runtime


async def serve(runtime: Runtime) -> None:
    for clone in runtime.home.root.glob("clones/*"):
        if not clone.name.startswith(f"{os.getpid()}-"):
            text = (
                "A command was cut off while it could change your files, and undo does not know "
                f"what it did. Its folders as they were before it are kept for 30 days in {clone}."
            )
            runtime.notify_owner(text, "command", key=f"clone:{clone.name}", outside=False)
