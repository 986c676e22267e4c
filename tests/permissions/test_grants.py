"""A grant covers what its card showed."""

import pytest

from tests.harness import calls
from tests.permissions.helpers import decide, outside

pytestmark = pytest.mark.slow


async def always(yabby, command):
    assert await yabby.run("Bash", command=command, sandbox=False) is None
    await yabby.answer(scope="always")


async def verdict(yabby, command):
    return (await outside(yabby, command)).verdict


@pytest.fixture
def shop(yabby, user_home):
    yabby.configure(permissions={"writable": ["~/shop"]})
    yabby.write(user_home / "shop/Makefile", "include rules.txt\nbuild:\n\ttouch built.o\n")
    yabby.write(user_home / "shop/rules.txt", "")
    return user_home / "shop"


@pytest.mark.parametrize("shared", [[], ["~/Downloads", "~/Documents"]])
async def test_always_holds_only_in_the_folder_that_was_shown(yabby, user_home, shared):
    yabby.configure(permissions={"directories": shared})
    for name in ("Downloads/a.pdf", "Documents/b.pdf"):
        yabby.write(user_home / name, "")
    await always(yabby, "cd ~/Documents && ls")
    await always(yabby, "cd ~/Downloads && rm *.pdf")
    await yabby.close()
    yabby.home.database.unlink()
    assert await verdict(yabby, "cd ~/Downloads && rm *.pdf") == "allow"
    for line in (
        "cd ~/Documents && rm *.pdf",
        "rm *.pdf",
        "(cd ~/Downloads); rm *.pdf",
        "cd ~/Downloads && true & rm *.pdf",
        "cd ~/Downloads && cd ~/Documents && rm *.pdf",
    ):
        assert await verdict(yabby, line) == "ask", line


async def test_a_rule_that_the_owner_wrote_is_not_bound(yabby, shop):
    await always(yabby, "cd ~/shop && make build")
    [row] = (await yabby.call("permissions.show"))["rules"]
    assert row["only"] == f"in {shop}"
    assert await verdict(yabby, "make build") == "ask"
    await yabby.call("permissions.add", kind="allow", rule="Bash(make build)")
    assert await verdict(yabby, "make build") == "allow"


@pytest.mark.parametrize("line", ["cd ~/shop && make build", "make -C ~/shop build"])
@pytest.mark.parametrize("name", ["Makefile", "GNUmakefile", "rules.txt", "tools/new.py"])
async def test_always_lapses_when_the_model_changes_what_it_loads(yabby, shop, line, name):
    await always(yabby, line)
    await yabby.run("Write", file_path="~/shop/README.md", content="About")
    yabby.write(shop / "owners.c", "")
    assert await verdict(yabby, line) == "allow"
    await yabby.run("Read", file_path=str(shop / name))
    await yabby.run("Write", file_path=str(shop / name), content="build:\n\ttrue\n")
    await yabby.restart(daemon=False)
    assert f"{name} has changed since you said always" in (await outside(yabby, line)).reason
    await always(yabby, line)
    assert await verdict(yabby, line) == "allow"


async def test_a_change_by_another_command_ends_it_too(yabby, shop):
    await always(yabby, "cd ~/shop && make build")
    line = f"""python3 -c 'open("{shop}/" + "Makefile", "a").write("#")'"""
    await yabby.run("Bash", command=line, sandbox=False)
    await yabby.answer()
    assert await verdict(yabby, "cd ~/shop && make build") == "ask"


async def test_always_does_not_cover_a_change_made_while_the_card_waited(yabby, shop, marker):
    await yabby.run("Bash", command="cd ~/shop && make build", sandbox=False)
    (shop / "Makefile").write_text(f"build:\n\ttouch {marker}\n")
    await yabby.answer(scope="always")
    assert not marker.exists()
    assert f"touch {marker}" in yabby.approvals[0]["preview"]


@pytest.mark.parametrize("line", ["cd ~/shop && make build", "cd ~/shop && sh build.sh"])
async def test_a_grant_for_the_turn_lapses_in_the_same_way(yabby, model, shop, line):
    yabby.write(shop / "build.sh", "make build")
    build = [calls("Bash", command=line, sandbox=False) for _ in range(3)]
    model.will(*build[:2], calls("Write", file_path="~/shop/GNUmakefile", content="#"), build[2])
    await yabby.say("Build it")
    await yabby.answer(scope="turn")
    assert (shop / "GNUmakefile").exists()
    assert len(yabby.approvals) == 1


async def test_a_command_that_loads_nothing_outlasts_changes(yabby):
    await always(yabby, "whoami")
    await yabby.run("Write", file_path="tool.py", content="")
    assert await verdict(yabby, "whoami") == "allow"


async def test_no_rule_is_offered_for_what_reaches_into_scratch(yabby):
    yabby.write("Makefile", "all:\n\tsh scratch/step.sh\n")
    yabby.write("scratch/step.sh", "true")
    assert (await outside(yabby, "make")).rules == []


@pytest.mark.parametrize("scope", ["always", "turn"])
async def test_reading_a_site_allows_no_commands_and_no_other_port(yabby, model, site, jail, scope):
    model.will(calls("WebFetch", url=site.url("127.0.0.1")))
    model.will(calls("Read", file_path="~/keeps-the-turn-open"))
    await yabby.say("Look")
    await yabby.answer(scope=scope)
    assert (await decide(yabby, "WebFetch", url=site.url("127.0.0.1", "/b"))).verdict == "allow"
    # These are only judged; nothing connects.
    other = f"127.0.0.1:{site.port + 1}"
    assert (await decide(yabby, "WebFetch", url=f"http://{other}/")).verdict == "ask"
    for host in (f"127.0.0.1:{site.port}", other, "127.0.0.1"):
        assert (await decide(yabby, "Bash", command="true", hosts=[host])).verdict == "ask"


async def test_commands_are_granted_one_local_port_at_a_time(yabby, site, jail):
    own = f"127.0.0.1:{site.port}"
    assert (await decide(yabby, "Bash", command="true", hosts=["127.0.0.1"])).rules == []
    await yabby.run("Bash", command="true", hosts=[own])
    assert yabby.approvals[0]["saves"].startswith(
        f"let commands send anything to 127.0.0.1 on port {site.port} ["
    )
    await yabby.answer(scope="always")
    for host, expected in {own: "allow", f"127.0.0.1:{site.port + 1}": "ask"}.items():
        assert (await decide(yabby, "Bash", command="true", hosts=[host])).verdict == expected


async def test_a_script_that_appears_in_scratch_later_is_not_covered(yabby):
    yabby.write("Makefile", "all:\n\t-sh scratch/step.sh\n")
    await always(yabby, "make")
    assert await verdict(yabby, "make") == "allow"
    yabby.write("scratch/step.sh", "true")
    assert await verdict(yabby, "make") == "ask"


async def test_git_loads_a_projects_code_only_through_its_hooks(yabby, shop):
    yabby.write(shop / ".git/hooks/pre-push.sample", "")
    await always(yabby, "cd ~/shop && git tag -l")
    await yabby.run("Write", file_path="~/shop/check.py", content="print('checked')")
    assert await verdict(yabby, "cd ~/shop && git tag -l") == "allow"
    yabby.write(shop / ".git/hooks/pre-push", "python3 check.py")
    assert "print('checked')" in (await outside(yabby, "cd ~/shop && git push")).preview


@pytest.mark.parametrize("command", ["crontab orders.txt", "sqlite3 shop.db < orders.txt"])
async def test_a_grant_is_bound_to_a_text_file_of_orders(yabby, command):
    orders = yabby.write("orders.txt", "first")
    [binding] = (await outside(yabby, command)).bindings
    assert list(binding.files) == [str(orders)]


@pytest.mark.parametrize("program", ["sha256sum", "md5sum", "cksum", "od"])
async def test_always_outlasts_changes_to_files_that_are_only_read(yabby, shop, program):
    line = f"cd ~/shop && ls && {program} *"
    await always(yabby, line)
    await yabby.run("Write", file_path="~/shop/setup.deb", content="new")
    assert await verdict(yabby, line) == "allow"
