"""Reading pages and searching the web."""

import asyncio
import re
from urllib.parse import unquote, urlsplit

from assistant.core.errors import ToolError, Waiting
from assistant.core.messages import Json, ToolResult
from assistant.core.tools import tool
from assistant.features.web.config import WebConfig
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Fetches, Free, Need
from assistant.permissions.rules import host_of
from assistant.runtime.toolbox import Context

MAX_URL = 8000
MAX_QUERY = 400


def _address(text: str) -> str:
    """As the HTTP library reads it, so that the gate judges the host that would be reached."""
    import httpx2

    text = text.strip()
    try:
        url = httpx2.URL(text if "://" in text else f"https://{text}")
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise ToolError(f"That is not a web address: {error}") from None
    plain = re.fullmatch(rb"[\w.:-]+", url.raw_host)
    if url.scheme not in ("http", "https") or not plain or len(text) > MAX_URL:
        raise ToolError(f"Give an http or https address of at most {MAX_URL} characters.")
    return str(url)


def _needs(ctx: Context, input: Json) -> list[Need]:
    return [Fetches(_address(input["url"]))]


class _RedirectGuard:
    """Judges what is only known on the way: where a name leads, and each redirect."""

    def __init__(self, ctx: Context, first: str) -> None:
        self.ctx = ctx
        self.first = first
        self.gate = Gate(ctx.session)
        question = ctx.session.conversation.approvals.get(ctx.call.id)
        shown = question.approval.decision.preview if question and question.answer else ""
        # The lines that the owner said yes to: they come back, since the call starts again.
        self.allowed = shown.splitlines()[1:]

    async def check(self, url: str, private: bool) -> None:
        from assistant.permissions.addresses import is_plainly_private, was_given

        host = host_of(url)
        place = urlsplit(url).netloc.rpartition("@")[2]
        if private and is_plainly_private(host):
            return  # judged as such a moment ago
        if not private and place == urlsplit(self.first).netloc.rpartition("@")[2]:
            return  # judged with the call
        # A redirect is the page's own doing, unless the model's address names its target.
        steered = host != host_of(self.first) and host in unquote(self.first).partition("?")[2]
        given = not steered or was_given(self.gate.lineage, self.first)
        hop = self.gate.policy(self.ctx.call, [Fetches(url, private, given)])
        decision = hop.forbidden() or hop.weigh(None)
        line = f"leads to {place}"
        if private or is_plainly_private(host):
            line += " (a private address)"
        if decision.verdict == "ask" and line not in self.allowed:
            decision = await self.gate.question(web_fetch, hop, decision)
            if decision.verdict == "ask":
                decision.preview = "\n".join([self.first, *self.allowed, line])
                self.ctx.session.request_approval(self.ctx.call, decision)
                raise Waiting
        if decision.verdict == "deny":
            raise ToolError(f"Denied: it {line}. {decision.reason}")


@tool(
    "WebFetch",
    question="Open this address?",
    effect="read",
    needs=_needs,
    preview=lambda _, i: (_address(i["url"]), "text"),
)
async def web_fetch(ctx: Context, url: str) -> ToolResult:
    """Read a web page or file as text."""
    from assistant.features.web import fetch, reading

    url = _address(url)
    seconds = ctx.runtime.settings.of(WebConfig).web.timeout
    try:
        async with asyncio.timeout(seconds):
            page = await fetch.fetch(url, _RedirectGuard(ctx, url).check)
            return await asyncio.to_thread(reading.read, page, ctx.runtime.local_now().tzinfo)
    except TimeoutError:
        raise ToolError(f"It took longer than the limit of {seconds:g} s.") from None
    except ToolError as error:  # a server's words may be in it
        return ToolResult(str(error), is_error=True, outside=True)


@tool(
    "WebSearch",
    question="Search the web for this?",
    effect="read",
    needs=lambda ctx, input: [Free("It searches the web.")],
)
async def web_search(ctx: Context, query: str) -> ToolResult:
    """Search the web."""
    from assistant.features.web.search import search

    if not query.strip() or len(query) > MAX_QUERY:
        raise ToolError(f"A query is 1 to {MAX_QUERY} characters.")
    seconds = ctx.runtime.settings.of(WebConfig).web.timeout
    try:
        async with asyncio.timeout(seconds):
            hits = await search(ctx.runtime.settings, query)
    except TimeoutError:
        raise ToolError(f"The search took longer than the limit of {seconds:g} s.") from None
    text = "\n\n".join(map(str, hits)) or "Nothing found. Try other words."
    return ToolResult(text, details={"links": [hit.url for hit in hits]}, outside=bool(hits))
