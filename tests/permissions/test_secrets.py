from itertools import product

import pytest

from assistant.config.settings import Settings
from assistant.core import events as e
from assistant.documents.paging import LINE_CHARS
from assistant.permissions.secrets import Secrets
from tests.harness import KEY, calls, says

pytestmark = pytest.mark.slow

SECRET = "plum-7731-otter"


@pytest.fixture(autouse=True)
def configured(yabby):
    yabby.home.env.write_text(f"SHOP_TOKEN={SECRET}\n")


async def test_a_secret_reaches_no_model_journal_or_log(yabby, model, jail, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    yabby.configure(permissions={"allow": ["Bash(env)"]})
    yabby.write("notes.txt", f"token: {SECRET} and {KEY}")
    assert "SHOP_TOKEN" not in await yabby.run("Bash", command="env")
    assert "SHOP_TOKEN" not in await yabby.run("Bash", command="env", sandbox=False)
    assert "[secret SHOP_TOKEN]" in await yabby.run("Bash", command="cat notes.txt")
    await yabby.run("Bash", command="seq 9000; cat notes.txt; seq 9000")
    await yabby.say(f"Is {SECRET} right?")
    await yabby.close()
    assert not any(SECRET.encode() in r.raw or KEY.encode() in r.raw for r in model.requests)
    files = [path for path in yabby.home.root.rglob("*") if path.is_file()]
    assert {f.name for f in files if SECRET.encode() in f.read_bytes()} == {".env", "notes.txt"}


async def test_a_new_token_is_saved_exactly_and_a_mask_never_is(yabby, model):
    file = yabby.write("notes.txt", f"old: {SECRET}\nnew: ?\n")
    model.will(
        calls("Edit", file_path="notes.txt", old_string="?", new_string="sk-pear-9042-stoat")
    )
    await yabby.say("Save sk-pear-9042-stoat in my notes")
    for content in ("old: [secret SHOP_TOKEN]", f"old: {SECRET}"):
        assert "stands for a secret" in await yabby.run(
            "Write", file_path="notes.txt", content=content
        )
    assert file.read_text() == f"old: {SECRET}\nnew: sk-pear-9042-stoat\n"


async def test_a_cut_does_not_show_part_of_a_secret(yabby):
    yabby.write("long.txt", "a" * (LINE_CHARS - 8) + SECRET)
    yabby.write("wide.txt", "needle" + "a" * 484 + SECRET)
    results = [
        await yabby.run("Read", file_path="long.txt"),
        await yabby.run("Read", file_path="long.txt", offset=2),
        await yabby.run("Grep", pattern="needle", output_mode="content"),
    ]
    assert not any(piece in text for text in results for piece in ("plum", "otter"))
    found = await yabby.run("Grep", pattern="plum-7")
    assert found == f"Nothing found in {yabby.workspace}."


async def test_a_streamed_reply_is_masked(yabby, model):
    shown = []
    (await yabby.start()).subscribe(lambda session, event, seq: shown.append(event))
    model.will(says(f"It is {SECRET}, or plum"))
    await yabby.say("Guess")
    text = "".join(event.text for event in shown if isinstance(event, e.TextDelta))
    assert text == "It is [secret SHOP_TOKEN], or plum"


def test_a_stream_is_masked_however_it_is_split(yabby):
    secrets = Secrets(Settings(yabby.home))
    sequences = product([SECRET, "plum-", "p", " a", "otter"], repeat=4)
    for words, size in product(sequences, range(1, 10)):
        text, stream = "".join(words), secrets.stream()
        pieces = [stream.feed(text[at : at + size]) for at in range(0, len(text), size)]
        assert "".join(pieces) + stream.flush() == secrets.mask(text)


def test_only_what_is_secret_is_masked(yabby):
    plain = {
        "NOTES": str(yabby.user_home),
        "SERVER": "http://localhost:8080/v1",
        "FAST": "anthropic/claude-haiku-5-5",
        "ZONE": "Europe/Berlin",
        "ME": "ada@a.example",
        "CITY": "Rio de Janeiro",
        "TONE": "friendly",
    }
    secret = {
        "WHATEVER": "x9Qr-77abZ-k2",
        "ALERTS": "https://hooks.example/services/T01/B02/x9Qr77abZk2",
        "DB": "postgres://ada:hunter-22@db.example/main",
        "BANK_PIN": "77310042",
        "QUOTED_KEY": 'a"b\\c-12345',
    }
    yabby.home.env.write_text("".join(f"{k}='{v}'\n" for k, v in (plain | secret).items()))
    server = {"url": "https://a.example", "headers": {"Authorization": "Bearer fig-2210-heron"}}
    yabby.configure(mcpServers={"wiki": server | {"type": "http"}})
    mask = Secrets(Settings(yabby.home)).mask
    assert [mask(value) for value in plain.values()] == list(plain.values())
    for value in [*secret.values(), "hunter-22", "fig-2210-heron", r"a\"b\\c-12345"]:
        assert mask(value).startswith("[secret "), value
    assert mask('{"n":77310042}') == '{"n":77310042}'


async def test_a_secret_is_handed_only_to_its_command(yabby, site, jail):
    permissions = {"secrets": {"SHOP_TOKEN": "Bash(curl:*)"}, "allow": "WebFetch(domain:a.example)"}
    yabby.configure(permissions=permissions)
    line = f'curl -s -H "Key: $SHOP_TOKEN" {site.url("a.example")}'
    await yabby.run("Bash", command=line, hosts=["a.example"])
    await yabby.run("Bash", command=f"{line}; env", hosts=["a.example"])
    assert [headers["Key"] for headers in site.headers] == [SECRET, None]
    basic = f"curl -sv -u ada:$SHOP_TOKEN {site.url('a.example')}"
    assert "Basic YWRhOnBs[secret" in await yabby.run("Bash", command=basic, hosts=["a.example"])


async def test_a_secret_is_handed_to_a_skill_for_its_turn(yabby, model, jail):
    yabby.write("skills/shop/SKILL.md", "---\nname: shop\ndescription: Orders\n---\nUse the token.")
    yabby.configure(permissions={"secrets": {"SHOP_TOKEN": ["Skill(shop)"]}})
    model.will(calls("Skill", skill="shop"), calls("Bash", command="echo is $SHOP_TOKEN"))
    await yabby.say("Order")
    assert model.results[-1] == "is [secret SHOP_TOKEN]"
    assert await yabby.run("Bash", command="echo is $SHOP_TOKEN") == "is"


async def test_a_long_line_is_never_broken_inside_a_secret(yabby):
    for before in range(2000 - len(SECRET), 2001):
        yabby.write("long.txt", "x" * before + SECRET + "y" * 3000)
        pages = [await yabby.run("Read", file_path="long.txt", offset=n, limit=1) for n in (1, 2)]
        text = "".join(page.splitlines()[0].partition("\t")[2] for page in pages)
        assert text.strip("xy").startswith("[secret ") and text.strip("xy").endswith("]")


async def test_the_model_learns_why_a_secret_was_not_handed_over(yabby, jail):
    yabby.home.env.write_text("PET_TOKEN=fig-2210-heron")
    yabby.configure(permissions={"secrets": {"PET_TOKEN": ["Bash(printenv:*)"]}})
    assert "by itself" in await yabby.run("Bash", command="printenv PET_TOKEN | head -1")
    assert await yabby.run("Bash", command="printenv PET_TOKEN") == "[secret PET_TOKEN]"
    assert await yabby.run("Bash", command="echo a | head -1") == "a"
