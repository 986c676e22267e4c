"""What `yabby connect` knows about the big providers. Standard library only."""

from typing import NamedTuple

from assistant.features.accounts.api import AccountKind, OAuthProvider


class KnownProvider(NamedTuple):
    domains: tuple[str, ...]
    imap: str
    smtp: str
    caldav: str  # empty if it has none
    advice: str  # what to do there first
    oauth: dict[AccountKind, OAuthProvider] = {}  # where a password will not do


PROVIDERS = {
    "gmail": KnownProvider(
        ("gmail.com", "googlemail.com"),
        "imaps://imap.gmail.com",
        "smtps://smtp.gmail.com",
        "https://apidata.googleusercontent.com/caldav/v2/{address}/user",
        "Make an app password at https://myaccount.google.com/apppasswords "
        "(it needs 2-Step Verification).",
        {"calendar": "google"},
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
    ),
    "microsoft365": KnownProvider(
        (),
        "imaps://outlook.office365.com",
        "smtp://smtp.office365.com",
        "",
        "Your administrator must allow IMAP and Authenticated SMTP for this mailbox.",
        {"mail": "microsoft"},
    ),
}

REGISTERING = {
    "google": """Google needs an OAuth client of your own. At https://console.cloud.google.com:
  1. Make a project, and enable the CalDAV API in it.
  2. Set up the consent screen, and publish it; while it is in testing, a sign-in lasts 7 days.
  3. Make an OAuth client of the type "Desktop app".
To only read the calendar, skip all that: give its secret iCal address with --feed.""",
    "microsoft": """Microsoft needs an app registration of your own. At https://entra.microsoft.com:
  1. Register an app for any organisation and for personal accounts.
  2. Under Authentication, allow public client flows.""",
}


def provider_of(address: str) -> str | None:
    domain = address.rpartition("@")[2].lower()
    return next((name for name, known in PROVIDERS.items() if domain in known.domains), None)
