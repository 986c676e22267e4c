import asyncio
import io
import itertools
import json

from PIL import Image

from gateways.hub import Hub
from tests.harness import calls, says, until

_rounds = itertools.count()


def configure(yabby, *services, voice=None, **settings):
    for service in services:
        service.prepare(yabby.home)
    sections = {s.name: s.config | {"owner": [s.owner]} | settings for s in services}
    yabby.configure(gateways=sections | ({"voice": voice} if voice else {}))


async def connect(yabby, *services, **settings):
    """Start, or start again, a daemon in this process, and wait until it is connected."""
    if services:
        configure(yabby, *services, **settings)
    hub = (await yabby.restart()).service(Hub)
    await until(lambda: hub.links and not any(link.fault for link in hub.links.values()))
    return hub


async def until_connected(yabby):
    """For a daemon in a process of its own."""
    async with asyncio.timeout(60):
        while "connected as" not in (await asyncio.to_thread(yabby.cli, "status")).stdout:
            await asyncio.sleep(0.1)


async def quiet(yabby):
    """Wait until all that has arrived is answered, and all answers are sent."""
    busy = """select 1 from arrivals where state != 'done'
        union select 1 from outbox where state = 'waiting'
        union select 1 from sessions where state = 'running'
        union select 1 from queue where state = 'waiting'"""
    await until(lambda: not yabby.runtime.db.value(busy))


async def all_taken_in(yabby, model, service):
    """Messages are read in order, so all earlier ones are dealt with once this is answered."""
    model.will(says(answer := f"Round {next(_rounds)}."))
    await service.say("Anything?")
    await service.wait(answer)
    await quiet(yabby)


def inbox(yabby):
    return "\n".join(row["text"] for row in yabby.runtime.db.rows("select text from inbox"))


def heard(model):
    """The newest request's last message."""
    return json.dumps(model.last.messages[-1], ensure_ascii=False)


def touches(path):
    return calls("Write", file_path=str(path), content="x")


def photo(colour):
    Image.new("RGB", (8, 8), colour).save(data := io.BytesIO(), "jpeg")
    return f"{colour}.jpg", data.getvalue()
