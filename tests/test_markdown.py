"""Markdown as models write it shows whole, in a chat and in the app."""

import io

import pytest
from rich.cells import cell_len
from rich.console import Console
from rich.theme import Theme

from assistant.tui.prose import formatted
from gateways.markdown import BOLD, parse, plain


def in_a_chat(markdown):
    return plain(parse(markdown))


def in_the_app(markdown):
    console = Console(file=io.StringIO(), width=100, theme=Theme({"line": "none"}))
    console.print(formatted(markdown))
    return console.file.getvalue()


surfaces = pytest.mark.parametrize("show", [in_a_chat, in_the_app])


@surfaces
def test_bold_that_ends_in_chinese_punctuation(show):
    markdown = "**型号：**iPhone，颜色是**黑色**"
    assert show(markdown).strip() == "型号：iPhone，颜色是黑色"
    assert [run.text for run in parse(markdown) if BOLD in run.styles] == ["型号：", "黑色"]


@surfaces
def test_wide_characters_keep_a_column_aligned(show):
    table = show("| city | n |\n|-|-|\n| Oslo | 1 |\n| 哈尔滨 | 2 |")
    rows = [row.rstrip() for row in table.splitlines() if row.rstrip().endswith(("1", "2"))]
    assert len(rows) == 2
    assert cell_len(rows[0]) == cell_len(rows[1])


@surfaces
@pytest.mark.parametrize("quote", ["", "> "])
@pytest.mark.parametrize(
    ("row", "kept"),
    [
        ("| `ls | wc -l` | counts |", ["ls | wc -l", "counts"]),
        (r"| `ls \| wc -l` | counts |", ["ls | wc -l", "counts"]),
        ("`a || b` | either", ["a || b", "either"]),
        ("| one | two | three |", ["one", "two | three"]),
    ],
)
def test_no_cell_is_lost(show, quote, row, kept):
    lines = ["| command | does |", "|-|-|", row]
    table = show("\n".join(quote + line for line in lines))
    assert all(cell in table for cell in kept)


@surfaces
def test_a_path_keeps_its_backslashes(show):
    assert r"C:\Users\_old\.env" in show(r"It is in C:\Users\_old\.env now.")
