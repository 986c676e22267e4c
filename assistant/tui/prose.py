"""Markdown, code and diffs. Slow to import, so the app loads it after its first paint."""

import re
from functools import lru_cache

from markdown_it import MarkdownIt
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound
from rich import box, markdown
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from assistant.core.text import shorten, visible
from assistant.markdown import as_models_write
from assistant.tui.draw import Indent, text

MAX_FORMATTED_CHARS = 60_000  # more would hold up the keyboard, so it is shown plain
MAX_OPEN_LINES = 5  # of a streaming list or code block, drawn again at every frame
# With HTML off, `List<int>` stays text.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_PARSER.disable("image").use(as_models_write)
_ROLES = [
    (Token.Comment, "aside"),
    (Token.Keyword, "accent"),
    (Token.Operator.Word, "accent"),
    (Token.String, "good"),
    (Token.Number, "warn"),
    *((getattr(Token.Name, name), "info") for name in ("Function", "Class", "Builtin", "Tag")),
    (Token.Name.Variable, "warn"),
    (Token.Generic.Heading, "title"),
]


@lru_cache(64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language or "text", stripnl=False, ensurenl=False)
    except ClassNotFound:
        return None


def code(source: str, language: str = "text") -> RenderableType:
    """Every character of the source, wrapped rather than cut."""
    source = visible(source)
    if len(source) > MAX_FORMATTED_CHARS or not (lexer := _lexer(language)):
        return text(source)
    if language == "diff":
        return _diff(source)
    shown = text()
    for kind, words in lexer.get_tokens(source):
        shown.append(words, next((role for family, role in _ROLES if kind in family), None))
    return shown


def _diff(source: str) -> Group:
    rows: list[RenderableType] = []
    old = new = 0
    in_hunk = False
    for line in source.removesuffix("\n ").split("\n"):  # the empty line after the last
        if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            rows += [text(("   ⋮", "muted"))] if in_hunk else []
            old = int(hunk[1])
            new = int(hunk[2])
            in_hunk = True
        elif in_hunk:
            sign = line[:1]
            number = (f"{old if sign == '-' else new:>4} ", "muted")
            fill = {"+": "added", "-": "removed"}.get(sign, "none")
            rows.append(Indent(text(line[1:]), " " * 7, text(number, f"{sign:<2}"), fill))
            old = old + (sign != "+")
            new = new + (sign != "-")
        elif not line.startswith(("--- ", "+++ ")) or "\n@@ -" not in source:
            rows.append(text(line, style={"+": "good", "-": "bad"}.get(line[:1], "")))
    return Group(*rows)


class _Heading(markdown.Heading):
    LEVEL_ALIGN = {}


class _Code(markdown.CodeBlock):
    style_name = "none"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Indent(code(self.text.plain.removesuffix("\n"), self.lexer_name), " ", fill="raised")


class _Rule(markdown.HorizontalRule):
    new_line = True

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield text(("─" * options.max_width, "line"))


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            table.box = box.SIMPLE_HEAD
            table.show_edge = False
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Markdown(markdown.Markdown):
    elements = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "hr": _Rule,
        "table_open": _Table,
    }

    def __init__(self, source: str) -> None:
        super().__init__("", hyperlinks=False)  # a link shows where it really leads
        self.parsed = _PARSER.parse(source)
        for token in (child for parent in self.parsed for child in parent.children or ()):
            if token.type == "softbreak":  # in a chat, a new line means a new line
                token.type = "hardbreak"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        parts = iter(super().__rich_console__(console, options.update(overflow="fold")))
        if (first := next(parts, None)) not in (None, Segment.line()):  # a list starts with a gap
            yield first or Text()
        yield from parts


def formatted(source: str) -> RenderableType:
    source = visible(source.replace("\r\n", "\n"))
    return text(source) if len(source) > MAX_FORMATTED_CHARS else _Markdown(source)


def gist(source: str, width: int = 300) -> str:
    """The first words of some Markdown, on one line and without its marks."""
    words = []
    for block in _PARSER.parse(source[: width * 4]):
        parts = block.children or [block]
        words.append("".join(" " if own.type.endswith("break") else own.content for own in parts))
    # A fence that does not start its line is not parsed as one.
    return shorten(" ".join(words).replace("```", " "), width)


def settle(source: str) -> tuple[str, bool, str]:
    """Split growing Markdown into what can no longer change and the rest.

    Between the two is whether a blank line parts them.
    """
    lines = source.split("\n")
    tokens = [token for token in _PARSER.parse("\n".join(lines[:-1])) if token.map]
    blocks = [token for token in tokens if token.level == 0]
    cut = 0
    gap = False
    reopen = []
    if len(blocks) > 1 and blocks[-1].map:
        cut = blocks[-1].map[0]
        gap = True
    elif blocks and len(lines) > MAX_OPEN_LINES:
        items = [t.map[0] for t in tokens if t.map and t.level == 1 and t.type == "list_item_open"]
        if blocks[0].type == "fence" and blocks[0].markup not in "".join(lines[1:]):
            cut = len(lines) - 2
            reopen = [blocks[0].markup + blocks[0].info]
        elif len(items) > 1:
            cut = items[-1]
    return "\n".join(lines[:cut]), gap, "\n".join(reopen + lines[cut:])
