"""Styled text in each service's own markup. Whatever is not a style shows as it was written."""

import html
import re
from collections.abc import Callable
from itertools import groupby

from assistant.core.messages import Json
from gateways.markdown import Styles, Text

_TAGS = {"bold": "b", "italic": "i", "strike": "s", "code": "code", "quote": "blockquote"}
_MARKS = {"bold": "**", "italic": "*", "strike": "~~"}
# An address must stay whole to be a link, and no markup is read inside one.
_DISCORD_SPECIAL = re.compile(r"(https?://[^\s<]+)|[\\*_~`|\[<]|^ *[>#-]", re.MULTILINE)


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _render(
    text: Text,
    escape: Callable[[str, Styles], str],
    wrap: Callable[[str, str, str], str],
    depth: int = 0,
) -> str:
    rendered = []
    for style, runs in groupby(text, lambda run: run.styles[depth : depth + 1]):
        if style:
            kind, detail = style[0]
            rendered.append(wrap(kind, detail, _render(list(runs), escape, wrap, depth + 1)))
        else:
            rendered += [escape(run.text, run.styles) for run in runs]
    return "".join(rendered)


def to_html(text: Text, line_break: str = "\n") -> str:
    def escape(words: str, styles: Styles) -> str:
        words = html.escape(words, quote=False)
        return words if "pre" in dict(styles) else words.replace("\n", line_break)

    def wrap(kind: str, detail: str, inner: str) -> str:
        if kind == "link":
            return f'<a href="{html.escape(detail)}">{inner}</a>'
        if kind == "pre":
            language = f' class="language-{detail}"' if detail else ""
            return f"<pre><code{language}>{inner}</code></pre>"
        return f"<{_TAGS[kind]}>{inner}</{_TAGS[kind]}>"

    return _render(text, escape, wrap)


def to_discord(text: Text) -> str:
    def escape(words: str, styles: Styles) -> str:
        if dict(styles).keys() & {"code", "pre"}:
            return re.sub("`(?=`)", "`\u200b", words)  # a row of them would end the code
        return _DISCORD_SPECIAL.sub(lambda it: it[1] or f"{it[0][:-1]}\\{it[0][-1]}", words)

    def wrap(kind: str, detail: str, inner: str) -> str:
        match kind:
            case "link":
                address = detail.replace(")", "%29")
                return address if inner == detail else f"[{inner}]({address})"
            case "pre":
                return f"```{detail}\n{inner}\n```"
            case "code":
                return f"`` {inner} ``" if "`" in inner else f"`{inner}`"
            case "quote":
                return "> " + inner.replace("\n", "\n> ")
        words = inner.strip()  # a mark beside a blank is no mark
        return inner.replace(words, _MARKS[kind] + words + _MARKS[kind], 1) if words else inner

    return _render(text, escape, wrap)


def to_slack(text: Text) -> Json:
    """A rich text block: unlike Slack's own markup, it needs no escapes and pings nobody."""

    def holder(styles: Styles) -> str:
        kinds = dict(styles)
        if "pre" in kinds:
            return "preformatted"
        return "quote" if "quote" in kinds else "section"

    def element(words: str, kinds: dict[str, str]) -> Json:
        link = {"type": "link", "url": kinds["link"]} if "link" in kinds else {"type": "text"}
        style = {kind: True for kind in kinds if kind in ("bold", "italic", "strike", "code")}
        return link | {"text": words} | ({"style": style} if style else {})

    sections = [
        {"type": f"rich_text_{name}", "elements": [element(r.text, dict(r.styles)) for r in runs]}
        for name, runs in groupby(text, lambda run: holder(run.styles))
    ]
    return {"type": "rich_text", "elements": sections}
