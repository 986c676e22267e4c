"""A restore puts back how far a mailbox had been read, and must not hand the rest over again."""

import time

import pytest

from tests.features.accounts.test_mail import Watcher

pytestmark = pytest.mark.slow


async def test_mail_from_before_a_restore_starts_nothing(yabby, inbox, tmp_path):
    watcher = Watcher(yabby)
    await watcher.start()
    yabby.cli("backup", tmp_path / "backup.tar.gz", "--secrets")
    inbox.arrives("Invoice")
    await watcher.expect("Invoice")
    await yabby.close()

    yabby.cli("restore", tmp_path / "backup.tar.gz")
    inbox.append(b"Subject: New\r\n\r\nHi", time.time() + 2)  # the server counts whole seconds
    await watcher.start()
    await watcher.expect("Invoice", "New")
