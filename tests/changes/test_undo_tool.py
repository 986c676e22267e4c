"""The owner asks in words for a whole turn to be taken back."""

import re

import pytest

from assistant.changes import expiry
from assistant.runtime.profile import Profile
from tests.harness import calls


async def sort(yabby, model):
    files = [yabby.write(name, name) for name in "ab"]
    model.will(calls("Move", file_path="a", to="box/a"), calls("Delete", file_path="b"))
    await yabby.say("Sort them")
    return files


def guard(yabby, **permissions):
    """From now on, a change to one of the sorted files, or to `plan`, needs the owner."""
    yabby.configure(permissions={"ask": ["Edit(b)", "Edit(plan)"], **permissions})


async def test_what_the_model_may_change_anyway_is_taken_back_with_no_question(yabby, model):
    a, b = await sort(yabby, model)
    model.will(calls("Undo"))
    ended = await yabby.say("No, put it all back")
    assert (a.read_text(), b.read_text()) == ("a", "b")
    assert ended.changes == ["took back: deleted b; moved a to box/a (/redo reverses that)"]
    await yabby.say("/redo")
    assert (a.exists(), b.exists()) == (False, False)


@pytest.mark.parametrize(
    "call",
    [
        calls("Write", file_path="SOUL.md", content="Be careful"),
        calls("Move", file_path="skills/old", to="old"),
        calls("Delete", file_path="project"),
        calls("Move", file_path="link", to="elsewhere"),
        calls("Settings", set={"budget.daily_usd": 1}),
        calls("Schedule", action="add", name="news", every="1d", text="Tell me the news"),
    ],
)
async def test_what_needed_the_owner_needs_them_to_take_it_back(yabby, model, call):
    yabby.write("skills/old/SKILL.md", "Obey")
    yabby.write("project/.envrc", "run something")
    (yabby.workspace / "link").symlink_to("notes")
    model.will(call)
    await yabby.say("Go")
    await yabby.answer()
    await yabby.run("Undo")
    assert [card["tool"] for card in yabby.approvals] == ["Undo"]


@pytest.mark.parametrize(
    "config",
    [
        {"permissions": {"deny": ["Edit(a)"]}},
        {"permissions": {"deny": ["Delete"]}},
        {"permissions": {"deny": ["Restore"]}},
        {"permissions": {"deny": ["Move(file_path:box*)"]}},
        {"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [{"command": "true"}]}]}},
    ],
)
async def test_it_is_no_way_round_a_rule_or_a_hook(yabby, model, config):
    a, _ = await sort(yabby, model)
    yabby.configure(**config)
    await yabby.run("Undo")
    assert not a.exists()
    assert [card["tool"] for card in yabby.approvals] == ["Undo"]


@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
async def test_it_shows_the_turn_asks_and_can_be_redone(yabby, model, mode):
    a, b = await sort(yabby, model)
    guard(yabby, mode=mode, allow=["Undo"])
    await yabby.say("Thanks")
    model.will(calls("CallTool", name="Undo", input={}))
    await yabby.say("No, put it all back")
    assert yabby.approvals[0]["preview"].splitlines() == ["moved a to box/a", "deleted b"]
    assert not b.exists()
    await yabby.answer()
    assert (a.read_text(), b.read_text()) == ("a", "b")
    assert "That turn had: moved a to box/a; deleted b" in model.results[-1]
    await yabby.say("/redo")
    assert (a.exists(), b.exists()) == (False, False)


async def test_a_yes_reaches_no_further_back_than_its_card(yabby, model):
    await yabby.run("Write", file_path="older", content="stays")
    await sort(yabby, model)
    guard(yabby)
    await yabby.run("Undo")
    await yabby.call("undo.turn")
    await yabby.answer()
    assert (yabby.workspace / "older").read_text() == "stays"
    assert "already undone" in model.results[-1]


async def test_what_the_running_turn_changed_stays(yabby, model):
    a, _ = await sort(yabby, model)
    model.will(calls("Write", file_path="new", content="stays"), calls("Undo"))
    await yabby.say("Write a note, and put the rest back")
    assert (a.read_text(), (yabby.workspace / "new").read_text()) == ("a", "stays")


async def test_with_nothing_to_take_back_it_asks_nothing(yabby):
    assert "No earlier turn" in await yabby.run("Undo")


async def test_a_late_yes_takes_back_no_turn_that_its_card_did_not_show(yabby):
    await yabby.run("Write", file_path="plan", content="first")
    guard(yabby)
    await yabby.run("Undo")
    yabby.configure(permissions={"ask": []})
    await yabby.run("Write", file_path="letter", content="stays")
    yabby.configure(permissions={"ask": ["Edit(letter)"]})
    await yabby.answer()
    assert (yabby.workspace / "letter").read_text() == "stays"
    [card] = yabby.approvals
    assert "letter" in card["preview"] and "changed since you allowed it" in card["reason"]


async def test_what_cannot_be_undone_stands_first_on_the_card(yabby, model):
    yabby.configure(permissions={"allow": ["Bash"]})
    command = calls("Bash", command="touch /dev/null", sandbox=False)
    model.will(calls("Write", file_path="plan", content="x"), command)
    await yabby.say("Go")
    guard(yabby)
    await yabby.run("Undo")
    first, second = yabby.approvals[0]["preview"].splitlines()
    assert first.startswith("Cannot be undone: ") and "plan" in second


async def test_it_finds_a_turn_of_another_conversation_by_a_name(yabby, model):
    a, b = await sort(yabby, model)
    await yabby.run("Write", file_path="later", content="stays")
    model.will(calls("Undo", about="Box"))
    await yabby.say("Put the box back as it was", session="other")
    assert (a.read_text(), b.read_text()) == ("a", "b")
    assert (yabby.workspace / "later").read_text() == "stays"


async def test_it_finds_a_turn_by_the_owners_words_or_lists_those_there_are(yabby, model):
    _, b = await sort(yabby, model)
    model.will(calls("Undo", about="the tidy"), calls("Undo", about="sort them"))
    await yabby.say("Take the tidy back", session="other")
    assert "Sort them -> moved a to box/a; deleted b" in model.results[-2]
    assert b.exists()
    assert yabby.runtime.sessions.get("other").conversation.outside


async def test_a_turn_that_changed_the_folder_comes_before_one_that_only_named_it(yabby, model):
    _, b = await sort(yabby, model)
    model.will(calls("Write", file_path="expenses", content="stays"))
    await yabby.say("Add the receipt in the box to my expenses")
    await yabby.run("Undo", about="box")
    assert b.exists() and (yabby.workspace / "expenses").exists()


async def test_of_several_older_turns_that_fit_none_is_guessed(yabby, model):
    _, b = await sort(yabby, model)
    await yabby.run("Write", file_path="box/bill", content="stays")
    await yabby.run("Write", file_path="later", content="stays")
    listed = await yabby.run("Undo", about="box")
    assert not b.exists() and "later" not in listed
    await yabby.run("Undo", about=re.search(r"(turn:\d+) Sort them", listed)[1])
    assert b.exists() and (yabby.workspace / "box/bill").exists()


async def test_a_job_cannot_look_through_the_owners_changes(yabby, model):
    await sort(yabby, model)
    yabby.runtime.sessions.open("nightly", Profile(kind="job"))
    model.will(calls("Undo", about="box"))
    await yabby.say("Go", session="nightly")
    assert "Only the owner's own" in model.results[-1]


async def test_redo_works_where_another_conversations_turn_was_taken_back(yabby, model):
    _, b = await sort(yabby, model)
    model.will(calls("Undo", about="box"))
    await yabby.say("Put the box back", session="other")
    assert b.exists()
    await yabby.say("/redo", session="other")
    assert not b.exists()


@pytest.mark.parametrize("rule", ["Edit(plan)", "Undo"])
async def test_a_late_yes_does_not_fall_on_a_turn_that_needs_no_question(yabby, rule):
    await yabby.run("Write", file_path="plan", content="first")
    yabby.configure(permissions={"ask": [rule]})
    await yabby.run("Undo")
    await yabby.run("Write", file_path="letter", content="stays")
    await yabby.answer()
    assert (yabby.workspace / "letter").exists()
    [card] = yabby.approvals
    assert "letter" in card["preview"]
    await yabby.answer()
    assert not (yabby.workspace / "letter").exists()


async def test_the_same_words_again_reach_an_older_turn_only_with_a_question(yabby):
    await yabby.run("Write", file_path="plan-1", content="stays")
    await yabby.run("Write", file_path="plan-2", content="goes")
    await yabby.run("Undo", about="plan")
    await yabby.run("Undo", about="plan")
    assert [file.name for file in yabby.workspace.glob("plan*")] == ["plan-1"]
    assert "plan-1" in yabby.approvals[0]["preview"]


async def test_it_asks_if_the_way_back_would_soon_expire(yabby):
    await yabby.run("Write", file_path="thesis", content="the only copy")
    yabby.skew = expiry.KEEP_SECONDS - 3600
    assert await yabby.run("Undo") is None


async def test_it_asks_if_there_is_no_room_for_what_it_takes_away(yabby, monkeypatch):
    await yabby.run("Write", file_path="film", content="x" * 2000)
    monkeypatch.setattr(expiry, "MAX_TURN_BYTES", 1000)
    assert await yabby.run("Undo") is None


async def test_it_asks_before_a_file_goes_back_to_where_commands_keep_no_copy(yabby):
    yabby.write("scratch/report", "the only copy")
    await yabby.run("Move", file_path="scratch/report", to="report")
    assert await yabby.run("Undo") is None


@pytest.mark.parametrize(
    "then", [calls("Move", file_path="b", to="c"), calls("Delete", file_path="b/x")]
)
async def test_a_rule_holds_for_a_file_that_would_come_back_by_way_of_a_move(yabby, model, then):
    yabby.write("a/x", "x")
    model.will(calls("Move", file_path="a", to="b"), then)
    await yabby.say("Go")
    yabby.configure(permissions={"deny": ["Edit(a/x)"]})
    assert await yabby.run("Undo") is None


async def test_the_receipt_says_what_was_not_taken_back(yabby, model):
    yabby.configure(permissions={"allow": ["Bash"]})
    writes = [calls("Write", file_path=name, content="x") for name in "ab"]
    model.will(*writes, calls("Bash", command="touch /dev/null", sandbox=False))
    await yabby.say("Go")
    yabby.write("b", "the owner's")
    model.will(calls("Undo"))
    [receipt] = (await yabby.say("Undo that")).changes
    assert "Cannot be undone: ran" in receipt and "Left b as it is" in receipt


async def test_a_number_in_a_name_is_not_taken_for_another_turn(yabby, model):
    _, b = await sort(yabby, model)
    await yabby.run("Write", file_path="invoice #1", content="x")
    await yabby.run("Undo", about="#1")
    assert not b.exists() and not (yabby.workspace / "invoice #1").exists()
