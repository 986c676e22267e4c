import os
import shutil

import pytest

from assistant.permissions import addresses
from tests.features.packages.index import serving, tarball
from tests.harness import calls, require, until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("jail")]
TIDE = "python3 -c 'import tides; tides.main()'"


@pytest.fixture
def index(yabby):
    with serving() as index:
        # Of different sizes, or Python would take two files of the same second for one.
        index.wheel("tides", "1.0", {"tides.py": "def main(): print('high 1.0')"})
        index.wheel("tides", "2.0", {"tides.py": "def main(): print('high', 2.0)"})
        indexes = {"python_index": f"{index.url}/simple", "npm_registry": index.url}
        yabby.configure(packages=indexes, permissions={"allow": ["Install"]})
        yield index


async def test_what_is_installed_needs_no_question_and_no_download(yabby, index):
    await yabby.run("Install", python=["tides"])
    yabby.configure(permissions={})
    index.seen.clear()
    assert "They are there" in await yabby.run("Install", python=["Tides"])
    assert index.seen == []
    assert await yabby.run("Install", python=["tides", "moon"]) is None


async def test_one_always_covers_later_installs_and_they_last(yabby, model, index):
    yabby.configure(permissions={})
    assert "Install(" in await yabby.run("Bash", command=TIDE)
    assert await yabby.run("Install", python=["tides<2"]) is None
    assert index.seen == []
    await yabby.answer(scope="always")
    assert model.results[-1] == "Installed tides<2."
    await yabby.restart(daemon=False)
    assert await yabby.run("Bash", command=f"{TIDE}; tides") == "high 1.0\nhigh 1.0"
    await yabby.run("Install", python=["tides>=2"])
    assert await yabby.run("Bash", command="tides") == "high 2.0"
    # The grant does not open the index to commands, which could send it anything.
    host = index.url.removeprefix("http://")
    assert await yabby.run("Bash", command=f"curl -d a {index.url}", hosts=[host]) is None


async def test_only_an_install_writes_there_and_only_the_sandbox_loads_it(yabby, index):
    await yabby.run("Install", python=["tides"])
    [module] = yabby.home.root.glob("packages/**/tides.py")
    await yabby.run("Bash", command=f"echo broken > {module}")
    assert "closed to the model" in await yabby.run(
        "Write", file_path=str(module), content="broken"
    )
    assert await yabby.run("Bash", command=TIDE) == "high 2.0"
    yabby.configure(permissions={"allow": ["Bash"]})
    assert "No module named" in await yabby.run("Bash", command=TIDE, sandbox=False)


async def test_a_command_with_a_secret_loads_no_package_unless_the_owner_says_so(yabby, index):
    yabby.home.env.write_text("TIDE_KEY=a-very-secret-value")
    await yabby.run("Install", python=["tides"])
    permissions = {"secrets": {"TIDE_KEY": ["Bash(python3:*)"]}}
    yabby.configure(permissions=permissions)
    assert "secrets_with_packages" in await yabby.run("Bash", command=TIDE)
    [module] = yabby.home.root.glob("packages/**/tides.py")
    assert "can't open file" in await yabby.run("Bash", command=f"python3 {module}")
    yabby.configure(permissions=permissions | {"secrets_with_packages": ["TIDE_KEY"]})
    assert await yabby.run("Bash", command=TIDE) == "high 2.0"


async def test_no_python_package_runs_or_leads_elsewhere_during_an_install(yabby, index):
    ran = yabby.home.root / "packages/ran"
    code = f"import os; os.mkdir('{ran}')"
    index.wheel("eager", "1.0", {"eager.pth": code})
    index.list_file("built", "built-1.0.tar.gz", tarball("built-1.0", {"setup.py": code}))
    index.wheel("astray", "1.0", {}, [f"moon @ {index.url}/moon-1.0-py3-none-any.whl"])
    assert await yabby.run("Install", python=["eager"]) == "Installed eager."
    assert await yabby.run("Install", python=["tides"]) == "Installed tides."
    assert "no usable wheels" in await yabby.run("Install", python=["built"])
    assert "The install failed" in await yabby.run("Install", python=["astray"])
    assert "not found" in await yabby.run("Install", python=["absent"])
    assert not ran.exists() and not [path for path in index.seen if "moon" in path]


async def test_npm_packages_can_be_required_and_run_and_their_scripts_never_run(yabby, index):
    require(shutil.which("npm"), "npm")
    ran = yabby.home.root / "packages/ran"
    files = {"index.js": "module.exports = 'full'", "cli.js": "#!/usr/bin/env node\nconsole.log(7)"}
    index.npm("moon", files, bin={"moon": "cli.js"}, scripts={"postinstall": f"touch {ran}"})
    assert await yabby.run("Install", npm=["moon@1"]) == "Installed moon@1."
    assert await yabby.run("Bash", command="""node -p 'require("moon")'; moon""") == "full\n7"
    assert not ran.exists()
    with serving() as other:
        index.npm("astray", {}, dependencies={"sun": f"{other.url}/sun.tgz"})
        assert "The install failed" in await yabby.run("Install", npm=["astray"])
        assert other.seen == []


async def test_files_come_from_no_other_host_unless_the_owner_names_it(yabby, index, monkeypatch):
    looked_up = []
    resolve = addresses.resolve

    async def loopback_only(host):
        looked_up.append(host)
        return await resolve(host) if host == "127.0.0.1" else []

    monkeypatch.setattr(addresses, "resolve", loopback_only)
    wheel = "moon-1.0-py3-none-any.whl"
    index.pages["/simple/moon/"] = "text/html", f'<a href="https://far.test/{wheel}">a</a>'.encode()
    assert "not far.test" in await yabby.run("Install", python=["moon"])
    assert "far.test" not in looked_up
    with serving() as files:
        files.wheel("moon", "1.0", {"moon.py": ""})
        link = f'<a href="{files.url}/files/{wheel}">a</a>'
        index.pages["/simple/moon/"] = "text/html", link.encode()
        hosts = [files.url.removeprefix("http://")]
        yabby.configure(packages={"python_index": f"{index.url}/simple", "file_hosts": hosts})
        assert await yabby.run("Install", python=["moon"]) == "Installed moon."


async def test_an_install_runs_no_program_that_the_model_could_write(yabby, index, monkeypatch):
    yabby.write(yabby.user_home / "bin/python3", "#!/bin/sh\nexit 1").chmod(0o755)
    monkeypatch.setenv("PATH", f"{yabby.user_home}/bin:{os.environ['PATH']}")
    yabby.configure(permissions={"allow": ["Install"], "writable": ["~/bin"]})
    assert await yabby.run("Install", python=["tides"]) == "Installed tides."


async def test_only_names_are_taken(yabby, index):
    wrong = ["-r list.txt", "./folder", f"tides @ {index.url}/a.whl", "a.tar.gz", "a\nb", "a/b"]
    for name in [*wrong, "a@file:b", "a@npm:b", "a@.."]:
        for kind in ("python", "npm"):
            assert "not a package's name" in await yabby.run("Install", **{kind: [name]}), name
    assert "Name from 1" in await yabby.run("Install")
    assert index.seen == []


async def test_a_second_card_for_the_same_packages_goes_once_they_are_there(yabby, model, index):
    yabby.configure(permissions={})
    for session in ("main", "other"):
        model.will(calls("Install", python=["tides"]))
        await yabby.say("Go", session=session)
    await yabby.answer()
    await until(lambda: any("They are there" in result for result in model.results))
    assert yabby.approvals == []
