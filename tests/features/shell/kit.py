"""A shared folder, and ways to look at it."""

import os
import subprocess

GIT = "git -c user.name=Kim -c user.email=kim@example.org"


def share(yabby, **permissions):
    folder = yabby.user_home / "work"
    folder.mkdir(exist_ok=True)
    yabby.configure(permissions={"writable": ["~/work"]} | permissions)
    return folder


async def bash(yabby, command, **more):
    return await yabby.run("Bash", command=f"cd ~/work && {{ {command}\n}}", **more)


def plainly(folder, command, check=True):
    """As the owner would run it, with no sandbox."""
    words = ["bash", "-c", command]
    return subprocess.run(words, cwd=folder, check=check, capture_output=True, text=True).stdout


def tree(folder):
    """Every name, with its type, its mode and what it holds."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (os.path.join(parent, name) for name in (*folders, *files)):
            content = os.readlink(path) if os.path.islink(path) else None
            if content is None and os.path.isfile(path):
                with open(path, "rb") as file:
                    content = file.read()
            found[os.path.relpath(path, folder)] = oct(os.lstat(path).st_mode), content
    return found


def repository(folder):
    plainly(folder, "git init -q -b main; mkdir src; echo 'print(1 - 1)' > src/add.py")
    plainly(folder, f"git add -A; {GIT} commit -qm First")
