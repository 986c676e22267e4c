"""An HTML page as text: all of it, with the site's menus last."""

import re
from urllib.parse import urljoin

from lxml.html import HtmlElement

from assistant import html_text

MAX_CHARACTERS = 10 * 2**20
MAX_DATA = 4000  # characters of what a page states for search engines
FEW_WORDS = 300  # characters; a page with scripts and fewer than these is probably drawn by them
NEEDS_JAVASCRIPT = (
    "[This page probably needs JavaScript to show everything. To see it in a browser, "
    "use CallTool with mcp__browser__browser_navigate and its url.]"
)
_ASKS_FOR_SCRIPTS = re.compile(
    r"(?i)(enable|turn on|activate|requires?|needs?|without)\W+(\w+\W+){0,2}javascript"
    r"|javascript\W+(\w+\W+){0,2}(required|disabled|enabled|needed|aktiv|activ)"
)
_STILL_LOADING = re.compile(r"(?im)^[#*| -]{0,6}loading\b([\w ]{0,30}(…|\.\.\.)|[*| ]{0,4}$)")
_APP_ROOTS = "//*[@id='root' or @id='app' or @id='__next' or @id='__nuxt' or self::app-root]"
_MENUS = "//*[self::nav or @role='navigation'][not(ancestor::main or ancestor::article)]"
_SCRIPTS = "//script[not(contains(@type, 'json'))]"
_FEEDS = "//link[contains(@type, 'rss+') or contains(@type, 'atom+')]/@href"


def read(html: str, url: str) -> tuple[str, list[str]]:
    """Its text, and the links that it gives."""
    tree = html_text.parse(html[:MAX_CHARACTERS], url)
    links = [str(href) for href in tree.xpath("//a/@href") if href.startswith("http")]
    title = " ".join(tree.xpath("string(//title[not(ancestor::svg)])").split())
    notes = [*_stated_data(tree), *_pointers(tree, url)]
    if len(html) > MAX_CHARACTERS:
        notes.append("[The page is very long; the rest was left out.]")
    has_scripts = bool(tree.xpath(_SCRIPTS))
    has_empty_app = any(not html_text.words(root) for root in tree.xpath(_APP_ROOTS))
    for menu in tree.xpath(_MENUS):  # so that a result that is cut short still has the content
        menu.drop_tree()
        menu.tail = None
        tree.append(menu)

    text = html_text.tree_to_text(tree)
    is_bare = has_scripts and len(re.sub(r"\]\([^()]*\)", "", text[:50_000])) < FEW_WORDS
    is_waiting = has_scripts and (has_empty_app or _STILL_LOADING.search(text))
    says_so = len(text) < 10 * FEW_WORDS and _ASKS_FOR_SCRIPTS.search(text)
    warning = NEEDS_JAVASCRIPT if is_bare or is_waiting or says_so else ""
    parts = [title, warning, text, "\n".join(notes)]
    return "\n\n".join(filter(None, parts)) or "The page is empty.", links


def _stated_data(tree: HtmlElement) -> list[str]:
    """Shops and venues state prices and hours for search engines, even where scripts show them."""
    blocks = tree.xpath("//script[contains(@type, 'ld+json')]/text()")
    facts = re.compile(r'"(\w*[pP]rice|openingHours\w*|startDate|recipeIngredient)"')
    data = " ".join(" ".join(block.split()) for block in blocks if facts.search(block))
    cut = "…" if len(data) > MAX_DATA else ""
    return [f"Its data for search engines: {data[:MAX_DATA]}{cut}"] if data else []


def _pointers(tree: HtmlElement, url: str) -> list[str]:
    lines = [f"Its feed: {href}" for href in tree.xpath(_FEEDS)[:3]]
    for refresh in tree.xpath("//meta[translate(@http-equiv, 'REFSH', 'refsh')='refresh']"):
        if target := re.search(r"(?i)url\s*=\s*['\"]?([^'\"\s\[\]]+)", refresh.get("content", "")):
            lines.append(f"It forwards to {urljoin(url, target[1])}")
    return lines
