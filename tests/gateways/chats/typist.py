"""A model whose stream a test feeds piece by piece, so that no draft depends on timing."""

import asyncio
import json

from aiohttp import web

from tests.gateways.chats.fake import Fake


class Typist(Fake):
    def __init__(self):
        super().__init__()
        self._choices = asyncio.Queue()

    def routes(self):
        return [web.post("/chat/completions", self.stream)]

    def type(self, *pieces):
        for piece in pieces:
            self._choices.put_nowait({"index": 0, "delta": {"content": piece}})

    def finish(self, *pieces):
        self.type(*pieces)
        self._choices.put_nowait({"index": 0, "delta": {}, "finish_reason": "stop"})

    async def stream(self, request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        choice = {}
        while "finish_reason" not in choice:
            choice = await self._choices.get()
            await response.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
        return response
