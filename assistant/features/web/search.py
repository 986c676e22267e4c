"""The search services. Each gives a title, an address and a summary for every hit."""

import asyncio
import html
import re
from typing import Any

import httpx2
import msgspec
from msgspec import Struct

from assistant import network
from assistant.config.settings import Settings
from assistant.core.errors import ToolError
from assistant.download import read_body
from assistant.features.web.config import Web, WebConfig
from assistant.features.web.fetch import HEADERS

COUNT = 8


class Hit(Struct):
    url: str
    title: str = ""
    description: str | None = None  # Brave's word
    content: str | None = None  # SearXNG's

    def __str__(self) -> str:
        summary = html.unescape(re.sub(r"</?\w+>", "", self.description or self.content or ""))
        return f"{html.unescape(self.title)}\n{self.url}\n{summary[:500]}".strip()


async def search(settings: Settings, query: str) -> list[Hit]:
    web = settings.of(WebConfig).web
    key = web.brave_api_key or settings.env.get("BRAVE_API_KEY")
    service = web.search or _default_service(web, key)
    try:
        if service == "ddgs":
            return await asyncio.to_thread(_without_key, query)
        if service == "brave" and key:
            url = f"{web.brave_url}/res/v1/web/search"
            headers = {"X-Subscription-Token": key}
            found = (await _get(url, {"q": query, "count": COUNT}, headers)).get("web", {})
        elif service == "searxng" and web.searxng_url:
            url = f"{web.searxng_url.rstrip('/').removesuffix('/search')}/search"
            found = await _get(url, {"q": query, "format": "json"}, {})
        else:
            missing = "brave_api_key" if service == "brave" else "searxng_url"
            raise ToolError(f"The search service is {service}, but web.{missing} is not set.")
        return msgspec.convert(found.get("results", []), list[Hit])[:COUNT]
    except (httpx2.HTTPError, httpx2.InvalidURL, msgspec.DecodeError) as error:
        raise ToolError(f"The search with {service} failed: {str(error) or repr(error)}") from None


def _default_service(web: Web, brave_key: str | None) -> str:
    if brave_key:
        return "brave"
    return "searxng" if web.searxng_url else "ddgs"


async def _get(url: str, params: dict[str, Any], headers: dict[str, str]) -> dict[str, Any]:
    headers = HEADERS | {"Accept": "application/json"} | headers
    direct = url.startswith("http:")  # the owner's own server
    async with (
        network.client(timeout=None, direct=direct) as client,
        client.stream("GET", url, params=params, headers=headers) as response,
    ):
        body = await read_body(response)
    if not response.is_success:
        said = body[:200].decode(errors="replace")
        raise httpx2.HTTPError(f"it answered {response.status_code}. {said}")
    return msgspec.json.decode(body, type=dict[str, Any])


def _without_key(query: str) -> list[Hit]:
    from ddgs.exceptions import DDGSException

    try:
        found = network.search_client().text(query, max_results=COUNT)
    except (DDGSException, network.SettingError) as error:
        if str(error) == "No results found.":  # it raises for that too
            return []
        advice = "Setting web.brave_api_key or web.searxng_url gives a steadier service."
        raise ToolError(f"The search failed: {error} {advice}") from None
    return [Hit(hit["href"], hit["title"], hit["body"]) for hit in found]
