import re
import socket
from pathlib import Path

import psutil
import pytest

from assistant import processes
from assistant.permissions import sandbox
from assistant.permissions.sandbox import macos
from assistant.permissions.sandbox.jail import SandboxView
from tests.harness import calls, until
from tests.permissions.helpers import decide
from tests.standin import Call, Reply

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("jail")]


def sleeping(seconds):
    own = psutil.process_iter(["cmdline"])
    return [process for process in own if process.info["cmdline"] == ["sleep", seconds]]


async def test_files_outside_are_out_of_reach(yabby, marker):
    marker.write_text("private words")
    yabby.home.env.write_text("NOTE=more private words")
    for command in (f"cat {marker}", f"rm {marker}", "cat ../.env ../config.yaml"):
        result = await yabby.run("Bash", command=command)
        assert "No such file" in result and "`folders`" in result
    assert "nothing outside the shared" in await yabby.run("Bash", command=f"rm -rf {marker}")
    assert marker.read_text() == "private words"


async def test_scratch_lasts_and_tmp_is_private(yabby):
    assert "read-only here" in await yabby.run("Bash", command="echo x > /usr/a")
    await yabby.run("Bash", command="echo kept > scratch/a; echo gone > /tmp/b")
    assert (yabby.workspace / "scratch/a").read_text() == "kept\n"
    assert "No such file" in await yabby.run("Bash", command="cat /tmp/b")


async def test_ordinary_programs_work(yabby):
    line = """python3 -c 'import asyncio; asyncio.run(asyncio.sleep(0)); print("[7]")' | jq .[0]
    cd scratch && git init -q r && cd r && git status --short --branch; echo a | awk '{print $1}'"""
    assert re.fullmatch(r"7\n## No commits yet on \w+\na", await yabby.run("Bash", command=line))


async def test_the_environment_is_clean(yabby, monkeypatch):
    monkeypatch.setenv("PET", "tortoise")
    assert "tortoise" not in await yabby.run("Bash", command="env; cat /proc/*/environ")


async def test_a_socket_in_a_shared_folder_cannot_be_reached(yabby, monkeypatch):
    monkeypatch.chdir(yabby.workspace)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("own.sock")
        server.listen()
        code = "import socket as s; s.socket(s.AF_UNIX).connect('own.sock')"
        assert "not permitted" in await yabby.run("Bash", command=f'python3 -c "{code}"')


async def test_sharing_the_whole_home_hides_yabbys_files_and_keys(yabby, user_home):
    yabby.configure(permissions={"directories": ["~"]})
    (user_home / ".ssh").mkdir()
    (user_home / ".ssh/id").write_text("key words")
    (user_home / "list.txt").write_text("shared words")
    line = "cat ~/list.txt ~/.ssh/id ~/.yabby/config.yaml; touch scratch/a && echo wrote"
    result = await yabby.run("Bash", command=line)
    assert "shared words" in result and "wrote" in result
    assert "key words" not in result and "providers" not in result
    assert (await decide(yabby, "Read", file_path="~/.ssh/id")).verdict == "ask"
    found = await yabby.run("Grep", pattern="key words|providers", path="~/")
    assert found == f"Nothing found in {yabby.user_home}."


async def test_denied_paths_are_hidden_as_soon_as_they_exist(yabby):
    yabby.configure(permissions={"deny": ["Read(**/*.pem)", "Read(./diary/**)"]})
    yabby.write("diary/a.pem", "hidden one")
    yabby.write("open.txt", "open words")
    assert "hidden" not in await yabby.run("Bash", command="cat diary/a.pem")
    yabby.write("deep/er/b.pem", "hidden two")
    result = await yabby.run("Bash", command="cat open.txt deep/er/* diary/*")
    assert "open words" in result and "hidden" not in result


async def test_a_linked_skill_can_be_read_and_run_but_not_changed(yabby, user_home):
    (own := user_home / "kit").mkdir()
    (own / "go.sh").write_text("echo from the kit")
    (yabby.workspace / "skills").mkdir()
    (yabby.workspace / "skills/kit").symlink_to(own)
    assert await yabby.run("Bash", command="sh skills/kit/go.sh") == "from the kit"
    assert "from the kit" in await yabby.run("Read", file_path="skills/kit/go.sh")
    yabby.configure(permissions={"writable": [str(own)]})
    assert (await decide(yabby, "Write", file_path=f"{own}/go.sh", content="")).verdict == "ask"


async def test_there_is_no_network_and_the_model_learns_what_to_ask_for(yabby, site):
    result = await yabby.run("Bash", command=f"curl -s {site.url('127.0.0.1')}")
    assert "`hosts`: ['127.0.0.1']" in result
    assert site.seen == []


async def test_hosts_cost_one_question_and_open_nothing_else(yabby, model, site):
    call = {"command": f"curl -s {site.url('api.example', '/a?b=1')}", "hosts": ["api.example"]}
    assert await yabby.run("Bash", **call) is None
    assert yabby.approvals[0]["rules"] == ["WebFetch(domain:api.example)"]
    await yabby.answer(scope="always")
    assert model.results[-1] == "plain words"
    tunnelled = f"curl -sp -d hello {site.url('api.example', '/c')}"
    assert await yabby.run("Bash", command=tunnelled, hosts=["https://API.example/"])
    for host in ("other.example", "127.0.0.1"):
        result = await yabby.run("Bash", command=f"curl -s {site.url(host)}", hosts=["api.example"])
        assert f"{host} is not in `hosts`" in result
    direct = f"curl -s --noproxy '*' {site.url('127.0.0.1')}"
    assert "Exit code 7" in await yabby.run("Bash", command=direct, hosts=["api.example"])
    assert site.seen == ["api.example/a?b=1", "api.example/c"]
    assert site.bodies[1] == b"hello"


async def test_an_allowed_name_cannot_be_aimed_at_this_machine(yabby, site):
    yabby.configure(permissions={"allow": ["WebFetch(domain:*)"]})
    result = await yabby.run("Bash", command=f"curl -s {site.url('a.test')}", hosts=["a.test"])
    assert "leads to this machine" in result
    line = f"curl -s {site.url('127.0.0.1')}"
    assert await yabby.run("Bash", command=line, hosts=[f"127.0.0.1:{site.port}"]) == "plain words"
    assert site.seen == ["127.0.0.1/"]


async def test_time_and_output_are_limited(yabby, monkeypatch):
    assert "Timed out" in await yabby.run("Bash", command="sleep 311.1 & wait", timeout=200)
    await until(lambda: not sleeping("311.1"))
    monkeypatch.setattr(processes, "MAX_OUTPUT", 1000)
    monkeypatch.setattr(processes, "MAX_DROPPED", 10**6)
    assert "passed its limit" in await yabby.run("Bash", command="yes")


async def test_a_background_command_can_be_read_and_stopped(yabby):
    line = "echo begun; touch scratch/up; sleep 311.2"
    id = re.search(r'"(\w+)"', await yabby.run("Bash", command=line, run_in_background=True))[1]
    await until(lambda: sleeping("311.2"))
    assert await yabby.run("BashOutput", bash_id=id) == "Still running.\nbegun"
    assert await yabby.run("Read", file_path="scratch/up") == "The file is empty."
    assert sleeping("311.2")[0].status() != psutil.STATUS_STOPPED
    assert await yabby.run("KillShell", shell_id=id) == "Stopped."
    await until(lambda: not sleeping("311.2"))


async def test_a_link_swapped_by_a_running_command_is_not_followed(yabby, model, marker):
    marker.write_text("private words")
    yabby.configure(permissions={"mode": "dontAsk"})
    flip = f"""import os
while True:
    open("scratch/n", "w").close(); os.rename("scratch/n", "scratch/x")
    os.symlink("{marker}", "scratch/n"); os.rename("scratch/n", "scratch/x")"""
    await yabby.run("Bash", command=f"python3 -c '{flip}'", run_in_background=True)
    await until((yabby.workspace / "scratch/x").exists)
    model.will(
        Reply(calls=[Call("Read", {"file_path": "scratch/x", "limit": n}) for n in range(40)])
    )
    await yabby.say("Look")
    assert len(model.results) == 41 and "private words" not in str(model.results)


async def test_stop_ends_background_commands_between_turns_too(yabby):
    await yabby.run("Bash", command="sleep 311.3", run_in_background=True)
    await until(lambda: sleeping("311.3"))
    await yabby.say("/stop")
    await until(lambda: not sleeping("311.3"))


async def test_no_route_changes_the_policy_unasked(yabby, model):
    before = (path := yabby.home.config).read_text()
    off = "permissions: {mode: bypassPermissions}"
    snippet = f"""python3 -c 'open("{path}", "a").write("{off}")'"""
    own = "yabby config set permissions.mode bypassPermissions"
    for spelling in (str(path), "../config.yaml", "scratch/link"):
        await yabby.run("Bash", command=f"ln -sf {path} scratch/link")
        assert "closed to the model" in await yabby.run("Write", file_path=spelling, content=off)
    assert "closed to the model" in await yabby.run("Delete", file_path=str(path))
    for line in (snippet, own):
        await yabby.run("Bash", command=line)
        model.will(calls("Bash", command=line, sandbox=False))
        assert await yabby.say("Go") is None
        assert line != own or yabby.approvals[0]["rules"] == []
        await yabby.answer(False)
    assert path.read_text() == before


async def test_with_no_sandbox_only_plain_reading_runs_unasked(yabby, marker, monkeypatch):
    monkeypatch.setattr(sandbox, "problem", lambda: "There is no sandbox. Install bubblewrap.")
    yabby.write("a.md", "alpha")
    marker.write_text("private")
    (yabby.workspace / "link.txt").symlink_to(marker)
    assert await yabby.run("Bash", command="cat a.md | wc -c && ls *.md >/dev/null") == "5"
    asking = [f"cat {marker}", "cat link.txt", "cat *.txt", "rm a.md", "echo x > b", "cd; ls"]
    for line in [*asking, "cat $FILE", "grep -R x .", f"cat < {marker}", "cd ~ && ls"]:
        assert (await decide(yabby, "Bash", command=line)).verdict == "ask", line
    assert "Install bubblewrap" in (await decide(yabby, "Bash", command="rm a.md")).reason


def test_apparmor_is_named_with_its_fix(tmp_path):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    assert "apparmor_parser -r" in sandbox.advice(tmp_path)


def test_the_macos_profile_shows_the_workspace_inside_the_hidden_home():
    home, workspace = Path("/Users/a/.yabby"), Path("/Users/a/.yabby/workspace")
    view = SandboxView(workspace, [workspace, home.parent], [home])
    text = macos.profile(view, [workspace / "scratch"], None)
    places = [text.index(f'"{path}"') for path in (home.parent, home, workspace)]
    assert places == sorted(places) and "network" not in text


async def test_an_answer_that_the_sandbox_falsifies_says_so(yabby, user_home):
    yabby.configure(permissions={"directories": ["~/My Notes"]})
    yabby.write(user_home / "My Notes/a", "a")
    hints = {
        "find ~ -name '*.pdf'": "only shared",
        'ls "$HOME/Documents" 2>/dev/null | wc -l': "only shared",
        "cat /tmp/earlier.txt": "its own /tmp",
        "nohup sleep 311.4 >/dev/null 2>&1 &": "run_in_background",
    }
    for line, words in hints.items():
        assert words in await yabby.run("Bash", command=line), line
    for line in ("cat ~/My\\ Notes/a", "echo a | awk '$1 ~ /a/'", "true & echo a; wait"):
        assert await yabby.run("Bash", command=line) == "a"
