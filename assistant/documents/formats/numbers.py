"""A spreadsheet's number, with what its format says about it: a percentage, a currency or a unit.

It is not rounded or grouped as on the screen, so that sums over what is read come out right.
"""

import re
from collections.abc import Callable
from functools import cache

_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])*')
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^]-]*)[^]]*]'
    r"|\[[^]]*]|[_*]."  # colours, conditions and padding
    r"|(?P<digits>(?i:general)|@|[0#?][0#?.,]*(?:[Ee][+-]0+| [#?]+/[#?\d]+)?)|(?P<plain>.)"
)
_DIGITS = "\0"  # stands for the number among a format's text


def plain(value: float) -> str:
    """With as many digits as a spreadsheet keeps."""
    return str(int(value)) if value % 1 == 0 and abs(value) < 2**53 else f"{value:.15g}"


@cache
def formatter(code: str) -> Callable[[float], str] | None:
    """For a format such as `#,##0.00 "€"`. None if it adds nothing to the plain number."""
    first = _SECTION.findall(code)[0]  # the others are for negative numbers, zero and text
    tokens = [(token.lastgroup, token[token.lastgroup or 0]) for token in _TOKEN.finditer(first)]
    digits = "".join(text for kind, text in tokens if kind == "digits")
    shape = "".join(_DIGITS if kind == "digits" else text for kind, text in tokens if kind).strip()
    is_date = any(kind == "plain" and text in "ymdhsYMDHS" for kind, text in tokens)
    if is_date or "[<" in first or "[>" in first or digits.endswith(","):  # shown in thousands
        return None
    if not digits:
        return (lambda _: shape) if shape and first == code else None
    if shape.count(_DIGITS) > 1:
        return lambda value: _in_groups(value, tokens)
    scale = 100 if ("plain", "%") in tokens else 1
    width = digits.partition(".")[0].count("0") if "E" not in digits.upper() else 0
    if shape == _DIGITS and width < 2:
        return None

    def shown(value: float) -> str:
        whole, point, fraction = plain(abs(value) * scale).partition(".")
        return "-" * (value < 0) + shape.replace(_DIGITS, whole.zfill(width) + point + fraction)

    return shown


def _in_groups(value: float, tokens: list[tuple[str | None, str]]) -> str:
    """Such as a telephone number or a sort code. The groups are filled from the right."""
    rest = plain(value)
    groups = [at for at, (kind, _) in enumerate(tokens) if kind == "digits"]
    if not rest.isdigit() or any(tokens[at][1].strip("0#?") for at in groups):
        return rest
    parts = [text if kind else "" for kind, text in tokens]
    for at in reversed(groups):
        size = len(rest) if at == groups[0] else len(parts[at])
        parts[at], rest = rest[-size:].zfill(parts[at].count("0")), rest[:-size]
    return "".join(parts).strip()
