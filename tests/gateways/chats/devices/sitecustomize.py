"""On a process's PYTHONPATH, this puts `whatsmeow.py` where neonize would load its Go library."""

import ctypes
import runpy
from pathlib import Path

runpy.run_path(str(Path(__file__).parents[3] / "offline" / "sitecustomize.py"))


class Library(ctypes.CDLL):
    def __new__(cls, name, *arguments, **options):
        if not Path(name or "").name.startswith("neonize-"):
            return super().__new__(cls)
        from whatsmeow import GoLibrary

        return GoLibrary()


ctypes.CDLL = Library
