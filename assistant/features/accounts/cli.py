"""Connect a mail or calendar account. It is checked first, and its secrets go to .env."""

import argparse
import re
import sys
from getpass import getpass
from urllib.parse import quote, urlsplit

from assistant.cli.shared.output import actions, add_json, listing, remark, say
from assistant.core.errors import UsageError
from assistant.daemon.client import ask
from assistant.features.accounts.api import (
    AccountKind,
    AccountsApi,
    AccountSettings,
    OAuthProvider,
    OAuthSettings,
    PendingSignIn,
)
from assistant.features.accounts.providers import PROVIDERS, provider_of, why_impossible


def configure(parser: argparse.ArgumentParser) -> None:
    add = actions(parser)
    mail_parser = add(mail)
    calendar_parser = add(calendar)
    for one in (mail_parser, calendar_parser):
        one.epilog = "A password is asked for, or read from standard input."
        one.add_argument("address", nargs="?", help="your mail address, or user name")
        one.add_argument("--name", help="what to call the account, such as work")
        one.add_argument("--provider", choices=PROVIDERS, help="default: by the address")
        one.add_argument("--client-id", help="of your OAuth client")
        one.add_argument("--authority", metavar="URL", help="OAuth's address, for one tenant")
    mail_parser.add_argument(
        "--imap", metavar="SERVER", help="host, host:port or imaps://host:port"
    )
    mail_parser.add_argument(
        "--smtp", metavar="SERVER", help="host, host:port or smtps://host:port"
    )
    mail_parser.add_argument("--user", help="the login, if it is not the address")
    mail_parser.add_argument("--full-name", help="shown beside the address")
    where = calendar_parser.add_mutually_exclusive_group()
    where.add_argument("--url", help="of a CalDAV server")
    where.add_argument("--feed", metavar="URL", help="of an ICS file, which is read-only")
    add_json(add(check))
    remove_parser = add(remove)
    remove_parser.add_argument("kind", choices=["mail", "calendar"])
    remove_parser.add_argument("name")


def mail(args: argparse.Namespace) -> None:
    """Add a mail account, or sign in to it again."""
    address = args.address or _prompt("Mail address")
    provider = args.provider or provider_of(address, args.imap)
    imap = args.imap
    smtp = args.smtp
    if provider:
        imap = imap or PROVIDERS[provider].imap
        smtp = smtp or PROVIDERS[provider].smtp
    elif not imap:
        _refuse_if_impossible("mail", address)
        imap = _prompt("IMAP server (--imap)")
        smtp = smtp or _prompt("SMTP server (--smtp)")
    settings = AccountSettings(address=address)
    if args.full_name:
        settings["name"] = args.full_name
    if args.user:
        settings["user"] = args.user
    settings["imap"] = imap
    if smtp:
        settings["smtp"] = smtp
    _add(args, "mail", provider, address, settings)


def calendar(args: argparse.Namespace) -> None:
    """Add a CalDAV account or an ICS feed, or sign in again."""
    if args.feed:
        _add(args, "calendar", None, "", {"feed": args.feed})
        return
    address = args.address or _prompt("Mail address or user name")
    provider = args.provider or (None if args.url else provider_of(address))
    url = args.url or (provider and PROVIDERS[provider].caldav.format(address=quote(address)))
    if provider and not url:
        raise UsageError(
            "Outlook has no CalDAV, so Yabby can read its calendar but not change it. Publish the "
            "calendar in its settings, and give the ICS link with --feed."
        )
    if not url:
        _refuse_if_impossible("calendar", address)
    url = url or _prompt("CalDAV address (--url)")
    _add(args, "calendar", provider, address, {"url": url, "user": address})


def check(args: argparse.Namespace) -> int:
    """Log in to every account, and say how each is doing."""
    rows = ask(AccountsApi.check)
    listing(rows, ["kind", "name", "ok", "detail"], args.json, "There are no accounts.")
    return int(not all(row["ok"] for row in rows))


def remove(args: argparse.Namespace) -> None:
    """Forget an account and its secrets. Nothing changes on its server."""
    ask(AccountsApi.remove, kind=args.kind, name=args.name)
    say(f"Removed {args.name}.")


def _refuse_if_impossible(kind: AccountKind, address: str) -> None:
    if reason := why_impossible(kind, address):
        raise UsageError(reason)


def _add(
    args: argparse.Namespace,
    kind: AccountKind,
    provider: str | None,
    address: str,
    settings: AccountSettings,
) -> None:
    host = address.partition("@")[2] or urlsplit(settings.get("feed", "")).hostname or kind
    site = host.split(".")[-2:][0]  # "example" for mail.example.com
    name = (args.name or _name(kind, address, provider or site)).lower()
    known = PROVIDERS.get(provider or "")
    if known and kind in known.limits:
        remark(f"{known.limits[kind]}\n")
    if known and (kind == "mail" or kind not in known.oauth):
        remark(known.advice)
    sign_in = None
    pasted = ""
    if known and kind in known.oauth:
        if not args.client_id:
            remark(known.registering)
        settings["oauth"] = _oauth_client(args, known.oauth[kind])
        sign_in = ask(AccountsApi.begin, settings["oauth"], known.by_code)
        pasted = _guide_through(sign_in)
    elif address:
        password = _prompt("Password", secret=True)
        # Google shows one in groups of four.
        settings["password"] = password.replace(" ", "") if provider == "gmail" else password
    found = ask(AccountsApi.add, kind, name, settings, sign_in, pasted)
    say(f"Connected {name}. {found}")


def _name(kind: AccountKind, address: str, preferred: str) -> str:
    """The name that this address has already, or else a free one."""
    taken = {row["name"]: row["address"] for row in ask(AccountsApi.list_, kind)}
    stem = preferred.lower() if re.fullmatch(r"[a-zA-Z][a-zA-Z0-9-]{0,30}", preferred) else kind
    candidates = [stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3))]
    if kind == "mail":
        existing = [name for name in taken if taken[name].lower() == address.lower()]
    else:  # one address may be the login of several calendar servers
        existing = [name for name in candidates if taken.get(name) == address]
    if existing:
        return existing[0]
    return next(name for name in candidates if name not in taken)


def _oauth_client(args: argparse.Namespace, provider: OAuthProvider) -> OAuthSettings:
    client = OAuthSettings(provider=provider, client_id=args.client_id or _prompt("Client id"))
    if provider == "google":
        client["client_secret"] = _prompt("Client secret", secret=True)
    if args.authority:
        client["authority"] = args.authority
    return client


def _guide_through(sign_in: PendingSignIn) -> str:
    """Gives the address that the owner pasted, if the sign-in needs one."""
    remark(f"On any device, open\n\n  {sign_in['link']}\n")
    if sign_in["code"]:
        remark(f"and type {sign_in['code']}. Waiting for that.")
        return ""
    remark("and agree. The browser then fails to load a page; copy that page's address.")
    return _prompt("Address")


def _prompt(question: str, *, secret: bool = False) -> str:
    try:
        if not sys.stdin.isatty():
            answer = sys.stdin.readline().rstrip("\r\n")
        else:
            answer = (getpass if secret else input)(f"{question}: ")
    except EOFError:
        answer = ""
    if not answer.strip():
        raise UsageError(f"{question}: none was given.")
    return answer if secret else answer.strip()
