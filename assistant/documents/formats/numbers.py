"""A spreadsheet's number, with what its format says about it: a percentage, a currency or a unit.

It is not rounded or grouped as on the screen, so that sums over what is read come out right.
"""

import re
from collections.abc import Callable
from functools import cache

_SECTION = re.compile(r'((?:"[^"]*"|\\.|[^;])*);')
_THOUSANDS = re.compile(r"(?<=#)\\?[ ,'\xa0](?=#+0)")  # as in `# ##0`
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^]-]*)[^]]*]'
    r"|\[[^]]*]|[_*]."  # colours, conditions and padding
    r"|(?P<digits>(?i:general)|@|\.?[0#?][0#?.,]*(?:[Ee][+-]0+)?)|(?P<plain>.)"
)
_DIGITS = "\0"  # stands for the number among a format's text

Formatter = Callable[[float], str]


def plain(value: float) -> str:
    """With as many digits as a spreadsheet keeps."""
    return str(int(value)) if value % 1 == 0 and abs(value) < 2**53 else f"{value:.15g}"


@cache
def formatter(code: str) -> Formatter | None:
    """For a format such as `#,##0.00 "€"`. None if it adds nothing to the plain number."""
    if "[<" in code or "[>" in code:  # its sections are chosen by conditions
        return None
    # The first is for positive numbers, and a second for negative ones.
    first, second, *_ = *_SECTION.findall(_THOUSANDS.sub("", code) + ";"), ""
    positive = _unsigned(first, is_negative=False)
    negative = _unsigned(second, is_negative=True) if second else positive
    if not (positive or negative):
        return None
    return lambda value: (
        f"-{(negative or plain)(-value)}" if value < 0 else (positive or plain)(value)
    )


def _unsigned(section: str, is_negative: bool) -> Formatter | None:
    tokens = [(token.lastgroup, token[token.lastgroup or 0]) for token in _TOKEN.finditer(section)]
    digits = "".join(text for kind, text in tokens if kind == "digits")
    shape = "".join(_DIGITS if kind == "digits" else text for kind, text in tokens if kind)
    shape = re.sub(r"[-−()]" if is_negative else r"^\+", "", shape).strip()  # its own signs
    is_date_or_fraction = any(kind == "plain" and text in "ymdhsYMDHS/" for kind, text in tokens)
    if is_date_or_fraction or not digits or digits.endswith(","):  # a comma: shown in thousands
        return None
    if shape.count(_DIGITS) > 1:
        return None if is_negative else lambda value: _in_groups(value, tokens)
    scale = 100 if ("plain", "%") in tokens else 1
    width = digits.partition(".")[0].count("0") if "E" not in digits.upper() else 0
    if shape == _DIGITS and width < 2:
        return None

    def shown(value: float) -> str:
        whole, point, fraction = plain(value * scale).partition(".")
        return shape.replace(_DIGITS, whole.zfill(width) + point + fraction)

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
