"""A chat in a folder: NAME.txt is a message from NAME, and replies are added to NAME.log."""

import asyncio
from pathlib import Path

from gateways.adapter import Adapter, Buttons, Incoming, Refused, Retry
from gateways.markdown import Text, plain


class FolderChat(Adapter):
    limit = 10_000
    max_upload = 0
    has_buttons = False  # so a card asks for a typed yes or no
    can_edit = False

    def size(self, part: Text) -> int:
        return len(plain(part))

    def explain(self, error: Exception) -> Retry | Refused | None:
        return None  # an OSError is retried anyway

    async def open(self) -> str:
        self.folder = Path(self.settings.path).expanduser()
        if not (self.folder.is_absolute() and self.folder.is_dir()):
            raise Refused(f"{self.folder} is not the full path of a folder.")
        return self.folder.name

    async def close(self) -> None:
        pass

    async def listen(self) -> None:
        self.link.report(None)  # connected
        while True:
            for file in self.folder.glob("*.txt"):
                if text := file.read_text(errors="replace").strip():
                    user = file.stem
                    id = f"{user}:{file.stat().st_mtime_ns}"
                    message = Incoming(id=id, chat=user, user=user, direct=True, text=text)
                    await self.link.receive([message])
                    file.unlink()  # only now that it is stored
            await asyncio.sleep(0.2)

    async def direct_chat(self, user: str) -> str:
        return user

    async def send(self, place: str, part: Text, buttons: Buttons, key: str) -> str:
        if "/" in place:
            raise Refused("a chat's name has no slash")
        with (self.folder / f"{place}.log").open("a") as log:
            print(plain(part), file=log)
        return key

    async def edit(self, place: str, message: str, part: Text) -> None:
        await self.send(place, part, (), message)

    async def send_file(self, place: str, file: Path, key: str) -> None:
        raise Refused("this chat takes no files")

    async def download(self, source: object) -> bytes:
        raise Refused("this chat takes no files")
