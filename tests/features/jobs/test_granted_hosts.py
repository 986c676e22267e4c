from assistant.changes.undo import Undo
from assistant.permissions import sandbox
from tests.harness import calls, require, says


async def test_a_command_with_granted_hosts_is_recorded_without_nagging(yabby, jobs, model):
    require(not sandbox.problem(), "a sandbox")
    poll = calls("Bash", command="echo 41", hosts=["shop.example"])
    jobs.write("a", every="1h", allow=["WebFetch(domain:shop.example)"])
    model.will(poll, calls("Write", file_path="price", content="41"), says("NO_REPLY"))
    await jobs.run("a")
    [told] = jobs.inbox
    assert told.index("ran echo 41") < told.index("wrote price")

    model.will(poll, says("NO_REPLY"))
    assert (await jobs.run("a"))["status"] == "quiet"
    assert jobs.inbox == [told]
    undo = yabby.runtime.service(Undo)
    labels = [change["label"] for change in undo.changes()]
    assert labels == ["ran echo 41", "wrote price", "ran echo 41"]
    assert str(await undo.last_turn()) == "Cannot be undone: ran echo 41.\nRemoved price."


async def test_a_command_that_only_sends_data_to_a_granted_host_is_reported(jobs, model):
    require(not sandbox.problem(), "a sandbox")
    jobs.write("a", every="1h", allow=["WebFetch(domain:shop.example)"])
    post = calls("Bash", command="curl -X POST --version", hosts=["shop.example"])
    model.will(post, says("NO_REPLY"))
    assert (await jobs.run("a"))["status"] == "ok"
    assert jobs.inbox == ["The job a made changes:\n- ran curl -X POST --version"]
