"""Save a home folder as this version writes it. Run for each release: python -m tests.homes.make

Every later version must open all of them. The database is kept as SQL, with the temporary home's
path replaced by a placeholder. A backup of the same home is saved beside it.
"""

import asyncio
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from assistant import __version__
from tests.harness import Model, Yabby, calls, says

PLACEHOLDER = "@HOME@"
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
    await yabby.close()


def main():
    target = Path(__file__).with_name(__version__)
    with tempfile.TemporaryDirectory() as folder, Model() as model:
        os.environ["HOME"] = folder
        yabby = Yabby(folder, model)
        yabby.write(".yabby/.keep", "")  # no template: it is not what is being tested
        yabby.write("AGENTS.md", "Be brief.\n")
        asyncio.run(live_in(yabby, model))
        yabby.cli("backup", target.with_name(f"{__version__}.tar.gz"))
        passing = shutil.ignore_patterns("*.db*", "*.lock", "*.log", "config.yaml", ".yabby")
        shutil.copytree(yabby.home.root, target, ignore=passing)
        with closing(sqlite3.connect(yabby.home.database)) as db:
            dump = "\n".join(db.iterdump()).replace(str(Path(folder).resolve()), PLACEHOLDER)
        (target / "state.sql").write_text(f"{dump}\n")


if __name__ == "__main__":
    main()
