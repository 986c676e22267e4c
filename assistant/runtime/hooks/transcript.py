"""A conversation as Claude Code's hooks expect to find it: a file with a JSON line per message."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from assistant.core.messages import Block, Json, Text, ToolCall, ToolResult, encode
from assistant.home import Home
from assistant.runtime.session import Session


class _Folder:
    def __init__(self, home: Home) -> None:
        self.path = home.root / "transcripts"
        shutil.rmtree(self.path, ignore_errors=True)  # what a kill left behind
        self.path.mkdir(0o700, exist_ok=True)


@contextmanager
def transcript(session: Session) -> Iterator[str]:
    """It lasts only while a hook runs, so that deleting and forgetting leave no second copy."""
    with tempfile.NamedTemporaryFile(
        suffix=".jsonl", dir=session.runtime.service(_Folder).path
    ) as f:
        for message in session.conversation.messages:
            content = [plain for plain in map(_plain, message.blocks) if plain]
            body = {"role": message.role, "content": content}
            f.write(encode({"type": message.role, "sessionId": session.name, "message": body}))
            f.write(b"\n")
        f.flush()
        yield f.name


def _plain(block: Block) -> Json | None:
    match block:
        case Text(text):
            return {"type": "text", "text": text}
        case ToolCall(id, name, input):
            return {"type": "tool_use", "id": id, "name": name, "input": input}
        case ToolResult(text, failed, call_id=id):
            return {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": failed}
    return None
