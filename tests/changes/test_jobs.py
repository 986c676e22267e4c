import pytest

from assistant.features.jobs.jobs import Jobs

BINS = "---\n# by hand\nkind: reminder\ncron: 0 7 * * 1\n---\nPut out the bins.\n"


@pytest.mark.parametrize(
    "call",
    [
        {"action": "remove", "name": "bins"},
        {"action": "pause", "name": "bins"},
        {"action": "skip", "name": "bins"},
        {"action": "update", "name": "bins", "cron": "0 8 * * 2"},
        {"action": "add", "name": "tea", "kind": "reminder", "at": "10m", "text": "Tea"},
    ],
    ids=lambda call: call["action"],
)
async def test_a_change_to_a_job_is_undone_and_redone(yabby, call):
    runtime = await yabby.start()
    (yabby.home.jobs / "bins.md").write_text(BINS)
    jobs = runtime.service(Jobs)
    jobs.refresh()
    runtime.db.run("update jobs set note = 'Glass next time'")

    def state():
        rows = [jobs.states.get(name) for name in sorted(jobs.all)]
        files = {path.name: path.read_text() for path in yabby.home.jobs.iterdir()}
        return files, [(row.name, row.next, row.note) for row in rows]

    before = state()
    await yabby.run("Schedule", **call)
    after = state()
    assert after != before
    for command, expected in [("/undo", before), ("/redo", after), ("/undo", before)]:
        said = await yabby.say(command)
        assert call["name"] in said and said.startswith("Did again: ") == (command == "/redo")
        assert state() == expected


async def test_a_job_that_the_owner_edited_since_is_left(yabby):
    await yabby.run("Schedule", action="add", name="tea", kind="reminder", at="10m", text="Tea")
    (yabby.home.jobs / "tea.md").write_text(BINS)
    assert "Left the job tea" in await yabby.say("/undo")
    assert (yabby.home.jobs / "tea.md").read_text() == BINS
