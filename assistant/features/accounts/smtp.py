"""Handing a message to an SMTP server. Everything here blocks, so it runs in a thread."""

import base64
import smtplib
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from email.message import EmailMessage
from typing import Any

from assistant import network
from assistant.core.errors import AdvisingToolError, ToolError
from assistant.features.accounts.config import MailAccount
from assistant.features.accounts.errors import TIMEOUT, AccountError

CANNOT_SEND = "This account has no `smtp` server, so it cannot send. MailDraft saves a draft."
FILES_SENT_MAIL = (".gmail.com", ".office365.com", ".outlook.com")  # these keep a copy themselves


class _Client(smtplib.SMTP):
    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        return network.connect(host, port, timeout)


class _SecureClient(smtplib.SMTP_SSL, _Client):
    """SMTP_SSL wraps the socket that _Client opens."""


@contextmanager
def connect(account: MailAccount, secret: str) -> Iterator[smtplib.SMTP]:
    if not (server := account.smtp):
        raise ToolError(CANNOT_SEND)
    # The name that we give for ourselves ends up in every message, so it is not the machine's.
    options: dict[str, Any] = {"local_hostname": "[127.0.0.1]", "timeout": TIMEOUT}
    try:
        if server.scheme == "smtps":
            tls = network.tls_context()
            client: smtplib.SMTP = _SecureClient(server.host, server.port, context=tls, **options)
        else:
            client = _Client(server.host, server.port, **options)
        with closing(client):
            client.ehlo()
            if server.scheme == "smtp" and not server.local:
                if not client.has_extn("starttls"):
                    raise AccountError(f"{server.host} offers no encryption, so it got no login.")
                client.starttls(context=network.tls_context())
                client.ehlo()
            if client.has_extn("auth"):
                _log_in(client, account, secret)
            yield client
    except smtplib.SMTPAuthenticationError as error:
        raise AccountError(
            f"{server.host} refused the login: {_as_text(error.smtp_error)}"
        ) from None
    except OSError as error:
        raise AccountError(f"Cannot reach {server.host}: {error}.") from None


def _log_in(client: smtplib.SMTP, account: MailAccount, secret: str) -> None:
    user = account.user or account.address
    if account.oauth:
        proof = f"user={user}\1auth=Bearer {secret}\1\1"
        client.auth("XOAUTH2", lambda challenge=None: "" if challenge else proof)
    elif (user + secret).isascii():
        client.login(user, secret)
    else:  # smtplib takes only ASCII
        proof = base64.b64encode(f"\0{user}\0{secret}".encode()).decode()
        code, said = client.docmd("AUTH", f"PLAIN {proof}")
        if code != 235:
            raise smtplib.SMTPAuthenticationError(code, said)


def send(account: MailAccount, secret: str, message: EmailMessage) -> str:
    """Gives the recipients that were refused while others were not, with the reasons."""
    with connect(account, secret) as client:
        try:
            return _refusals(client.send_message(message))
        except smtplib.SMTPRecipientsRefused as error:
            raise ToolError(f"Not sent. Refused: {_refusals(error.recipients)}") from None
        except smtplib.SMTPResponseException as error:
            raise ToolError(f"Not sent: {error.smtp_code} {_as_text(error.smtp_error)}") from None
        except smtplib.SMTPNotSupportedError as error:
            raise ToolError(f"Not sent: {error}") from None
        except OSError as error:
            raise AdvisingToolError(
                f"The connection broke ({error}), and the mail may have gone out.",
                "Tell the owner; do not send it again unasked.",
            ) from None


def _refusals(refused: dict[str, tuple[int, bytes]]) -> str:
    return "; ".join(f"{who} ({code} {_as_text(why)})" for who, (code, why) in refused.items())


def _as_text(text: bytes | str) -> str:
    return text if isinstance(text, str) else text.decode(errors="replace")
