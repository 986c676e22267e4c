"""A restore puts back how far each chat had been read, and must not answer the rest again."""

import pytest

from tests.gateways.chats.helpers import connect, quiet
from tests.harness import says

pytestmark = pytest.mark.slow


async def test_what_was_answered_after_the_backup_is_not_answered_again(
    yabby, model, service, tmp_path
):
    await connect(yabby, service)
    await service.say("Before")
    await service.wait("Done.")
    await quiet(yabby)
    yabby.cli("backup", tmp_path / "backup.tar.gz", "--secrets")
    model.will(says("Paid."), says("Thanks."))
    await service.say("Pay the bill")
    await service.wait("Paid.")
    await service.say("Good")
    await service.wait("Thanks.")
    await quiet(yabby)
    await yabby.close()

    yabby.cli("restore", tmp_path / "backup.tar.gz")
    model.will(says("Hello again."))
    await connect(yabby)
    await service.say("Hello")
    await service.wait("Hello again.")
    assert b"Hello" in model.last.raw
    assert b"Pay the bill" not in model.last.raw
