"""Where the Markdown that models write differs from CommonMark. For the app and for chats."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore, block
from markdown_it.rules_inline import StateInline, emphasis

_WINDOWS_PATH = r"(?:(?<=\b[A-Za-z]:)\\|\\\\(?=\w))[^\s*`\]]*"
_GLOB = r"\*\*/\*|(?<=/)\*\*/|(?<=/)\*(?!\*)|(?<![\w*])\*(?=\.\w)"
_PATH = re.compile(f"{_WINDOWS_PATH}|{_GLOB}")
# Chinese, Japanese and Korean, with their punctuation.
_CJK = re.compile(r"[\u3001-\u30ff\u3400-\u9fff\uac00-\ud7af\uff01-\uffef]")
_CODE_SPAN = re.compile(r"(?<!`)(`++)[^\n]+?(?<!`)\1(?!`)")
_PIPE = re.compile(r"(?<!\\)\|")


def as_models_write(parser: MarkdownIt) -> None:
    """A plug-in for `MarkdownIt.use`."""
    parser.inline.ruler.before("escape", "path", _path)
    parser.inline.ruler.at("emphasis", _emphasis)
    parser.core.ruler.after("block", "whole_rows", _whole_rows)


def _path(state: StateInline, silent: bool) -> bool:
    """The backslashes and stars in a path are no markup."""
    if found := _PATH.match(state.src, state.pos, state.posMax):
        state.pending += "" if silent else found[0]
        state.pos = found.end()
    return bool(found)


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a blank outside a star that touches punctuation. Chinese has no blanks."""
    start = state.pos
    known = len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before = state.src[start - 1 : start]
    after = state.src[state.pos : state.pos + 1]
    if state.src[start] == "*" and _CJK.search(before + after):
        for star in state.delimiters[known:]:
            star.open = bool(after.strip())
            star.close = bool(before.strip())
    return True


def _whole_rows(state: StateCore) -> None:
    """A table drops the cells past its last column. Escape the pipes that make them, and reread."""
    lines = state.src.split("\n")
    columns = 0
    for token in state.tokens:
        if token.type == "table_open":
            columns = 0
        elif token.type == "th_open":
            columns += 1
        elif token.type == "tr_open" and token.map and columns:
            lines[token.map[0]] = _with_columns(lines[token.map[0]], columns)
    if (source := "\n".join(lines)) != state.src:
        state.src = source
        state.tokens.clear()
        block(state)


def _with_columns(row: str, columns: int) -> str:
    """Pipes in code are text. So are any others that are too many, which join the last cell."""
    if len(_borders(row)) < columns:
        return row
    row = _CODE_SPAN.sub(lambda code: _PIPE.sub(r"\\|", code[0]), row)
    for surplus in reversed(_borders(row)[columns - 1 :]):
        row = f"{row[:surplus]}\\{row[surplus:]}"
    return row


def _borders(row: str) -> list[int]:
    """Where the pipes between a row's cells stand."""
    first = len(row) - len(row.lstrip(" \t>"))
    last = len(row.rstrip()) - 1
    return [pipe.start() for pipe in _PIPE.finditer(row) if first < pipe.start() < last]
