"""Many chats at once against a real daemon, with kills, 429s and dropped connections."""

import asyncio
import json
import random
import re
import sqlite3
from collections import Counter
from contextlib import closing

from tests.gateways.chats.helpers import configure, until_connected
from tests.harness import says, until

MARK = r"msg-\d+"
FAULTS = ("lost", "chats out of order", "turns repeated", "confirmed sends repeated")


async def soak(yabby, service, messages=1000, chats=20, kills=6, seed=1):
    """Returns what went wrong, and how often each kind of trouble struck."""
    chance, struck = random.Random(seed), Counter()
    unconfirmed = Counter()  # how often each reply may have arrived without the daemon knowing
    marks, read = set(), 0  # those that the first `read` replies held
    users = [service.owner, *(f"{service.guest}{number}" for number in range(1, chats))]
    yabby.configure(model="local/any")
    configure(yabby, service, guests=users[1:], stream=False)
    yabby.model.otherwise = lambda r: says(" ".join(re.findall(MARK, json.dumps(r.messages[-1]))))

    def trouble(action, chat, text):
        kind = chance.choices([None, (429, 0.3), "drop", "lose"], [96, 2, 1, 1])[0]
        struck[kind] += 1
        unconfirmed[text] += kind == "lose"
        return kind

    def answered():
        nonlocal read
        marks.update(mark for it in service.messages[read:] for mark in re.findall(MARK, it.text))
        read = len(service.messages)
        return marks

    def stored(query):
        with closing(sqlite3.connect(yabby.home.database)) as db:
            return db.execute(query).fetchall()

    def under_way():
        """Each chat's first reply that is not recorded as sent."""
        query = """select body ->> 'text', min(id) from outbox where state = 'waiting'
            and not parts_sent group by address"""
        return [text for text, _ in stored(query)]

    daemon = await asyncio.to_thread(yabby.start_daemon)
    await until_connected(yabby)
    await service.say("/help")
    await service.wait("/stop")
    service.trouble, sent = trouble, {user: [] for user in users}
    ends = sorted(chance.sample(range(50, messages - 1, 20), kills))
    for number in range(messages):
        sent[user := chance.choice(users)].append(f"msg-{number}")
        await service.say(f"msg-{number}", user)
        await until(lambda number=number: len(answered()) > number - 20, 100)  # keeps it busy
        if number in ends:
            await asyncio.sleep(chance.random() / 20)
            daemon.kill()
            daemon.wait()
            unconfirmed.update(under_way())
            daemon = await asyncio.to_thread(yabby.start_daemon)
    await until(lambda: len(answered()) >= messages, 100)
    daemon.kill()

    got = {u: re.findall(MARK, " ".join(service.texts(service.direct(u)))) for u in users}
    events = stored("select type, body from events")
    taken = Counter((type, mark) for type, body in events for mark in re.findall(MARK, body))
    repeats = Counter(seen.text for seen in service.messages)
    repeats.subtract(set(repeats))
    return {
        "lost": sum(len(set(sent[user]) - set(got[user])) for user in users),
        "chats out of order": sum(list(dict.fromkeys(got[user])) != sent[user] for user in users),
        "turns repeated": sum(
            count - 1
            for (type, _), count in taken.items()
            if type in ("message_received", "model_replied")
        ),
        "duplicate sends": repeats.total(),
        "confirmed sends repeated": (repeats - unconfirmed).total(),
        "kills": kills,
        "429s": struck[429, 0.3],
        "dropped before arriving": struck["drop"],
        "dropped after arriving": struck["lose"],
    }
