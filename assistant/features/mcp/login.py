"""Signing in to a server with OAuth. Only the owner starts it; a turn just uses what was saved."""

import asyncio
import json
from pathlib import Path
from typing import NoReturn
from urllib.parse import parse_qsl, urlsplit

from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthToken,
)
from pydantic import AnyUrl, BaseModel

from assistant.core.errors import UsageError, YabbyError
from assistant.core.messages import Json
from assistant.features.mcp.config import OAuthClient, ServerConfig
from assistant.files import write_atomically

_PAGE = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"


class SignedOut(Exception):
    """The saved tokens no longer work, and cannot be renewed."""


class TokenFile:
    """The SDK's token storage: a file that only the owner can read, good for one address."""

    def __init__(self, path: Path, url: str | None, *, afresh: bool = False) -> None:
        self.path = path
        stored = json.loads(path.read_text()) if path.exists() and not afresh else {}
        self.values: Json = stored if stored.get("url") == url else {"url": url}

    def _put(self, key: str, value: BaseModel) -> None:
        self.values[key] = value.model_dump(mode="json")
        if "tokens" in self.values:  # a sign-in that is given up leaves the old one alone
            write_atomically(self.path, json.dumps(self.values), 0o600)

    async def get_tokens(self) -> OAuthToken | None:
        return OAuthToken(**self.values["tokens"]) if "tokens" in self.values else None

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self._put("tokens", tokens)

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        client = self.values.get("client")
        return OAuthClientInformationFull(**client) if client else None

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self._put("client", client_info)


def saved(file: Path, config: ServerConfig) -> OAuthClientProvider | None:
    async def refuse(*address: str) -> NoReturn:
        raise SignedOut

    token_file = TokenFile(file, config.url)
    if "tokens" not in token_file.values:
        return None
    metadata = _metadata("http://127.0.0.1/callback")
    return OAuthClientProvider(config.url or "", metadata, token_file, refuse, refuse)


def _metadata(redirect: str) -> OAuthClientMetadata:
    return OAuthClientMetadata(
        client_name="Yabby", redirect_uris=[AnyUrl(redirect)], token_endpoint_auth_method="none"
    )


class OAuthLogin:
    """The browser comes back to a port on this machine, or the owner pastes where it ended up."""

    def __init__(self, file: Path, config: ServerConfig) -> None:
        self.config = config
        self.own = config.oauth or OAuthClient()
        self.token_file = TokenFile(file, config.url, afresh=True)
        loop = asyncio.get_running_loop()
        self.address: asyncio.Future[str] = loop.create_future()  # for the owner to open
        self._returned: asyncio.Future[dict[str, str]] = loop.create_future()

    async def listen(self) -> asyncio.Server:
        return await asyncio.start_server(self._visit, "127.0.0.1", self.own.callback_port)

    async def provider(self, port: int) -> OAuthClientProvider:
        metadata = _metadata(f"http://127.0.0.1:{port}/callback")
        own = self.own
        if own.client_id:
            known = metadata.model_dump(mode="json") | {
                "client_id": own.client_id,
                "client_secret": own.client_secret,
                "token_endpoint_auth_method": "client_secret_post" if own.client_secret else "none",
            }
            await self.token_file.set_client_info(OAuthClientInformationFull.model_validate(known))

        async def scopes(offered: list[str]) -> list[str]:
            return own.scope.split() if own.scope else offered

        url = self.config.url or ""
        return OAuthClientProvider(
            url, metadata, self.token_file, self._show, self._wait, select_scopes=scopes
        )

    def accept(self, address: str) -> None:
        query = dict(parse_qsl(urlsplit(address.strip()).query))
        sent = dict(parse_qsl(urlsplit(self.address.result()).query)) if self.address.done() else {}
        if not sent or query.get("state") != sent.get("state"):
            raise UsageError("That is not the address that this sign-in ended at. Copy all of it.")
        if not self._returned.done():
            self._returned.set_result(query)

    async def _show(self, address: str) -> None:
        if self.address.done():
            raise YabbyError("The server did not accept the sign-in.")
        self.address.set_result(address)

    async def _wait(self) -> AuthorizationCodeResult:
        query = await self._returned
        if "code" not in query:
            why = query.get("error_description") or query.get("error")
            raise YabbyError(f"The sign-in was refused: {why}")
        return AuthorizationCodeResult(
            code=query["code"], state=query["state"], iss=query.get("iss")
        )

    async def _visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            self.accept((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
            writer.write(_PAGE + b"Yabby has the answer. You can close this page.")
        except (UsageError, ValueError, IndexError, EOFError, OSError, asyncio.LimitOverrunError):
            writer.write(_PAGE + b"This is not the sign-in that Yabby waits for.")
        finally:
            writer.close()
