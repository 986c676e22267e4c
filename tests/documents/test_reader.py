"""The ways in, the cache and the limits."""

import asyncio
import re
import time

import pytest

from assistant.documents import marks, process
from assistant.features.memory.store import index
from assistant.runtime.pruning import prune
from tests.documents import samples
from tests.harness import until

pytestmark = pytest.mark.slow

WORDS = "The key lies under the quince"


@pytest.fixture
def parsings(monkeypatch):
    """The jobs that workers were started for."""
    jobs, run = [], process.run
    monkeypatch.setattr(process, "run", lambda file, *job: jobs.append(job) or run(file, *job))
    return jobs


def cached(yabby):
    return list(yabby.home.root.glob("documents/*"))


async def settled(yabby):
    await until(lambda: all(path.suffix != ".draft" for path in cached(yabby)))


async def test_a_file_is_parsed_once_until_it_changes(yabby, parsings):
    yabby.write("a.xlsx", samples.ledger(3000))
    assert "go on with offset" in await yabby.run("Read", file_path="a.xlsx")
    assert "Invoice 3000" in await yabby.run("Read", file_path="a.xlsx", offset=3000)
    await settled(yabby)
    await yabby.restart(daemon=False)
    assert await yabby.run("Grep", pattern="Invoice 2999") == "a.xlsx"
    assert len(parsings) == 1
    yabby.write("a.xlsx", samples.xlsx(WORDS))
    assert WORDS in await yabby.run("Read", file_path="a.xlsx")


async def test_one_worker_reads_many_files_but_none_after_a_damaged_one(yabby, monkeypatch):
    started, start = [], process._Worker.__init__
    monkeypatch.setattr(process._Worker, "__init__", lambda new: started.append(new) or start(new))
    monkeypatch.setattr(process._Spare, "waiting", {})
    monkeypatch.setattr(process, "LINGER_SECONDS", 600)
    for name in "abde":
        yabby.write(f"{name}.pdf", samples.pdf(f"Quince {name}"))
    yabby.write("c.pdf", b"%PDF-1.4 and no more")
    found = await yabby.run("Grep", pattern="Quince", output_mode="content")
    assert re.findall(r"(\w).pdf:\d+:Quince (\w)", found) == [(name, name) for name in "abde"]
    assert len(started) == 2
    monkeypatch.setattr(process, "LINGER_SECONDS", 0)
    yabby.write("f.pdf", samples.pdf(WORDS))
    assert WORDS in await yabby.run("Read", file_path="f.pdf")
    await until(lambda: all(worker.process.returncode is not None for worker in started))


async def test_a_damaged_file_is_tried_once(yabby, parsings):
    yabby.write("bad.pdf", b"%PDF-1.4 and no more")
    assert "damaged PDF" in await yabby.run("Read", file_path="bad.pdf")
    assert "not be searched in full: bad.pdf" in await yabby.run("Grep", pattern="quince")
    assert len(parsings) == 1


async def test_too_much_memory_costs_one_error(yabby, monkeypatch):
    monkeypatch.setattr(marks, "MAX_MEMORY", 60 * 2**20)
    yabby.write("a.docx", samples.archive({"mimetype": " " * 10**8}))  # it unpacks to 100 MB
    assert "limit of 60 MB" in await yabby.run("Read", file_path="a.docx")
    yabby.write("b.ods", samples.ods("a"))
    assert "1 | a" in await yabby.run("Read", file_path="b.ods")


async def test_a_file_that_takes_too_long_is_cut_off_and_may_be_tried_again(yabby, monkeypatch):
    monkeypatch.setattr(marks, "MAX_SECONDS", 1)

    def nested(canvas):  # a few lines that draw a word ten million times
        for depth in range(8):
            canvas.beginForm(f"f{depth}")
            for _ in range(10):
                canvas.doForm(f"f{depth - 1}") if depth else canvas.drawString(9, 9, "word")
            canvas.endForm()
        canvas.doForm("f7")

    yabby.write("a.pdf", samples.pdf("First page", nested))
    text = await yabby.run("Read", file_path="a.pdf")
    assert "First page" in text and "The rest is missing. Reading it took more than" in text
    await settled(yabby)
    assert cached(yabby) == []


@pytest.mark.parametrize("how", ["forget", "prune", "delete"])
async def test_the_cached_text_of_an_attachment_goes(yabby, model, tmp_path, how):
    (file := tmp_path / "note.rtf").write_bytes(samples.rtf(WORDS))
    await yabby.say("Read this", session="trip", files=[str(file)])
    assert WORDS.encode() in model.last.raw
    await settled(yabby)
    assert WORDS in cached(yabby)[0].read_text()
    if how == "forget":
        await yabby.call("memory.forget", text="quince")
    elif how == "delete":
        await yabby.runtime.sessions.delete(yabby.runtime.sessions.get("trip"))
    else:
        await prune(yabby.runtime)
        assert cached(yabby)
        yabby.runtime.now = lambda: time.time() + 8 * 86400
        await prune(yabby.runtime)
    assert cached(yabby) == []


async def test_recall_finds_a_document_and_forget_names_it(yabby):
    yabby.write("papers/lease.docx", samples.docx(WORDS))
    found = await yabby.run("Recall", query="where is the key")
    assert "papers/lease.docx" in found and WORDS in found
    report = await yabby.call("memory.forget", text="quince")
    assert "It is still in papers/lease.docx." in str(report)


async def test_recall_does_not_wait_for_many_documents(yabby, monkeypatch):
    yabby.write("lease.pdf", samples.pdf(WORDS))
    with monkeypatch.context() as hurried:
        hurried.setattr(index, "DOCUMENT_SECONDS", 0)
        assert "1 document still to be indexed" in await yabby.run("Recall", query="key")
    await until(lambda: cached(yabby))  # with no further search
    assert WORDS in await yabby.run("Recall", query="key")


async def test_speech_is_transcribed_once_or_says_why_not(yabby, monkeypatch):
    from gateways.voice import hearing

    yabby.write("memo.ogg", b"OggS\0" + bytes(100))
    yabby.configure(gateways={"voice": {"model": "anthropic/none"}})
    assert "sound recording, and was not" in await yabby.run("Read", file_path="memo.ogg")
    answers = [WORDS]
    monkeypatch.setattr(hearing, "transcribe", lambda *_: asyncio.sleep(0, answers.pop()))
    for _ in range(2):
        assert WORDS in await yabby.run("Read", file_path="memo.ogg")
