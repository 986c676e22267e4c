"""Jobs, skills, agents, workflows and notes take effect as typed, or are reported."""

from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from assistant.core.errors import ConfigError
from assistant.features.agents.catalog import AgentCatalog
from assistant.features.jobs import jobfile
from assistant.features.skills.catalog import SkillCatalog
from assistant.features.workflows.library import markdown_list

JOB = "---\nevery: 1d\nkind: reminder\n---\nPut the bins out, Zoë.\n"
AGENT = "---\nname: scout\ndescription: Looks\n{}\n---\nLook.\n"


def job(header):
    return jobfile.parse(f"---\n{header}\n---\nGo.\n", Path("a.md"), ZoneInfo("UTC")).keys


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("every: 1h\ngate: echo issue #12", "a.md:3: .*#12"),
        ("every: 1h\ngate: grep “rent due” mail", "a.md:3: .*curly"),
        ("every: 1h\ndeliver: #general", "a.md:3: .*#general"),
        ("every: 1M", "a.md:2: .*months"),
        ("every: 1h\ninputs:\n  paused: true", "a.md:4: .*indented"),
    ],
)
def test_a_job_that_would_be_misread_is_an_error(header, said):
    with pytest.raises(ConfigError, match=said):
        job(header)


def test_a_jobs_grants_may_be_on_one_line():
    keys = job("every: “1h” # hourly\nallow: Bash(ls a, b), WebSearch")
    assert (keys.every, keys.allow) == (3600, ["Bash(ls a, b)", "WebSearch"])


async def test_copies_and_misnamed_jobs_are_reported_and_backups_are_not(yabby):
    yabby.home.create()
    strays = [
        "bins (Kim's conflicted copy 2027-01-04).md",
        "bins.sync-conflict-20270104-101500-ABCDEFG.md",
        "bins 2.md",
        "bins (1).md",
        "bins-DESKTOP-4F2K9.md",
        "rent.md.txt",
        "tax.markdown",
    ]
    for name in [*strays, "bins-2.md", "week 2.md", "bins.md~", "bins.md.bak", "#bins.md#"]:
        (yabby.home.jobs / name).write_text(JOB)
    (yabby.home.jobs / "bins.md").write_bytes(JOB.encode("utf-16"))
    (yabby.home.jobs / "backup.sh").write_text("true\n")
    rows = await yabby.call("jobs.list")
    assert {row["name"] for row in rows if not row["fault"]} == {"bins", "bins-2", "week 2"}
    faults = [row["fault"] for row in rows if row["fault"]]
    assert sorted(Path(text.partition(" is not used")[0]).name for text in faults) == sorted(strays)


@pytest.mark.parametrize(
    "limit",
    [
        "disallowedTools: Bash, WebFetch",
        "disallowed-tools: “Bash”, “WebFetch”",
        "Disallowed_Tools:\n  -Bash\n  -WebFetch",
        "disallowedTools:\n  bash\n  webfetch",
    ],
)
async def test_a_limit_holds_however_it_is_listed(yabby, limit):
    yabby.write("agents/scout.md", AGENT.format(limit).encode("cp1252"))
    assert (await yabby.start()).service(AgentCatalog).get("scout").without == ["Bash", "WebFetch"]


@pytest.mark.parametrize(
    ("limit", "line"),
    [
        ("disalowed-tools: Bash", 4),
        ("  disallowed-tools: Bash", 4),
        ("disallowed-tools = Bash", 4),
        ("disallowed-tools: Bash\ndisallowed-tools: Edit", 5),
        ("disallowed-tools: Read(*.pem|*.key)", 4),
        ("\x1b[32mdisallowed-tools: Bash", 4),
        ("disable-model-invokation: true", 4),
    ],
)
async def test_a_skill_whose_limit_would_be_lost_is_not_used(yabby, limit, line):
    path = yabby.write("skills/scout/SKILL.md", AGENT.format(limit))
    [skill] = (
        one for one in (await yabby.start()).service(SkillCatalog).entries if one.path == path
    )
    assert skill.reason.startswith(f"{path}:{line}: ")


async def test_misnamed_skills_agents_and_workflows_are_reported(yabby):
    yabby.write("agents/scout.md", AGENT.format("tools: Read"))
    strays = [
        yabby.write("agents/scout (conflicted copy).md", AGENT.format("")),
        yabby.write("agents/guide.md.txt", AGENT.format("")),
        yabby.write("skills/tides/SKILL.md.txt", AGENT.format("")),
    ]
    yabby.write("workflows/trip.yaml.txt", "nodes: []")
    runtime = await yabby.start()
    entries = [*runtime.service(AgentCatalog).entries, *runtime.service(SkillCatalog).entries]
    assert {entry.path for entry in entries if "is not " in (entry.reason or "")} == set(strays)
    assert runtime.service(AgentCatalog).get("scout").tools == ["Read"]
    assert "trip.yaml.txt is not used" in markdown_list(runtime)


async def test_linked_folders_are_used(yabby, model):
    vault = yabby.user_home / "vault"
    files = {
        "memory/2027-01-02.md": "- Zoë’s locker is by the pool.\n",
        "skills/tides/SKILL.md": "---\ndescription: Looks up tides\n---\nAsk.\n",
        "jobs/bins.md": JOB,
    }
    for name, text in files.items():
        (vault / name).parent.mkdir(parents=True)
        (vault / name).write_bytes(text.encode("utf-16"))
    for link in (yabby.workspace / "memory", yabby.workspace / "skills", yabby.home.jobs):
        link.symlink_to(vault / link.name)
    yabby.write("USER.md", "Her name is Zoë Müller.".encode("cp1252"))
    assert "Zoë’s locker" in await yabby.run("Recall", query="locker")
    assert "Looks up tides" in model.last.system
    assert "Zoë Müller" in model.last.system
    assert [row["name"] for row in await yabby.call("jobs.list")] == ["bins"]
