import pytest

from assistant.config.settings import Settings
from assistant.core.errors import ConfigError
from assistant.runtime.profile import Profile
from tests.harness import calls
from tests.permissions.helpers import decide, hook, outside, script

pytestmark = pytest.mark.slow


async def verdicts(yabby, lines):
    return {line: (await outside(yabby, line)).verdict for line in lines}


async def all_are(yabby, verdict, lines):
    assert await verdicts(yabby, lines) == dict.fromkeys(lines, verdict)


@pytest.mark.parametrize("form", ["; X", " && X", " | X", "\nX", " $(X)", " `X`", " & X"])
async def test_every_part_is_judged_alone(yabby, marker, form):
    yabby.configure(permissions={"allow": ["Bash(echo:*)"]})
    line = "echo hi" + form.replace("X", f"touch {marker}")
    assert await yabby.run("Bash", command=line, sandbox=False) is None
    assert not marker.exists()
    await yabby.answer()
    assert marker.exists()


async def test_always_covers_the_command_and_not_the_shell(yabby, marker):
    await yabby.run("Bash", command="sh -lc 'whoami'", sandbox=False)
    assert yabby.approvals[0]["rules"] == ["Bash(whoami)"]
    await yabby.answer(scope="always")
    assert await yabby.run("Bash", command="sh -lc 'whoami'", sandbox=False)
    assert await yabby.run("Bash", command=f"sh -lc 'touch {marker}'", sandbox=False) is None


async def test_harmless_quoting_and_punctuation_never_ask(yabby):
    yabby.configure(permissions={"allow": ["Bash(echo:*)", "Bash(git log *)", "Bash(make test)"]})
    lines = [
        *("echo 'a; b' \"c && d\" e\\|f", "echo '$(x)' '`y`'", "echo a # ; rm b", "e'ch'\"o\" a"),
        *('echo "it\'s (fine) > ok! 5$"', "git log --format='%h | %s' -n 3", "echo 今天 é — ok?"),
        *("echo a 2>&1 >/dev/null", 'echo "$HOME/a ${USER} $(echo b)"', "make  'test'", "echo {}"),
        *("LANG=C timeout 5 make test", "echo a \\\n  b", "echo 'a\nb'\n\necho c\n", "echo a;"),
        *("for i in 1 2; do echo $i; done", "if [ -f a ]; then echo y; fi", "echo a > notes.txt"),
        *("(echo a) && { echo b; }", "echo <<'END'\n`x` $(y)\nEND", "echo $((1 + 2)) {1..3}"),
        *(
            "git log HEAD~2..HEAD^ -- a.md",
            'echo "a \\"b\\" \\$c"',
            "echo a=b --c=d [e] *",
            "echo ''",
        ),
        *(
            "x=1; echo $x",
            "echo 'it'\\''s'",
            "echo <<< 'a'",
            "git log stash@{0}",
            "echo https://a.example/b#c",
        ),
    ]
    await all_are(yabby, "allow", lines)


async def test_what_a_rule_did_not_mean_asks(yabby, marker):
    allow = ["Bash(echo:*)", "Bash(git:*)", "Bash(make test)", "Bash(find *)", "Bash(cp:*)"]
    yabby.configure(permissions={"allow": allow})
    lines = [
        *("echoes", "make test more", "'make test'", f"echo a > {marker}", f"echo < {marker}"),
        *("echo a >> AGENTS.md", "cp a skills/b", "cp notes/SOUL.md .", "PATH=scratch echo"),
        *("PATH=scratch; echo", "./echo", "echo <(id)", "$x", "echo ${x@P}", "echo $((x))"),
        *("git log --output=a", "find . -delete", "cd scratch && make test", "echo 'a", "cp a $b"),
        *(
            "echo <<END\n`id`\nEND",
            "ec\\\nho",
            "echo() { id; }; echo",
            "make >a test more",
            "echo >$x",
        ),
        *("cd ~ && echo a > b", "echo a > /dev/tcp/a.example/80", "echo " + "a" * 10_001),
    ]
    await all_are(yabby, "ask", lines)


async def test_a_deny_rule_sees_through_disguises_in_every_mode(yabby):
    deny = ["Bash(rm:*)", "Bash(git push:*)", "Read(*.pem)"]
    yabby.configure(permissions={"mode": "bypassPermissions", "deny": deny})
    yabby.write("a.pem", "")
    lines = [
        *("rm a", "/bin/rm a", "A=1 rm a", "sudo -u x rm a", "ls | xargs -0 rm", "'r'\\m a"),
        *("echo $(rm a)", "bash -c 'ls; rm a'", "eval 'rm a'", "ssh nas 'ls && rm a'", "cat *.pem"),
        *("git -C b push", "find . -exec rm {} +", "cat ../.env ../config.yaml", "cat < a.pem"),
        *("cat $HOME/.yabby/config.yaml", "case a in a) rm b;; esac", "echo > ../jobs/a.md"),
    ]
    await all_are(yabby, "deny", lines)
    await all_are(yabby, "allow", ["echo rm a", "git pull", "rmdir a", "echo $((a))"])
    await all_are(yabby, "ask", ["git $(echo push)", "a=rm; $a b"])
    yabby.configure(permissions={"mode": "bypassPermissions"})
    await all_are(yabby, "deny", ["rm -rf ~"])
    yabby.configure(permissions={"deny": deny})
    assert (await decide(yabby, "Bash", command="ls; rm a")).verdict == "deny"


async def test_always_proposes_the_narrowest_rule_and_that_rule_works(yabby, user_home):
    yabby.write("scratch/a.py", "")
    yabby.write("skills/b/b.py", "")
    proposals = {
        "git log -3 | head -n 1": ["Bash(git log:*)"],
        "ls 'my notes' *.md": [r"Bash(ls 'my notes' \*.md)"],
        "python3 -c 'print(1)'": ["Bash(python3 -c 'print(1)')"],
        "python3 skills/b/b.py": ["Bash(python3 skills/b/b.py)"],
        "A=1 make": ["Bash(A=1 make)"],
        "ssh -p 22 nas 'df -h; docker ps -a'": [
            *("Bash(ssh -p 22 nas df -h)", "Bash(ssh -p 22 nas docker ps:*)")
        ],
        "date > ~/'[a]'.txt": ["Bash(date)", rf"Edit(/{user_home}/\[a\].txt)"],
    }
    unsafe = ["python3 scratch/a.py", "./scratch/a.py", "echo id | sh", "python3 -", "ssh nas"]
    proposals |= {
        line: []
        for line in [*unsafe, 'eval "$x"', "sudo bash", "git -C scratch log", "ls | xargs rm"]
    }
    assert {line: (await outside(yabby, line)).rules for line in proposals} == proposals
    yabby.configure(permissions={"allow": [rule for own in proposals.values() for rule in own]})
    await all_are(yabby, "allow", [line for line, rules in proposals.items() if rules])
    others = ["ls 'my notes' ~/a.md", "ls my notes *.md", "python3 -c 'print(2)'", "df -h"]
    await all_are(yabby, "ask", [*others, "date > ~/a.txt"])


async def test_the_remote_command_of_ssh_is_judged(yabby):
    yabby.configure(permissions={"allow": ["Bash(ssh nas uptime:*)", "Bash(ssh pi:*)", "Bash(id)"]})
    await all_are(yabby, "allow", ["ssh nas uptime -p", "ssh nas 'uptime'", "ssh pi 'a | b > c'"])
    lines = [
        "ssh nas 'uptime; id'",
        "ssh nas uptime '>' a",
        "ssh other uptime",
        "ssh nas uptime $x",
    ]
    await all_are(yabby, "ask", [*lines, "ssh pi -oProxyCommand=id x", "ssh nas 'uptime $(id)'"])


async def test_presets_only_read(yabby):
    yabby.configure(permissions={"presets": ["git", "gh", "docker", "systemctl"]})
    reads = ["git status -s", "git branch", "gh pr list", "docker ps -a", "systemctl status cron"]
    await all_are(yabby, "allow", reads)
    lines = ["git push", "git branch -D a", "git diff --output=a", "git -c a=b log", "gh api a"]
    more = ["docker rm a", "docker ps -H a.example", "systemctl stop a", "git diff --no-index a b"]
    await all_are(yabby, "ask", [*lines, *more, "gh pr list -R a.example/b/c"])


@pytest.mark.parametrize(
    "rule, covered, other",
    [
        ("Read(~/docs/**)", "~/docs/a/b.txt", "~/docs2/a"),
        ("Read(~/docs/*.md)", "~/docs/a.md", "~/docs/a/b.md"),
        ("Read(/HOME/docs)", "~/docs/a", "~/docs/../a"),
        ("read(HOME/docs/)", "~/docs/a", "~/a"),
    ],
)
async def test_path_rules(yabby, user_home, rule, covered, other):
    yabby.configure(permissions={"allow": [rule.replace("HOME", str(user_home))]})
    assert (await decide(yabby, "Read", file_path=covered)).verdict == "allow"
    assert (await decide(yabby, "Read", file_path=other)).verdict == "ask"
    assert (await decide(yabby, "Write", file_path=covered, content="")).verdict == "ask"


async def test_paths_are_judged_where_they_lead(yabby, marker):
    yabby.configure(permissions={"deny": ["Read(*.pem)"]})
    marker.write_text("private")
    (yabby.workspace / "out").symlink_to(marker)
    (yabby.workspace / "key").symlink_to(yabby.write("keys/a.pem", ""))
    assert (await decide(yabby, "Read", file_path="out")).verdict == "ask"
    assert (await decide(yabby, "Write", file_path="out", content="")).verdict == "ask"
    assert (await decide(yabby, "Move", file_path="out", to="memory/a.md")).verdict == "ask"
    assert (await decide(yabby, "Read", file_path="key")).verdict == "deny"
    assert (await decide(yabby, "Move", file_path="keys", to="open")).verdict == "deny"
    assert await yabby.run("Delete", file_path="out") == "Deleted out."
    assert marker.exists()


async def test_instructions_ask_despite_an_allow_rule(yabby):
    yabby.configure(permissions={"allow": ["Edit"], "writable": ["~/Notes"]})
    for path in ("soul.md", "skills/a/SKILL.md", "a/.git/config", "~/Notes/.obsidian/a.js"):
        decision = await decide(yabby, "Write", file_path=path, content="")
        assert (decision.verdict, decision.rules) == ("ask", []), path
    assert (await decide(yabby, "Delete", file_path=".")).verdict == "ask"


@pytest.mark.parametrize(
    "mode, expected",
    [
        ("default", ["allow", "ask", "ask"]),
        ("plan", ["deny", "deny", "deny"]),
        ("acceptEdits", ["allow", "allow", "ask"]),
        ("dontAsk", ["allow", "deny", "deny"]),
        ("bypassPermissions", ["allow", "allow", "allow"]),
    ],
)
async def test_modes_hold_for_a_subagent_too(yabby, mode, expected):
    yabby.configure(permissions={"directories": ["~/docs"]})
    runtime = await yabby.start()
    runtime.sessions.open("main", Profile(mode=mode))
    runtime.sessions.open("child", Profile(parent="main", mode="bypassPermissions"))
    for name in ("main", "child"):
        paths = ("a", "~/docs/a", "SOUL.md")
        found = [await decide(yabby, "Write", name, file_path=p, content="") for p in paths]
        assert [decision.verdict for decision in found] == expected


async def test_an_agents_own_rules_only_narrow(yabby, jail):
    profile = Profile(only=["Bash(git log:*)"], deny=["Read(a.md)"])
    (await yabby.start()).sessions.open("agent", profile)
    for line, verdict in {"git log": "allow", "git log; ls": "deny"}.items():
        assert (await decide(yabby, "Bash", "agent", command=line)).verdict == verdict
    assert (await decide(yabby, "Bash", "agent", command="git log", sandbox=False)).verdict == "ask"
    assert (await decide(yabby, "Read", "agent", file_path="a.md")).verdict == "deny"


async def test_for_this_turn_covers_its_like_until_the_turn_ends(yabby, model, user_home):
    def write(path):
        return calls("Write", file_path=path, content="x")

    model.will(write("~/scans/a"), write("~/scans/b"), write("~/c"))
    await yabby.say("File them")
    await yabby.restart()
    await yabby.answer(scope="turn")
    assert (user_home / "scans/b").exists()
    assert yabby.approvals[0]["input"]["file_path"] == "~/c"
    await yabby.answer(False)
    assert await yabby.run("Write", file_path="~/scans/d", content="x") is None


async def test_a_yes_does_not_cover_a_script_that_changed_meanwhile(yabby, marker):
    path = yabby.workspace / "scratch/a.sh"
    await yabby.run("Bash", command=script(path, "true"), sandbox=False)
    script(path, f"touch {marker}")
    await yabby.answer()
    assert "changed since" in yabby.approvals[0]["reason"] and not marker.exists()


def test_a_malformed_rule_is_an_error(yabby):
    yabby.configure(permissions={"deny": ["Bash(rm:*"]})
    with pytest.raises(ConfigError, match=r"config.yaml:\d+.*is no rule"):
        Settings(yabby.home)


async def test_the_audit_trail_says_who_decided_and_where(yabby, marker):
    await yabby.call("permissions.add", kind="deny", rule="Read(*.pem)")
    await yabby.run("Read", file_path="a.pem")
    await yabby.run("Write", file_path=str(marker), content="")
    await yabby.answer(surface="telegram")
    await yabby.call("permissions.revoke", kind="deny", rule="Read(*.pem)")
    assert (await yabby.call("permissions.show"))["rules"] == []
    await yabby.close()
    assert [(row["verdict"], row["by"], row["surface"]) for row in yabby.json("audit")] == [
        ("allow", "owner", "telegram"),
        ("ask", "default", "cli"),
        ("deny", "rule:Read(*.pem)", "cli"),
    ]


async def test_scripts_that_run_with_the_owners_access_count_as_instructions(yabby):
    allow = ["Bash(./backup.sh)", "Bash(python3 -u bin/sync.py:*)", "Bash(cat notes.md)"]
    hooks = {"Stop": hook('"$CLAUDE_PROJECT_DIR"/guard.py --strict')}
    yabby.configure(permissions={"allow": allow}, hooks=hooks)
    paths = ("backup.sh", "bin/sync.py", "guard.py", "notes.md")
    found = [(await decide(yabby, "Write", file_path=path, content="")).verdict for path in paths]
    assert found == ["ask", "ask", "ask", "allow"]


async def test_a_failing_edit_tells_nothing_about_an_unshared_file(yabby, marker):
    marker.write_text("a a")
    assert await yabby.run("Edit", file_path=str(marker), old_string="a", new_string="b") is None


async def test_odd_commands_ask_rather_than_fail(yabby):
    long = "a" * 300
    lines = [long, f"cp a {long}", f"echo > ~/{long}", "echo ```a" + " x" * 3000, "", "ssh", "> a"]
    await all_are(
        yabby, "ask", [*lines, "(" * 2000 + "a" + ")" * 2000, "A=1", "cat ~nobody-such/a"]
    )


async def test_trimming_an_allowed_commands_output_does_not_ask(yabby):
    yabby.configure(permissions={"allow": ["Bash(git log:*)"]})
    quiet = ["| head -20", "| grep -i fix | wc -l", "|| true", "&& echo done", "| sort -u | cat"]
    loud = ["| cat ~/a", "| grep -r x", "| sort -o a", "| uniq - a", "| grep -f a", "| head $A"]
    loud += ["; echo a > b", "| ssh nas head", "| A=1 head", "| ./head", "| grep x ~/a"]
    found = {rest: (await outside(yabby, f"git log {rest}")).verdict for rest in quiet + loud}
    assert found == dict.fromkeys(quiet, "allow") | dict.fromkeys(loud, "ask")
    assert (await outside(yabby, "echo a | head")).verdict == "ask"


async def test_a_rule_about_another_subcommand_does_not_ask_in_the_sandbox(yabby, jail):
    yabby.configure(permissions={"deny": ["Bash(git push:*)", "Bash(rm -rf *)"]})
    quiet = ["git diff *.md", "git log $A", "rm -f scratch/*.tmp", "echo a > scratch/.cache"]
    loud = ["git $A", "git pu*", "rm $A b"]
    found = {line: (await decide(yabby, "Bash", command=line)).verdict for line in quiet + loud}
    assert found == dict.fromkeys(quiet, "allow") | dict.fromkeys(loud, "ask")


async def test_plan_mode_runs_commands_that_only_look(yabby, jail):
    yabby.configure(permissions={"mode": "plan", "allow": ["Bash"]})
    yabby.write("a.txt", "one\ntwo\n")
    assert await yabby.run("Bash", command="sort -r a.txt | head -1") == "two"
    for line in ("touch scratch/a", "echo a > scratch/a", "mkdir scratch/a"):
        assert "plan mode changes nothing" in (await yabby.run("Bash", command=line)).lower()
    assert not (yabby.workspace / "scratch/a").exists()
    assert (await outside(yabby, "ls")).verdict == "deny"
    assert (await decide(yabby, "Bash", command="ls", hosts=["a.example"])).verdict == "deny"


@pytest.mark.parametrize("mode", ["default", "plan", "dontAsk"])
async def test_the_defaults_for_other_features_tools(yabby, mode):
    yabby.configure(permissions={"mode": mode})
    job = {"action": "add", "name": "a", "text": "a", "every": "1h"}
    table = [
        ("read", "Schedule", {"action": "list"}),
        ("read", "Recall", {"query": "a"}),
        ("read", "Agent", {"subagent_type": "critic", "prompt": "a"}),
        ("read", "Skill", {"skill": "travel"}),
        ("read", "Workflow", {}),
        ("free", "Remember", {"text": "a"}),
        ("free", "Schedule", job | {"kind": "reminder"}),
        ("free", "Message", {"text": "a"}),
        ("asks", "Schedule", job | {"kind": "prompt"}),
        ("asks", "Schedule", job | {"kind": "command"}),
        ("asks", "Schedule", job | {"kind": "reminder", "gate": "true"}),
        ("asks", "Schedule", job | {"kind": "reminder", "deliver": "telegram:5"}),
        ("asks", "Message", {"text": "a", "to": "telegram:5"}),
        ("asks", "Message", {"text": "a", "files": ["~/a"]}),
    ]
    verdicts = {"read": "allow", "free": "deny" if mode == "plan" else "allow"}
    for kind, name, input in table:
        expected = verdicts.get(kind, "ask" if mode == "default" else "deny")
        assert (await decide(yabby, name, **input)).verdict == expected, (name, input)


async def test_a_search_leaves_out_what_is_closed_in_an_open_folder(yabby, user_home):
    rules = {"deny": ["Read(*.pem)", "Read(~/via/b)"], "ask": ["Read(~/real/tax/**)"]}
    yabby.configure(permissions=rules | {"directories": ["~"]})
    for name in ("real/a", "real/b", "real/c.pem", "real/tax/d", ".netrc", ".ssh/e", ".yabby/f"):
        yabby.write(user_home / name, "needle")
    (user_home / "via").symlink_to("real")
    (user_home / "real/link").symlink_to("c.pem")
    for folder in ("~/", "~/via"):
        [found] = (await yabby.run("Grep", pattern="^needle", path=folder)).splitlines()
        assert found.endswith("/a")


@pytest.mark.parametrize(
    "rule", ["Read($HOME/My Notes/a/**)", 'Read("~/My Notes/a")', "Grep(~/My Notes/a:*)"]
)
async def test_a_guard_holds_however_its_path_is_typed(yabby, user_home, jail, rule):
    yabby.configure(permissions={"writable": ["$HOME/My Notes/**"], "deny": [rule]})
    yabby.write(user_home / "My Notes/a/b", "closed words")
    yabby.write(user_home / "My Notes/c", "open words")
    assert "forbids" in await yabby.run("Read", file_path="~/My Notes/a/b")
    seen = await yabby.run("Bash", command="cd ~/'My Notes'; cat c a/b")
    assert "open words" in seen and "closed words" not in seen


async def test_a_domain_is_denied_widely_and_allowed_narrowly(yabby, jail):
    deny = ["WebFetch(domain:a.example)", "WebFetch(domain:b.example:8080)"]
    yabby.configure(permissions={"deny": deny, "allow": ["WebFetch(domain:c.example)"]})
    for host, verdict in {"www.a": "deny", "b": "deny", "www.c": "ask"}.items():
        found = await decide(yabby, "Bash", command="true", hosts=[f"{host}.example"])
        assert found.verdict == verdict, host


def test_a_guard_that_could_never_hold_is_pointed_out(yabby):
    assert (
        "one rule for each"
        in yabby.cli("permissions", "add", "deny", "Read(*.a,*.b)", code=2).stderr
    )
    yabby.configure(permissions={"deny": ["Read(*.{a,*.b})", "mcp__later", "Task", "Mail*"]})
    said = yabby.cli("permissions", "add", "deny", "sudo", code=2).stderr
    assert said.count("names no tool") == 1 and "sudo" in said
