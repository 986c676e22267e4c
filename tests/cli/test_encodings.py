"""The command in another locale, and input in another encoding."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_piped_input_is_read_in_its_encoding(yabby, model, encoding):
    note = yabby.user_home / "note.txt"
    note.write_bytes("Grüße an Herrn Müller, 20 €".encode(encoding))
    with note.open("rb") as piped:
        assert yabby.spawn("run", "Sum up", stdin=piped).wait() == 0
    assert "Grüße an Herrn Müller, 20 €".encode() in model.last.raw


def test_an_ascii_locale_is_taken_for_utf8(yabby, monkeypatch):
    yabby.write("memory/Zoë.md", "Zoë plays the cello.")
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    command = [sys.executable, "-m", "assistant", "memory", "search", "Zoë"]
    assert "Zoë plays" in subprocess.run(command, capture_output=True, check=True).stdout.decode()


async def test_an_export_with_a_stray_nul_is_still_text(yabby):
    yabby.write("bank.csv", "Date,Payee,Amount\n2030-03-04,Café\0,12.50\n")
    assert "12.50" in await yabby.run("Read", file_path="bank.csv")
