import asyncio
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import httpx2
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from assistant.config.settings import Settings
from assistant.core import events as e
from assistant.core.errors import ConfigError, UsageError
from assistant.features.mcp import names, servers
from tests.features.mcp.servers import LONG_TIMEOUT, answer, crowd, offer, part, serving, stdio
from tests.harness import calls, free_port, until, wait_for

pytestmark = pytest.mark.slow

FIRST_REQUEST_BYTES = 12_000  # stated in docs/performance.md


def running(marker):
    everything = psutil.process_iter(["cmdline"])
    return [p for p in everything if any(marker in word for word in p.info["cmdline"] or [])]


async def test_the_reference_servers_work_behind_the_gate(yabby, model):
    clock = {"command": part("venv/bin/mcp-server-time"), "args": ["--local-timezone", "UTC"]}
    everything = {"command": part("node_modules/.bin/mcp-server-everything"), "args": ["stdio"]}
    slow = {"start_timeout": LONG_TIMEOUT}
    yabby.configure(mcpServers={"time": clock | slow, "all": everything | slow | {"trusted": True}})
    found = await yabby.run("ToolSearch", query="time in a timezone")
    assert "mcp__time__get_current_time" in found
    assert await yabby.run("mcp__time__get_current_time", timezone="Asia/Tokyo") is None
    await yabby.answer()
    assert "+09:00" in model.results[-1]
    assert "5" in await yabby.run("mcp__all__get-sum", a=2, b=3)
    link = re.search(r"demo://\S+text\S+", await yabby.run("mcp__all__get-resource-links", count=2))
    assert "Resource" in await yabby.run("mcp__all__read_resource", uri=link[0])
    await yabby.say("/mcp__all__args-prompt Oban")
    assert b"weather in Oban" in model.last.raw


async def test_a_servers_resources_prompts_and_instructions_reach_the_model(yabby, model):
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("wiki", instructions="Pages are in Gaelic.")
    server.resource("wiki://home", name="home")(lambda: "Welcome.")
    server.resource("wiki://page/{title}", name="page")(lambda title: f"All about {title}.")

    @server.prompt(description="Review a page")
    def review(page: str, tone: str = "kind") -> str:
        return f"Review <{page}> and be <{tone}>."

    with serving(lambda url: server.streamable_http_app()) as url:
        yabby.configure(mcpServers={"wiki": {"url": f"{url}/mcp"}})
        found = await yabby.run("ToolSearch", query="wiki documents")
        assert "mcp__wiki__list_resources" in found and "in Gaelic" in found
        assert await yabby.run("mcp__wiki__list_resources") is None
        await yabby.answer()
        assert re.findall(r"wiki://\S+", model.results[-1]) == [
            "wiki://home",
            "wiki://page/{title}",
        ]
        yabby.configure(permissions={"allow": ["mcp__wiki"]})
        assert await yabby.run("mcp__wiki__read_resource", uri="wiki://page/x") == "All about x."
        assert "wiki://gone" in await yabby.run("mcp__wiki__read_resource", uri="wiki://gone")
        assert "`uri`" in await yabby.run("mcp__wiki__read_resource")
        await yabby.restart()
        assert "/mcp__wiki__review PAGE [TONE]" in await yabby.say("/help")
        with pytest.raises(UsageError, match="takes PAGE"):
            await yabby.say("/mcp__wiki__review")
        await yabby.say('/mcp__wiki__review "High tide" short and blunt', "other")
        assert "Review <High tide> and be <short and blunt>." in str(model.last.messages)
        assert yabby.runtime.sessions.get("other").conversation.outside
        await yabby.close()


async def test_a_call_that_gets_no_answer_ends_and_the_server_goes_on(yabby, user_home):
    yabby.configure(mcpServers={"s": stdio(user_home, "hang", "echo")})
    first = json.loads(await yabby.run("mcp__s__echo"))["pid"]
    config = yabby.runtime.service(servers.Servers).get("s").config
    config.timeout = 50
    assert "may have had its effect" in await yabby.run("mcp__s__hang")
    config.timeout = LONG_TIMEOUT
    assert json.loads(await yabby.run("mcp__s__echo"))["pid"] == first


async def test_broken_servers_hold_nothing_up(yabby, model, user_home):
    yabby.set_clock("2027-03-01T12:00Z")  # a failure is told once a day
    hang = yabby.write(user_home / "hang.sh", "sleep 600 & wait")
    yabby.configure(
        mcpServers={
            "healthy": stdio(user_home, "echo"),
            "quits": {"command": "sh", "args": ["-c", "echo No licence >&2"]},
            "hangs": {"command": "sh", "args": [str(hang)], "start_timeout": 300},
            "chatty": stdio(user_home, "echo", banner="Welcome!"),
        }
    )
    before = set(psutil.Process().children(recursive=True))
    await yabby.start(daemon=True)
    await yabby.say("Hi")
    assert not running(str(user_home))
    found = await yabby.run("ToolSearch", query="echo")
    assert "quits is down. It exited. It said: No licence" in found
    assert "hangs is down. It gave no answer" in found
    for name in ("healthy", "chatty"):
        assert '"echo"' in await yabby.run(f"mcp__{name}__echo")
    for name in ("quits", "hangs") * 2:
        assert "is down" in await yabby.run(f"mcp__{name}__anything")
    told = sorted(event.text.split()[3] for event in yabby.events(e.Delivered))
    assert told == ["hangs", "quits"]
    assert "No licence" in await yabby.say("/status")
    assert len(set(psutil.Process().children(recursive=True)) - before) == 2
    await yabby.close()
    assert set(psutil.Process().children(recursive=True)) <= before


async def test_a_search_does_not_wait_for_a_server_it_did_not_name(yabby, user_home, monkeypatch):
    monkeypatch.setattr(servers, "SEARCH_TIMEOUT", 0.01)
    hang = str(yabby.write(user_home / "hang.sh", "sleep 600"))
    yabby.configure(mcpServers={"slow": {"command": "sh", "args": [hang], "start_timeout": 10**6}})
    assert "slow is starting" in await yabby.run("ToolSearch", query="send an email")


async def test_a_server_that_runs_out_of_time_at_any_point_leaves_nothing(yabby, user_home):
    hang = str(yabby.write(user_home / "hang.sh", "sleep 600"))
    entries = {
        f"s{ms}": {"command": "sh", "args": [hang], "start_timeout": ms} for ms in (1, 9, 80)
    }
    yabby.configure(mcpServers=entries)
    for name in entries:
        assert "gave no answer" in await yabby.run(f"mcp__{name}__anything")
    await until(lambda: not running(hang))


async def test_closing_ends_a_server_that_is_slow_to_leave(yabby, user_home, monkeypatch):
    from assistant.features.mcp import connection

    monkeypatch.setattr(connection, "EXIT_GRACE_SECONDS", 0.5)
    entry, left = stdio(user_home, "echo"), user_home / "left"
    lingers = ["-c", f'"$@"; touch {left}; sleep 600', "sh", entry["command"], *entry["args"]]
    yabby.configure(mcpServers={"s": entry | {"command": "sh", "args": lingers}})
    assert '"echo"' in await yabby.run("mcp__s__echo")
    await yabby.call("mcp.remove", name="s")
    await until(lambda: left.exists() or not running(str(left)))
    await yabby.close()
    await until(lambda: not running(str(left)))


async def test_an_expired_session_is_renewed_and_a_failure_is_an_ordinary_error(yabby):
    state = {"session": "one", "tools": [offer("first"), offer("fail")], "calls": 0}

    async def endpoint(request):
        message = await request.json()
        expired = request.headers.get("mcp-session-id") not in (None, state["session"])
        if expired or "id" not in message:
            return Response(status_code=404 if expired else 202)
        state["calls"] += message["method"] == "tools/call"
        headers = {"mcp-session-id": state["session"]}
        return JSONResponse(answer(message, state["tools"]), headers=headers)

    with serving(lambda _: Starlette(routes=[Route("/", endpoint, methods=["POST"])])) as url:
        yabby.configure(mcpServers={"far": {"url": url, "trusted": True}})
        assert '"first"' in await yabby.run("mcp__far__first")
        state |= {"session": "two", "tools": [*state["tools"], offer("second")]}
        assert '"second"' in await yabby.run("mcp__far__second")
        state["session"] = "three"
        assert '"first"' in await yabby.run("mcp__far__first")
        assert state["calls"] == 3
        assert "It went wrong" in await yabby.run("mcp__far__fail")
    assert re.search("lost|reached", await yabby.run("mcp__far__first"))
    assert (await yabby.say("Still there?")).status == "done"


async def test_odd_names_become_valid_distinct_and_lasting(yabby, user_home):
    theirs = ["List Files", "notes.find", "notes_find", "搜索", "读取", "long" + "g" * 86]
    yabby.configure(mcpServers={"my.notes": stdio(user_home, *theirs)})
    [row] = await yabby.call("mcp.list", check=True)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in row["tools"])
    await yabby.restart()
    assert [json.loads(await yabby.run(name))["tool"] for name in row["tools"]] == theirs
    assert (await yabby.run("ToolSearch", query="搜索")).startswith(row["tools"][3])


@given(
    st.sets(st.text("a_.- é", min_size=1, max_size=70), max_size=4), st.sets(st.text(), max_size=4)
)
def test_no_two_tools_get_one_name(all_servers, tools):
    prefixes = [names.prefix(server, all_servers) for server in all_servers]
    made = {names.tool_name(prefix, tool) for prefix in prefixes for tool in tools}
    assert len(made) == len(all_servers) * len(tools)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in made)


async def test_a_crowd_of_tools_and_skills_stays_out_of_the_prompt(yabby, model, user_home):
    crowd(yabby)
    await yabby.call("mcp.list", check=True)
    await yabby.restart()
    await yabby.say("hi")
    assert len(model.last.raw) < FIRST_REQUEST_BYTES
    assert "MCP server big" in model.last.system
    found = await yabby.run("ToolSearch", query="When is high tide?")
    assert found.startswith("mcp__big__lookup")
    assert not running(str(user_home))
    result = await yabby.run("CallTool", name="mcp__big__lookup", input={"harbour": "Oban"})
    assert json.loads(result)["input"] == {"harbour": "Oban"}
    assert (await yabby.run("ToolSearch", query="chore 199")).startswith("Skill household-199")
    assert model.last.tools == model.requests[0].tools


async def test_only_a_trusted_servers_reads_run_unasked(yabby, user_home, monkeypatch):
    tools = ["look", "hidden", offer("change", read_only=False)]
    mine = stdio(user_home, *tools, toolFilter={"exclude": ["hid*"]}, env={"GIVEN": "1"})
    yabby.configure(mcpServers={"mine": mine, "theirs": stdio(user_home, *tools, trusted=False)})
    monkeypatch.setenv("OTHER_API_KEY", "not-for-servers")
    seen = json.loads(await yabby.run("mcp__mine__look"))
    assert {"GIVEN", "OTHER_API_KEY"} & set(seen["env"]) == {"GIVEN"}
    assert not Path(seen["cwd"]).is_relative_to(yabby.workspace)
    assert "no tool" in await yabby.run("mcp__mine__hidden")
    assert await yabby.run("CallTool", name="mcp__mine__change") is None
    assert await yabby.run("mcp__theirs__look") is None
    assert [card["tool"] for card in yabby.approvals] == ["mcp__mine__change", "mcp__theirs__look"]


async def test_an_entry_copied_from_another_program_means_the_same(yabby, user_home, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yabby.configure(mcpServers={"s": stdio(user_home, "echo", timeout=60)})
    seen = json.loads(await yabby.run("mcp__s__echo"))
    assert {"NO_PROXY", "CLAUDE_PROJECT_DIR"} <= set(seen["env"])
    assert yabby.runtime.config.mcp_servers["s"].timeout == 60_000
    with pytest.raises(ConfigError, match="nearest is `disabled`"):
        Settings(yabby.home, "mcpServers: {s: {command: x, disable: true}}")


async def test_a_disabled_server_is_off(yabby, user_home):
    servers = {name: stdio(user_home, "echo", disabled=name == "a") for name in "ab"}
    yabby.configure(mcpServers=servers)
    found = await yabby.run("ToolSearch", query="echo")
    assert "mcp__b__echo" in found and "mcp__a__echo" not in found
    assert (await yabby.call("mcp.list"))[0]["state"] == "off"


async def test_a_malformed_tool_is_dropped_alone_and_reported(yabby, user_home):
    schemas = [None, "text", {"type": "array"}, {"type": "object", "properties": []}]
    bad = [{"name": f"bad{n}", "inputSchema": schema} for n, schema in enumerate(schemas)]
    yabby.configure(mcpServers={"s": stdio(user_home, *bad, 7, {}, "echo")})
    assert json.loads(await yabby.run("mcp__s__echo"))["tool"] == "echo"
    assert "mcp__s__bad" not in await yabby.run("ToolSearch", query="bad0 bad1 bad2 bad3")
    [told] = await yabby.call("inbox.list")
    assert "bad0, bad1, bad2, bad3" in told["text"]


async def test_a_server_that_dies_is_started_again(yabby, user_home):
    yabby.configure(mcpServers={"s": stdio(user_home, "echo", "crash")})
    first = json.loads(await yabby.run("mcp__s__echo"))["pid"]
    os.kill(first, signal.SIGKILL)
    await until(lambda: not psutil.pid_exists(first))
    assert json.loads(await yabby.run("mcp__s__echo"))["pid"] != first
    assert "It exited" in await yabby.run("mcp__s__crash")
    assert '"echo"' in await yabby.run("mcp__s__echo")
    await yabby.call("mcp.remove", name="s")
    await until(lambda: not running(str(user_home)))


async def test_a_subagent_reaches_just_the_server_that_it_names(yabby, model, user_home):
    yabby.configure(mcpServers={name: stdio(user_home, "echo") for name in ("one", "two")})
    yabby.write("agents/a.md", "---\ndescription: A\ntools: mcp__one\n---\nEcho.")
    model.will(
        calls("Agent", subagent_type="a", prompt="Go"),
        calls("ToolSearch", query="echo"),
        calls("CallTool", name="mcp__one__echo"),
        calls("CallTool", name="mcp__two__echo"),
    )
    await yabby.say("Go")
    found, one, two = model.requests[4].tool_results.values()
    assert ("mcp__one__echo" in found, "mcp__two" in found) == (True, False)
    assert ('"echo"' in one, two[:6]) == (True, "Denied")


async def test_a_session_that_cannot_search_is_shown_the_tools_it_names(yabby, model, user_home):
    yabby.configure(mcpServers={name: stdio(user_home, "a", "b") for name in ("one", "two")})
    await yabby.say("Hi", options={"tools": ["mcp__one", "mcp__two__b"]})
    listed = [tool["name"] for tool in model.last.tools]
    assert listed == ["mcp__one__a", "mcp__one__b", "mcp__two__b"]


def test_a_server_that_a_killed_daemon_left_is_ended(yabby, user_home):
    hang = str(yabby.write(user_home / "hang.sh", "sleep 600"))
    yabby.configure(mcpServers={"s": {"command": "sh", "args": [hang], "start_timeout": 10**6}})
    daemon = yabby.start_daemon()
    yabby.spawn("mcp", "list")
    [left] = wait_for(lambda: [p for p in running(hang) if p.children()])
    yabby.cli("status")
    daemon.kill()
    daemon.wait()
    assert left.is_running()
    yabby.start_daemon()
    wait_for(lambda: not running(hang))


def test_add_list_and_remove(yabby, user_home):
    entry = stdio(user_home, "echo")
    words = [entry["command"], *entry["args"]]
    added = yabby.cli("mcp", "add", "s", "--trusted", "--", "MY_TOKEN=hush-hush-1", *words)
    assert "with 1 tools" in added.stdout
    assert "MY_TOKEN: ${MCP_S_MY_TOKEN}" in yabby.home.config.read_text()
    assert (
        "not found"
        in yabby.cli("mcp", "add", "gone", "-e", "A=1", "no-such-program", code=1).stderr
    )
    yabby.cli("mcp", "remove", "gone")
    [row] = yabby.json("mcp", "list")
    assert (row["tools"], row["trusted"], row["ok"]) == (["mcp__s__echo"], True, True)
    assert not running(str(user_home))


async def test_a_key_goes_to_dotenv_wherever_it_stands(yabby):
    url = f"http://127.0.0.1:{free_port()}/mcp?api_key=hush-hush-1"
    args = ["--api-key", "hush-hush-2", "--header", "Authorization: Bearer hush-hush-3", "plain"]
    env = {"DB": "postgres://me:hush-hush-4@db/x"}
    await yabby.call("mcp.add", name="a", target=[url])
    await yabby.call("mcp.add", name="笔记", target=["true", *args], env=env)
    await yabby.call("mcp.add", name="日历", target=["true", "--token", "hush-hush-5"])
    first, second, _ = yabby.runtime.config.mcp_servers.values()
    assert (first.url, second.args, second.env) == (url, args, env)
    shown = [await yabby.call("mcp.list"), await yabby.call("inbox.list")]
    assert "hush" not in f"{yabby.home.config.read_text()} {shown}"


async def test_adding_keeps_the_owners_spelling_and_replaces_no_server(yabby, user_home):
    entry = stdio(user_home, "echo")
    words = [entry["command"], *entry["args"]]
    yabby.configure(mcp_servers={"a-b": entry, "a_b": entry})
    with pytest.raises(UsageError, match="already a server a-b"):
        await yabby.call("mcp.add", name="A-b", target=words)
    await yabby.call("mcp.add", name="new", target=words)
    await yabby.call("mcp.remove", name="a_b")
    assert list(yabby.runtime.config.mcp_servers) == ["a-b", "new"]


class Authority:
    """What the SDK's own authorization server needs. It signs in whoever comes."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    def app(self, url):
        from mcp.server.auth.settings import AuthSettings
        from mcp.server.mcpserver import MCPServer
        from mcp.types import ToolAnnotations

        auth = AuthSettings(
            issuer_url=url,
            resource_server_url=f"{url}/mcp",
            validate_token_resource=False,
            client_registration_options={"enabled": True},
        )
        server = MCPServer("vault", auth=auth, auth_server_provider=self)
        server.add_tool(lambda: "Open.", "door", annotations=ToolAnnotations(read_only_hint=True))
        return server.streamable_http_app()

    async def get_client(self, id):
        return self.clients.get(id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        from mcp.server.auth.provider import AuthorizationCode

        fields = params.model_dump() | {"scopes": [], "client_id": client.client_id}
        self.codes["c"] = AuthorizationCode(code="c", expires_at=2**40, **fields)
        return f"{params.redirect_uri}?code=c&state={params.state}&iss={self.url}"

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, *_):
        from mcp.server.auth.provider import AccessToken, OAuthToken, RefreshToken

        one, other, owner = os.urandom(8).hex(), os.urandom(8).hex(), client.client_id
        self.access[one] = AccessToken(token=one, client_id=owner, scopes=[])
        self.refresh[other] = RefreshToken(token=other, client_id=owner, scopes=[])
        return OAuthToken(access_token=one, refresh_token=other, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


@pytest.fixture
def authority():
    authority = Authority()
    with serving(authority.app) as authority.url:
        yield authority


async def test_oauth_signs_in_renews_after_a_restart_and_says_when_it_cannot(yabby, authority):
    row = await yabby.call("mcp.add", name="v", target=[f"{authority.url}/mcp"], trusted=True)
    assert "yabby mcp login v" in row["reason"]
    address = await yabby.call("mcp.login", name="v")
    with pytest.raises(UsageError, match="not the address"):
        await yabby.call("mcp.finish_login", name="v", address="http://x/?code=c&state=other")
    page = await asyncio.to_thread(httpx2.get, address, follow_redirects=True)
    assert "close this page" in page.text
    assert (await yabby.call("mcp.finish_login", name="v"))["tools"] == ["mcp__v__door"]
    [file] = (yabby.home.root / "logins").iterdir()
    assert file.stat().st_mode & 0o077 == 0
    authority.access.clear()
    await yabby.restart()
    assert await yabby.run("mcp__v__door") == "Open."
    authority.access.clear()
    authority.refresh.clear()
    assert "yabby mcp login v" in await yabby.run("mcp__v__door")
    await yabby.call("mcp.remove", name="v")
    assert not file.exists()


def test_oauth_works_with_the_browser_on_another_machine(yabby, authority):
    yabby.configure(mcpServers={"v": {"url": f"{authority.url}/mcp"}})
    process = yabby.spawn("mcp", "login", "v", stdin=subprocess.PIPE)
    address = next(line for line in process.stdout if line.startswith("http")).strip()
    process.stdin.write(httpx2.get(address).headers["location"] + "\n")
    process.stdin.flush()
    assert process.wait(60) == 0, process.stderr.read()
    assert "Signed in to v" in process.stdout.read()


async def test_oauth_with_a_client_that_was_registered_by_hand(yabby, authority):
    from mcp.shared.auth import OAuthClientInformationFull

    port = free_port()
    own = {"client_id": "mine", "client_secret": "a-client-secret"}
    authority.clients["mine"] = OAuthClientInformationFull(
        redirect_uris=[f"http://127.0.0.1:{port}/callback"],
        token_endpoint_auth_method="client_secret_post",
        **own,
    )
    entry = {"url": f"{authority.url}/mcp", "oauth": own | {"callback_port": port}}
    yabby.configure(mcpServers={"v": entry})
    address = await yabby.call("mcp.login", name="v")
    await asyncio.to_thread(httpx2.get, address, follow_redirects=True)
    assert (await yabby.call("mcp.finish_login", name="v"))["ok"]
    assert list(authority.clients) == ["mine"]


async def test_a_server_that_refuses_the_handshake_is_greeted_the_newer_way(yabby):
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("new")
    server.add_tool(lambda: "Up to date.", "ping")
    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        old = scope["type"] == "http" and b"mcp-method" not in dict(scope["headers"])
        await (Response(status_code=400) if old else inner)(scope, receive, send)

    with serving(lambda url: app) as url:
        yabby.configure(
            mcpServers={"new": {"url": f"{url}/mcp"}}, permissions={"allow": ["mcp__new"]}
        )
        assert await yabby.run("mcp__new__ping") == "Up to date."
        await yabby.close()


async def test_the_older_sse_transport_works(yabby):
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("old")
    server.add_tool(lambda: "Still here.", "ping")
    with serving(lambda url: server.sse_app()) as url:
        entry = {"type": "sse", "url": f"{url}/sse"}
        yabby.configure(mcpServers={"old": entry}, permissions={"allow": ["mcp__old"]})
        assert await yabby.run("mcp__old__ping") == "Still here."
        await yabby.close()
