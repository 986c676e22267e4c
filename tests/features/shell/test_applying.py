"""What a sandboxed command does to files is what a plain one would, and it can be undone."""

import asyncio
import errno
import os
import random
import subprocess
import sys
import sysconfig
import threading

import pytest

from assistant.permissions.sandbox import overlay
from tests.features.shell.kit import bash, plainly, share, tree
from tests.harness import Yabby, calls, require, until, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("jail")]

START = """mkdir -p a/b c; echo one > x; echo two > a/x; echo three > a/b/y; echo one > c/y
ln -s x a/y; chmod 700 c; chmod 755 a/x"""
EVERY_SORT = """echo more >> x; chmod 600 x; mkdir -p new/in; mv a/b/y new/in; rm -r a/b; echo 1 > n
ln -sfn ../x a/y; rm a/x; mkdir a/x; echo 2 > a/x/z; rm -r c; echo 3 > c; chmod 750 a"""


def random_script(draw):
    def path():
        return "/".join(draw.choices("abcxy", k=draw.choice([1, 1, 2, 2, 3])))

    forms = [
        *("echo {n} > {p}", "echo {n} >> {p}", ": > {p}", "mkdir -p {p}", "rm -rf {p}", "rm {p}"),
        *(
            "mv {p} {q}",
            "mv {p} {q}",
            "cp -r {p} t; mv t {q}; rm -rf t",
            "ln -sfn {name} {p}",
            "rmdir {p}",
        ),
        *("chmod 7{m} {p}", "rm -rf {p}; mkdir {p}", "sed -i s/o/0/ {p}", "touch {p}"),
    ]
    return "\n".join(
        draw.choice(forms).format(
            n=draw.randrange(3),
            p=path(),
            q=path(),
            name=draw.choice("abcxy"),
            m=draw.choice(["00", "50", "55"]),
        )
        for _ in range(draw.randrange(4, 30))
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("YABBY_TEST_SEEDS", 3))))
async def test_random_commands_match_a_plain_run_and_undo_and_redo(yabby, tmp_path, seed):
    draw = random.Random(seed)
    work, plain = share(yabby), tmp_path / "plain"
    plain.mkdir()
    for folder in (work, plain):
        plainly(folder, START)
    states = [tree(work)]
    for _ in range(5):
        script = random_script(draw)
        plainly(plain, script, check=False)
        assert await bash(yabby, script) is not None, yabby.approvals
        assert tree(work) == tree(plain), script
        if tree(work) != states[-1]:
            states.append(tree(work))
    assert len(states) > 2
    for word, expected in [("/undo", states[-2::-1]), ("/redo", states[1:])] * 2:
        for state in expected:
            reply = await yabby.say(word)
            assert tree(work) == state, reply
            assert "Left" not in reply


async def test_sorting_forty_files_costs_one_question_and_is_undone(yabby, model):
    downloads = yabby.user_home / "Downloads"
    for n in range(40):
        yabby.write(downloads / f"file {n}.{('pdf', 'jpg')[n % 2]}", os.urandom(n))
    before, inode = tree(downloads), (downloads / "file 2.pdf").stat().st_ino
    command = "cd ~/Downloads; for e in pdf jpg; do mkdir $e; mv *.$e $e; done"
    assert await yabby.run("Bash", command=command, folders=["~/Downloads"]) is None
    await yabby.answer()
    assert not yabby.approvals
    assert "moved 40 files" in model.results[-1]
    assert (downloads / "pdf/file 2.pdf").stat().st_ino == inode  # it was not copied
    await yabby.say("/undo")
    assert tree(downloads) == before


async def test_only_real_changes_are_applied_and_leave_no_marks(yabby):
    work = share(yabby)
    plainly(work, "echo 'n = 1' > m.py; echo same > s")
    await bash(yabby, "python3 -c 'import m'; touch m.py; echo same > s; mkfifo pipe")
    assert sorted(tree(work)) == ["m.py", "s"]
    assert not await yabby.call("undo.list")
    await bash(yabby, "mv s t; echo more >> t; ln t u; chmod 4755 t")
    assert not os.listxattr(work / "t")
    assert ((work / "t").stat().st_nlink, (work / "t").stat().st_mode & 0o7777) == (1, 0o755)
    await until(lambda: not os.listdir(yabby.home.root / "layers"))


async def test_hard_links_are_no_conflict_and_a_replacing_file_keeps_its_date(yabby):
    work = share(yabby)
    plainly(work, "echo one > a; ln a b; echo 1 > photo; echo 2 > copy; touch -d @1000000 photo")
    before = tree(work)
    await bash(yabby, "sed -i s/one/two/ a b; mv photo copy")
    assert [(work / name).read_text() for name in "ab"] == ["two\n"] * 2
    assert (work / "copy").stat().st_mtime == 1_000_000
    await yabby.say("/undo")
    assert tree(work) == before


async def test_odd_names_and_read_only_folders(yabby):
    work = yabby.user_home / "a, b: c\\d"
    work.mkdir()
    plainly(work, "mkdir old; echo 1 > old/f; chmod 555 old")
    before = tree(work)
    yabby.configure(permissions={"writable": [str(work)]})
    command = """cd ~/a,*; echo 1 > $'x\\n\\xe9'; mkdir ro; echo 2 > ro/f; chmod 444 ro/f
    chmod 555 ro; chmod u+w old; rm -r old"""
    await yabby.run("Bash", command=command)
    assert sorted(tree(work)) == ["ro", "ro/f", "x\n\udce9"]
    assert tree(work)["ro"][0] == "0o40555"
    await yabby.say("/undo")
    assert tree(work) == before


async def test_a_background_or_timed_out_command_changes_nothing(yabby):
    work = share(yabby)
    assert "none of its changes" in await bash(yabby, "touch a; sleep 20", timeout=500)
    started = await bash(yabby, "touch b", run_in_background=True)
    id = started.split('"')[1]
    assert "Read-only" in await yabby.run("BashOutput", bash_id=id, wait=20)
    assert not tree(work)


@pytest.mark.parametrize(
    ("command", "meanwhile"),
    [
        ("echo model >> x", "echo owner > x"),
        ("echo model > n", "echo owner > n"),
        ("echo model >> x", "rm x"),
        ("echo model >> x; rm c/y", "rm x"),
        ("echo model >> x; mv c/y z", "rm x"),
        ("echo model >> c/y", "rm -r c"),
        ("rm -r a", "echo owner > a/b/new"),
        ("rm -r c; mkdir c", "echo owner > c/new"),
        ("mv x z", "echo owner >> x"),
        ("echo model > c/n", "mv c d; ln -s d c"),
        ("echo model >> c/y", "mv c d; mv a/b c"),
    ],
)
async def test_what_the_owner_does_meanwhile_survives(yabby, model, command, meanwhile):
    work, scratch = share(yabby), yabby.workspace / "scratch"
    plainly(work, START)
    wait = f"touch {scratch}/ran; until [ -e {scratch}/go ]; do sleep 0.01; done"
    turn = asyncio.create_task(bash(yabby, f"echo kept > other; {command}; {wait}"))
    await until((scratch / "ran").exists)
    plainly(work, meanwhile)
    owners = tree(work)
    (scratch / "go").touch()
    assert "None of its changes to files were applied. Something else changed" in await turn
    assert tree(work) == owners
    [kept] = (yabby.home.root / "layers").glob("*/0/work/other")
    assert kept.read_text() == "kept\n"


async def test_a_full_disk_applies_nothing_and_keeps_what_was_written(yabby, monkeypatch):
    work = share(yabby)
    plainly(work, START)
    before = tree(work)

    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    await yabby.start()
    monkeypatch.setattr("assistant.changes.files.write_atomically", full)
    result = await bash(yabby, EVERY_SORT)
    assert "None of its changes to files were applied" in result
    assert "No space left on device" in result
    assert tree(work) == before
    assert [path.read_text() for path in (yabby.home.root / "layers").glob("*/0/work/n")] == ["1\n"]


@pytest.mark.slow
async def test_a_kill_at_any_write_leaves_the_change_whole_or_absent(
    yabby, model, tmp_path, monkeypatch
):
    """A copy of the home at each write is what a kill at that instant would leave."""
    work = share(yabby)
    plainly(work, START)
    before, homes = tree(work), []
    await yabby.start()
    copying = threading.Lock()

    def copy_home():
        with copying:
            homes.append(tmp_path / f"killed-{len(homes)}")
            homes[-1].mkdir()
            pack = f"tar -C {yabby.user_home} --exclude layers --exclude '*.sock' -c ."
            subprocess.run(f"{pack} | tar -xpC {homes[-1]}", shell=True, check=True)

    def then_copy(write):
        def wrapped(*arguments, **options):
            result = write(*arguments, **options)
            if isinstance(arguments[0], int) or any(str(work) in str(a) for a in arguments):
                copy_home()
            return result

        return wrapped

    with monkeypatch.context() as patch:
        for name in ("link", "rename", "replace", "mkdir", "rmdir", "chmod", "fsync"):
            patch.setattr(os, name, then_copy(getattr(os, name)))
        await bash(yabby, EVERY_SORT)
        copy_home()
        after, applying = tree(work), len(homes)
        await yabby.say("/undo")
    assert len({str(tree(home / "work")) for home in homes}) > 12
    outcomes = []
    for home in homes[:applying]:
        monkeypatch.setenv("HOME", str(home))
        restarted = Yabby(home, model)
        await restarted.start()
        is_recorded = bool(await restarted.call("undo.list"))
        await restarted.close()
        assert tree(home / "work") == (after if is_recorded else before)
        outcomes.append(is_recorded)
    assert outcomes[-1] and not outcomes[0]
    for home in homes[applying:]:  # an undo that was cut off is finished by the next
        monkeypatch.setenv("HOME", str(home))
        restarted = Yabby(home, model)
        for word, expected in [("/undo", before), ("/redo", after)]:
            reply = await restarted.say(word)
            assert tree(home / "work") == expected, reply
        await restarted.close()


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["Bash", "Move"])
def test_a_real_kill_leaves_the_change_absent_and_the_owner_is_told(yabby, model, tool):
    work = share(yabby)
    plainly(work, "mkdir a b; for n in $(seq 1000); do echo a$n > a/$n; echo b$n > b/$n; done")
    before, daemon = tree(work), yabby.start_daemon()
    if tool == "Move":
        sources = [str(path) for path in (work / "a").iterdir()]
        model.will(calls("Move", file_paths=sources, to="~/work/b", replace=True))
        client = yabby.spawn("run", "Merge them.")
    else:
        model.will(calls("Bash", command="cd ~/work; mkdir .c; mv a/* .c; sed -i s/b/B/ b/*"))
        yabby.cli("run", "Merge them.", code=3)
        client = yabby.spawn("approve", yabby.json("approvals")[0]["id"])
    wait_for(lambda: len(os.listdir(work / "a")) < 1000, interval=0)
    daemon.kill()
    client.communicate()
    assert "None of it is applied" in yabby.cli("inbox").stdout
    assert tree(work) == before


async def test_it_works_where_only_bubblewrap_may_have_a_namespace(yabby, monkeypatch):
    monkeypatch.setattr(overlay, "_namespace", overlay.namespace_of_bubblewrap)
    work = share(yabby)
    await bash(yabby, "id -u > who; ls /proc/self/fd | wc -l > open")
    assert (work / "who").read_text() == f"{os.getuid()}\n"
    assert (work / "open").read_text() == "4\n"  # its streams, and the listing itself


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run without root")
def test_it_works_without_root():
    """Root's own Python may lie where no other user can run it."""
    python = "/usr/bin/python{}.{}".format(*sys.version_info)
    python = python if sys.base_prefix.startswith(("/root/", "/home/")) else sys.executable
    require(os.path.exists(python), f"{python}, which another user can run")
    packages = sysconfig.get_path("purelib")
    start = f"import site; site.addsitedir({packages!r}); import pytest; exit(pytest.main())"
    chosen = "(random and 0) or odd or only_real or only_bubblewrap or forty"
    words = [python, "-c", start, "-q", "-p", "no:cacheprovider", __file__, "-k", chosen]
    nobody = {"user": 65534, "group": 65534, "extra_groups": []}
    done = subprocess.run(words, **nobody, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("moved", "deleted", "to", "apart"),
    [
        ("bill.pdf", "bill (1).pdf", "paid/bill.pdf", 0),
        ("bill.pdf", "bill (1).pdf", "paid/May bill.pdf", 0),
        ("bill (1).pdf", "bill.pdf", "paid/May bill.pdf", 60),
        ("bill.pdf", "bill (1).pdf", "paid/x", 60),
    ],
)
async def test_of_two_identical_files_the_right_one_is_deleted(yabby, moved, deleted, to, apart):
    work = share(yabby)
    for name, time in ((moved, 1000), (deleted, 1000 + apart)):
        os.utime(yabby.write(work / name, "same"), (time, time))
    result = await bash(yabby, f"mkdir paid; mv '{moved}' '{to}'; rm '{deleted}'")
    assert f"deleted {work / deleted}" in result
    assert f"moved {work / moved} to" in result
