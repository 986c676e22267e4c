"""What every chat service must do."""

import json

import pytest

from assistant.core.errors import UsageError
from gateways import access
from tests.gateways.chats.conftest import BOTS, LINKED
from tests.gateways.chats.helpers import connect, heard, inbox, photo, quiet, touches
from tests.harness import says, until, wait_for

pytestmark = pytest.mark.slow
# On the owner's own number there is no token, pairing or draft: see test_own_number.py.
bots_only = pytest.mark.parametrize("service", BOTS, indirect=True)


@pytest.fixture(params=[*BOTS, *LINKED])
async def service(request, start):
    return await start(request.param, others="crowd" in request.fixturenames)


async def test_the_owner_talks_in_the_same_conversation_as_the_terminal(yabby, model, service):
    await connect(yabby, service)
    await yabby.say("The word is heron.")

    def once_it_shows_typing(request):
        wait_for(lambda: service.typing or not service.has_typing)
        return says("It is **heron**.")

    model.will(once_it_shows_typing)
    await service.say("Which <word> & why?")
    seen = await service.wait("heron")
    assert service.texts() == ["It is heron."]
    assert ("bold", "heron") in seen.styled
    assert "The word is heron." in model.last.raw.decode()
    assert "Which <word> & why?" in heard(model)
    assert not yabby.runtime.sessions.get("main").conversation.outside
    await quiet(yabby)
    stored = yabby.runtime.db.rows("select body from outbox union all select body from arrivals")
    assert "heron" not in str(stored) and "word" not in str(stored)


@bots_only
async def test_a_stranger_gets_one_hint_and_can_pair_only_with_the_code(
    yabby, model, service, crowd
):
    await connect(yabby, service)
    stranger, chat = service.stranger, service.direct(service.stranger)
    code = (await yabby.call("gateways.pair"))["code"]
    for text in ("hello", "/status", "/pair AAAAAAAA", code.lower()):
        await service.say(text, stranger)
    await service.wait("Paired", chat)
    assert service.texts(chat) == [access.HINT.replace("`", ""), access.WELCOME]
    assert not model.requests
    assert yabby.runtime.config.gateways.chats()[service.name].owner == [service.owner, stranger]
    await service.say(code, service.guest)  # it works once
    await service.wait("private", service.direct(service.guest))
    await service.say("Hello again", stranger)
    await service.wait("Done.", chat)


@bots_only
async def test_groups_and_guests_get_nothing_private(yabby, model, service, crowd):
    yabby.write("MEMORY.md", "The marker is plum-otter.")
    await connect(yabby, service, guests=[service.guest])
    group = service.group
    await service.say("Mine is plum-badger.")
    await service.wait("Done.")
    await service.say("Not allowed yet", service.owner, group, mention=True)
    await service.say("!allow", service.stranger, group, mention=True)
    await service.say("!allow", service.owner, group, mention=True)
    await service.wait("when addressed", group)
    await service.say("Just chatting", service.stranger, group)
    model.will(touches("note.txt"), says("No tools here."))
    await service.say("What is the marker?", service.stranger, group, mention=True)
    await service.wait("No tools here.", group)
    await service.say("What is the marker?", service.guest)
    await service.wait("Done.", service.direct(service.guest))
    await service.say("!undo", service.guest)
    await service.wait("for the owner", service.direct(service.guest))
    assert len(model.requests) == 4
    for request in model.requests[1:]:
        assert not request.tools
        assert not any(word in request.raw for word in (b"plum-", b"chatting", b"allowed yet"))
    assert not (yabby.workspace / "note.txt").exists()


async def test_a_card_survives_a_restart_and_shows_its_answer(yabby, model, service, user_home):
    await connect(yabby, service)
    model.will(touches(marker := user_home / "marker"))
    await service.say("Go")
    card = await service.wait("this file?")
    assert list(card.buttons) == ["Allow once", "Always", "Deny", "This turn"] * service.has_buttons
    await quiet(yabby)
    await connect(yabby)
    assert not marker.exists()
    await service.press(card, "Allow once")
    await service.wait("Done.")
    assert marker.exists()
    assert f"Changed: wrote {marker}" in service.texts()[-1]
    assert card.text.endswith(f"Allowed ({service.name}).")
    assert not card.buttons


@bots_only
async def test_only_the_owner_answers_a_card_in_a_shared_chat(
    yabby, model, service, crowd, user_home
):
    service.may_read = True  # on Discord
    await connect(yabby, service, private_groups=[service.group], guests=[service.guest])
    model.will(touches(marker := user_home / "marker"))
    await service.say("Go", service.owner, service.group)
    card = await service.wait("this file?", service.group)
    await service.press(card, "Always", service.guest)
    await service.press(card, "Always", service.stranger)
    await service.press(card, "Deny")
    await service.wait(f"Denied ({service.name}).", service.group)
    assert service.remarks[:2] == ["Only the owner can answer this."] * 2 * service.has_buttons
    assert not marker.exists()
    assert not yabby.runtime.config.permissions.allow


async def test_a_long_reply_arrives_whole_in_valid_parts(yabby, model, service):
    await connect(yabby, service)
    prose = "Hello 👨‍👩‍👧‍👦 see [the docs](https://example.org/a_b) now. " * (service.limit // 80)
    code = "\n".join(f"print({n} < 2 * x_y)" for n in range(service.limit // 18))
    model.will(says(f"{prose}\n\n```python\n{code}\n```\n\nThe end."))
    await service.say("Go")
    await service.wait("The end.")
    link = "the docs" if service.has_links else "the docs (https://example.org/a_b)"
    shown = f"{prose.replace('[the docs](https://example.org/a_b)', link)} {code} The end."
    assert " ".join(service.texts()).split() == shown.split()
    blocks = [text for seen in service.chat() for style, text in seen.styled if style == "pre"]
    assert len(blocks) > 1
    assert "\n".join(blocks) == code


async def test_literal_text_stays_as_it_is(yabby, model, service):
    await connect(yabby, service)
    literal = "List<int>, my_file_name, a * b, 2*3*4, __init__.py, @everyone, <!here> & "
    model.will(says(f"{literal}**bold**"))
    await service.say("Go")
    seen = await service.wait("bold")
    assert seen.text == f"{literal}bold"
    assert ("bold", "bold") in seen.styled


@bots_only
async def test_a_reply_streams_by_edits_without_its_reasoning(yabby, typist, service):
    await connect(yabby, service)
    await service.say("Go")
    typist.type("<thi", "nk>private ", "plan</th", "ink>One ")
    await service.wait("One")
    typist.type("two ")
    await service.wait("two")
    typist.finish("end.")
    seen = await service.wait("end.")
    assert service.texts() == ["One two end."]
    assert [draft.split() for draft in seen.earlier] == [["One", "…"], ["One", "two", "…"]]


async def test_files_and_quotes_come_in_as_outside_text(yabby, model, service):
    await connect(yabby, service)
    model.will(says("A list."), says("A picture."), says("A quote."))
    await service.say("What is this?", file=("../list.txt", b"buy milk"))
    first = await service.wait("A list.")
    assert "buy milk" in heard(model) and "What is this?" in heard(model)
    assert yabby.runtime.sessions.get("main").conversation.outside
    await service.say("", file=photo("red"))
    await service.wait("A picture.")
    assert "image/jpeg" in heard(model)
    await service.say("Say more", quoting=first)
    await service.wait("A quote.")
    assert json.dumps("<quoted>\nA list.\n</quoted>")[1:-1] in heard(model)


async def test_background_text_and_files_reach_the_owner(yabby, service):
    await connect(yabby, service)
    files = [str(yabby.workspace / "gone.txt"), str(yabby.write("report.txt", "all well"))]
    yabby.runtime.outbox.add("owner", {"text": "The report.", "files": files})
    await until(lambda: len(service.chat()) >= 2)
    assert service.texts()[0] == "The report."
    assert service.chat()[1].file == ("report.txt", b"all well")
    await until(lambda: "gone.txt: it is gone" in inbox(yabby))


async def test_stop_skips_the_queue(yabby, model, service):
    await connect(yabby, service)
    model.will(says("Too late.", delay=100))
    await service.say("Go")
    await until(lambda: model.requests)
    await service.say("!stop")
    await service.wait("Stopped.")
    await quiet(yabby)
    assert service.texts() == ["Stopped."]


async def test_only_what_came_during_downtime_is_answered(yabby, model, service):
    await connect(yabby, service)
    await service.say("Before")
    await service.wait("Done.")
    await quiet(yabby)
    await yabby.close()
    missed = [f"missed-{number}." for number in range(12)]  # more than a Matrix sync holds
    for text in missed:
        await service.say(text)
    await connect(yabby)
    await until(lambda: missed[-1] in model.last.raw.decode())
    prompt = model.last.raw.decode()
    assert [prompt.count(text) for text in ["Before", *missed]] == [1] * 13
    assert sorted(missed, key=prompt.index) == missed


@bots_only
async def test_a_wrong_token_is_refused_and_a_right_one_saved_as_a_secret(yabby, service):
    with pytest.raises(UsageError, match=r"rejects (the|a) token"):
        await yabby.call("gateways.add", name=service.name, **service.config | {"token": "1:wrong"})
    assert "gateways" not in yabby.home.config.read_text()
    assert (await yabby.call("gateways.add", name=service.name, **service.config))["bot"]
    assert service.config["token"] in yabby.home.env.read_text()
    assert service.config["token"] not in yabby.home.config.read_text()
    await connect(yabby)
    [row] = [row for row in await yabby.call("gateways.list") if row["configured"]]
    assert row["ok"] and "yabby pair" in row["detail"]


async def test_a_send_that_a_kill_hid_is_repeated_only_if_unknowable(yabby, service):
    await connect(yabby, service)
    address, db = f"{service.name}:{service.direct(service.owner)}", yabby.runtime.db
    yabby.runtime.outbox.add(address, {"text": "Once."})
    await quiet(yabby)
    # As if the kill had come between the send and its record.
    undo = "update outbox set state = 'waiting', parts_sent = 0, attempts = 0, body = ?"
    db.run(undo, '{"text": "Once."}')
    await connect(yabby)
    yabby.runtime.outbox.add(address, {"text": "Next."})
    await service.wait("Next.")
    assert service.texts() == ["Once."] * (1 if service.never_repeats else 2) + ["Next."]
