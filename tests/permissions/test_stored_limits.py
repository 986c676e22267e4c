"""Limits that the first release kept in a profile's `data` still hold."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.homes.make import PLACEHOLDER
from tests.permissions.helpers import decide

RULES = {"deny": ["Read(a.md)"], "only": ["Bash(git log:*)"]}
STORED = {
    "agent": {"agent": "scout", **RULES},
    "handed": {"agent": "scout", "handoff": {"max_steps": [None, 5]}, **RULES},
    "job": {"max_cost": 0.25, "compact_at": 9000},
    "free": {"max_cost": None, "workflow": {"max_cost": None}},
    "run": {"workflow": {"max_cost": 2}},
    "both": {"max_cost": 3, "workflow": {"max_cost": 0.5}},
}


async def test_no_stored_profile_loses_a_limit(yabby, user_home):
    dump = (Path(__file__).parents[1] / "homes/0.1.0/state.sql").read_text()
    with closing(sqlite3.connect(yabby.home.database)) as db, db:
        db.executescript(dump.replace(PLACEHOLDER, str(user_home)))
        insert = "insert into sessions (name, profile, created, updated) values (?, ?, 0, 0)"
        db.executemany(insert, [(name, json.dumps({"data": d})) for name, d in STORED.items()])

    sessions = (await yabby.start()).sessions
    caps = {name: sessions.get(name).profile.max_cost for name in ("job", "free", "run", "both")}
    assert caps == {"job": 0.25, "free": None, "run": 2, "both": 0.5}
    assert sessions.get("job").profile.data == {"compact_at": 9000}
    for name in ("agent", "handed"):
        assert (await decide(yabby, "Read", name, file_path="a.md")).verdict == "deny"
        assert (await decide(yabby, "Bash", name, command="ls")).verdict == "deny"
    await yabby.say("/agent back", "handed")
    assert (await decide(yabby, "Read", "handed", file_path="a.md")).verdict == "allow"
