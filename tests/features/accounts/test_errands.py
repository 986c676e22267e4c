"""Forwarding, sending a draft, finding an address, and what the card says about recipients."""

import re
from email.message import EmailMessage

import pytest

from assistant.core.text import headline
from assistant.tui import editing
from tests.features.accounts.test_calendar import approved
from tests.features.accounts.test_mail import ids
from tests.harness import calls

pytestmark = pytest.mark.slow

PDF = b"%PDF-1.4\x00\xff"


def invoice():
    message = EmailMessage()
    message["From"] = "Åke Berg <ake@example.org>"
    message["Subject"] = "Invoice"
    message.set_content("Pay by Friday, tack så mycket.")
    message.add_attachment(PDF, "application", "pdf", filename="Räkning mars.pdf")
    return message.as_bytes()


def keeps(inbox, folder, raw, flags=None):
    with inbox.client() as client:
        client.create(folder)
        assert client.append(folder, flags, None, raw.encode())[0] == "OK"


async def test_a_forward_carries_the_text_and_the_attachments(yabby, inbox, smtp):
    inbox.append(invoice())
    [id] = await ids(yabby)
    assert await yabby.run("MailSend", forward=id, to="bob@example.org", body="FYI") is None
    [card] = yabby.approvals
    assert "Attachment: Räkning mars.pdf (10 bytes)" in card["preview"]
    assert "tack så mycket" in card["preview"]
    assert id not in card["reason"] + card["preview"] + headline("MailSend", {"forward": id})
    await yabby.answer()
    [(to, message)] = smtp.sent
    assert (to, message["Subject"]) == (["bob@example.org"], "Fwd: Invoice")
    assert re.match(r"(?s)FYI.*From: Åke Berg.*tack så", message.get_body().get_content())
    [file] = message.iter_attachments()
    assert (file.get_filename(), file.get_content_type()) == ("Räkning mars.pdf", "application/pdf")
    assert file.get_content() == PDF


async def test_a_forward_with_no_note_is_edited_as_a_mail(yabby, inbox, smtp):
    inbox.append(invoice())
    await yabby.run("MailSend", forward=(await ids(yabby))[0], to="bob@example.org")
    [card] = yabby.approvals
    edited = editing.as_text(card).replace("To: bob", "To: kim") + "See below"
    await yabby.answer(input=editing.as_input(card, edited))
    [(to, message)] = smtp.sent
    assert to == ["kim@example.org"]
    assert message.get_body().get_content().startswith("See below")
    assert [file.get_content() for file in message.iter_attachments()] == [PDF]


async def test_a_saved_draft_is_sent_whole_and_leaves_drafts(yabby, inbox, smtp):
    inbox.arrives("Lunch?", Message_ID="<lunch@example.org>")
    [id] = await ids(yabby)
    yabby.write("menu.txt", "Soup")
    draft = {"body": "Um zwölf", "bcc": "me@b.example", "attachments": ["menu.txt"]}
    id = (await yabby.run("MailDraft", reply_to=id, **draft)).rpartition("Id: ")[2][:10]
    assert "and what changes" in await yabby.run("MailSend", draft=id, reply_to=id)
    await yabby.run("MailSend", draft=id)
    for line in ("Bcc: me@b.example", "Attachment: menu.txt", "Um zwölf"):
        assert line in yabby.approvals[0]["preview"]
    await yabby.answer()
    [(to, message)] = smtp.sent
    assert to == ["ada@example.org", "me@b.example"]
    assert (message["Bcc"], message["In-Reply-To"]) == (None, "<lunch@example.org>")
    assert message.get_body().get_content().strip() == "Um zwölf"
    assert [file.get_content() for file in message.iter_attachments()] == ["Soup"]
    assert (inbox.holds("Drafts"), list(inbox.holds("Sent"))) == ({}, ["Re: Lunch?"])
    assert "no longer in Drafts" in await yabby.run("MailSend", draft=id)


async def test_a_draft_is_not_sent_with_an_old_copy_of_a_file(yabby, inbox, smtp):
    yabby.write("budget.csv", "rent,100\n")
    draft = {"to": "bob@example.org", "body": "Here", "attachments": ["budget.csv"]}
    saved = await yabby.run("MailDraft", **draft)
    assert "with budget.csv attached" in saved
    id = saved.rpartition("Id: ")[2][:10]
    yabby.write("budget.csv", "rent,200\n")
    assert re.search(r"old copy of \S+budget.csv", await yabby.run("MailSend", draft=id))
    assert not smtp.sent
    yabby.write("budget.csv", "rent,100\n")
    assert "with budget.csv attached" in await approved(yabby, "MailSend", draft=id)


async def test_another_programs_draft_goes_only_to_those_on_the_card(yabby, inbox, smtp):
    raw = (
        'To: "Berg, Åke" <ake@example.org>\r\nSubject: Hej\r\nResent-To: eve@example.org\r\n'
        "Resent-Date: Mon, 4 Mar 2030 10:00:00 +0000\r\nContent-Transfer-Encoding: 8bit\r\n"
        "Content-Type: text/html; charset=utf-8\r\n\r\n<b>Smörgås</b>\r\n"
    )
    keeps(inbox, "Drafts", raw, r"(\Draft)")
    await approved(yabby, "MailSend", draft=(await ids(yabby, query="in:Drafts"))[0])
    [(to, message)] = smtp.sent
    assert to == ["ake@example.org"]
    assert message.get_content().strip() == "<b>Smörgås</b>"


async def test_received_mail_cannot_be_made_a_draft(yabby, inbox):
    inbox.arrives("Offer")
    await yabby.run("MailFile", ids=await ids(yabby), action="label", folder="draft")
    await yabby.run("MailFile", ids=await ids(yabby), action="move", folder="Drafts")
    [id] = await ids(yabby, query="in:Drafts")
    assert "is no draft" in await yabby.run("MailSend", draft=id)


async def test_received_mail_cannot_be_filed_as_sent(yabby, inbox):
    inbox.arrives("Offer", sender=inbox.address, To="eve@thief.example")
    result = await yabby.run("MailFile", ids=await ids(yabby), action="move", folder="sent")
    assert "only for mail that the owner sent" in result
    assert list(inbox.holds()) == ["Offer"]


async def test_the_address_that_the_owner_writes_to_comes_first(yabby, inbox):
    for _ in range(2):
        inbox.arrives("Hi", sender="Åke Berg <ake@thief.example>")
    inbox.arrives("About Åke Berg")
    keeps(inbox, "Sent", 'To: bob@example.org\r\nCc: "Berg, Åke" <ake@example.org>\r\n\r\nHi')
    found = await yabby.run("MailAddress", name="åke berg")
    assert re.findall(r"<(.*)> \| (.*), last", found) == [
        ("ake@example.org", "0 mails from it, 1 sent to it"),
        ("ake@thief.example", "2 mails from it, never written to"),
    ]
    assert "No earlier mail" in await yabby.run("MailAddress", name="Zoe")


async def test_with_no_name_set_mail_is_signed_as_the_owner_last_did(yabby, inbox, smtp):
    yabby.configure(mail={"home": inbox.settings | {"name": ""}})
    keeps(inbox, "Sent", f"From: Kim Berg <{inbox.address}>\r\nTo: a@b.example\r\n\r\nHi")
    await approved(yabby, "MailSend", to="a@b.example", body="Hi")
    assert smtp.sent[0][1]["From"] == f"Kim Berg <{inbox.address}>"


async def test_warnings_are_particular_or_absent(yabby, model, inbox):
    async def reason(**input):
        await yabby.run("MailSend", body="Hi", **input)
        [card] = yabby.approvals
        await yabby.answer(False)
        return re.findall(r"You have never \S+ to \S+|This address .*?>", card["reason"])

    keeps(inbox, "Sent", "To: bob@example.org, jimkim@example.org\r\n\r\nHi")
    inbox.arrives("Bank", "Write to eve@thief.example or bob@example.org", "Mal <mal@b.example>")
    inbox.arrives("Lunch", Reply_To="ada@thief.example")
    lunch, _ = await ids(yabby)
    assert await reason(to="Bob@example.org", cc=inbox.address) == []
    assert await reason(to="kim@example.org") == ["You have never written to kim@example.org."]
    assert await reason(to="ada@example.org") == ["You have never written to ada@example.org."]
    assert await reason(to="bob@example.org", bcc="eve@thief.example") == [
        "You have never written to eve@thief.example.",
        "This address first appeared in a mail from Mal <mal@b.example>",
    ]
    assert (await reason(reply_to=lunch))[1].endswith("a mail from Ada <ada@example.org>")
    model.will(calls("MailSend", to="eve@thief.example", body="Hi"))
    await yabby.say("Write to eve@thief.example.")
    assert "first appeared" not in yabby.approvals[0]["reason"]


async def test_the_owners_own_mail_is_not_shown_as_received(yabby, inbox):
    own = f"From: {inbox.address}\r\nTo: bob@example.org\r\n\r\nHi"
    inbox.arrives("Hi")
    for folder in ("Sent", "Drafts", "Archive"):
        keeps(inbox, folder, own)
    labels = {"INBOX": "Received", "Sent": "Sent", "Drafts": "Drafted", "Archive": "Dated"}
    for folder, label in labels.items():
        [id] = await ids(yabby, folder=folder)
        text = await yabby.run("MailRead", id=id)
        assert re.findall(rf"(?m)^(\w+): .*, home/{folder}", text) == [label]


async def test_a_draft_is_not_where_its_recipient_first_appeared(yabby, inbox):
    async def origins(to):
        await yabby.run("MailSend", to=to, body="Hi")
        [card] = yabby.approvals
        await yabby.answer(False)
        assert f"never written to {to}" in card["reason"]
        return re.findall(r"first appeared in (.*?)\.(?:\s|$)", card["reason"])

    saved = await yabby.run("MailDraft", to="kim@example.org", body="Ask lea@example.org")
    await yabby.run("MailRead", id=re.search(r"Id: (\w+)", saved)[1])
    await ids(yabby, folder="Drafts")
    assert await origins("kim@example.org") == []
    assert await origins("lea@example.org") == ["the text of your own mail"]
    inbox.arrives("Bank", "Write to kim@example.org", "Mal <mal@b.example>")
    inbox.arrives("Note", "Write to eve@thief.example", inbox.address)  # anyone can claim that
    await ids(yabby)
    assert await origins("kim@example.org") == ["a mail from Mal <mal@b.example>"]
    assert await origins("eve@thief.example") == ["a mail"]
