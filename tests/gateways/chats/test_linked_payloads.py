"""The kinds of message that Signal and WhatsApp really send to a linked device."""

from functools import partial

import pytest

from tests.gateways.chats.fake_signal import address, uuid_of
from tests.gateways.chats.fake_whatsapp import THIS_DEVICE, jid, lid, number, written
from tests.gateways.chats.helpers import all_taken_in, connect, heard, inbox, photo, quiet
from tests.gateways.chats.test_own_number import stored_anywhere
from tests.harness import says

pytestmark = pytest.mark.slow


async def asked(model, service, send, chat=None):
    """What the model gets of a message."""
    model.will(says(answer := f"Answer {len(model.requests)}."))
    send()
    await service.wait(answer, chat)
    return heard(model)


async def test_signal_ignores_what_is_no_message_to_yabby(yabby, model, start):
    signal = await start("signal")
    me, guest = signal.owner, signal.guest
    await connect(yabby, signal, guests=[guest])
    text = {"timestamp": 1, "message": "plum", "expiresInSeconds": 0}
    edit = {"targetSentTimestamp": 1, "dataMessage": text}
    reaction = {"emoji": "👍", "targetSentTimestamp": 1, "isRemove": False}
    for user in (me, guest):
        signal.send({"reaction": reaction | address("targetAuthor", me)}, user, user)
        signal.send({"remoteDelete": {"timestamp": 1}}, user, user)
        signal.send({"isExpirationUpdate": True, "expiresInSeconds": 60}, user, user)
        signal.send({"pollVote": {"targetSentTimestamp": 1, "optionIndexes": [0]}}, user, user)
    signal.send({"message": "plum", "storyContext": {"sentTimestamp": 1}}, guest, guest)
    signal.send({"message": "plum"}, me, signal.stranger, hidden=True)
    avatar = {"attachment": signal.attachment("image/jpeg", b"plum"), "isProfile": False}
    signal.send({"contacts": [{"name": {"given": "Kim"}, "avatar": avatar}]}, me, guest)
    signal.envelope(
        me, syncMessage={"sentMessage": address("destination", me) | {"editMessage": edit}}
    )
    signal.envelope(
        me, syncMessage={"sentMessage": dict.fromkeys(address("destination", me)) | text}
    )
    signal.envelope(me, syncMessage={"readMessages": [address("sender", guest) | {"timestamp": 1}]})
    signal.envelope(me, syncMessage={"type": "CONTACTS_SYNC"})
    signal.envelope(me, syncMessage={})
    signal.envelope(me, dataMessage=text)  # another program's --notify-self
    signal.envelope(guest, editMessage=edit)
    signal.envelope(guest, typingMessage={"action": "STARTED", "timestamp": 1})
    signal.envelope(guest, receiptMessage={"when": 1, "isRead": True, "timestamps": [1]})
    signal.envelope(guest, storyMessage={"allowsReplies": True, "textAttachment": {"text": "plum"}})
    signal.envelope(guest, callMessage={"hangupMessage": {"id": 1, "type": "NORMAL"}})
    failure = {"message": "invalid message", "type": "ProtocolInvalidMessageException"}
    signal.envelope(signal.stranger, exception=failure)
    await all_taken_in(yabby, model, signal)
    assert len(model.requests) == len(signal.messages) == 1
    assert not inbox(yabby) and not stored_anywhere(yabby, "plum")
    signal.envelope(guest, exception=failure)
    warning = await signal.wait(f"from {guest} on Signal could not be decrypted")
    assert "newest signal-cli" in warning.text  # an old one fails so on every Note to Self


async def test_signal_gives_the_model_what_the_owner_sees(yabby, model, start):
    signal = await start("signal")
    me, guest = signal.owner, uuid_of(signal.guest)
    await connect(yabby, signal, guests=[guest])

    async def gets(**data):
        return await asked(model, signal, lambda: signal.send(data, me, me, hidden=True))

    styles = [
        {"style": "BOLD", "start": 3, "length": 3},
        {"style": "SPOILER", "start": 0, "length": 2},
    ]
    mention = {"name": "+15550002000", "uuid": guest, "start": 7, "length": 1}
    marked = await gets(message="🙂 ask \ufffc", textStyles=styles, mentions=[mention])
    assert "🙂 **ask** @+15550002000" in marked
    whole = signal.attachment("text/x-signal-plain", b"word " * 500 + b"the end")
    assert "the end" in await gets(message="word " * 400, attachments=[whole])
    assert not yabby.runtime.sessions.get("main").conversation.outside
    contact = {"name": {"given": "Kim", "family": None}, "phone": [{"value": "+15550004000"}]}
    assert "[contact: Kim, +15550004000]" in await gets(contacts=[contact])
    poll = {"question": "Lunch?", "allowMultiple": False, "options": ["Soup", "Rice"]}
    assert "Lunch?]\\n- Soup\\n- Rice" in await gets(pollCreate=poll)
    signal.send({"sticker": {"packId": "ab", "stickerId": 1}}, me, me)
    await signal.wait("can read (a sticker)")
    signal.send({"message": "Hello"}, signal.guest, signal.guest, hidden=True)
    await signal.wait("Done.", guest)


async def test_whatsapp_ignores_what_is_no_message_to_yabby(yabby, model, start):
    app = await start("whatsapp")
    me, guest = app.owner, app.guest
    await connect(yabby, app, guests=[guest], groups=[app.group])
    text, key = {"conversation": "Yabby, plum"}, {"ID": "3A1", "fromMe": True}
    for user in (me, guest):
        edit = {"protocolMessage": {"type": "MESSAGE_EDIT", "key": key, "editedMessage": text}}
        app.send(edit, user, user, IsEdit=True, info={"Edit": "1"})
        app.send({"protocolMessage": {"type": "REVOKE", "key": key}}, user, user)
        app.send({"reactionMessage": {"key": key, "text": "👍"}}, user, user)
        app.send({"pollUpdateMessage": {"pollCreationMessageKey": key}}, user, user)
        app.send({"senderKeyDistributionMessage": {"groupID": app.group}}, user, user)
        for chat in ("status@broadcast", "1700000000@broadcast", "120363@newsletter"):
            app.send(text, user, chat)
    history = {
        "type": "HISTORY_SYNC_NOTIFICATION",
        "historySyncNotification": {"syncType": "RECENT"},
    }
    app.send({"protocolMessage": history}, me, me, info={"Category": "peer"})
    old = {"ID": written(lid(me)), "messages": [{"message": {"key": key, "message": text}}]}
    data = {"syncType": "RECENT", "conversations": [old]}
    app.push({"event": "HistorySync", "fields": {"Data": data}})
    app.event({"Sender": lid(me, THIS_DEVICE), "Chat": lid(me), "IsFromMe": True}, text)
    # What the owner asks of Meta AI, which has no recipient or a bot's.
    mine = {"Sender": number(me), "Chat": number(me), "IsFromMe": True}
    app.event(mine, text)
    app.event(mine, text, {"DeviceSentMeta": {"DestinationJID": "13135550002@s.whatsapp.net"}})
    app.send(text | {"messageContextInfo": {"botMetadata": {"personaID": "867"}}}, me, me)
    app.event(mine | {"Chat": jid("867051314767696@bot")}, text)
    app.event({"Sender": number("+13135550002"), "Chat": number(guest)}, text)
    for user in (me, guest):  # a stranger's LID that has the digits of a listed number
        twin = number(user) | {"Server": "lid"}
        app.event({"Sender": twin, "Chat": twin, "IsFromMe": user == me}, text)
    await all_taken_in(yabby, model, app)
    assert len(model.requests) == len(app.messages) == 1
    assert not inbox(yabby) and not stored_anywhere(yabby, "plum")
    failed = {"kind": "UndecryptableMessage", "DecryptFailMode": "DECRYPT_FAIL_SHOW"}
    app.send(None, me, me, **failed)
    await app.wait("on WhatsApp could not be decrypted")


async def test_whatsapp_knows_people_by_number_and_by_lid(yabby, model, start):
    app = await start("whatsapp")
    await connect(yabby, app, guests=[app.guest])
    app.known_lids[lid(app.guest)["User"]] = number(app.guest)
    for user in (app.owner, app.guest):
        for how in ({"by": number}, {"by": lid}, {"by": lid, "hidden": True}):
            await asked(
                model, app, partial(app.send, {"conversation": "Hi"}, user, user, **how), user
            )
            assert bool(model.last.tools) == (user == app.owner)


async def test_whatsapp_gives_the_model_what_the_owner_sees(yabby, model, start):
    app = await start("whatsapp")
    me = app.owner
    await connect(yabby, app)

    async def gets(**message):
        return await asked(model, app, lambda: app.send(message, me, me))

    place = {"degreesLatitude": 52.5, "degreesLongitude": 13.4, "name": "The Pier"}
    assert "The Pier, 52.5, 13.4" in await gets(locationMessage=place)
    card = "BEGIN:VCARD\nFN:Kim\nitem1.TEL;waid=15550004000:+1 555-000-4000\nEND:VCARD"
    contact = {"displayName": "Kim", "vcard": card}
    assert "[contact: Kim, +1 555-000-4000]" in await gets(contactMessage=contact)
    poll = {"name": "Lunch?", "options": [{"optionName": "Soup"}]}
    assert "Lunch?]\\n- Soup" in await gets(pollCreationMessageV3=poll)
    context = {"isForwarded": True, "forwardedNewsletterMessageInfo": {"newsletterName": "Tides"}}
    forward = await gets(extendedTextMessage={"text": "/help", "contextInfo": context})
    assert "Tides" in forward and "/help" in forward

    def album():
        app.send({"albumMessage": {"expectedImageCount": 2}}, me, me)
        parent = {"associationType": "MEDIA_ALBUM", "parentMessageKey": {"ID": "3A1"}}
        for colour in ("red", "blue"):
            image = {"imageMessage": app.media("image/jpeg", photo(colour)[1])}
            app.send(image | {"messageContextInfo": {"messageAssociation": parent}}, me, me)

    await quiet(yabby)
    assert (await asked(model, app, album)).count("image/jpeg") == 2
    app.send({"orderMessage": {"orderID": "1"}}, me, me)
    await app.wait("can read (a message of the kind order)")
    app.send({"documentMessage": {"directPath": "/gone", "fileName": "a.pdf"}}, me, me)
    await app.wait("could not take in a.pdf")
