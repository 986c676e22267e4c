"""Real mail and calendar servers on loopback, and a stand-in for the OAuth providers."""

import base64
import email
import grp
import hashlib
import imaplib
import json
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from email import policy
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import httpx2
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.harness import free_port, require, wait_for

PASSWORD = "correct-horse-battery"
DOVECOT = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
RADICALE = Path(__file__).parents[3] / ".cache/radicale/bin/radicale"
AFAR = "127.0.0.2"  # loopback too, but not a name that Yabby trusts without TLS
AUTHORITY = trustme.CA()
CERTIFICATE = AUTHORITY.issue_cert("127.0.0.1", AFAR)


@contextmanager
def running(command, port):
    env = {"PATH": "/usr/bin:/bin"}
    process = subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL)

    def listening():
        assert process.poll() is None, f"{command[0]} exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listening, 60)
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def dovecot(extra=""):
    """Gives its two ports: with STARTTLS, and with TLS from the start. Any user name will do."""
    require(DOVECOT, "Dovecot: run .ci/parts/accounts.sh")
    user = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
    group, plain, tls = grp.getgrgid(user.pw_gid).gr_name, free_port(), free_port()
    unprivileged = f"""default_internal_user = {user.pw_name}
        default_login_user = {user.pw_name}
        default_internal_group = {group}"""
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to `nobody`
        root = Path(name)
        root.chmod(0o755)
        (root / "mail").mkdir()
        os.chown(root / "mail", user.pw_uid, user.pw_gid)
        CERTIFICATE.private_key_and_cert_chain_pem.write_to_path(root / "tls.pem")
        (root / "conf").write_text(f"""base_dir = {root}/run
            state_dir = {root}/state
            log_path = {root}/log
            protocols = imap
            listen = 127.0.0.1, {AFAR}
            ssl_cert = <{root}/tls.pem
            ssl_key = <{root}/tls.pem
            auth_mechanisms = plain xoauth2
            auth_failure_delay = 0
            first_valid_uid = 1
            mail_fsync = never
            mail_location = maildir:{root}/mail/%u
            {unprivileged if os.getuid() else ""}
            {extra}
            passdb {{
              driver = static
              args = password={PASSWORD} nodelay=y
            }}
            userdb {{
              driver = static
              args = uid={user.pw_uid} gid={user.pw_gid} home={root}/mail/%u
            }}
            namespace inbox {{
              inbox = yes
              mailbox Papierkorb {{
                special_use = \\Trash
                auto = create
              }}
            }}
            service anvil {{
              chroot =
              unix_listener anvil-auth-penalty {{
                mode = 0
              }}
            }}
            service imap-login {{
              chroot =
              inet_listener imap {{
                port = {plain}
              }}
              inet_listener imaps {{
                port = {tls}
              }}
            }}
            """)
        with running([DOVECOT, "-F", "-c", root / "conf"], plain):
            yield plain, tls


class Postbox:
    """One user's mail, as another mail program sees it."""

    def __init__(self, port, address):
        self.port, self.address = port, address
        self.login = {"address": address, "password": PASSWORD, "imap": f"127.0.0.1:{port}"}

    @contextmanager
    def client(self):
        with imaplib.IMAP4("127.0.0.1", self.port) as client:
            client.login(self.address, PASSWORD)
            yield client

    def arrives(self, subject="", body="Hello", sender="Ada <ada@example.org>", **headers):
        message = EmailMessage()
        headers = {"From": sender, "To": self.address, "Subject": subject} | headers
        for name, value in headers.items():
            message[name.replace("_", "-")] = value
        message.set_content(body)
        self.append(message.as_bytes())

    def append(self, raw, time=None):
        with self.client() as client:
            assert client.append("INBOX", None, time, raw)[0] == "OK"

    def holds(self, folder="INBOX"):
        """The flags of each message, by subject."""
        with self.client() as client:
            if client.select(folder, readonly=True)[1] == [b"0"]:
                return {}
            parts = client.fetch("1:*", "(FLAGS BODY.PEEK[HEADER])")[1][::2]
        return {
            email.message_from_bytes(raw, policy=policy.default)["Subject"]: {
                flag.decode() for flag in imaplib.ParseFlags(about) if flag != rb"\Recent"
            }
            for about, raw in parts
        }


class Smtp:
    """aiosmtpd, which wants a login and refuses anyone called nobody."""

    def __init__(self, host="127.0.0.1", tls=None):
        self.sent, self.hangs_up = [], False
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        CERTIFICATE.configure_cert(context)
        self.controller = Controller(
            self,
            host,
            port := free_port(),
            ready_timeout=60,
            server_hostname="mail.test",
            authenticator=lambda *given: self._check(given[-1].password),
            auth_require_tls=False,
            **({tls: context} if tls else {}),
        )
        self.url = f"smtp{'s' * (tls == 'ssl_context')}://{host}:{port}"

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *error):
        self.controller.stop()

    def _check(self, secret):
        return AuthResult(success=secret == PASSWORD.encode(), handled=False)

    async def auth_XOAUTH2(self, server, arguments):
        return self._check(base64.b64decode(arguments[1]).split(b"Bearer ")[1].rstrip(b"\1"))

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@") or not session.authenticated:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=policy.default)
        self.sent.append((envelope.rcpt_tos, message))
        if self.hangs_up:
            server.transport.abort()
        return "250 OK"


@contextmanager
def radicale(folder):
    require(RADICALE.exists(), "Radicale: run .ci/parts/accounts.sh")
    (folder / "users").write_text("".join(f"user{n}:{PASSWORD}\n" for n in range(500)))
    command = [RADICALE, "--config", "", "--hosts", f"127.0.0.1:{(port := free_port())}"]
    command += ["--storage-filesystem-folder", folder / "data", "--auth-type", "htpasswd"]
    command += ["--auth-htpasswd-filename", folder / "users", "--auth-delay", "0"]
    with running([*command, "--auth-htpasswd-encryption", "plain"], port):
        yield f"http://127.0.0.1:{port}"


def ics(*events):
    """A calendar of events, each given as its lines split by `|`."""
    lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//test//EN"]
    for event in events:
        lines += ["BEGIN:VEVENT", "DTSTAMP:20270101T000000Z", *event.split("|"), "END:VEVENT"]
    return "\r\n".join([*lines, "END:VCALENDAR", ""])


class Diary:
    """One user's calendars, as another calendar program sees them."""

    def __init__(self, url, user):
        self.url, self.user = url, user
        self.make("Home")

    def request(self, method, path, content=None):
        with httpx2.Client(auth=(self.user, PASSWORD), verify=False, timeout=60) as client:
            reply = client.request(method, f"{self.url}/{self.user}/{path}", content=content)
        return reply.raise_for_status().text

    def make(self, name):
        self.request(
            "MKCALENDAR",
            f"{name.lower()}/",
            f"""<c:mkcalendar xmlns="DAV:"
            xmlns:c="urn:ietf:params:xml:ns:caldav"><set><prop><displayname>{name}</displayname>
            </prop></set></c:mkcalendar>""",
        )

    def has(self, uid, *events, calendar="home"):
        self.request("PUT", f"{calendar}/{uid}.ics", ics(*(f"UID:{uid}|{one}" for one in events)))

    def text(self, calendar="home"):
        return self.request("GET", f"{calendar}/")


@contextmanager
def website(answer):
    """Gives its URL. `answer(request, body)` gives a status, a body and maybe headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, *headers = answer(self, sent)
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **dict(*headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_PROPFIND = do_REPORT = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Issuer:
    """An OAuth provider whose access token is the servers' password. Refresh tokens rotate."""

    def __init__(self):
        self.issued, self.polls, self.challenge, self.revoked = 0, 0, None, False

    def __call__(self, request, body):
        form = dict(parse_qsl(body.decode()))
        if request.path == "/devicecode":
            codes = {"device_code": "device", "user_code": "WDJB-MJHT", "interval": 0}
            return 200, codes | {"verification_uri": "https://sign-in.test"}
        if "device_code" in form:
            self.polls += 1
            if self.polls < 3:
                return 400, {"error": "authorization_pending"}
        elif "code" in form:
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            if base64.urlsafe_b64encode(digest).decode().rstrip("=") != self.challenge:
                return 400, {"error": "invalid_grant"}
        elif self.revoked or form["refresh_token"] != f"refresh-token-{self.issued}":
            return 400, {"error": "invalid_grant", "error_description": "Token revoked"}
        self.issued += 1
        return 200, {"access_token": PASSWORD, "refresh_token": f"refresh-token-{self.issued}"}
