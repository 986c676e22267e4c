import re
import shlex
from pathlib import Path

import pytest

from assistant.cli import whole_parser
from docs.reference import pages

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def test_the_reference_is_what_the_code_gives():
    for path, text in pages():
        assert path.read_text() == text, "run: python -m docs.reference"


def anchors(page):
    """As GitHub makes them from headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_every_command_in_an_example_is_understood():
    parser = whole_parser()
    manual = "".join(page.read_text() for page in PAGES)
    blocks = "".join(re.findall(r"```sh\n(.*?)```", manual, re.DOTALL))
    lines = re.findall(r"(?m)^yabby (?!dice)([a-z].*)", blocks)  # dice is the example plug-in's
    assert lines
    for line in lines:
        parser.parse_args(shlex.split(line, comments=True))
