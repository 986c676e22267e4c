"""A card is true and whole."""

import pytest

from assistant.cli.shared.approval import describe
from gateways import cards
from gateways.markdown import plain
from tests.permissions.helpers import decide, outside

pytestmark = pytest.mark.slow


async def test_a_card_names_no_file_that_the_command_leaves_alone(yabby, user_home):
    yabby.write("SOUL.md", "Be kind")
    yabby.write(user_home / "Downloads/a.md", "")
    decision = await outside(yabby, "cd ~/Downloads && mv *.md ~/Documents/")
    assert decision.reason == "It runs outside the sandbox, with all your access."


async def test_a_card_gives_every_reason_with_the_gravest_first(yabby, user_home):
    yabby.configure(permissions={"ask": ["Bash(cp:*)"]})
    yabby.write(user_home / ".ssh/id_rsa", "")
    reason = (await outside(yabby, "cp ~/.ssh/id_rsa SOUL.md; date > AGENTS.md 2> ~/a")).reason
    expected = ["outside the sandbox", "keys", "Bash(cp:*)", "AGENTS.md, SOUL.md", "you share"]
    places = [reason.index(words) for words in expected]
    assert places == sorted(places)


@pytest.mark.parametrize(
    "line",
    [
        *("sh tidy.sh", "./tidy.sh", "bash -e steps.txt", "sh < steps.txt", "cat steps.txt | sh"),
        *("sudo sh tidy.sh", "source tidy.sh", "sh outer.sh", "make tidy", "npm run tidy"),
        *(
            "python3 main.py",
            "python3 -m helper",
            "ssh nas sh < steps.txt",
            "f() { sh tidy.sh; }; f",
        ),
    ],
)
async def test_a_card_shows_the_scripts_that_would_run(yabby, line):
    for name in ("tidy.sh", "steps.txt", "helper.py"):
        yabby.write(name, "echo the-last-step")
    yabby.write("outer.sh", 'sh "$(dirname "$0")/tidy.sh"')
    yabby.write("Makefile", "tidy:\n\t./tidy.sh\n")
    yabby.write("package.json", '{"scripts": {"tidy": "sh tidy.sh"}}')
    yabby.write("main.py", "import helper")
    await yabby.run("Bash", command=line, sandbox=False)
    [card] = yabby.approvals
    for shown in (describe([card]), plain(cards.text([card], typed=False))):
        assert line in shown and "the-last-step" in shown


async def test_a_yes_does_not_cover_an_inner_script_that_changed(yabby, marker):
    yabby.write("outer.sh", "sh inner.sh")
    yabby.write("inner.sh", "true")
    await yabby.run("Bash", command="sh outer.sh", sandbox=False)
    yabby.write("inner.sh", f"touch {marker}")
    await yabby.answer()
    assert "changed since" in yabby.approvals[0]["reason"] and not marker.exists()


async def test_a_chat_cannot_allow_what_it_cannot_show(yabby, marker):
    line = f"echo {'a' * 12_500}; touch {marker}"
    await yabby.run("Bash", command=line, sandbox=False)
    [card] = yabby.approvals
    assert [label for label, _ in cards.buttons([card])] == ["Deny"]
    assert plain(cards.text([card], typed=True)).endswith("Reply no.")
    assert "too long" in cards.answer(yabby.runtime, "matrix", f"once:{card['id']}")
    assert yabby.approvals == [card] and line in describe([card])


async def test_a_card_for_a_projects_env_says_that_its_secrets_are_masked(yabby, user_home):
    for name in (".env", "notes.txt"):
        yabby.write(user_home / "shop" / name, "API_KEY=k3y-9f8e7d6c5b4a\n")
    assert "secrets" not in (await decide(yabby, "Read", file_path="~/shop/notes.txt")).reason
    await yabby.run("Read", file_path="~/shop/.env")
    [card] = yabby.approvals
    assert "shop/.env may hold secrets" in card["reason"] and "masks" in card["reason"]


async def test_a_card_for_a_search_says_what_and_where(yabby, user_home):
    folder = user_home / "Taxes"
    listing = await decide(yabby, "Glob", pattern="~/Taxes/**/*.pdf")
    assert listing.preview == f"list **/*.pdf\nin   {folder}"
    search = await decide(yabby, "Grep", pattern="rent", path="~/Taxes", glob="*.md")
    assert search.preview.split() == ["search", "for", "rent", "in", str(folder), "only", "*.md"]
