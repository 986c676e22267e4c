"""An owner who says "always" is not asked about the same routine again on later days."""

import os

import pytest

from assistant.core import events as e
from tests.harness import calls
from tests.permissions.helpers import script

pytestmark = pytest.mark.slow

SERVER = ["uptime; df -h", "docker ps", "systemctl status backup", "uptime && docker ps -a"]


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

    check = SERVER[day % len(SERVER)]
    yield "How is the server?", [calls("Bash", command=f"ssh nas '{check}'", sandbox=False)]

    fact = f"Locker {day} is mine."
    yield f"Remember this: {fact}", [calls("Remember", text=fact)]


async def test_a_routine_asks_only_the_first_time(yabby, model, site, jail, monkeypatch):
    script(yabby.user_home / "bin/ssh", "echo all is well")
    monkeypatch.setenv("PATH", f"{yabby.user_home}/bin:{os.environ['PATH']}")
    yabby.configure(
        permissions={"writable": ["~/Notes"]}, web={"searxng_url": site.url("127.0.0.1")}
    )
    skill = "---\nname: forecast\ndescription: The weather\n---\nCall weather.example with curl."
    yabby.write("skills/forecast/SKILL.md", skill)
    questions = [0] * 2 * len(SERVER)  # by day
    for day in range(len(questions)):
        yabby.skew = day * 86400
        for text, steps in turns(day, site):
            model.will(*steps)
            await yabby.say(text)
            while yabby.approvals:
                questions[day] += 1
                await yabby.answer(scope="always" if yabby.approvals[0]["rules"] else "once")
        await yabby.say("/compact")
    results = [event.result for event in yabby.events(e.ToolFinished)]
    assert [result.text for result in results if result.is_error] == []
    assert "Locker 7" in (yabby.workspace / "MEMORY.md").read_text()
    assert questions[0]
    assert not any(questions[len(SERVER) :]), questions
