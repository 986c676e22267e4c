"""How a permission rule is written. What one matches is in `assistant.permissions.rules`."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from assistant.core.patterns import lazy_pattern

_RULE = lazy_pattern(r"\s*([\w*.:-]+)\s*(?:\((.*)\))?\s*", re.DOTALL)
# As in Read(*.pem, *.key) or Edit(~/a, ~/b). A comma alone may be part of a name.
_SEVERAL_PATHS = lazy_pattern(r"(?i)\s*(read|edit|write)\s*\(.*, *(\*[.*]|~/|\./)")
_NEXT_RULE = lazy_pattern(r"""["'”’`]?\s*(?:[,;|]|[-•]\s|(?=["'“‘`]?[\w*-]+\s*(?:[(,]|$)))""")
PATH_TOOLS = ("read", "edit", "write", "glob", "grep", "move", "delete", "restore")
_ONE_EACH = "names several; write one rule for each"
# Patterns that are valid, but that no call would match: the tools, the sign, and what is wrong.
_NEVER_MATCHES = [
    (None, r"^[^(\"']*\)|[,;] *[A-Z]\w+\(", "has a bracket too many or too few"),
    (None, r"^\^|\\\.\w+\$$|\.\*\\\.", "is a regular expression; write * for any text"),
    (PATH_TOOLS, r"\||[ ;](\*[.*]|~/)|, */|\.\w+, *\.\w", _ONE_EACH),
    (PATH_TOOLS, r"^(?!\$\{?HOME\b)\$[A-Z]|^%\w+%", "holds a variable; write it as ${NAME}"),
    (
        PATH_TOOLS,
        r"^([A-Za-z]:|~)\\|\*\\\*|^(file|path):",
        "is no path; write one such as ~/Notes/**",
    ),
    (PATH_TOOLS, r"^[a-z_.-]+(, *[a-z_.-]+)+$|^\.[\w.*]+ \.\w", _ONE_EACH),
    (PATH_TOOLS, r"^~[A-Z]\w*(/|$)", "lacks the / after its ~"),
    (("bash",), r":\*\s*[,|;]|^[\w*-]+( \*)?(, *|\|(?! *(ba|z)?sh\b))[\w*-]+", _ONE_EACH),
    (("bash",), r"^[\w *-]+, +[a-z]", _ONE_EACH),
    (("bash",), r"[：＊]\*?$", "has a wide colon or star; write :*"),
    (("bash",), r":\* +\S", "has :* before its end; write a plain * there"),
    (("mailsend",), r"^to:.*@.*[,;| ].*@", _ONE_EACH),
    (("webfetch",), r"^[^/]*(\w[,|; ]|=)", "names no single domain; write domain:example.com"),
]


def split_line(line: str, at_spaces: bool) -> list[str]:
    """The rules on one line. Nothing between a rule's brackets parts it."""
    rules = []
    start = depth = 0
    marks = r"[(),;|，]|(?<!\s)\s++(?!\()" if at_spaces else r"[(),;|，]"
    for mark in re.finditer(marks, line):
        if mark.start() < start:
            continue
        if mark[0] == "(":
            depth += 1
        elif mark[0] == ")":
            depth = max(depth - 1, 0)
            if not depth and (gap := _NEXT_RULE.match(line, mark.end())):
                rules.append(line[start : gap.end()].rstrip(",;|-• \t"))
                start = gap.end()
        elif not depth and (at_spaces or "(" not in line[start : mark.start()]):
            rules.append(line[start : mark.start()])
            start = mark.end()
    rules.append(line[start:])
    return [re.sub(r"^-\s*", "", rule.strip()) for rule in rules if rule.strip(" \t-")]


def tool_of(rule: str) -> str:
    return rule.partition("(")[0].strip()


def grant(rule: str) -> str:
    """Raises ValueError unless it is a rule."""
    if not _RULE.fullmatch(rule):
        raise ValueError(f"{rule!r} is no rule; write Tool or Tool(pattern), as in Bash(ls:*)")
    if _SEVERAL_PATHS.match(_without_braces(rule)):
        raise ValueError(f"{rule!r} names several paths; write one rule for each")
    if found := re.fullmatch(r"(?is)\s*webfetch\s*\((?:domain:)? *(.*)\)\s*", rule):
        try:  # now, or it would fail at each fetch
            name = found[1].strip()
            if "/" in name:
                urlsplit(name if "//" in name else f"//{name}")
            elif not name.isascii():
                name.encode("idna")
        except ValueError:
            raise ValueError(f"{rule!r} names no domain") from None
    return rule


def guard(rule: str) -> str:
    """The same, and also if it could never match. Quotes around its whole pattern are dropped."""
    rule = grant(re.sub(r"""\(\s*["'“‘]([^"'“”‘’]*)["'”’]\s*\)$""", r"(\1)", rule))
    pattern = _without_braces(rule).partition("(")[2].strip().removesuffix(")").strip()
    for tools, sign, problem in _NEVER_MATCHES:
        if (tools is None or tool_of(rule).lower() in tools) and re.search(sign, pattern):
            raise ValueError(f"{rule!r} would guard nothing: it {problem}")
    return rule


def check_rules(rules: Iterable[str]) -> None:
    for rule in rules:
        grant(rule)


def _without_braces(rule: str) -> str:
    return re.sub(r"\{[^{}]*\}", "", rule)
