"""A scripted model that plays a conversation and its background tasks at once."""

import threading
from collections import deque

from tests.harness import calls, says


def starts(prompt="Compare the flats", **more):
    return calls("Agent", prompt=prompt, run_in_background=True, **more)


class Parts:
    """Queued replies for each side. The tasks' wait while `go` is clear."""

    def __init__(self, model):
        self.chat, self.task = deque(), deque()
        self.chat_requests, self.task_requests = [], []
        self.go = threading.Event()
        self.go.set()
        model.otherwise = self.reply

    def reply(self, request):
        if "one task in the background" not in request.system:
            self.chat_requests.append(request)
            return self.chat.popleft() if self.chat else says("On it.")
        self.task_requests.append(request)
        reply = self.task.popleft() if self.task else says("The second flat is best.")
        self.go.wait(30)
        return reply

    @property
    def chat_result(self):
        return [*self.chat_requests[-1].tool_results.values()][-1]

    @property
    def task_results(self):
        return list(self.task_requests[-1].tool_results.values())
