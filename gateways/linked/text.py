"""Text for services that have no link with words of its own."""

from itertools import groupby

from gateways.markdown import Text, TextRun


def with_addresses(text: Text) -> Text:
    """Each link's address follows its words."""
    spelt = []
    for address, group in groupby(text, lambda run: dict(run.styles).get("link")):
        runs = [TextRun(r.text, tuple(s for s in r.styles if s[0] != "link")) for r in group]
        spelt += runs
        if address and address != "".join(run.text for run in runs):
            spelt.append(TextRun(f" ({address})"))
    return spelt
