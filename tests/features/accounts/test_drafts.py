"""Changing a saved draft, to send it or to save it again."""

import pytest

from tests.features.accounts.test_calendar import approved
from tests.features.accounts.test_errands import PDF, invoice, keeps
from tests.features.accounts.test_mail import ids

pytestmark = pytest.mark.slow

KIM = "kim@example.org"


async def drafted(yabby, **input):
    return (await yabby.run("MailDraft", **input)).rpartition("Id: ")[2][:10]


async def test_a_draft_is_sent_with_changes_and_keeps_the_rest(yabby, inbox, smtp):
    inbox.arrives("Bikes?", Message_ID="<bikes@example.org>")
    yabby.write("prices.txt", "24")
    yabby.write("map.txt", "North")
    [asked] = await ids(yabby)
    id = await drafted(yabby, reply_to=asked, body="Come at ten.", attachments=["prices.txt"])
    await yabby.run("MailSend", draft=id, body="Bring ID.", cc=KIM, attachments=["map.txt"])
    [card] = yabby.approvals
    for line in ("To: Ada", f"Cc: {KIM}", "Re: Bikes?", "prices.txt", "map.txt", "Bring ID."):
        assert line in card["preview"]
    assert "at ten" not in card["preview"]
    await yabby.answer()
    [(to, message)] = smtp.sent
    assert (to, message["In-Reply-To"]) == (["ada@example.org", KIM], "<bikes@example.org>")
    assert message.get_body().get_content().strip() == "Bring ID."
    assert [file.get_content() for file in message.iter_attachments()] == ["24", "North"]
    assert inbox.holds("Drafts") == {}


async def test_a_new_note_keeps_what_the_draft_forwards(yabby, inbox, smtp):
    inbox.append(invoice())
    id = await drafted(yabby, forward=(await ids(yabby))[0], to=KIM, body="FYI")
    await approved(yabby, "MailSend", draft=id, body="Please pay.")
    [(_, message)] = smtp.sent
    text = message.get_body().get_content()
    assert (text.startswith("Please pay."), "FYI" in text, "tack så" in text) == (True, False, True)
    [file] = message.iter_attachments()
    assert (file.get_filename(), file.get_content()) == ("Räkning mars.pdf", PDF)


async def test_a_file_joins_another_programs_draft_as_that_stands(yabby, inbox, smtp):
    head = "Content-Transfer-Encoding: 8bit\r\nContent-Type: text/html; charset=utf-8"
    keeps(inbox, "Drafts", f"Subject: Hej\r\n{head}\r\n\r\n<b>Smörgås</b>\r\n", r"(\Draft)")
    yabby.write("menu.txt", "Soup")
    [id] = await ids(yabby, query="in:Drafts")
    await approved(yabby, "MailSend", draft=id, to=KIM, attachments=["menu.txt"])
    [(_, message)] = smtp.sent
    assert message.get_body().get_content().strip() == "<b>Smörgås</b>"
    assert [file.get_content() for file in message.iter_attachments()] == ["Soup"]


async def test_no_rule_covers_a_draft_for_someone_else_and_a_denial_holds(yabby, inbox, smtp):
    rules = {"allow": [f"MailSend(to:{KIM})"], "deny": ["MailSend(to:eve@example.org)"]}
    yabby.configure(permissions=rules)
    for_kim = await drafted(yabby, to=KIM, body="Hi")
    for_bob = await drafted(yabby, to="bob@example.org", body="Between us")
    assert "Denied" in await yabby.run("MailSend", draft=for_kim, bcc="eve@example.org")
    assert await yabby.run("MailSend", draft=for_bob, to=KIM) is None
    await yabby.answer(False)
    assert not smtp.sent
    assert "Sent" in await yabby.run("MailSend", draft=for_kim, body="Hello")


async def test_a_revised_draft_takes_the_old_ones_place_until_undo(yabby, inbox):
    id = await drafted(yabby, to=KIM, subject="Lunch", body="At noon")
    await drafted(yabby, draft=id, subject="Brunch")
    assert list(inbox.holds("Drafts")) == ["Brunch"]
    await yabby.say("/undo")
    assert list(inbox.holds("Drafts")) == ["Lunch"]
    await yabby.say("/redo")
    assert list(inbox.holds("Drafts")) == ["Brunch"]


async def test_a_revised_draft_still_knows_its_files(yabby, inbox):
    yabby.write("budget.csv", "100")
    id = await drafted(yabby, to=KIM, body="Here", attachments=["budget.csv"])
    id = await drafted(yabby, draft=id, body="Here it is")
    yabby.write("budget.csv", "200")
    assert "old copy" in await yabby.run("MailSend", draft=id)


async def test_revising_the_owners_own_draft_asks(yabby, inbox):
    keeps(inbox, "Drafts", f"To: {KIM}\r\nSubject: Mine\r\n\r\nHi", r"(\Draft)")
    [id] = await ids(yabby, query="in:Drafts")
    await approved(yabby, "MailDraft", draft=id, subject="Ours")
    assert list(inbox.holds("Drafts")) == ["Ours"]
