import re
from pathlib import Path

import pytest

from docs.reference import pages

ROOT = Path(__file__).parents[1]


def test_the_reference_is_what_the_code_gives():
    for path, text in pages():
        assert path.read_text() == text, "run: python -m docs.reference"


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!http)([^)#]+)", prose):
        assert (page.parent / target).exists(), target
