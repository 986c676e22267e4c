"""Moving in from OpenClaw. These installs are made up, in the shapes that it writes."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
import zstandard

from assistant.config.prices import Price
from assistant.core import events as e
from assistant.core.errors import YabbyError
from assistant.features.openclaw.store import reading
from tests.gateways.chats.fake_telegram import FakeTelegram
from tests.harness import KEY, until

pytestmark = pytest.mark.slow

LOGIN = "sk-stored-login-never-read"
TOKEN = "123456:telegram-bot-token"


class Claw:
    def __init__(self, yabby):
        self.yabby, self.root = yabby, yabby.user_home / ".openclaw"
        self.write("workspace/AGENTS.md", "Use `exec` for commands.")
        self.write("workspace/SOUL.md", "You are Pip, a dry-witted crab.")
        self.write("agents/main/agent/auth-profiles.json", {"anthropic": {"key": LOGIN}})
        self.configure()
        yabby.home.config.unlink()

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        return file

    def configure(self, defaults=None, **keys):
        provider = {"baseUrl": self.yabby.model.url, "apiKey": KEY, "api": "anthropic-messages"}
        usual = {
            "models": {"providers": {"anthropic": provider}},
            "agents": {"defaults": {"model": "anthropic/claude-sonnet-5-6", **(defaults or {})}},
        }
        self.write("openclaw.json", usual | keys)

    def store(self, path, **tables):
        (file := self.root / path).parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            db.execute("pragma journal_mode = wal")
            for table, rows in tables.items():
                db.execute(f"create table if not exists {table} ({', '.join(rows[0])})")
                marks = ", ".join(f":{column}" for column in rows[0])
                db.executemany(f"insert into {table} values ({marks})", rows)
        return file

    def files(self):
        found = self.root.rglob("*")
        return {
            file: file.is_file() and (file.read_bytes(), file.stat().st_mtime) for file in found
        }

    async def move(self, **options):
        """The report's details, by status and name."""
        report = {"brought": {}, "kept": {}, "started": {}, "left": {}, "todo": {}}
        for row in await self.yabby.call("openclaw.import", folder=str(self.root), **options):
            report[row["status"]][row["name"]] = row["detail"]
        return report


@pytest.fixture
def claw(yabby):
    return Claw(yabby)


def said(second, role, content):
    time = f"2026-03-01T08:00:{second:02}Z"
    message = {"role": role, "content": content}
    return json.dumps({"type": "message", "timestamp": time, "message": message})


def job(name, schedule, payload=None, **more):
    payload = payload or {"kind": "agentTurn", "message": f"Do {name}."}
    return {"id": name, "name": name, "schedule": schedule, "payload": payload, **more}


def row(job, key=None):
    kind = job["payload"]["kind"]
    return {
        "job_id": job["id"],
        "declaration_key": key,
        "payload_kind": kind,
        "job_json": json.dumps(job),
    }


def test_the_command_changes_nothing_there_and_can_be_run_twice(yabby, model, claw):
    def ours():
        files = [yabby.home.config, yabby.home.env, *yabby.home.jobs.iterdir()]
        return {file.name: file.read_text() for file in files if file.exists()}

    claw.write("agents/main/sessions/s1.jsonl", said(1, "user", "My boat is the Marigold."))
    bins = job("Bins", {"kind": "cron", "expr": "0 19 * * 2"})
    claw.store("state/openclaw.sqlite", cron_jobs=[row(bins)], secret_store_entries=[{"v": LOGIN}])
    before = claw.files()
    planned = yabby.json("import", "openclaw", "--dry-run")
    assert (ours(), yabby.json("sessions", "list")) == ({}, [])
    assert yabby.json("import", "openclaw") == planned
    first = ours()
    again = yabby.cli("import", "openclaw", claw.root).stdout
    assert "Here already" in again
    assert "Brought over" not in again
    assert (ours(), claw.files()) == (first, before)
    assert len(yabby.json("sessions", "search", "marigold")) == 1
    assert [(job["name"], job["paused"]) for job in yabby.json("jobs", "list")] == [("bins", True)]
    yabby.cli("run", "Hello")
    assert "dry-witted crab" in model.last.system
    stored = b"".join(f.read_bytes() for f in yabby.home.root.rglob("*") if f.is_file())
    assert LOGIN.encode() not in stored
    assert KEY not in first["config.yaml"]
    assert "holds no openclaw.json" in yabby.cli("import", "openclaw", "/usr", code=2).stderr


@pytest.mark.parametrize("generation", ["old", "new"])
async def test_a_workspace_works_in_place(yabby, model, claw, generation):
    if generation == "old":
        claw.write("workspace/TOOLS.md", "The printer is called inky.")
        claw.write("workspace/HEARTBEAT.md", "# Keep this empty to skip heartbeats\n")
    else:
        claw.write("workspace/AGENTS.md", "## Tools\nThe printer is called inky.")
    claw.write("workspace/BOOTSTRAP.md", "Wake up and choose a name.")
    claw.write(
        "workspace/USER.md",
        "<!-- observed: 2026-01-01 | status: superseded -->\n\n- Prefer tea.\n\n"
        "<!-- observed: 2026-03-01 | status: active -->\n\n- Prefer coffee.\n",
    )
    claw.write("workspace/memory/2026-03-01-0800.md", "The spare key is under the heron.")
    claw.write("workspace/skills/tides/SKILL.md", "---\ndescription: Look up tide times\n---\nGo.")
    before = claw.files()
    yabby.configure(workspace=str(claw.root / "workspace"))
    assert "under the heron" in await yabby.run("memory_search", query="spare key")
    assert "Pip" in await yabby.run("read", path="SOUL.md")
    assert "Pip" in await yabby.run("exec", command="cat SOUL.md")
    prompt = model.last.raw.decode()
    assert all(text in prompt for text in ("inky", "Prefer coffee", "Look up tide times"))
    assert not any(text in prompt for text in ("Prefer tea", "choose a name"))
    new = {file.relative_to(claw.root).parts[1] for file in claw.files().keys() - before.keys()}
    assert new <= {"scratch", ".yabby"}
    assert before.items() <= claw.files().items()


async def test_json5_includes_variables_and_providers(yabby, claw):
    claw.write(".env", "\ufeffROUTER_KEY=router-key-123\r\nUNUSED_SECRET=never-copied\r\n")
    claw.write(
        "parts/models.json5",
        """{providers: {
          openrouter: {apiKey: {source: 'env', id: 'ROUTER_KEY'}},
          ollama: {baseUrl: 'http://127.0.0.1:11434', api: 'ollama',
                   models: [{id: 'qwen', contextWindow: 32000}]},
          google: {apiKey: {source: 'exec', id: 'vault'}},
          aws: {api: 'bedrock-converse-stream'}}}""",
    )
    claw.write(
        "openclaw.json",
        """\ufeff// mine\r
        {models: {$include: './parts/models.json5'}, plugins: {entries: {voice: {}}},
         agents: {
           defaults: {userTimezone: 'Europe/Oslo', models: {'openrouter/a/b': {alias: 'Big'}},
             model: {primary: 'big', fallbacks: ['openai-codex/x', 'ollama/qwen', 'google/g',]}},
           list: [{id: 'work'}, {id: 'home', default: true}]}}""",
    )
    report = await claw.move()
    config = yabby.runtime.config
    assert (config.model, config.fallback_models) == ("openrouter/a/b", ["ollama/qwen", "gemini/g"])
    assert config.timezone == "Europe/Oslo"
    assert config.providers["openrouter"].api_key == "router-key-123"
    ollama = config.providers["ollama"]
    assert (ollama.base_url, ollama.context_window) == ("http://127.0.0.1:11434/v1", 32000)
    assert report["left"].keys() == {"openai-codex/x", "aws", "work", "plugins"}
    assert "GEMINI_API_KEY=" in report["todo"]["gemini"]
    assert "never-copied" not in yabby.home.env.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{a: 1,\n b: }", "line 2"),
        ("{$include: 'openclaw.json'}", "circle"),
        ("{$include: 'agents/main/agent/auth-profiles.json'}", "logins"),
        ("[" * 5000, "openclaw.json"),
    ],
)
async def test_a_faulty_config_names_its_cause_and_imports_nothing(yabby, claw, text, cause):
    claw.write("openclaw.json", text)
    with pytest.raises(YabbyError, match=cause):
        await claw.move()
    assert not yabby.home.config.exists()


async def test_prices_and_note_folders_come_and_the_rest_is_listed(yabby, claw):
    (vault := yabby.user_home / "Vault").mkdir()
    (vault / "boat.md").write_text("The boat is the Marigold.")
    models = [
        {"id": "large", "cost": {"input": 2, "output": 8, "cacheRead": 0.2, "cacheWrite": 0}},
        {"id": "blank", "cost": {"input": 0, "output": 0}},
    ]
    model = {"primary": "acme/large", "fallbacks": ["acme/blank", "amazon-bedrock/a"]}
    claw.configure(
        {"model": model, "memorySearch": {"extraPaths": ["~/Vault"]}},
        models={"providers": {"acme": {"baseUrl": yabby.model.url, "models": models}}},
        messages={"tts": {}},
        session={"dmScope": "per-peer"},
        meta={"lastTouchedVersion": "2026.9.6"},
    )
    assert (await claw.move())["left"].keys() == {"amazon-bedrock/a", "messages, session"}
    assert yabby.runtime.config.prices == {"acme/large": Price(input=2, output=8, cache_read=0.2)}
    assert "Marigold" in (await yabby.call("memory.search", query="boat"))["text"]


async def test_the_owners_own_settings_and_secrets_stay(yabby, claw):
    yabby.home.config.write_text("# mine\nmodel: openai/gpt\n")
    yabby.home.env.write_text("ANTHROPIC_API_KEY=my-own-key\n")
    assert "model" in (await claw.move())["kept"]
    settings = yabby.runtime.settings
    assert (settings.config.model, settings.env["ANTHROPIC_API_KEY"]) == (
        "openai/gpt",
        "my-own-key",
    )
    assert settings.config.providers["anthropic"].api_key == KEY
    assert yabby.home.config.read_text().startswith("# mine\n")


async def test_only_openclaws_owner_becomes_ours(yabby, claw):
    telegram = {"botToken": TOKEN, "allowFrom": [42, "tg:7", "@kim", "*", "accessGroup:family"]}
    slack = {"accounts": {"a": {"botToken": "${SLACK}", "appToken": "xapp-12345"}, "b": {}}}
    claw.configure(
        commands={"ownerAllowFrom": ["telegram:42", "whatsapp:+4712"]},
        accessGroups={"family": {"members": {"telegram": ["8"]}}},
        channels={
            "telegram": telegram | {"groups": {"-100": {}, "-200": {"enabled": False}}},
            "slack": slack | {"allowFrom": ["U1"]},
            "discord": {"token": {"source": "store", "id": "x"}},
            "whatsapp": {},
            "matrix": "nonsense",
        },
    )
    claw.write("credentials/telegram-allowFrom.json", {"allowFrom": ["10"]})
    paired = {"channel_key": "telegram", "account_id": "default", "entry": "9"}
    claw.store("state/openclaw.sqlite", channel_pairing_allow_entries=[paired])
    report = await claw.move(env={"SLACK": "xoxb-12345"})
    assert yabby.runtime.config.gateways.chats() == {}
    assert "telegram, slack" in report["todo"]
    again = await claw.move(env={"SLACK": "xoxb-12345"}, take_over=True)  # no daemon to connect
    assert again["todo"].keys() == {"slack"}  # which still has no owner
    telegram, slack = yabby.runtime.config.gateways.chats().values()
    assert (telegram.token, telegram.owner, telegram.groups) == (TOKEN, ["42"], ["-100"])
    assert telegram.guests == ["7", "8", "9", "10"]
    assert (slack.token, slack.owner, slack.guests) == ("xoxb-12345", [], ["U1"])
    assert {*report["left"]} == {"telegram: @kim, *", "slack/b", "discord", "whatsapp", "matrix"}
    assert TOKEN not in yabby.home.config.read_text()


async def test_mcp_servers_and_skills_come_with_their_secrets_in_env(yabby, claw):
    env = {"API_TOKEN": "it's-a\\secret-1", "MODE": "${lower} $${KEPT}", "PORT": 80}
    servers = {
        "db": {
            "command": "db",
            "args": ["pg://u:secret-2@h/d", "--api-key", "secret-3"],
            "env": env,
        },
        "docs": {"url": "https://a.test/mcp", "transport": "streamable-http", "auth": "oauth"},
        "old": {"url": "https://a.test/?key=secret-4", "toolFilter": {"exclude": ["rm"]}},
        "unset": {"command": "x", "env": {"A": "${ABSENT}"}},
        "empty": {},
    }
    claw.write("skills/tides/SKILL.md", "---\ndescription: Tides\n---\nGo.")
    claw.configure(mcp={"servers": servers}, skills={"entries": {"tides": {"apiKey": "secret-5"}}})
    report = await claw.move()
    db, docs, old = yabby.runtime.config.mcp_servers.values()
    assert db.args == servers["db"]["args"]
    assert db.env == env | {"MODE": "${lower} ${KEPT}", "PORT": "80"}
    assert (docs.type, old.type, old.tool_filter.exclude) == (None, "sse", ["rm"])
    assert (report["left"].keys(), report["todo"].keys()) == ({"unset", "empty"}, {"docs"})
    assert "secret-" not in yabby.home.config.read_text()
    assert "tides" in [skill["name"] for skill in await yabby.call("skills.list")]


async def test_jobs_of_both_generations_arrive_paused(yabby, model, claw):
    hourly = {"kind": "every", "everyMs": 3_600_000}
    message = {"message": "Hi", "deliver": True, "provider": "telegram", "to": "-100:topic:3"}
    old = [
        {"nonsense": True},
        job("Dentist", {"atMs": 4_102_444_800_000}, message),
        job("Past", {"kind": "at", "at": "2020-01-01T09:00"}),
        job("Mondays", {"kind": "cron", "expr": "0 9 1-7 * +1"}),
        job("Disk", hourly),
        job("Weekly", {"kind": "every", "everyMs": 604_800_000, "anchorMs": 1_772_353_800_000}),
    ]
    claw.write("cron/jobs.json", {"version": 1, "jobs": old})
    command = {"kind": "command", "argv": ["echo", "a b"], "cwd": "/srv/my app"}
    rows = [
        row(job("Disk", hourly, command, delivery={"mode": "none"})),
        row(job("Bins", {"kind": "cron", "expr": "0 19 * * 2", "tz": "Asia/Tokyo"})),
        row(job("Gated", hourly, trigger={"script": "return {fire: false}"})),
        row(job("Dreaming", hourly), "memory-core:memory-dreaming-promotion"),
        row(job("beat", hourly, {"kind": "heartbeat"}), "heartbeat:main"),
    ]
    scratch = [{"job_id": "beat", "content": "# List\n- Check the tide"}]
    claw.store("state/openclaw.sqlite", cron_jobs=rows, cron_job_scratch=scratch)
    hours = {"start": "08:00", "end": "22:00"}
    claw.configure({"heartbeat": {"every": "120", "activeHours": hours}})
    report = await claw.move()
    assert report["left"].keys() == {"1", "Past", "Mondays", "Gated"}
    listed = {job["name"]: job["paused"] for job in await yabby.call("jobs.list")}
    assert listed == dict.fromkeys(
        ["bins", "dentist", "disk", "openclaw-heartbeat", "weekly"], True
    )
    texts = {file.stem: file.read_text() for file in yabby.home.jobs.iterdir()}
    assert "timezone: Asia/Tokyo" in texts["bins"]
    assert "cron: 30 8 * * 0\ntimezone: UTC" in texts["weekly"]
    assert "deliver: telegram:-100\n" in texts["dentist"]
    assert texts["disk"].endswith("cd '/srv/my app' || exit\necho 'a b'\n")
    assert "cron: 0 8-21/2 * * *" in texts["openclaw-heartbeat"]
    assert "Check the tide" in texts["openclaw-heartbeat"]
    heartbeat = yabby.runtime.config.heartbeat
    assert (heartbeat.every, heartbeat.active_hours) == (7200, "08:00-22:00")


async def test_nothing_fires_until_yabby_takes_over(yabby, claw):
    async def running():
        return [job["name"] for job in await yabby.call("jobs.list") if not job["paused"]]

    hourly = {"kind": "every", "everyMs": 3_600_000}
    claw.write("cron/jobs.json", [job("on", hourly), job("off", hourly, enabled=False)])
    claw.write("workspace/HEARTBEAT.md", "`tides` must be checked")
    claw.configure({"heartbeat": {"every": "2h"}})
    await yabby.start(daemon=True)
    assert "--take-over" in (await claw.move())["todo"]["HEARTBEAT.md, on"]
    assert (await claw.move(take_over=True, dry_run=True))["started"]
    assert await running() == []
    assert (await claw.move(take_over=True))["started"].keys() == {"HEARTBEAT.md", "on"}
    assert not (await claw.move())["todo"]
    assert await running() == ["heartbeat", "on"]
    assert yabby.runtime.config.heartbeat.every == 7200


async def test_a_running_daemon_leaves_the_bot_alone_until_it_takes_over(yabby, claw):
    service = await FakeTelegram().start()
    bot = {"botToken": service.config["token"], "apiRoot": service.url}
    claw.configure(channels={"telegram": bot}, commands={"ownerAllowFrom": [service.owner]})
    runtime = await yabby.start(daemon=True)
    try:
        await claw.move()
        await yabby.say("Hello")
        assert (runtime.config.gateways.chats(), service.polls) == ({}, 0)
        await claw.move(take_over=True)
        await until(lambda: service.polls)
        await service.say("Who are you?")
        await service.wait("Done.")
        assert "dry-witted crab" in yabby.model.last.system
    finally:
        await yabby.close()
        await service.stop()


async def test_history_is_searchable_outside_text_and_comes_once(yabby, model, claw):
    hidden = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>x<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"
    reply = "<think>Hm.</think><final>[[reply_to_current]] Noted.</final>"
    call = {"type": "toolCall", "name": "read"}
    lines = [
        said(1, "user", f"{hidden}My boat is the Marigold. The key is {KEY}"),
        said(2, "assistant", [{"type": "text", "text": reply}, call]),
        said(3, "toolResult", "the file"),
        said(4, "user", "[OpenClaw heartbeat poll]"),
        said(5, "assistant", "HEARTBEAT_OK"),
    ]
    claw.write("agents/main/sessions/s1.jsonl", "\r\n".join([*lines, '{"cut off']))
    claw.write("agents/main/sessions/s9.jsonl", said(1, "user", "Run the job"))
    claw.write("agents/main/sessions/sessions.json", {"agent:main:cron:j": {"sessionId": "s9"}})

    def event(seq, line):
        packed = zstandard.compress(line.encode())
        return {"session_id": "s1", "seq": seq, "event_json": None, "event_zstd": packed}

    cold = json.dumps({"kind": "event", "row": {"event_json": said(9, "user", "A cold quince")}})
    claw.write("agents/main/sessions/cold/a.zst", "").write_bytes(zstandard.compress(cold.encode()))
    database = "agents/main/agent/openclaw-agent.sqlite"
    claw.store(
        database,
        transcript_events=[event(1, lines[0])],
        session_transcript_archives=[
            {
                "session_id": id,
                "session_key": "agent:main:main",
                "reason": why,
                "archive_blob": blob,
            }
            for id, why, blob in [
                ("s3", "reset", zstandard.compress(said(7, "user", "A packed pear").encode())),
                ("s4", "reset", said(7, "user", "A plain plum").encode()),
                ("s5", "deleted", said(7, "user", "A regretted fig").encode()),
            ]
        ],
        session_windows=[{"session_id": "s1", "session_key": "agent:main:main"}],
        session_transcript_cold_archives=[
            {"session_id": "s2", "archive_name": "a.zst", "archive_blob": None}
        ],
    )
    report = await claw.move()
    assert report["brought"]["conversations"] == "messages: 5, conversations: 4"
    assert report["left"] == {"runs of jobs and subagents": "1", "damaged lines": "1"}
    claw.store(database, transcript_events=[event(2, said(6, "user", "She is green."))])
    assert (await claw.move())["brought"] == {"conversations": "messages: 1, conversations: 1"}

    [hit] = await yabby.call("sessions.search", query="marigold")
    assert (hit["session"], hit["time"]) == ("openclaw-main-s1", 1772352001)
    assert KEY not in hit["text"]
    messages = yabby.events(e.MessageReceived, hit["session"])
    assert [(m.author != "owner", m.outside) for m in messages] == [(True, True)] * 2
    for word, count in {"pear": 1, "plum": 1, "fig": 0}.items():
        assert len(await yabby.call("sessions.search", query=word)) == count
    assert "cold quince" in await yabby.run("Recall", query="quince")
    await yabby.say("Go on", session=hit["session"])
    assert model.last.messages[1]["content"][0]["text"] == "Noted."


@pytest.mark.parametrize("beside", [("-wal", "-shm"), ("-wal",), "running"])
def test_a_database_is_read_with_its_log_and_without_its_logins(claw, beside):
    live = claw.store("live/a.sqlite", cron_jobs=[{"n": 1}], auth_profile_store=[{"v": LOGIN}])
    with closing(sqlite3.connect(live, isolation_level=None)) as writer:
        writer.execute("insert into cron_jobs values (2)")
        file = live if beside == "running" else claw.root / "killed.sqlite"
        for suffix in () if file == live else ("", *beside):
            shutil.copy(f"{live}{suffix}", f"{file}{suffix}")
        before = file != live and claw.files()
        with reading(file) as db:
            assert db.execute("select max(n) from cron_jobs").fetchone()[0] == 2
        with pytest.raises(YabbyError, match="prohibited"), reading(file) as db:
            db.execute("select * from auth_profile_store")
        assert before == (file != live and claw.files())
