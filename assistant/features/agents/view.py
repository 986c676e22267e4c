"""The unfinished background tasks, in the app's Today view and beside the chat."""

from assistant.features.agents.api import UNFINISHED, TaskInfo, TasksApi
from assistant.tui.dialogs import Field, FormDialog, Option, Picker
from assistant.tui.draw import text
from assistant.tui.views.base import Details, Row, View
from assistant.tui.views.sections import News, Openable, TodaySection

LOOKED_AT = 10  # the unfinished come first, and are fewer


class TaskRow(Row[TaskInfo], Openable):
    async def details(self, view: View) -> Details:
        return [text((await view.call(TasksApi.show, id=self.data["id"]))["text"])]

    async def open(self, view: View) -> None:
        id = self.data["id"]

        async def send(message: str) -> None:
            view.yabby.say(await view.call(TasksApi.send, id=id, text=message))

        options = [Option("send", "Send it a message"), Option("stop", "Stop it")]
        match await view.yabby.ask(Picker(f"Task {id}", options)):
            case "send":
                await view.yabby.ask(FormDialog(f"Task {id}", [Field("message", "Message")], send))
            case "stop":
                view.yabby.say(await view.call(TasksApi.stop, id=id))


class TasksToday(TodaySection):
    topics = {"tasks"}

    async def load(self) -> News:
        rows = [
            TaskRow(task["id"], task, task["title"], "", task["id"], task["status"])
            for task in await self.view.call(TasksApi.list_, limit=LOOKED_AT)
            if task["status"] in UNFINISHED
        ]
        return News(under_way=rows)
