import base64
import imaplib
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from aiosmtpd.smtp import AuthResult

from assistant.core.errors import YabbyError
from assistant.features.accounts.providers import provider_of
from tests.features.accounts.servers import AFAR, PASSWORD, Issuer, ics, website
from tests.standin import Call, Reply

pytestmark = pytest.mark.slow


def test_a_mail_account_is_saved_only_if_it_works(yabby, postbox, smtp):
    words = ["connect", "mail", postbox.address, "--smtp", smtp.url]
    words += ["--imap", f"imap://127.0.0.1:{postbox.port}"]
    before = yabby.home.config.read_text()
    assert "refused the login" in yabby.cli(*words, input="wrong\n", code=1).stderr
    assert (yabby.home.config.read_text(), yabby.home.env.exists()) == (before, False)
    yabby.cli(*words, "--full-name", "Kim Berg", input=PASSWORD)
    assert "Connected example." in yabby.cli(*words, input=f"{PASSWORD}\r\n").stdout
    assert "name: Kim Berg" in yabby.home.config.read_text()
    assert "password: ${MAIL_EXAMPLE_PASSWORD}" in yabby.home.config.read_text()
    assert [row["ok"] for row in yabby.json("connect", "check")] == [True]
    yabby.cli("connect", "remove", "mail", "example")
    assert PASSWORD not in yabby.home.env.read_text()


def test_a_calendar_and_a_feed(yabby, diary):
    yabby.configure(calendars={})
    done = yabby.cli("connect", "calendar", diary.user, "--url", diary.url, input=PASSWORD)
    assert "Calendars: Home. New events go to Home." in done.stdout
    with website(lambda *_: (200, ics("UID:a|DTSTART:20300304T100000Z").encode())) as url:
        yabby.cli("connect", "calendar", "--feed", f"{url}/private-key.ics", "--name", "school")
        assert [row["ok"] for row in yabby.json("connect", "check")] == [True, True]
    assert "private-key" not in yabby.home.config.read_text()
    assert "--feed" in yabby.cli("connect", "calendar", "kim@outlook.com", code=2).stderr


async def test_new_events_go_to_a_calendar_that_takes_them_and_a_refusal_is_explained(yabby):
    def calendar(name, right):
        rights = f"<privilege><{right}/></privilege>"
        kind = '<resourcetype><calendar xmlns="urn:ietf:params:xml:ns:caldav"/></resourcetype>'
        return f"<response><href>/{name}/</href>{kind}{rights}</response>"

    async def connect(status, body):
        with website(lambda *_: (status, body.encode())) as url:
            return await yabby.call(
                "accounts.add", kind="calendar", name="a", settings={"url": url}
            )

    both = calendar("Holidays", "read") + calendar("Own", "write")
    assert "go to Own" in await connect(207, f'<multistatus xmlns="DAV:">{both}</multistatus>')
    for form in ("<internalReason>%s</internalReason>", '{"error": {"message": "%s"}}'):
        with pytest.raises(YabbyError, match=r"403 Forbidden\. CalDAV API is disabled"):
            await connect(403, form % "CalDAV API is disabled.")


async def test_a_login_never_follows_a_redirect_out_of_tls(yabby):
    with website(lambda *_: (302, b"", {"Location": f"http://{AFAR}:1/"})) as url:
        settings = {"url": url, "user": "kim", "password": PASSWORD}
        with pytest.raises(YabbyError, match="unencrypted"):
            await yabby.call("accounts.add", kind="calendar", name="a", settings=settings)


async def test_outlook_signs_in_by_code_and_its_rotating_token_is_kept(yabby, postbox, smtp):
    postbox.arrives("Lunch?")
    with website(issuer := Issuer()) as url:
        words = ["connect", "mail", postbox.address, "--provider", "outlook", "--client-id", "app"]
        words += ["--imap", f"imap://127.0.0.1:{postbox.port}", "--smtp", smtp.url]
        assert "WDJB-MJHT" in yabby.cli(*words, "--authority", url).stderr
        yabby.model.will(Reply(calls=[Call("MailSearch", {"limit": n}) for n in (1, 2)]))
        await yabby.say("Look twice, at once")
        assert ["Lunch?" in text for text in yabby.model.results] == [True, True]
        assert issuer.issued == 2
        await yabby.restart(daemon=False)
        await yabby.run("MailSend", to="ada@example.org", body="Hi")
        await yabby.answer()
        assert (len(smtp.sent), issuer.issued) == (1, 3)
        assert "refresh-token" not in yabby.runtime.secrets.mask("refresh-token-3")
        issuer.revoked, yabby.skew = True, 3600
        assert "Token revoked). `yabby connect` signs in again" in await yabby.run("MailSearch")
    files = (file for file in yabby.home.root.rglob("*") if file.is_file())
    assert [file.name for file in files if b"refresh-token" in file.read_bytes()] == [".env"]


async def test_google_signs_in_by_a_pasted_address(yabby, diary):
    def bearer_only(request, body):
        if request.headers["Authorization"] != f"Bearer {PASSWORD}":
            return 401, b""
        login = base64.b64encode(f"{diary.user}:{PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Depth": request.headers["Depth"]}
        url = diary.url + request.path
        reply = httpx2.request(request.command, url, headers=headers, content=body, verify=False)
        return reply.status_code, reply.content

    yabby.configure(calendars={})
    diary.has("a", "SUMMARY:Dentist|DTSTART:20300304T100000Z|DURATION:PT1H")
    with website(issuer := Issuer()) as authority, website(bearer_only) as google:
        words = ["connect", "calendar", "kim@gmail.com", "--provider", "gmail", "--url", google]
        process = yabby.spawn(*words, "--client-id", "app", "--authority", authority, stdin=-1)
        print("client-secret", file=process.stdin, flush=True)
        link = next(line for line in process.stderr if "https://" in line)
        query = dict(parse_qsl(urlsplit(link.strip()).query))
        issuer.challenge = query["code_challenge"]
        out, err = process.communicate(f"{query['redirect_uri']}/?state={query['state']}&code=4/a")
        assert "Connected gmail" in out, err
        assert "calendars that others share" in out
        assert "Dentist" in await yabby.run("CalendarList", start="2030-03-04")
    assert "client-secret" not in yabby.home.config.read_text()


async def test_an_address_from_another_sign_in_is_refused(yabby):
    with website(issuer := Issuer()) as url:
        client = {"provider": "google", "client_id": "app", "authority": url}
        sign_in = await yabby.call("accounts.begin", client=client)
        account = {"kind": "calendar", "name": "a", "settings": {"url": url, "oauth": client}}
        with pytest.raises(YabbyError, match="from this sign-in"):
            await yabby.call("accounts.add", **account, sign_in=sign_in, pasted="/?state=x&code=a")
    assert not issuer.issued


async def test_an_account_that_cannot_send_is_saved_and_says_so(yabby, postbox, smtp):
    async def disabled(server, arguments):
        await server.push("535 5.7.139 SmtpClientAuthentication is disabled for the Tenant.")
        return AuthResult(success=False, handled=True)

    async def connect():
        settings = postbox.login | {"smtp": smtp.url}
        return await yabby.call("accounts.add", kind="mail", name="work", settings=settings)

    postbox.arrives("Lunch?")
    smtp.auth_PLAIN = smtp.auth_LOGIN = disabled
    said = await connect()
    assert "cannot send" in said and "disabled for the Tenant" in said
    assert "Lunch?" in await yabby.run("MailSearch")
    assert "cannot send" in yabby.model.last.system
    [row] = await yabby.call("accounts.check")
    assert row["ok"] and "cannot send" in row["detail"]

    del smtp.auth_PLAIN, smtp.auth_LOGIN
    assert "answers too" in await connect()
    smtp.auth_PLAIN = smtp.auth_LOGIN = disabled
    assert "cannot send" in await connect()
    assert smtp.url in yabby.home.config.read_text()
    assert [row["ok"] for row in await yabby.call("accounts.check")] == [False]


def test_microsoft_365_signs_in_without_the_device_flow(yabby, postbox, smtp):
    with website(issuer := Issuer()) as url:
        words = ["connect", "mail", postbox.address, "--provider", "microsoft365"]
        words += ["--imap", f"imap://127.0.0.1:{postbox.port}", "--smtp", smtp.url]
        process = yabby.spawn(*words, "--client-id", "app", "--authority", url, stdin=-1)
        link = next(line for line in process.stderr if f"{url}/authorize?" in line)
        query = dict(parse_qsl(urlsplit(link.strip()).query))
        issuer.challenge = query["code_challenge"]
        assert urlsplit(query["redirect_uri"]).hostname == "localhost"
        out, err = process.communicate(f"{query['redirect_uri']}/?code=0.A&state={query['state']}")
    assert "Connected microsoft365" in out, err
    assert not issuer.polls


@pytest.mark.parametrize(
    ("kind", "address", "limit"),
    [
        ("mail", "kim@hotmail.fr", "payment card"),
        ("calendar", "kim@gmail.com", "7 days"),
        ("mail", "kim@proton.me", "Bridge"),
    ],
)
def test_a_providers_limits_come_before_any_question(yabby, kind, address, limit):
    assert limit in yabby.cli("connect", kind, address, input="", code=2).stderr


@pytest.mark.parametrize(
    ("address", "imap", "provider"),
    [
        ("kim@Live.co.uk", None, "outlook"),
        ("kim@outlook.com.br", None, "outlook"),
        ("kim@live.example.org", None, None),
        ("kim@live.io", "mail.example.org", None),
        ("kim@work.example", "imaps://outlook.office365.com:993", "microsoft365"),
    ],
)
def test_microsoft_is_known_in_every_country(address, imap, provider):
    assert provider_of(address, imap) == provider


async def test_a_feed_that_answers_only_browsers_is_read(yabby):
    def outlook(request, body):
        agent = request.headers["User-Agent"]
        if agent.startswith("Mozilla/5.0 (") and "Chrome/" in agent:
            return 200, ics("UID:a|SUMMARY:Review|DTSTART:20300304T100000Z").encode()
        return 500, b""

    with website(outlook) as url:
        await yabby.call("accounts.add", kind="calendar", name="a", settings={"feed": url})
        assert "Review" in await yabby.run("CalendarList", start="2030-03-04")


async def test_a_calendar_that_is_refused_hides_no_other(yabby, diary):
    def server(request, body):
        if request.command == "REPORT" and "boss" in request.path.lower():
            return 403, b""
        headers = {name: request.headers[name] for name in ("Authorization", "Depth")}
        url = diary.url + request.path
        reply = httpx2.request(request.command, url, headers=headers, content=body, verify=False)
        return reply.status_code, reply.content

    diary.has("a", "SUMMARY:Dentist|DTSTART:20300304T100000Z|DURATION:PT1H")
    diary.make("Boss")
    with website(server) as url:
        yabby.configure(calendars={"mine": diary.settings | {"url": url}})
        listing = await yabby.run("CalendarList", start="2030-03-04")
        assert "Dentist" in listing and "mine/Boss cannot be read" in listing
        assert "may be taken" in await yabby.run("CalendarFree", start="2030-03-04")


async def test_yabby_names_itself_between_the_login_and_the_first_folder(yabby, inbox, monkeypatch):
    sent, send = [], imaplib.IMAP4.send
    monkeypatch.setattr(imaplib.IMAP4, "send", lambda *call: sent.append(call[1]) or send(*call))
    await yabby.run("MailSearch")
    talk = b"".join(sent)
    assert talk.index(b" LOGIN ") < talk.index(b' ID ("name" "Yabby" ') < talk.index(b" EXAMINE ")
