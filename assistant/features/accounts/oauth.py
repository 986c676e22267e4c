"""Signing in to Google or Microsoft from a machine that has no browser.

The owner opens a link anywhere, and pastes back the address at which it ends. Only Outlook.com
shows a code to type instead: Google's device flow does not cover calendars, and Microsoft 365's
security defaults block it.
"""

import asyncio
import base64
import hashlib
import secrets
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec
from msgspec import Struct

from assistant.core.messages import Json
from assistant.features.accounts.api import PendingSignIn
from assistant.features.accounts.config import OAuth, WebServer
from assistant.features.accounts.errors import AccountError
from assistant.features.accounts.http_client import open_client

AUTHORITIES = {
    "google": WebServer("https://oauth2.googleapis.com"),
    "microsoft": WebServer("https://login.microsoftonline.com/common/oauth2/v2.0"),
}
SCOPES = {
    "google": "https://www.googleapis.com/auth/calendar",
    "microsoft": "offline_access https://outlook.office.com/IMAP.AccessAsUser.All "
    "https://outlook.office.com/SMTP.Send",
}
GOOGLE_CONSENT = "https://accounts.google.com/o/oauth2/v2/auth"
# Nothing listens there; the browser's address bar shows the code. Microsoft's portal takes plain
# http only for `localhost`, and then for any port.
REDIRECTS = {"google": "http://127.0.0.1:8469", "microsoft": "http://localhost:8469"}


class Tokens(Struct):
    access_token: str
    refresh_token: str | None = None
    expires_in: float = 3600


async def begin(oauth: OAuth, by_code: bool) -> PendingSignIn:
    scope = SCOPES[oauth.provider]
    if by_code:
        reply = _accepted(await _post(oauth, "devicecode", scope=scope), "device_code")
        return PendingSignIn(
            link=reply["verification_uri"],
            proof=reply["device_code"],
            code=reply["user_code"],
            state="",
            interval=float(reply.get("interval", 5)),
            expires_in=float(reply.get("expires_in", 900)),
        )
    verifier = secrets.token_urlsafe(48)
    state = secrets.token_urlsafe(12)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
    query = {
        "client_id": oauth.client_id,
        "redirect_uri": REDIRECTS[oauth.provider],
        "response_type": "code",
        "scope": scope,
        "state": state,
        "code_challenge": challenge.decode().rstrip("="),
        "code_challenge_method": "S256",
    }
    if oauth.provider == "google":
        page = GOOGLE_CONSENT
        # Without `consent`, a second sign-in brings no refresh token.
        query |= {"access_type": "offline", "prompt": "consent"}
    else:
        page = f"{_authority(oauth).rstrip('/')}/authorize"
        query |= {"response_mode": "query", "prompt": "select_account"}
    return PendingSignIn(
        link=f"{page}?{urlencode(query)}",
        proof=verifier,
        code="",
        state=state,
        interval=5,
        expires_in=900,
    )


async def finish(oauth: OAuth, sign_in: PendingSignIn, pasted: str) -> Tokens:
    if sign_in["code"]:
        reply = await _await_code(oauth, sign_in)
    else:
        reply = await _exchange_code(oauth, sign_in, pasted)
    return msgspec.convert(_accepted(reply, "refresh_token"), Tokens, strict=False)


async def refresh(oauth: OAuth) -> Tokens:
    token = oauth.refresh_token or ""
    reply = await _post(oauth, "token", grant_type="refresh_token", refresh_token=token)
    return msgspec.convert(_accepted(reply, "access_token"), Tokens, strict=False)


async def _await_code(oauth: OAuth, sign_in: PendingSignIn) -> Json:
    grant = "urn:ietf:params:oauth:grant-type:device_code"
    deadline = time.monotonic() + sign_in["expires_in"]
    interval = sign_in["interval"]
    while time.monotonic() < deadline:
        await asyncio.sleep(interval)
        reply = await _post(oauth, "token", grant_type=grant, device_code=sign_in["proof"])
        if reply.get("error") == "slow_down":
            interval += 5
        elif reply.get("error") != "authorization_pending":
            return reply
    return {"error": "the code expired before it was typed"}


async def _exchange_code(oauth: OAuth, sign_in: PendingSignIn, pasted: str) -> Json:
    redirect = REDIRECTS[oauth.provider]
    answer = dict(parse_qsl(urlsplit(pasted.strip()).query))
    if "error" in answer:
        return answer
    if "code" not in answer or answer.get("state") != sign_in["state"]:
        raise AccountError(f"Paste the whole address from this sign-in. It starts {redirect}.")
    proof = {"code": answer["code"], "code_verifier": sign_in["proof"], "redirect_uri": redirect}
    return await _post(oauth, "token", grant_type="authorization_code", **proof)


def _authority(oauth: OAuth) -> WebServer:
    return oauth.authority or AUTHORITIES[oauth.provider]


async def _post(oauth: OAuth, endpoint: str, **form: str) -> Json:
    server = _authority(oauth)
    form["client_id"] = oauth.client_id
    if oauth.client_secret:
        form["client_secret"] = oauth.client_secret
    async with open_client(server) as client:
        reply = await client.request("POST", f"{server.rstrip('/')}/{endpoint}", data=form)
    try:
        return msgspec.json.decode(reply.content, type=Json)
    except msgspec.DecodeError:
        raise AccountError(f"{server.host} answered with status {reply.status_code}.") from None


def _accepted(reply: Json, key: str) -> Json:
    if not reply.get(key):
        cause = reply.get("error_description") or reply.get("error") or f"no {key} came"
        raise AccountError(f"Signing in failed ({cause}). `yabby connect` signs in again.")
    return reply
