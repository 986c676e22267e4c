"""Telling the model what it would otherwise spend steps to find out about where it is."""

import os
import platform
from functools import cache, lru_cache
from pathlib import Path

from assistant.context.workspace import MAX_FILE_CHARS, without_comments
from assistant.files import Stamp, read_note, stamp
from assistant.permissions import folders
from assistant.permissions.gate import Gate
from assistant.permissions.places import PROJECT_FILES, within
from assistant.runtime.imports import Imports
from assistant.runtime.plugin import Plugin
from assistant.runtime.prompt import PROJECT_INSTRUCTIONS
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

_KEY = "started_in"  # in a profile's data
_HOME = "In ~/, the owner's home, what is not shared asks them; Bash needs it in `folders`."
_ATTACH = "There, a line MEDIA:path in your reply sends that file."
_UNDO = (
    "By CallTool: Undo(about?: a name) takes back a turn; Restore(file_path), one edit or deletion."
)


def note_folder(session: Session, cwd: str) -> None:
    """Keep the project, or the folder in `~`, from which the owner's terminal last wrote."""
    folder = Path(os.path.realpath(cwd))
    found = None
    if not within(folder, [session.runtime.workspace.root, session.runtime.home.root]):
        found = folders.project_root(folder)
        if not found and folder.is_relative_to(folders.home()) and folders.to_share(folder):
            found = folder
    data = {key: value for key, value in session.stored_profile.data.items() if key != _KEY}
    data |= {_KEY: str(found)} if found else {}
    if data != session.stored_profile.data:
        session.update_profile(data=data)


class SurroundingsPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def prompt_sections(self, session: Session) -> dict[str, str]:
        own = self.runtime.config.permissions
        read_only = (folder for folder in own.directories if folder not in own.writable)
        shared = [*own.writable, *(f"{folder} (read-only)" for folder in read_only)]
        chats = [name for plugin in self.runtime.plugins for name in plugin.chat_services()]
        sections = {
            "system": f"This is {_system()}. {_HOME}",
            "undo": _UNDO,
            "folders": f"The owner shares: {', '.join(shared)}" if shared else "",
            "chats": f"Connected chats: {', '.join(chats)}. {_ATTACH}" if chats else "",
        }
        if folder := session.root.stored_profile.data.get(_KEY):
            sections |= _project(session, Path(folder))
        return sections


@cache
def _system() -> str:
    if version := platform.mac_ver()[0]:
        return f"macOS {version}"
    try:
        return f"{platform.freedesktop_os_release()['NAME'].removesuffix(' GNU/Linux')} Linux"
    except OSError:
        return platform.system()


def _project(session: Session, folder: Path) -> dict[str, str]:
    gate = Gate(session)
    name = folders.spelt(folder)
    where = f"The owner's terminal is in {name}. Give paths there in full."
    if not within(folder, gate.places.shared):
        offer = "Your first call there, or Bash with `folders`, asks them to share it."
        return {"project": f"{where} {offer}"}
    sections = {"project": where}
    file = next(filter(os.path.isfile, (folder / own for own in PROJECT_FILES)), None)
    if file and gate.is_open(file):
        text = _instructions(file, stamp(file))
        imported = session.runtime.service(Imports).parts(session, file) if "@" in text else {}
        own = f'<file name="{name}/{file.name}">\n{text}\n</file>'
        sections[PROJECT_INSTRUCTIONS] = "\n".join([own, *imported.values()])
    return sections


@lru_cache(maxsize=8)
def _instructions(file: Path, version: Stamp) -> str:
    """`version` only renews the cache."""
    try:
        text = without_comments(read_note(file, MAX_FILE_CHARS * 100)).strip()
    except OSError as error:
        return f"[It cannot be read: {error.strerror}.]"
    if (left := len(text) - MAX_FILE_CHARS) > 0:
        return f"{text[:MAX_FILE_CHARS]}\n[{left:,} more characters are left out. Read has it all.]"
    return text
