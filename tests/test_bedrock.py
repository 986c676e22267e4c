"""Claude on Bedrock, through litellm, against a stand-in for the ConverseStream API."""

import json
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from zlib import crc32

import pytest

pytestmark = pytest.mark.slow

CLAUDE = "bedrock/us.anthropic.claude-sonnet-4-6"


def frame(kind, **payload):
    """One message in AWS's binary event stream."""
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b""
    for name, value in named.items():
        headers += bytes([len(name)]) + name.encode()
        headers += struct.pack(">BH", 7, len(value)) + value.encode()
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + body
    return message + struct.pack(">I", crc32(message))


def block(index, *deltas, start=None):
    frames = [frame("contentBlockStart", contentBlockIndex=index, start=start)] if start else []
    frames += [frame("contentBlockDelta", contentBlockIndex=index, delta=one) for one in deltas]
    return b"".join([*frames, frame("contentBlockStop", contentBlockIndex=index)])


def ending(reason):
    usage = {"inputTokens": 9, "outputTokens": 5, "cacheReadInputTokens": 800, "totalTokens": 814}
    return frame("messageStop", stopReason=reason) + frame("metadata", usage=usage)


START = frame("messageStart", role="assistant")
THINKS = block(0, {"reasoningContent": {"text": "Hm."}}, {"reasoningContent": {"signature": "sig"}})
GLOBS = block(
    1,
    {"toolUse": {"input": '{"pattern"'}},
    {"toolUse": {"input": ': "*.txt"}'}},
    start={"toolUse": {"toolUseId": "tooluse_1", "name": "Glob"}},
)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.headers["authorization"], body))
        self.send_response(200 if self.path.endswith("/converse-stream") else 404)
        self.send_header("content-type", "application/vnd.amazon.eventstream")
        self.end_headers()
        self.wfile.write(self.server.streams.pop(0))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def bedrock():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_claude_on_bedrock_is_cached_and_keeps_its_thinking(yabby, bedrock, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    yabby.home.env.write_text(
        "AWS_ACCESS_KEY_ID=DUMMYID\nAWS_SECRET_ACCESS_KEY=dummy-secret\nAWS_REGION=us-east-2\n"
        f"BEDROCK_BASE_URL=http://127.0.0.1:{bedrock.server_port}\n"
    )
    yabby.configure(model=CLAUDE)
    yabby.write("found.txt", "")
    bedrock.streams = [
        START + block(0, {"text": "Half a"}),
        START + THINKS + GLOBS + ending("tool_use"),
        START + block(0, {"text": "Done."}) + ending("end_turn"),
    ]
    assert yabby.cli("run", "Go").stdout == "Done.\n"
    assert len(bedrock.requests) == 3
    signature, body = bedrock.requests[-1]
    assert "Credential=DUMMYID/" in signature
    assert "/us-east-2/bedrock/" in signature
    _, said, answered = body["messages"]
    thought = {"reasoningText": {"text": "Hm.", "signature": "sig"}}
    assert said["content"][0] == {"reasoningContent": thought}
    assert "found.txt" in str(answered["content"][0]["toolResult"])
    assert "cachePoint" in body["system"][-1]
    assert "cachePoint" in answered["content"][-1]
