import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from assistant.store import migrate
from tests.harness import free_port
from tests.standin import Reply

pytestmark = pytest.mark.slow


def faults(yabby):
    rows = json.loads(yabby.cli("doctor", "--json", code=1).stdout)
    return {row["kind"]: row["detail"] for row in rows if not row["ok"]}


def test_a_sound_home_passes(yabby, model):
    lines = yabby.cli("doctor").stdout.splitlines()
    assert [line.split()[1] for line in lines][:5] == [
        "config",
        "model",
        "sandbox",
        "database",
        "service",
    ]
    assert len(model.requests) == 1


def test_each_fault_comes_with_its_fix(yabby, model, monkeypatch):
    telegram = {"token": "123:dummy-token", "base_url": model.url}
    yabby.configure(model="local/any", max_step=3, gateways={"telegram": telegram})
    model.will(Reply("bad key", status=401))
    monkeypatch.setenv("PATH", "/nowhere")
    found = faults(yabby)
    assert "max_steps" in found["config"]
    assert "LOCAL_API_KEY" in found["model"]
    assert "bubblewrap" in found["sandbox"]
    assert "yabby daemon" in found["gateway"]
    assert "service" not in found


def test_a_running_gateway_without_a_service_gets_advice(yabby):
    yabby.configure(gateways={"http": {"port": free_port(), "token": "a-token-1"}})
    yabby.start_daemon()
    [advice] = [line for line in yabby.cli("doctor").stdout.splitlines() if "reboot" in line]
    assert advice.startswith("ok")
    assert "yabby service install" in advice


def test_a_home_that_cannot_start_is_explained_and_left_alone(yabby):
    yabby.cli("approvals")
    with closing(sqlite3.connect(yabby.home.database)) as db, db:
        db.execute("insert into _sqlite_migrations (migration_set, name) values ('yabby', '999_x')")
    assert "newer Yabby" in faults(yabby)["database"]
    yabby.home.database.write_bytes(damaged := b"not a database" * 500)
    assert "yabby restore" in faults(yabby)["database"]
    assert yabby.home.database.read_bytes() == damaged
    yabby.home.config.write_text("a: [")
    assert "config.yaml:" in faults(yabby)["config"]


async def test_a_database_is_copied_before_it_is_migrated(yabby, tmp_path, monkeypatch):
    await yabby.say("Keep this")
    await yabby.close()
    later = shutil.copytree(migrate.CORE_FOLDER, tmp_path / "migrations")
    (later / "900_next.sql").write_text("create table later (x);")
    monkeypatch.setattr(migrate, "CORE_FOLDER", later)
    assert await yabby.call("sessions.search", query="keep")
    assert yabby.runtime.db.rows("select * from later") == []
    copy = yabby.home.root / "state.db.before-900_next"
    assert b"Keep this" in copy.read_bytes()
    assert b"table later" not in copy.read_bytes()


def test_completion_offers_the_commands(yabby):
    script = yabby.cli("completion", "bash").stdout
    ask = 'COMP_WORDS=(yabby sessions re); COMP_CWORD=2; _shtab_yabby; echo "${COMPREPLY[@]}"'
    offered = subprocess.run(["bash", "-c", f"{script}\n{ask}"], capture_output=True, text=True)
    assert offered.stdout.split() == ["rename", "rewind"]
