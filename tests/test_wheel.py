import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.harness import calls

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def test_the_wheel_runs_outside_the_checkout(yabby, model, tmp_path, monkeypatch):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(installed := tmp_path / "installed")
    monkeypatch.chdir(installed)
    where = [sys.executable, "-c", "import assistant; print(assistant.__file__)"]
    assert subprocess.check_output(where, text=True).startswith(str(installed))
    model.will(calls("Manual", page="workspace"))
    assert yabby.cli("run", "Hello").stdout == "Done.\n"
    assert "SOUL.md" in model.last.system
    assert "The home folder" in model.results[0]
