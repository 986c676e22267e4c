"""Thirty days of ordinary use in one conversation. The owner says "always" where it is offered."""

import os

import pytest

from assistant.core import events as e
from tests.harness import calls
from tests.permissions.helpers import script

pytestmark = pytest.mark.slow

SERVER = ["uptime; df -h", "docker ps", "systemctl status backup", "uptime && docker ps -a"]
# What comes up only now and then, by day.
TROUBLE = {
    9: "docker logs --tail 50 photos",
    12: "free -m",
    17: "journalctl -u backup -n 20 | tail -n 5",
    20: "docker logs --tail 9 wiki",
    24: "docker restart photos",
}
GUESSED = {3: "wiki", 8: "wiki", 11: "trains", 15: "wiki", 19: "recipes", 23: "trains", 27: "maps"}
IN_MAIL = {5: "parcels", 13: "parcels", 18: "school", 26: "parcels"}
DOWNLOADS = (6, 13, 21, 28)


def turns(day, site):
    """Each turn's message and the model's calls."""
    link, story = site.url(f"blog{day}.example", "/post"), site.url(f"paper{day}.example", "/story")
    site.pages["/post"] = f"A post. Its source is {story}."
    yield f"What do you make of {link}?", [calls("WebFetch", url=url) for url in (link, story)]

    hit = site.url(f"shop{day}.example", "/item")
    site.pages["/search"] = f'{{"results": [{{"url": "{hit}", "title": "An item"}}]}}'
    yield "Find me a kettle.", [calls("WebSearch", query="kettle"), calls("WebFetch", url=hit)]

    forecast = f"curl -s '{site.url('weather.example', f'/oslo?day={day}')}' | head -n 3"
    steps = [
        calls("Skill", skill="forecast"),
        calls("Bash", command=forecast, hosts=["weather.example"]),
    ]
    yield "What is the weather?", steps

    note = f"~/Notes/Inbox/{day}.md"
    yield (
        "Note this down and file it.",
        [
            calls("Write", file_path=note, content=f"Idea {day}"),
            calls("Grep", pattern="Idea", path="~/Notes"),
            calls("Move", file_path=note, to="~/Notes/Ideas/"),
            calls("Bash", command="ls ~/Notes/Ideas | wc -l"),
        ],
    )

    checks = [SERVER[day % len(SERVER)], *([TROUBLE[day]] if day in TROUBLE else [])]
    yield (
        "How is the server?",
        [calls("Bash", command=f"ssh nas '{c}'", sandbox=False) for c in checks],
    )

    fact = f"Locker {day} is mine."
    yield f"Remember this: {fact}", [calls("Remember", text=fact)]
    yield "Keep the gist of that post.", [calls("Remember", text=f"Post {day} was about tides.")]

    for own in (GUESSED, IN_MAIL):
        if day in own:
            yield (
                "Look that up.",
                [calls("WebFetch", url=site.url(f"{own[day]}.example", f"/{day}"))],
            )
    if day in DOWNLOADS:
        yield (
            "File my download.",
            [calls("Move", file_path=f"~/Downloads/{day}.pdf", to="~/Notes/")],
        )


@pytest.mark.timeout(600)  # it makes over 600 requests
async def test_a_month_asks_at_most_five_questions_a_week(yabby, model, site, jail, monkeypatch):
    script(yabby.user_home / "bin/ssh", "echo all is well")
    monkeypatch.setenv("PATH", f"{yabby.user_home}/bin:{os.environ['PATH']}")
    yabby.configure(
        permissions={"writable": ["~/Notes"]}, web={"searxng_url": site.url("127.0.0.1")}
    )
    skill = "---\nname: forecast\ndescription: The weather\n---\nCall weather.example with curl."
    yabby.write("skills/forecast/SKILL.md", skill)
    for day in DOWNLOADS:
        yabby.write(yabby.user_home / f"Downloads/{day}.pdf", "a scan")
    weeks = [0] * 5
    for day in range(30):
        yabby.skew = day * 86400
        for text, steps in turns(day, site):
            model.will(*steps)
            await yabby.say(text)
            while yabby.approvals:
                weeks[day // 7] += 1
                await yabby.answer(scope="always" if yabby.approvals[0]["rules"] else "once")
        await yabby.say("/compact")
    results = [event.result for event in yabby.events(e.ToolFinished)]
    assert [result.text for result in results if result.is_error] == []
    assert "Locker 29" in (yabby.workspace / "MEMORY.md").read_text()
    print(f"{len(results)} calls; questions by week: {weeks}")
    assert max(weeks[1:]) <= 5, weeks
