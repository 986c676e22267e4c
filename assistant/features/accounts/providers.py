"""What `yabby connect` knows about the big providers. Standard library only."""

import re
from typing import NamedTuple

from assistant.features.accounts.api import AccountKind, OAuthProvider


class KnownProvider(NamedTuple):
    domains: tuple[str, ...]
    imap: str
    smtp: str
    caldav: str  # empty if it has none
    advice: str  # what to do there first
    oauth: dict[AccountKind, OAuthProvider] = {}  # where a password will not do
    registering: str = ""  # how to get the OAuth client for that
    limits: dict[AccountKind, str] = {}  # what the owner should know before they start
    by_code: bool = False  # its sign-in is a code to type, not an address to paste back


_GOOGLE_LIMITS = """\
To only read a Google calendar, stop here: copy its secret iCal address from its settings, and run
`yabby connect calendar --feed ADDRESS`.
To change events too, you need a Google Cloud project of your own. Google then signs you out every
7 days, unless you also have a web site with a privacy policy, or a Workspace account."""
_GOOGLE_STEPS = """At https://console.cloud.google.com:
  1. Make a project, and enable the CalDAV API in it.
  2. Under Google Auth Platform > Audience, add your own address as a test user.
     With a Workspace account, choose Internal instead, and leave out step 3.
  3. To stay signed in: under Branding, give a home page, a privacy policy and their domain.
     Then publish the app, under Audience.
  4. Under Clients, make one of the type "Desktop app"."""
_OUTLOOK_LIMITS = """\
Outlook.com takes no password, only an app that you register yourself. A personal account can do
that only after signing up for Azure, which asks for a payment card. Many newer mailboxes cannot
send from other apps at all; Yabby then reads, files and drafts.
If that is too much, forward this mailbox to another provider, and connect that one."""
_OUTLOOK_STEPS = """Sign up at https://azure.microsoft.com/free. Then, at https://entra.microsoft.com:
  1. Register an app for any organisation and for personal accounts.
  2. Under Authentication, allow public client flows."""
_MICROSOFT365_LIMITS = """\
Microsoft 365 takes no password, only an app that you register, and your administrator may have to
approve it. Sending is off in most organisations; Yabby then reads, files and drafts."""
_MICROSOFT365_STEPS = """At https://entra.microsoft.com:
  1. Register an app for any organisation.
  2. Under Authentication, add the redirect URI http://localhost, for mobile and desktop apps."""
_MICROSOFT_NAMES = re.compile(r"(outlook|hotmail|live|msn|windowslive)(\.com?)?\.([a-z]{2}|com)")
_PROTON = (
    "Proton has no {kind} server for other apps. For mail, a paid plan has Proton Mail Bridge: "
    "give its addresses with --imap and --smtp. For a calendar, give its shared link with --feed."
)
_CLOSED = "{domain} lets no other app reach its {kind} server, so Yabby cannot connect to it."
_WITHOUT_SERVERS = {
    **dict.fromkeys(["proton.me", "protonmail.com", "protonmail.ch", "pm.me"], _PROTON),
    **dict.fromkeys(["tuta.com", "tuta.io", "tutanota.com", "tutanota.de", "hey.com"], _CLOSED),
}


PROVIDERS = {
    "gmail": KnownProvider(
        ("gmail.com", "googlemail.com"),
        "imaps://imap.gmail.com",
        "smtps://smtp.gmail.com",
        "https://apidata.googleusercontent.com/caldav/v2/{address}/user",
        "Make an app password at https://myaccount.google.com/apppasswords "
        "(it needs 2-Step Verification).",
        {"calendar": "google"},
        _GOOGLE_STEPS,
        {"calendar": _GOOGLE_LIMITS},
    ),
    "icloud": KnownProvider(
        ("icloud.com", "me.com", "mac.com"),
        "imaps://imap.mail.me.com",
        "smtp://smtp.mail.me.com",
        "https://caldav.icloud.com/",
        "Make an app-specific password at https://account.apple.com, under Sign-In and Security.",
    ),
    "fastmail": KnownProvider(
        ("fastmail.com", "fastmail.fm"),
        "imaps://imap.fastmail.com",
        "smtps://smtp.fastmail.com",
        "https://caldav.fastmail.com/dav/",
        "Make an app password in Fastmail's settings, under Privacy & Security.",
    ),
    "outlook": KnownProvider(
        ("outlook.com", "hotmail.com", "live.com", "msn.com", "hotmail.co.uk", "outlook.de"),
        "imaps://outlook.office365.com",
        "smtp://smtp-mail.outlook.com",
        "",
        "IMAP is off at first: switch it on in Outlook.com, under Settings > Mail > "
        "Forwarding and IMAP.",
        {"mail": "microsoft"},
        _OUTLOOK_STEPS,
        {"mail": _OUTLOOK_LIMITS},
        by_code=True,
    ),
    "microsoft365": KnownProvider(
        (),
        "imaps://outlook.office365.com",
        "smtp://smtp.office365.com",
        "",
        "Your administrator must allow IMAP for this mailbox and, to send, Authenticated SMTP.",
        {"mail": "microsoft"},
        _MICROSOFT365_STEPS,
        {"mail": _MICROSOFT365_LIMITS},
    ),
}


def provider_of(address: str, imap: str | None = None) -> str | None:
    """By the address or, where the owner has named one, by the IMAP server."""
    domain = _domain(address)
    if listed := [name for name, known in PROVIDERS.items() if domain in known.domains]:
        return listed[0]
    if imap and "outlook.office365.com" not in imap.lower():
        return None
    if _MICROSOFT_NAMES.fullmatch(domain):  # it has these in dozens of countries
        return "outlook"
    return "microsoft365" if imap else None


def why_impossible(kind: AccountKind, address: str) -> str:
    """For a provider that offers neither IMAP nor CalDAV."""
    domain = _domain(address)
    return _WITHOUT_SERVERS.get(domain, "").format(kind=kind, domain=domain)


def _domain(address: str) -> str:
    return address.rpartition("@")[2].strip().lower()
