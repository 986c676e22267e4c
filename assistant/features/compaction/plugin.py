"""Keeping each prompt within its model's window, and cheap."""

from assistant.features.compaction.window import Window
from assistant.runtime.runtime import Runtime


def install(runtime: Runtime) -> None:
    runtime.middleware.append(Window)
