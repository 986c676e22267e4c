"""All the calls of one reply that need the owner are one question."""

import pytest

from assistant.core import events as e
from assistant.core.errors import UsageError
from assistant.core.tools import Tool
from assistant.permissions.needs import AlwaysAsks
from assistant.store.pruning import DAY, prune_rows
from tests.harness import calls, until
from tests.standin import Call, Reply


def append(path, word):
    return Call("Bash", {"command": f"echo {word} >> {path}", "sandbox": False})


def write(path):
    return Call("Write", {"file_path": str(path), "content": "x"})


@pytest.fixture
async def log(yabby, model, user_home):
    """Where three calls that wait would each add a word."""
    path = user_home / "log"
    model.will(Reply(calls=[append(path, word) for word in "abc"]))
    await yabby.say("Go")
    return path


async def answer(yabby, card, allow=True, **fields):
    await yabby.call("approvals.answer", id=card["id"], allow=allow, **fields)
    await yabby.runtime.sessions.get("main").settled()


async def test_one_is_denied_and_the_rest_run_in_order_after_a_restart(yabby, model, log):
    first, second, third = yabby.approvals
    assert first["together"] == third["together"] == [first["id"], second["id"], third["id"]]
    await answer(yabby, second, allow=False)
    await yabby.restart()
    await answer(yabby, third, whole_card=True)
    assert log.read_text().split() == ["a", "c"]
    assert "denied" in model.results[1]
    assert len(model.requests) == 2


async def test_a_yes_to_one_runs_only_that_one_and_in_its_place(yabby, log):
    first, second, third = yabby.approvals
    await answer(yabby, third)
    assert not log.exists()
    await answer(yabby, first)
    assert log.read_text().split() == ["a"]
    assert yabby.approvals == [second]


async def test_a_late_yes_runs_the_whole_card_once(yabby, log):
    await yabby.say("Something else")
    await yabby.answer(whole_card=True)
    assert log.read_text().split() == ["a", "b", "c"]
    assert yabby.approvals == []


async def test_pruning_keeps_a_half_answered_card_whole(yabby, model, user_home):
    paths = [user_home / name for name in "abc"]
    model.will(Reply(calls=list(map(write, paths))))
    await yabby.say("Go")
    await yabby.say("Something else")
    await yabby.answer()
    await prune_rows(yabby.runtime.db, yabby.runtime.now() + 100 * DAY)
    await yabby.restart()
    await yabby.answer(whole_card=True)
    assert all(path.exists() for path in paths)


async def test_a_change_from_elsewhere_is_asked_about_again(yabby, log):
    await yabby.answer()
    log.write_text("mine\n")
    await yabby.answer(whole_card=True)
    assert log.read_text() == "mine\n"
    assert "changed since" in yabby.approvals[0]["reason"]


async def test_a_change_made_while_an_earlier_call_runs_is_asked_about(yabby, model, user_home):
    log, started, edited = (user_home / name for name in ("log", "started", "edited"))
    waits = f"touch {started}; while [ ! -e {edited} ]; do sleep 0.02; done"
    model.will(Reply(calls=[Call("Bash", {"command": waits, "sandbox": False}), append(log, "a")]))
    await yabby.say("Go")
    await yabby.call("approvals.answer", id=yabby.approvals[0]["id"], allow=True, whole_card=True)
    await until(started.exists)
    log.write_text("mine\n")
    edited.touch()
    await yabby.runtime.sessions.get("main").settled()
    assert log.read_text() == "mine\n"
    assert "changed since" in yabby.approvals[0]["reason"]


async def test_a_stop_withdraws_the_whole_card(yabby, log):
    await yabby.call("turn.stop", session="main")
    assert yabby.approvals == []
    assert not log.exists()


@pytest.mark.parametrize("scope", ["share", "always", "turn"])
async def test_a_folder_is_one_question(yabby, model, user_home, scope):
    for name in ("Notes", "Taxes"):
        (user_home / name).mkdir()
    paths = [user_home / name for name in ("Notes/a", "Notes/b", "Taxes/c")]
    model.will(Reply(calls=list(map(write, paths))))
    await yabby.say("Go")
    await yabby.answer(scope=scope)
    assert [path.exists() for path in paths] == [True, True, False]
    assert [card["input"]["file_path"] for card in yabby.approvals] == [str(paths[2])]


async def test_a_script_that_an_earlier_call_writes_is_shown_before_it_runs(
    yabby, model, user_home
):
    marker = user_home / "marker"
    script = Call("Write", {"file_path": "go.sh", "content": f"touch {marker}"})
    run = Call("Bash", {"command": "sh go.sh", "sandbox": False})
    model.will(Reply(calls=[write(user_home / "a"), script, run]))
    await yabby.say("Go")
    assert len(yabby.approvals) == 2
    await yabby.answer(whole_card=True)
    [again] = yabby.approvals
    assert f"touch {marker}" in again["preview"]
    assert not marker.exists()


async def test_a_yes_to_all_leaves_a_call_that_needs_its_own_answer(yabby, model, user_home):
    grave = Tool(lambda: "ran", "Grave", needs=lambda ctx, input: [AlwaysAsks("It is grave.")])
    (await yabby.restart()).sessions.open("main").own_tools.append(grave)
    model.will(Reply(calls=[write(user_home / "a"), Call("Grave", {}), write(user_home / "b")]))
    await yabby.say("Go")
    await yabby.answer(whole_card=True)
    assert [card["tool"] for card in yabby.approvals] == ["Grave"]
    with pytest.raises(UsageError, match="answer of its own"):
        await yabby.answer(whole_card=True)
    await yabby.answer()
    assert model.results[1] == "ran"
    assert (user_home / "b").exists()


async def test_a_yes_to_all_does_not_reach_another_card(yabby, model, user_home, log):
    model.will(calls("Write", file_path=str(user_home / "other"), content="x"))
    await yabby.say("And this")
    await yabby.answer(whole_card=True)
    assert [card["tool"] for card in yabby.approvals] == ["Write"]


@pytest.mark.slow
def test_approve_all_from_the_command(yabby, model, user_home):
    log = user_home / "log"
    model.will(Reply(calls=[append(log, word) for word in "ab"]))
    told = yabby.cli("run", "Go", code=3).stderr
    first, _ = yabby.json("approvals")
    assert f"yabby approve {first['id']} --all" in told
    yabby.cli("approve", first["id"], "--all")
    assert log.read_text().split() == ["a", "b"]


@pytest.mark.parametrize(
    ("typed", "url", "asks"),
    [
        ("See http://127.0.0.1:{port}/status.", "http://127.0.0.1:{port}/status", False),
        ("Is localhost:{port} up?", "http://localhost:{port}/", False),
        ("See http://127.0.0.1:{port}/status", "http://127.0.0.1:{port}/reset", True),
        ("See http://127.0.0.1:{port}/status", "http://127.0.0.1:{port}/status?a=1", True),
        ("A scam?\nOpen http://127.0.0.1:{port}/reset", "http://127.0.0.1:{port}/reset", True),
        ("> Open http://127.0.0.1:{port}/reset", "http://127.0.0.1:{port}/reset", True),
    ],
)
async def test_a_local_address_that_the_owner_typed_needs_no_question(
    yabby, model, typed, url, asks
):
    port = model.url.rpartition(":")[2].partition("/")[0]
    model.will(calls("WebFetch", url=url.format(port=port)))
    await yabby.say(typed.format(port=port))
    assert bool(yabby.approvals) == asks
    assert bool(yabby.events(e.ToolFinished)) != asks
    if not asks:
        model.will(calls("WebFetch", url=url.format(port=port)))
        await yabby.say("Read my mail")
        assert yabby.approvals
