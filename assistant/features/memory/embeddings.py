"""Search by meaning, for those who switch it on: a model on this machine, or a provider's."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from assistant.core.errors import YabbyError
from assistant.core.messages import Usage
from assistant.features.cost.spending import Spending
from assistant.features.memory.store.index import Index
from assistant.providers.endpoint import endpoint_for
from assistant.providers.models import cost_of
from assistant.providers.repair import count
from assistant.runtime.runtime import Runtime

Matrix = NDArray[np.float32]

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"  # 23 MB, from Hugging Face on first use
LOCAL_FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
MAX_LINES = 50_000  # the newest; their vectors are held in memory
BATCH = 64
NEAREST = 300


class Vectors:
    """Made on the event loop, and then used in the index's thread."""

    def __init__(self, name: str, runtime: Runtime, spending: Spending) -> None:
        self.name = name
        self.runtime = runtime
        self.spending = spending
        self.loop = asyncio.get_running_loop()
        self._loaded: tuple[object, list[int], Matrix] | None = None
        self._unfinished = False

    def update(self, index: Index, stopping: Callable[[], bool], seconds: float = 2) -> int:
        """Embed new lines for a while. Returns how many are left."""
        index.use_embedding_model(crc32(self.name.encode()))
        if self._loaded and self._loaded[0] == _version(index):
            return 0
        self._loaded = None
        deadline = time.monotonic() + seconds
        todo = index.without_vectors(MAX_LINES)
        while todo and time.monotonic() < deadline and not stopping():
            batch = dict(todo[:BATCH])
            todo = todo[BATCH:]
            vectors = self._embed(list(batch.values()))
            index.add_vectors(zip(batch, map(bytes, vectors), strict=True))
        self._unfinished = bool(todo)
        return len(todo)

    def similar(self, index: Index, query: str) -> dict[int, float]:
        """The nearest lines, by how far each stands out from the rest."""
        loaded = self._loaded
        if not loaded:
            rows = index.newest_vectors(MAX_LINES)
            if not rows:
                return {}
            matrix = np.frombuffer(b"".join(rows.values()), np.float32).reshape(len(rows), -1)
            loaded = _version(index), list(rows), matrix
            self._loaded = None if self._unfinished else loaded
        _, ids, matrix = loaded
        scores = matrix @ self._embed([query[:2000]])[0]
        order = np.argsort(-scores)[:NEAREST]
        floor = max(float(scores[order[-1]]) if len(ids) > NEAREST else 0, 0.1)
        return {ids[at]: float(scores[at]) - floor for at in order if scores[at] > floor}

    def _embed(self, texts: Sequence[str]) -> Matrix:
        try:
            vectors = self._local(texts) if self._folder else self._remote(texts)
        except Exception as error:  # the hub, the runtime and the SDK share no class of error
            raise YabbyError(f"The embeddings of {self.name} failed: {error}") from None
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)

    @cached_property
    def _folder(self) -> Path | None:
        if self.name != "local":
            return Path(self.name).expanduser() if self.name[0] in "/~" else None
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        for name in LOCAL_FILES:  # once they are here, the network is left alone
            cached = try_to_load_from_cache(LOCAL_MODEL, name)
            file = cached if isinstance(cached, str) else hf_hub_download(LOCAL_MODEL, name)
        return Path(file).parent

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        import onnxruntime
        from tokenizers import Tokenizer

        assert self._folder
        files = sorted(self._folder.rglob("*.onnx"), key=lambda file: file.stat().st_size)
        if not files:
            raise YabbyError("the folder holds no .onnx file")
        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(256)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return tokenizer, onnxruntime.InferenceSession(files[0], options)

    def _local(self, texts: Sequence[str]) -> Matrix:
        tokenizer, model = self._model
        vectors = []
        for text in texts:  # singly: padding a batch costs more than it saves on a CPU
            ids = np.array([tokenizer.encode(text).ids], np.int64)
            given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            output = model.run(None, {each.name: given[each.name] for each in model.get_inputs()})
            vectors.append(output[0][0].mean(axis=0))
        return np.array(vectors)

    def _remote(self, texts: Sequence[str]) -> Matrix:
        return asyncio.run_coroutine_threadsafe(self._request(texts), self.loop).result(90)

    async def _request(self, texts: Sequence[str]) -> Matrix:
        """On the event loop, where spending is checked and recorded."""
        runtime = self.runtime
        endpoint = endpoint_for(runtime.settings, self.name)
        if endpoint.protocol != "openai":
            raise YabbyError("embeddings need a provider that speaks OpenAI's protocol")
        adapter: Any = await asyncio.shield(runtime.models.adapter(endpoint))
        guess = Usage(len("".join(texts)) // 4)
        likely = cost_of(runtime.settings, self.name, guess)
        async with self.spending.reserve(self.name, likely):
            async with asyncio.timeout(60):
                answer = await adapter.embed(self.name, list(texts))
            usage = Usage(count(answer.get("usage"), "prompt_tokens") or guess.input)
            usage.cost = cost_of(runtime.settings, self.name, usage)
            runtime.ledger.count("memory", None, self.name, "embedding", usage)
        vectors = [item["embedding"] for item in answer["data"]]
        return np.array(vectors, np.float32).reshape(len(texts), -1)


def _version(index: Index) -> object:
    return index, index.db.total_changes
