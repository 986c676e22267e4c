import asyncio
import base64
import io
import re
import time
import zipfile
from datetime import UTC
from email.message import EmailMessage
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistant.context import mime
from assistant.features.accounts import imap, summaries, watch
from assistant.features.accounts.mail import contents
from assistant.runtime.profile import Profile
from tests.features.accounts import servers
from tests.features.accounts.servers import AFAR
from tests.features.memory.test_audiences import run_job
from tests.harness import calls, until

pytestmark = pytest.mark.slow


async def ids(yabby, **criteria):
    return re.findall(r"^\[(\w+)\]", await yabby.run("MailSearch", **criteria), re.MULTILINE)


async def test_the_tools_are_in_the_prompt_only_once_there_is_an_account(yabby, model, request):
    assert "yabby connect mail" in await yabby.run("MailSearch")
    assert not [tool for tool in model.last.tools if re.match("Mail|Calendar", tool["name"])]
    inbox = request.getfixturevalue("inbox")
    await yabby.say("Hello")
    assert inbox.address.encode() in model.last.raw  # the running conversation hears of it
    await yabby.say("Hello", session="new")
    assert "MailSend" in [tool["name"] for tool in model.last.tools]
    assert "MailDraft" in model.last.system
    assert "CalendarChange" not in model.last.system


async def test_the_first_request_is_smaller_without_accounts(yabby):
    yabby.workspace.rmdir()  # so that it starts from the template
    await yabby.say("Hello")
    assert b"briefing" in yabby.model.last.raw
    assert len(yabby.model.last.raw) < 9500


async def test_the_first_request_stays_small_and_the_other_tools_can_be_found(yabby, inbox, diary):
    yabby.workspace.rmdir()  # so that it starts from the template
    await yabby.say("Hello")
    assert b"briefing" in yabby.model.last.raw
    assert len(yabby.model.last.raw) < 10_500
    for query, name in [("archive mail", "MailFile"), ("free time", "CalendarFree")]:
        assert f"{name}: " in await yabby.run("ToolSearch", query=query)


async def test_searching_and_reading_leave_mail_unread_and_are_outside_text(yabby, inbox):
    inbox.arrives("Lunch?", "At noon")
    inbox.arrives("Grüße aus Köln", "Schöne Tage (wirklich)", sender="Jörg <j@example.de>")
    listing = await yabby.run("MailSearch", unread=True)
    assert listing.index("Jörg <j@example.de> | Grüße aus Köln") < listing.index("Lunch?")
    [id] = await ids(yabby, query="schöne (wirklich)")
    assert "Schöne Tage" in await yabby.run("MailRead", id=id)
    assert inbox.holds() == {"Lunch?": set(), "Grüße aus Köln": set()}
    assert yabby.runtime.sessions.get("main").conversation.outside
    assert len(await ids(yabby, sender="ada", since="2020-01-01")) == 1
    assert "1 of 2" in await yabby.run("MailSearch", limit=1)
    for text in ['x"\r\nA1 DELETE INBOX', "*", "{5}", "\\"]:
        assert await yabby.run("MailSearch", subject=text, folder="inbox") == "No mail matches."
    assert "It has: " in await yabby.run("MailSearch", folder="Nowhere\r\nA1 LOGOUT")


async def test_a_search_may_be_written_as_in_webmail(yabby, inbox):
    inbox.arrives("Lunch?", "At high noon")
    inbox.arrives("Noon is high", "Ask ada", sender="bob@example.org")
    for query in ("from:ada is:unread", '"high noon"', 'Subject:"lunch"'):
        assert len(await ids(yabby, query=query, since="yesterday", account=inbox.address)) == 1
    assert await ids(yabby, before="2020-01-01T08:00") == []
    assert "folder `all`" in await yabby.run("MailSearch", query="plumber")


async def test_a_server_that_searches_only_for_ascii_as_outlook_does(yabby, inbox, monkeypatch):
    search = imap.IMAPClient.search  # Dovecot refuses an unknown charset in the same words
    monkeypatch.setattr(imap.IMAPClient, "search", lambda c, a, set: search(c, a, set and "U8"))
    inbox.arrives("Rechnung", "Schöne Grüße", sender="Jörg <j@example.de>")
    inbox.arrives("Rechnung", "Schöne Tage")
    inbox.arrives("Urlaub", "Schöne Grüße")
    assert len(await ids(yabby, query="GRÜSSE rechnung")) == 1
    assert len(await ids(yabby, sender="jörg")) == 1
    monkeypatch.setattr(imap, "MAX_SCANNED", 2)
    assert "Only the newest 2" in await yabby.run("MailSearch", sender="jörg")


async def test_gmail_labels_are_folders_and_archiving_only_leaves_the_inbox(yabby, monkeypatch):
    dropped = []  # Dovecot has Gmail's folders here, but not its command for labels
    monkeypatch.setattr(
        imap.IMAPClient, "remove_gmail_labels", lambda c, uids, names, silent: dropped.extend(names)
    )
    like_gmail = """imap_capability = +X-GM-EXT-1
        namespace inbox {
          mailbox Alle {
            special_use = \\All
            auto = create
          }
        }"""
    with servers.dovecot(like_gmail) as (port, _):
        box = servers.Postbox(port, "kim@example.com")
        box.arrives("Bill")
        yabby.configure(mail={"home": box.login})
        await yabby.run("MailFile", ids=await ids(yabby), action="label", folder="Büro")
        assert [*box.holds(), *box.holds("B&APw-ro")] == ["Bill", "Bill"]
        await yabby.run("MailFile", ids=await ids(yabby, folder="büro"), action="archive")
        assert (dropped, [*box.holds("B&APw-ro")]) == ([r"\Inbox"], ["Bill"])
        await yabby.run("MailFile", ids=await ids(yabby), action="archive")
        assert (box.holds(), [*box.holds("Alle")]) == ({}, ["Bill"])
        assert len(await ids(yabby, folder="Archive")) == 1


async def test_a_reply_to_ones_own_message_goes_to_its_recipient(yabby, inbox):
    inbox.arrives("Quote?", sender=f"Kim <{inbox.address}>", To="bob@example.org")
    await yabby.run("MailSend", reply_to=(await ids(yabby))[0], body="Any news?")
    assert "To: bob@example.org" in yabby.approvals[0]["preview"]


async def test_a_password_that_turns_up_in_mail_is_neither_shown_nor_stored(yabby, inbox):
    inbox.arrives("Welcome", f"Your password is {servers.PASSWORD}")
    [id] = await ids(yabby)
    assert "Your password is [secret" in await yabby.run("MailRead", id=id)
    stored = yabby.runtime.db.rows("select body from shown union all select body from events")
    assert servers.PASSWORD not in str(stored)


async def test_html_and_attachments(yabby, inbox):
    message = EmailMessage()
    html = '<style>p{}</style><table><tr><td>Total</td><td><a href="https://a.test/x">pay</a>'
    message.set_content(html, subtype="html")
    message.add_attachment(b"%PDF", "application", "pdf", filename="../../AGENTS.md")
    inbox.append(message.as_bytes())
    [id] = await ids(yabby)
    assert "  Total pay" in yabby.model.results[-1].splitlines()
    text = await yabby.run("MailRead", id=id, save_attachments=True)
    assert text.endswith("Total | [pay](https://a.test/x)")
    file = Path(re.search(r"Attachment: (\S+)", text)[1])
    assert file.read_bytes() == b"%PDF"
    assert file.resolve().is_relative_to(yabby.workspace / ".yabby")
    assert await yabby.run("Move", file_path=str(file), to="AGENTS.md", replace=True) is None
    await yabby.answer(False)
    assert "Moved" in await yabby.run("Move", file_path=str(file), to="bills/january.pdf")


async def test_an_attachment_is_read_by_its_content(yabby, inbox):
    bundle = io.BytesIO()
    with zipfile.ZipFile(bundle, "w") as archive:
        archive.writestr("lease.txt", "")
    message = EmailMessage()
    for name, data in [("a.csv", "Müller;12 €".encode("utf-16")), ("b.dat", bundle.getvalue())]:
        message.add_attachment(data, "application", "octet-stream", filename=name)
    inbox.append(message.as_bytes())
    [id] = await ids(yabby)
    assert f"the id {id}/NAME" in await yabby.run("MailRead", id=id)
    assert await yabby.run("MailRead", id=f"{id}/a.csv") == "Müller;12 €"
    assert "lease.txt" in await yabby.run("MailRead", id=f"{id}/b.dat")
    assert "It has: a.csv, b.dat." in await yabby.run("MailRead", id=f"{id}/c")


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("ISO-8859-1", "cp1252", "20 € – “ok”"),
        ("us-ascii", "utf-8", "Grüße"),
        ("gb2312", "gbk", "朱镕基"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("Shift_JIS", "cp932", "①髙"),
        ("iso-2022-jp", "iso2022_jp", "日本語"),
        ("windows-874", "cp874", "ไทย"),
        ("iso-8859-8-i", "iso8859_8", "שלום"),
    ],
)
def test_a_charset_means_what_mail_programs_mean_by_it(label, codec, text):
    word = f"=?{label}?B?{base64.b64encode(text.encode(codec)).decode()}?="
    head = f"Subject: {word}\r\nContent-Type: text/plain; charset={label}\r\n\r\n"
    message = mime.parse(head.encode() + text.encode(codec))
    assert (mime.header(message, "Subject"), mime.body_text(message)) == (text, text)


def multipart(kind, *parts):
    """Each part is its type, a blank line and its content."""
    inner = "".join(f"--b\nContent-Type: {part}\n" for part in parts)
    return f"Content-Type: multipart/{kind}; boundary=b\n\n{inner}--b--\n"


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        (
            multipart("alternative", "text/plain\n\nSee HTML.", "text/html\n\nIt now leaves at 2."),
            "It now leaves at 2.",
        ),
        (multipart("alternative", "text/plain\n\nIn plain", "text/html\n\nIn <b>bold"), "In plain"),
        (
            'Content-Type: text/html\n\n<a href="https://a.test"><img alt="Track" src="x"></a>',
            "[Track](https://a.test)",
        ),
        ("Content-Type: text/html; name=a.html\nContent-Disposition: inline\n\n<p>Named", "Named"),
        (
            multipart("report", "message/delivery-status\n\nAction: failed\n\nStatus: 5.1.1"),
            "Status: 5.1.1",
        ),
        (
            multipart(
                "alternative",
                "text/plain\n\nJoin us",
                "text/calendar\n\n" + servers.ics("SUMMARY:Talk|DTSTART:20300304T100000Z"),
            ),
            "Event:\nTitle: Talk\nWhen: Mon 2030-03-04 11:00-11:00 (Europe/Berlin)\n\nJoin us",
        ),
        (multipart("mixed", "text/calendar\n\nNonsense"), "[Its calendar part cannot be read.]"),
    ],
    ids=["stub", "both", "button", "named", "bounce", "invitation", "bad invitation"],
)
async def test_a_message_shows_what_a_mail_program_would(yabby, inbox, raw, shown):
    yabby.configure(timezone="Europe/Berlin")
    inbox.append(raw.encode())
    assert (await yabby.run("MailRead", id=(await ids(yabby))[0])).endswith(shown)


async def test_a_thread_is_found_across_folders_in_the_order_of_arrival(yabby, inbox):
    for subject, days in [("Re: Roof", 2), ("Roof", 9), ("Roof offer", 5)]:
        inbox.append(f"Subject: {subject}\r\n\r\nHi".encode(), time.time() - days * 86400)
    assert "| Re: Roof |" in await yabby.run("MailSearch", limit=1)
    [old] = await ids(yabby, query="older_than:7d")
    await yabby.run("MailFile", ids=[old], action="move", folder="Häuser/屋根")
    await yabby.run("MailDelete", ids=await ids(yabby, query="offer"))
    await yabby.answer()
    await yabby.run("MailSend", to="bob@example.org", subject="Re: Roof", body="Yes")
    await yabby.answer()
    found = await yabby.run("MailSearch", query="subject:roof in:anywhere after:2020/01/01")
    assert re.findall(r"\] (.*) \| .* \| .*home/(.*)", found) == [
        ("To bob@example.org", "Sent"),
        ("", "INBOX"),
        ("", "Häuser.屋根"),
    ]


@pytest.mark.parametrize("query", ["a OR b", "has:attachment", "-from:bob", "-bill", "is:big"])
async def test_a_search_that_cannot_be_done_does_not_pass_for_an_empty_one(yabby, query):
    assert "Cannot search by" in await yabby.run("MailSearch", query=query)


NAMES = ["From", "To", "Subject", "Content-Type", "Content-Disposition", "Message-ID", "References"]
PIECES = ["a@b", "<", ">", '"', ":", ";", ",", "(", "=?x?q?a?=", "ü", "text/html", "@", " ", "."]
PIECES += ["multipart/mixed; boundary=b", "message/rfc822", "; charset=nope", "; filename*", "["]


@given(st.dictionaries(st.sampled_from(NAMES), st.lists(st.sampled_from(PIECES)).map("".join)))
def test_no_header_makes_a_message_unreadable(headers):
    raw = "".join(f"{name}: {value}\r\n" for name, value in headers.items()) + "\r\nBody"
    message = mime.parse(raw.encode())
    letter = summaries.summarise(message, summaries.Location("a", "INBOX", 1, 1), 0, [])
    assert "\n" not in "".join(letter.headers.values())
    assert "cannot be decoded" not in contents(message, UTC)


async def test_a_hostile_message_hides_no_other_and_adds_no_header_to_a_reply(yabby, inbox):
    nested = "".join(f"Content-Type: multipart/mixed; boundary={n}\n\n--{n}\n" for n in range(3000))
    inbox.append(f"Subject: Deep\n{nested}".encode())
    twice = base64.b64encode(b"=?utf-8?q?Hi=0D=0ABcc:_eve@example.net?=").decode()
    inbox.append(f"From: a@example.org\nSubject: =?utf-8?b?{twice}?=\n\nHi".encode())
    encoded, deep = await ids(yabby)
    assert "Subject: Deep" in await yabby.run("MailRead", id=deep)
    await yabby.run("MailSend", reply_to=encoded, body="No")
    assert "\nBcc" not in yabby.approvals[0]["preview"]


def test_versions_within_versions_are_read():
    level = "Content-Type: multipart/alternative; boundary=b{0}x\n\n--b{0}x\n"
    raw = "".join(map(level.format, range(60))) + "\nHello"
    assert mime.body_text(mime.parse(raw.encode())) == "Hello"


async def test_a_server_without_move_loses_no_other_mail(yabby):
    with servers.dovecot("imap_capability = IMAP4rev1 UIDPLUS") as (port, _):
        box = servers.Postbox(port, "kim@example.com")
        box.arrives("Marked by another program")
        box.arrives("Lunch?")
        with box.client() as client:
            client.select()
            client.store("1", "+FLAGS", r"\Deleted")
        yabby.configure(mail={"home": box.login})
        await yabby.run("MailFile", ids=await ids(yabby), action="archive")
        assert [*box.holds(), *box.holds("Archive")] == ["Marked by another program", "Lunch?"]


async def test_a_reply_is_shown_whole_and_sent_once_after_a_restart(yabby, model, inbox, smtp):
    inbox.arrives("Re: Lunch?", Message_ID="<2@x>", References="<1@x>", Reply_To="a@home.example")
    [id] = await ids(yabby)
    file = yabby.write("menü.txt", "Soup")
    reply = {"body": "Gern, um zwölf.\n.\nKim", "bcc": "me@b.example", "attachments": [file.name]}
    assert await yabby.run("MailSend", reply_to=id, **reply) is None
    await yabby.restart(daemon=False)
    [card] = yabby.approvals
    assert card["preview"] == (
        f"From: Kim Øwner <{inbox.address}>\nTo: a@home.example\nBcc: me@b.example\n"
        f"Subject: Re: Lunch?\nAttachment: {file} (4 bytes)\n\n{reply['body']}"
    )
    assert not smtp.sent
    await yabby.answer()
    [(recipients, message)] = smtp.sent
    assert recipients == ["a@home.example", "me@b.example"]
    assert (message["Bcc"], message["References"]) == (None, "<1@x> <2@x>")
    assert message.get_body().get_content().splitlines() == reply["body"].splitlines()
    assert [part.get_filename() for part in message.iter_attachments()] == ["menü.txt"]
    assert inbox.holds("Sent") == {"Re: Lunch?": {r"\Seen"}}
    assert inbox.holds() == {"Re: Lunch?": {r"\Answered"}}


async def test_attachments_pass_the_read_check_and_a_changed_one_asks_again(yabby, inbox, smtp):
    letter = {"to": "ada@example.org", "body": "Here"}
    for tool in ("MailSend", "MailDraft"):
        assert "Denied" in await yabby.run(tool, **letter, attachments=[str(yabby.home.config)])
    yabby.write("a.txt", "harmless")
    await yabby.run("MailSend", **letter, attachments=["a.txt"])
    yabby.write("a.txt", "something private")
    await yabby.answer()
    assert "changed since" in yabby.approvals[0]["reason"]
    assert not smtp.sent


@pytest.mark.parametrize("to", ["Ada", "a@b.example\nBcc: c@d.example", "a@b.example c@d.example"])
async def test_a_bad_address_is_refused_before_anyone_is_asked(yabby, inbox, to):
    assert "is no mail address" in await yabby.run("MailSend", to=to, body="Hi")


async def test_refused_recipients_and_a_lost_answer_are_reported(yabby, model, inbox, smtp):
    async def send(to):
        await yabby.run("MailSend", to=to, body="Hi")
        await yabby.answer()
        return model.results[-1]

    assert "Not sent. Refused: nobody@a.example (550" in await send("nobody@a.example")
    assert "did not get it: nobody@a.example" in await send("nobody@a.example, b@a.example")
    smtp.hangs_up = True
    assert "may have gone out" in await send("b@a.example")
    assert len(smtp.sent) == 2


async def test_drafting_and_filing_do_not_ask_and_deleting_does(yabby, inbox, smtp):
    for subject in "ABC":
        inbox.arrives(subject, "A long story.\n" * 3000 + f"About {subject}")
    c, b, a = await ids(yabby)
    both = ["a@b.example", "c@d.example"]
    assert ", ".join(both) in await yabby.run("MailDraft", reply_to=a, to=both, body="Later")
    await yabby.run("MailFile", ids=[a, b], action="read")
    await yabby.run("MailFile", ids=[a], action="label", folder="To do")
    await yabby.run("MailFile", ids=[a], action="archive")
    await yabby.run("MailFile", ids=[b], action="move", folder="Bills/2027")
    assert inbox.holds("Drafts") == {"Re: A": {r"\Seen", r"\Draft"}}
    assert inbox.holds("Archive") == {"A": {r"\Seen", "To_do"}}
    assert "B" in inbox.holds("Bills.2027")
    assert "Search for it again" in await yabby.run("MailRead", id=a)
    for folder in ("trash", "papierkorb", "Spam"):
        assert "MailDelete" in await yabby.run("MailFile", ids=[c], action="move", folder=folder)
    assert "only ASCII" in await yabby.run("MailFile", ids=[c], action="label", folder=r"\Deleted")
    assert await yabby.run("MailDelete", ids=[c]) is None
    assert "About C" in yabby.approvals[0]["preview"]
    assert inbox.holds() == {"C": set()}
    await yabby.answer()
    assert (inbox.holds(), list(inbox.holds("Papierkorb")), smtp.sent) == ({}, ["C"], [])


async def test_a_job_does_not_answer_a_machine(yabby, model, inbox, smtp):
    inbox.arrives("Away", Auto_Submitted="auto-replied")
    inbox.arrives("Question")
    person, machine = await ids(yabby)
    yabby.runtime.sessions.open("job", Profile(job="reply", grants=["MailSend"]))
    model.will(*(calls("MailSend", reply_to=id, body="Thanks") for id in (machine, person)))
    await yabby.say("Answer them", session="job")
    [(_, message)] = smtp.sent
    assert (message["Subject"], message["Auto-Submitted"]) == ("Re: Question", "auto-replied")


async def test_a_broken_account_hides_no_other_and_shows_in_the_status(yabby, inbox):
    inbox.arrives("Lunch?")
    yabby.configure(mail={"home": inbox.settings, "work": inbox.settings | {"password": "wrong"}})
    listing = await yabby.run("MailSearch")
    assert "Lunch?" in listing
    assert "The mail account work: 127.0.0.1 refused the login" in listing
    health = (await yabby.call("daemon.status"))["health"]
    assert [row["ok"] for row in health if row["kind"] == "mail"] == [True, False]
    assert "Say which" in await yabby.run("MailSend", to="a@b.example", body="Hi")


@pytest.mark.parametrize("direct", [False, True])
async def test_a_far_server_must_prove_itself(yabby, inbox, imap_ports, monkeypatch, direct):
    async def check(**changes):
        yabby.configure(mail={"home": inbox.settings | changes})
        return (await yabby.call("accounts.check"))[0]["detail"]

    imap = f"imap{'s' * direct}://{AFAR}:{imap_ports[direct]}"
    with servers.Smtp(AFAR, "ssl_context" if direct else "tls_context") as far:
        assert "certificate verify failed" in await check(imap=imap)
        assert "certificate verify failed" in await check(smtp=far.url)
        with servers.AUTHORITY.cert_pem.tempfile() as trusted:
            monkeypatch.setenv("SSL_CERT_FILE", trusted)
            assert "answers too" in await check(imap=imap, smtp=far.url)
    with servers.Smtp(AFAR) as bare:
        assert "offers no encryption" in await check(smtp=bare.url)


class Watcher:
    def __init__(self, yabby):
        self.yabby, self.subjects, self.fails = yabby, [], 0

    def take(self, key, text):
        if self.fails:
            self.fails -= 1
            raise OSError("The disk is full.")
        self.subjects.append(re.search("Subject: (.*)", text)[1])

    async def start(self):
        runtime = await self.yabby.restart(daemon=False)
        runtime.spawn(watch.watch_mail(runtime, "home", "test", self.take))
        await until(lambda: runtime.db.get("mail:test"))

    async def expect(self, *subjects):
        await until(lambda: len(self.subjects) >= len(subjects))
        assert self.subjects == list(subjects)


async def test_each_new_message_is_handed_over_once(yabby, inbox, monkeypatch):
    monkeypatch.setattr(watch, "RETRY_SECONDS", (0.01,) * 4)
    monkeypatch.setattr(watch, "BATCH", 2)
    inbox.arrives("Old")
    await (watcher := Watcher(yabby)).start()
    inbox.arrives("1")
    await watcher.expect("1")
    await yabby.close()
    inbox.arrives("From a job", sender=inbox.address, Auto_Submitted="auto-generated")
    for subject in "234":
        inbox.arrives(subject)
    watcher.fails = 1
    await watcher.start()
    await watcher.expect(*"1234")
    assert not any(inbox.holds().values())


async def test_watching_survives_new_numbers_and_a_server_without_idle(yabby, monkeypatch):
    monkeypatch.setattr(watch, "POLL_SECONDS", 0.05)
    watcher, then = Watcher(yabby), time.time()

    def serve(port, **arrivals):
        box = servers.Postbox(port, "kim@example.com")
        for subject, when in arrivals.items():
            box.append(f"Subject: {subject}\r\n\r\nHi".encode(), when)
        yabby.configure(mail={"home": box.login})
        return box

    with servers.dovecot() as (port, _):
        serve(port, A=then - 300, B=then - 200, C=then - 100)
        await watcher.start()
        await yabby.close()
    await asyncio.sleep(1)  # Dovecot's UIDVALIDITY is the time in seconds
    with servers.dovecot("imap_capability = IMAP4rev1") as (port, _):
        box = serve(port, C=then - 100, D=then + 100)
        await watcher.start()
        await watcher.expect("D")
        box.arrives("E")
        await watcher.expect("D", "E")
        await yabby.close()


async def test_the_owner_hears_once_that_watching_fails_and_that_it_works_again(
    yabby, inbox, monkeypatch
):
    monkeypatch.setattr(watch, "RETRY_SECONDS", (0.01, 0.01))
    yabby.configure(mail={"home": inbox.settings | {"password": "wrong"}})
    runtime = await yabby.start()
    runtime.spawn(watch.watch_mail(runtime, "home", "test", print))
    await until(lambda: runtime.db.value("select 1 from inbox"))
    yabby.configure(mail={"home": inbox.settings})
    await until(lambda: runtime.db.get("mail:test"))
    failed, recovered = (row["text"] for row in runtime.db.rows("select text from inbox"))
    assert "refused the login" in failed
    assert "again" in recovered


@pytest.mark.parametrize(("keys", "is_open"), [("", False), ("allow: [MailSearch]", True)])
async def test_a_job_for_a_group_reads_mail_only_if_its_file_says(yabby, inbox, keys, is_open):
    inbox.arrives("Biopsy")
    yabby.model.will(calls("MailSearch"))
    await run_job(yabby, keys)
    assert ("Biopsy" in yabby.model.results[0]) == is_open


async def test_a_late_answer_names_the_mail_that_it_was_about(yabby, inbox):
    yabby.configure(permissions={"ask": ["MailDelete"]})
    inbox.arrives("An offer", "Buy now")
    [id] = await ids(yabby, query="offer")
    assert await yabby.run("MailDelete", ids=[id]) is None
    await yabby.say("Something else first")
    await yabby.answer()
    assert f"answered MailDelete(ids=['{id}'])".encode() in yabby.model.last.raw
