import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from assistant.core.errors import UsageError
from tests.harness import require

pytestmark = pytest.mark.slow

MODEL = Path(__file__).parents[3] / ".cache/minilm"


async def search(yabby, query):
    return (await yabby.call("memory.search", query=query))["text"]


def write_notes(yabby):
    yabby.write("memory/a.md", "- Took the puppy to the vet.")
    yabby.write("memory/b.md", "- Filed the tax return.")


async def test_a_local_model_finds_other_words_for_the_same_thing(yabby):
    require((MODEL / "tokenizer.json").exists(), "the model that .ci/parts/memory.sh fetches")
    write_notes(yabby)
    assert "Nothing" in await search(yabby, "sick dog")
    yabby.configure(memory={"embeddings": str(MODEL)})
    assert (await search(yabby, "sick dog")).startswith("# memory/a.md")
    yabby.write("memory/c.md", "- The plane to Lisbon leaves at six.")
    assert (await search(yabby, "flight Portugal")).startswith("# memory/c.md")


async def test_when_embeddings_fail_words_still_work(yabby):
    write_notes(yabby)
    yabby.configure(memory={"embeddings": "~/nowhere"})
    found = await search(yabby, "tax")
    assert "tax return" in found
    assert "Searched by words alone" in found


@contextmanager
def provider(seen):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            seen.extend(texts)
            pets = ["puppy" in text or "dog" in text for text in texts]
            data = [{"embedding": [float(pet), float(not pet)]} for pet in pets]
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"data": data, "usage": {"prompt_tokens": 1000}}).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield {"base_url": f"http://127.0.0.1:{server.server_port}/v1"}
        server.shutdown()


async def test_a_providers_embeddings_are_made_once_and_paid_for(yabby):
    write_notes(yabby)
    with provider(seen := []) as own:
        yabby.configure(
            providers={"own": own},
            memory={"embeddings": "own/small"},
            prices={"own/small": {"input": 1, "output": 0}},
        )
        assert (await search(yabby, "dog")).startswith("# memory/a.md")
        await yabby.restart(daemon=False)
        await search(yabby, "dog")
    assert seen.count("Filed the tax return.") == 1
    assert (await yabby.call("cost.today"))["spent"] >= 0.003


async def test_a_missing_extra_is_installed_from_the_clone(yabby, monkeypatch):
    monkeypatch.setitem(sys.modules, "assistant.features.memory.embeddings", None)
    yabby.configure(memory={"embeddings": "local"})
    with pytest.raises(UsageError, match=r'"\.\[embeddings\]"` in Yabby.s clone'):
        await yabby.call("memory.search", query="tea")
