"""The daemon's answers about background tasks."""

from assistant.core.events import MessageReceived
from assistant.features.agents.api import TaskDetails, TaskInfo, TasksApi
from assistant.features.agents.progress import Progress
from assistant.features.agents.tasks import Tasks


class TasksMethods(TasksApi):
    def __init__(self, tasks: Tasks, progress: Progress) -> None:
        self.tasks = tasks
        self.progress = progress

    async def list_(self, limit: int = 50) -> list[TaskInfo]:
        return self.progress.listing(limit)

    async def show(self, id: str) -> TaskDetails:
        return self.progress.details(self.progress.find(id))

    async def send(self, id: str, text: str) -> str:
        return await self.tasks.send(self.progress.find(id), MessageReceived(text))

    async def stop(self, id: str) -> str:
        return await self.tasks.stop(self.progress.find(id))
