import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assistant.core.conversation import TurnProgress
from gateways.dialects import to_discord, to_html, utf16_length
from gateways.markdown import parse, plain
from gateways.receipts import receipt
from gateways.split import split
from tests.gateways.chats.fake_telegram import Markup

FAMILY = "👨‍👩‍👧‍👦"
PIECES = [
    "**",
    "*",
    "_",
    "`",
    "```\n",
    "\n",
    "\n\n",
    " ",
    "> ",
    "- ",
    "1. ",
    "# ",
    "<b>",
    "&",
    "~~",
]
PIECES += [
    "word",
    "日本語",
    FAMILY,
    "[a](https://e.org/?a=1&b)",
    "| a |\n|-|\n| b |\n",
    "\\",
    "\r\n",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=80).map("".join), st.integers(150, 300))
def test_any_text_splits_into_valid_parts_that_hold_all_of_it(markdown, limit):
    parts = list(split(parse(markdown), limit, lambda part: utf16_length(to_html(part))))
    assert all(utf16_length(to_html(part)) <= limit for part in parts)
    shown = [Markup(to_html(part)).text for part in parts]
    whole = "".join(run.text for run in parse(markdown))
    assert re.sub(r"\s", "", "".join(shown)) == re.sub(r"\s", "", whole)
    assert sum(text.count(FAMILY) for text in shown) == markdown.count(FAMILY)


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("3. a\n4. b\n   - c", "3. a\n4. b\n    • c"),
        ("| a | bb |\n|-|-|\n| ccc | d |", "a   | bb\nccc | d"),
        ("[1]: https://example.org", "[1]: https://example.org"),
        (
            "[notes](notes/a.md) ![cat](https://e.org/c.png)",
            "notes (notes/a.md) cat (https://e.org/c.png)",
        ),
        ("<script>x</script>", "<script>x</script>"),
        (r"C:\Users\_me\.ssh and \\server\share", r"C:\Users\_me\.ssh and \\server\share"),
        (r"not \*bold\*", "not *bold*"),
        (
            "rm *.tmp and *.log, or src/*.py and lib/*.py",
            "rm *.tmp and *.log, or src/*.py and lib/*.py",
        ),
        ("42.", "42. "),
        ("#", "#"),
        pytest.param(">" * 200 + " deep", ">" * 200 + " deep", id="deep quotes"),
        pytest.param("*" * 3000 + "a" + "*" * 3000, "*" * 3000 + "a" + "*" * 3000, id="deep bold"),
        pytest.param("![" * 90 + "a" + "](b)" * 90, "a" + " (b)" * 90, id="deep pictures"),
    ],
)
def test_nothing_vanishes(markdown, shown):
    assert plain(parse(markdown)) == shown


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("**注意\uff1a**明天**「下雨」**了", "<b>注意\uff1a</b>明天<b>「下雨」</b>了"),
        ("**a b**和**c d**", "<b>a b</b>和<b>c d</b>"),
        ("**说 明**和**「雨」**了", "<b>说 明</b>和<b>「雨」</b>了"),
        ("***两个***", "<i><b>两个</b></i>"),
    ],
)
def test_bold_needs_no_blank_beside_it_in_chinese(markdown, html):
    assert to_html(parse(markdown)) == html


def test_discord_markup_cannot_be_broken_out_of():
    assert to_discord(parse("````\na ``` b\n````")).count("```") == 2
    assert to_discord(parse("a_b https://e.org/a_b ||c||")) == r"a\_b https://e.org/a_b \|\|c\|\|"


def test_only_a_claim_to_have_acted_is_contradicted():
    claims = ["I've just sent it.", "Done! Saved to a.md", "I'll remind you.", "Hi\n_Changed: a_"]
    others = ["I haven't saved it.", "Set the oven to 200.", "Written by Melville.", "\n" * 10**5]
    assert [text for text in claims + others if receipt(TurnProgress(), text)] == claims
