import sys

import pytest

from tests.harness import require
from tests.soak import Soak

pytestmark = pytest.mark.slow


@pytest.mark.timeout(400)
def test_nothing_is_lost_or_repeated_through_kills_and_faults(yabby):
    require(sys.platform == "linux", "Linux, to fill a running process's disk")
    figures = Soak(yabby, seed=3).run(kills=40)
    for fault in ("full disks", "locked databases", "clock jumps"):
        assert figures[fault]
    assert figures["full disks during a call"] == figures["fan-outs stopped by the cap"] == 1
    assert figures["messages whose turn ended done"]


@pytest.mark.timeout(400)
def test_memory_and_open_files_stay_flat(yabby):
    (memory, files), (memory_later, files_later) = Soak(yabby, seed=3).growth(turns=150)
    assert files_later <= files + 2
    assert memory_later < memory + 8
