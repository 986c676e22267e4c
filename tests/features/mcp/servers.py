"""Servers for the tests. As a program: an MCP server on stdio with the tools that it is given."""

import json
import os
import socket
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

PARTS = Path(__file__).parents[3] / ".cache/mcp"
PAGE = 40
LONG_TIMEOUT = 100_000  # milliseconds, which no slow machine should need


def answer(request, tools):
    """A hand-written server of the handshake era, so that it can misbehave."""
    method, params = request["method"], request.get("params") or {}
    if method == "initialize":
        about = {"name": "test", "version": "1"}
        result = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},  # small servers forget to announce their tools
            "serverInfo": about,
        }
    elif method == "tools/list":
        page = len(params["cursor"]) + 1 if "cursor" in params else 0  # the first cursor is empty
        start = page * PAGE
        more = {"nextCursor": "." * page} if start + PAGE < len(tools) else {}
        result = {"tools": tools[start : start + PAGE]} | more
    elif method == "tools/call" and params["name"] == "crash":
        os._exit(1)
    elif method == "tools/call" and params["name"] != "fail":
        said = {"tool": params["name"], "input": params["arguments"], "pid": os.getpid()}
        said |= {"env": sorted(os.environ), "cwd": os.getcwd()}
        result = {"content": [{"type": "text", "text": json.dumps(said, ensure_ascii=False)}]}
    else:
        error = {"code": -32601, "message": "It went wrong"}
        return {"jsonrpc": "2.0", "id": request["id"], "error": error}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result}


def offer(name, description="A tool", read_only=True, **properties):
    return {
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties},
        "annotations": {"readOnlyHint": read_only},
    }


def stdio(folder, *tools, banner="", **more):
    """The config entry of a trusted server."""
    file = folder / f"tools-{os.urandom(4).hex()}.json"
    file.write_text(json.dumps([offer(t) if isinstance(t, str) else t for t in tools]))
    args = ["-I", "-S", __file__, str(file), banner]
    return {
        "command": sys.executable,
        "args": args,
        "trusted": True,
        "start_timeout": LONG_TIMEOUT,
    } | more


def part(path):
    from tests.harness import require  # not there when this file runs as a server

    require((PARTS / path).exists(), "the servers of .ci/parts/mcp.sh")
    return str(PARTS / path)


def crowd(yabby):
    """200 skills, and a server with 100 tools of about 500 tokens each."""
    for n in range(200):
        text = f"Handles chore number {n}. " + "Use it whenever that chore comes up. " * 5
        yabby.write(f"skills/household-{n}/SKILL.md", f"---\ndescription: {text}\n---\nStep {n}.")
    field = {"type": "string", "description": "Some words about this field. " * 30}
    tools = [offer(f"record_{n}", f"Reads record {n}. " * 20, a=field, b=field) for n in range(99)]
    tides = offer("lookup", "Gives the times of high tides in a harbour.", harbour=field)
    yabby.configure(mcpServers={"big": stdio(yabby.user_home, *tools, tides)})


@contextmanager
def serving(make_app):
    """Serve `make_app(url)` on a free port of loopback."""
    import uvicorn

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(make_app(url), log_config=None, timeout_graceful_shutdown=0)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


if __name__ == "__main__":
    with open(sys.argv[1]) as source:
        offered = json.load(source)
    if sys.argv[2]:
        print(sys.argv[2], flush=True)
    for number, line in enumerate(sys.stdin):
        message = json.loads(line)
        if number == 0 and message["method"] != "initialize":
            sys.exit("Expected a handshake.")  # as some real ones do
        if "id" in message and message.get("params", {}).get("name") != "hang":
            print(json.dumps(answer(message, offered)), flush=True)
