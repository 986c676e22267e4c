"""Save a home folder as this version writes it. Run for each release: python -m tests.homes.make

Every later version must open all of them. The database is kept as SQL. There and in JSON files,
a placeholder stands for the temporary home's path. A backup of the same home is saved beside it.
"""

import asyncio
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from assistant import __version__
from tests.harness import Model, Yabby, calls, says, until
from tests.standin import Call, Reply

PLACEHOLDER = "@HOME@"
# What is saved in another form, is made anew, or belongs to this machine.
LEFT_OUT = ("*.db*", "*.lock", "*.log", "config.yaml", ".yabby", "toolchain")
MOUNT = ("*.work", "*.lower", "fstab", "info")  # what a layer needs only while its command runs
UNCONFINED = "echo tide"
CARD = ("SOUL.md", "IDENTITY.md")
JOB = "---\ncron: 30 7 * * 1-5\nkind: reminder\n---\nWater the plants.\n"
WORKFLOW = """\
graph: {goal: Publish, inputs: [text]}
nodes:
  - {id: approve, kind: human, inputs: [text], writes: [approval], question: "Publish?"}
  - id: save
    kind: deterministic
    inputs: [text]
    requires: [approval.passed]
    writes: [result]
    run: jq -r .text
"""


async def live_in(yabby, model):
    await yabby.start(daemon=True)
    model.will(calls("Remember", text="My boat is called Quince."), says("Noted."))
    await yabby.say("My boat is called Quince.")
    yabby.write("trip.md", "Oslo")
    model.will(calls("Write", file_path="trip.md", content="Bergen"))
    await yabby.say("Go to Bergen instead.", "trip")
    model.will(calls("Write", file_path="~/letter.txt", content="Hello"))
    await yabby.say("Save the letter.", "letter")
    (yabby.home.jobs / "plants.md").write_text(JOB)
    await yabby.call("jobs.run", name="plants")
    yabby.write("workflows/publish.yaml", WORKFLOW)
    run = await yabby.call("workflows.start", source="publish", inputs={"text": "News"})
    await yabby.call("workflows.wait", id=run["id"])
    await change_and_undo(yabby, model)
    await work_in_the_background(yabby, model)
    await leave_questions(yabby, model)
    await yabby.close()


async def change_and_undo(yabby, model):
    """A command's change, an undone one, a skipped run, a labelled note and a bound rule."""
    yabby.write("list.md", "Milk")
    model.will(calls("Read", file_path="list.md"), calls("Bash", command="mv list.md shopping.md"))
    await yabby.say("Rename my list.", "command")
    model.will(calls("Write", file_path="poem.md", content="Roses"))
    await yabby.say("Write a poem.", "poem")
    await yabby.say("/undo", "poem")
    model.will(calls("Schedule", action="skip", name="plants"))
    await yabby.say("Skip the plants once.", "skip")
    model.will(
        calls("Read", file_path="shopping.md"),
        calls("Remember", text="The ferry leaves at nine.", daily=True),
    )
    await yabby.say("Note what my list says.", "note")
    model.will(calls("Bash", command=UNCONFINED, sandbox=False))
    await yabby.say("Run it.", "always")
    await yabby.call("approvals.answer", id=yabby.approvals[-1]["id"], allow=True, scope="always")
    await yabby.runtime.sessions.get("always").settled()


async def work_in_the_background(yabby, model):
    model.will(calls("Agent", prompt="Compare the flats", run_in_background=True))
    await yabby.say("Compare the flats while we talk.", "flats")
    await until(lambda: yabby.runtime.db.value("select 1 from inbox where text like '%flats%'"))


async def leave_questions(yabby, model):
    """A card with two calls, and a command's changes that wait in their layer."""
    writes = [Call("Write", {"file_path": name, "content": "Kind"}) for name in CARD]
    model.will(Reply(calls=writes))
    await yabby.say("Be kind.", "card")
    model.will(calls("Bash", command="python3 -c \"open('.tiderc', 'w').write('Falmouth')\""))
    await yabby.say("Set my harbour.", "layer")


def main():
    target = Path(__file__).with_name(__version__)
    with tempfile.TemporaryDirectory() as folder, Model() as model:
        os.environ["HOME"] = folder
        yabby = Yabby(folder, model)
        yabby.write(".yabby/.keep", "")  # no template: it is not what is being tested
        yabby.write("AGENTS.md", "Be brief.\n")
        asyncio.run(live_in(yabby, model))
        yabby.cli("backup", target.with_name(f"{__version__}.tar.gz"))
        shutil.copytree(yabby.home.root, target, ignore=shutil.ignore_patterns(*LEFT_OUT, *MOUNT))
        with closing(sqlite3.connect(yabby.home.database)) as db:
            (target / "state.sql").write_text("\n".join(db.iterdump()) + "\n")
        for file in [target / "state.sql", *target.rglob("*.json")]:
            file.write_text(file.read_text().replace(str(Path(folder).resolve()), PLACEHOLDER))


if __name__ == "__main__":
    main()
