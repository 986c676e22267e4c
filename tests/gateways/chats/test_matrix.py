"""What is particular to Matrix, on a real server."""

import asyncio
import shutil
import time

import aiohttp
import pytest
from aiohttp import web

from assistant.core.errors import UsageError
from gateways.hub import Hub
from tests.gateways.chats.fake import Fake
from tests.gateways.chats.helpers import connect, heard, inbox, quiet, touches
from tests.gateways.chats.synapse import PASSWORD
from tests.harness import says, until

pytestmark = pytest.mark.slow


async def encrypted(yabby, start):
    matrix = await start("matrix", encrypted=True)
    await connect(yabby, matrix)
    owner = matrix.clients[matrix.owner]
    await until(lambda: list(owner.device_store.active_user_devices(matrix.bot)))
    return matrix


async def test_an_encrypted_room_works_across_a_restart(yabby, model, start):
    matrix = await encrypted(yabby, start)
    await matrix.say("Read this", file=("list.txt", b"buy milk"))
    await matrix.wait("Done.")
    assert "buy milk" in heard(model)
    await quiet(yabby)
    await yabby.close()
    await matrix.say("While you were out")
    model.will(says('"😀" ' * 3000 + "end."))  # the most that an event can swell
    await connect(yabby)
    await matrix.wait("end.")
    assert "".join(matrix.texts()).count("😀") == 3000
    yabby.runtime.outbox.add("matrix", {"files": [str(yabby.write("a.txt", "secret"))]})
    await until(lambda: matrix.chat()[-1].file == ("a.txt", b"secret"))
    assert len(model.requests) == 2


async def test_a_message_that_cannot_be_decrypted_raises_a_warning(yabby, model, start):
    matrix = await start("matrix", encrypted=True)
    hub = await connect(yabby, matrix)
    owner = matrix.clients[matrix.owner]
    for device in await until(lambda: list(owner.device_store.active_user_devices(matrix.bot))):
        owner.blacklist_device(device)
    await matrix.say("You will not get the key to this")
    await matrix.wait("could not decrypt")
    assert "could not decrypt" in inbox(yabby)
    assert not model.requests and not hub.links["matrix"].fault


async def test_set_up_logs_in_joins_when_invited_and_pairs(yabby, model, start, user_home):
    matrix = await start("matrix")
    login = {"name": "matrix", "homeserver": matrix.url, "user": matrix.bot}
    with pytest.raises(UsageError, match="refuses the login"):
        await yabby.call("gateways.add", **login, password="wrong")
    await yabby.call("gateways.add", **login, password=PASSWORD)
    assert PASSWORD not in yabby.home.env.read_text() + yabby.home.config.read_text()
    await connect(yabby)
    code = (await yabby.call("gateways.pair"))["code"]
    room = await matrix.room(matrix.owner, matrix.bot, join=False)
    await matrix.say(code, chat=room)
    await matrix.wait("Paired.", room)
    model.will(touches(marker := user_home / "marker"))
    await matrix.say("Go", chat=room)
    await matrix.wait("Reply yes, always, no or turn.", room)
    await until(lambda: not yabby.runtime.outbox.addresses())
    await matrix.say("Yes!", chat=room)
    done = await matrix.wait("Done.", room)
    assert marker.exists()
    model.will(says("In the thread."))
    await matrix.say("And here?", chat=room, thread=done.id)
    assert (await matrix.wait("In the thread.", room)).thread == done.id
    yabby.runtime.notify_owner("News.", "test")  # to the room in use, of the two that they share
    await matrix.wait("News.", room)


async def test_a_throttled_reply_waits_as_long_as_the_server_asks(yabby, start):
    matrix = await start("matrix")
    await matrix.throttle()
    hub = await connect(yabby, matrix)
    await matrix.say("Go")
    query = "select not_before from outbox where error like 'rate limited%'"
    pause = await until(lambda: yabby.runtime.db.value(query)) - yabby.now()
    assert pause > 60
    await matrix.lift_limit()
    yabby.skew += pause
    hub.wake()
    await matrix.wait("Done.")
    assert matrix.texts() == ["Done."]


async def test_an_invitation_from_before_the_code_is_accepted(yabby, start):
    matrix = await start("matrix")
    link = (await connect(yabby, matrix, owner=[])).links["matrix"]
    room = await matrix.room(matrix.owner, matrix.bot, join=False)
    await until(lambda: link.recall("invitations"))
    code = (await yabby.call("gateways.pair"))["code"]
    await connect(yabby)
    await matrix.say(code, chat=room)
    await matrix.wait("Paired.", room)


async def test_the_daemon_stops_even_just_as_a_sync_returns(yabby, start):
    matrix = await start("matrix")
    client = (await connect(yabby, matrix)).links["matrix"].adapter.client
    [listening] = yabby.runtime.service(Hub)._tasks.values()
    receive = client.receive_response

    async def receive_and_stop(response):
        await receive(response)
        client.receive_response = receive
        asyncio.get_running_loop().call_soon(listening.cancel)

    client.receive_response = receive_and_stop
    await matrix.say("Hello", chat=await matrix.room(matrix.owner, matrix.bot))
    await until(listening.done, timeout=25)


async def test_a_yes_is_for_a_card_that_waited_out_the_night(yabby, model, start, user_home):
    matrix = await start("matrix")
    yabby.configure(notifications={"quiet_hours": "09:00-11:00"})
    hub = await connect(yabby, matrix)
    model.will(touches(marker := user_home / "marker"))
    await yabby.call("jobs.add", name="notes", text="Write.", keys={"every": "1d"})
    await yabby.call("jobs.run", name="notes")
    await matrix.say("Hello")
    await matrix.wait("Done.")
    yabby.skew += 3600
    hub.wake()
    await matrix.wait("this file?")
    await until(lambda: not yabby.runtime.outbox.addresses())
    await matrix.say("yes")
    await until(marker.exists)


async def test_a_sticker_is_answered_and_a_reaction_is_not(yabby, model, start):
    matrix = await start("matrix")
    await connect(yabby, matrix)
    owner = matrix.clients[matrix.owner]
    room = matrix.direct(matrix.owner)
    sticker = {"body": "Wave", "url": "mxc://example.org/wave", "info": {}}
    sent = await owner.room_send(room, "m.sticker", sticker)
    reaction = {"rel_type": "m.annotation", "event_id": sent.event_id, "key": "👍"}
    await owner.room_send(room, "m.reaction", {"m.relates_to": reaction})
    await owner.room_send(room, "m.room.message", {"msgtype": "org.example.hologram", "body": ""})
    await matrix.wait("nothing that I can read")
    await matrix.wait("Done.")
    await quiet(yabby)
    assert len(matrix.texts()) == 2
    assert "[sticker: Wave]" in heard(model)


POLL = "org.matrix.msc3381.poll.start"
TEXT = "org.matrix.msc1767.text"


async def test_the_model_gets_what_the_owner_sees(yabby, model, start):
    matrix = await encrypted(yabby, start)
    poll = {"question": {TEXT: "Lunch?"}, "answers": [{"id": "a", TEXT: "Ramen"}]}
    place = {"msgtype": "m.location", "body": "The Opera", "geo_uri": "geo:59.9,10.75;u=35"}
    html = {"msgtype": "m.text", "format": "org.matrix.custom.html"}
    link = 'See <a href="https://example.org/a">this</a> <del>today</del>'
    typed = {"body": "In __init__ now", "formatted_body": "In <strong>init</strong> now"}
    for kind, content, shown in [
        (POLL, {POLL: poll}, "[poll: Lunch?]\\n- Ramen"),
        (None, place, "[location: The Opera, 59.9, 10.75]"),
        (None, html | {"body": "See this today", "formatted_body": link}, "org/a) ~~today~~"),
        (None, html | typed, "In __init__ now"),
    ]:
        await matrix.clients[matrix.owner].room_send(
            matrix.direct(matrix.owner), kind or "m.room.message", content, None, True
        )
        await until(lambda shown=shown: model.requests and shown in heard(model))


async def test_files_sent_together_get_one_answer(yabby, model, start):
    matrix = await start("matrix")
    await connect(yabby, matrix)
    yabby.frozen = time.time()
    for name in ("a.txt", "b.txt"):
        await matrix.say("", file=(name, b"words"))
    await until(lambda: yabby.runtime.db.value("select count(*) from arrivals") == 2)
    yabby.skew += 1
    await matrix.wait("Done.")
    assert len(model.requests) == 1 and "a.txt" in heard(model) and "b.txt" in heard(model)


async def published_keys(matrix):
    """What the owner's client is told of the bot. Synapse checks each signature that it takes."""
    token = {"Authorization": f"Bearer {matrix.clients[matrix.owner].access_token}"}
    async with aiohttp.ClientSession(headers=token) as web:
        query = {"device_keys": {matrix.bot: []}}
        return await (
            await web.post(f"{matrix.url}/_matrix/client/v3/keys/query", json=query)
        ).json()


async def test_each_device_is_cross_signed_while_the_keys_are_kept(yabby, start):
    matrix = await start("matrix")
    login = {"name": "matrix", "homeserver": matrix.url, "user": matrix.bot, "password": PASSWORD}
    await connect(yabby, matrix)
    await yabby.close()
    await yabby.call("gateways.add", **login)
    await connect(yabby)
    known = await published_keys(matrix)
    [signer] = known["self_signing_keys"][matrix.bot]["keys"]
    devices = known["device_keys"][matrix.bot].values()
    assert [signer in device["signatures"][matrix.bot] for device in devices] == [True, True]
    assert "cross-signed" not in inbox(yabby)
    await yabby.close()
    shutil.rmtree(yabby.home.root / "matrix")
    await yabby.call("gateways.add", **login)
    await connect(yabby)
    await matrix.wait("not cross-signed")
    assert (await published_keys(matrix))["master_keys"] == known["master_keys"]


async def test_a_domain_may_name_its_homeserver(yabby, start):
    matrix = await start("matrix")

    async def delegate(request):
        return web.json_response({"m.homeserver": {"base_url": f"{matrix.url}/"}})

    domain = Fake()
    domain.routes = lambda: [web.get("/.well-known/matrix/client", delegate)]
    await domain.start()
    login = {"name": "matrix", "user": matrix.bot, "password": PASSWORD}
    await yabby.call("gateways.add", **login, homeserver=domain.url)
    await domain.stop()
    assert yabby.runtime.config.gateways.matrix.homeserver == matrix.url
