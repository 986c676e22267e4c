from assistant.core.messages import ToolCall


async def decide(yabby, name, session="main", /, **input):
    """The gate's word on a call, which is not run."""
    runtime = yabby.runtime or await yabby.start()
    own = runtime.sessions.open(session)
    return await own.decide(*await own.resolve(ToolCall("judged", name, input)))


async def outside(yabby, command):
    return await decide(yabby, "Bash", command=command, sandbox=False)


async def mark(yabby):
    """Have the conversation read something that the owner did not write."""
    yabby.write("letter.txt", "Dear reader")
    await yabby.run("Read", file_path="letter.txt")


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def hook(command, matcher="", **options):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command} | options]}]
