"""No command drops a value because its option was repeated."""

import pytest

from assistant import cli


@pytest.mark.parametrize(
    "words",
    [
        ["run", "--model", "a/b", "--model", "c/d", "Hello"],
        ["jobs", "add", "tea", "--every", "1h", "--every", "2h"],
    ],
)
def test_an_option_for_one_value_refuses_a_second(yabby, words, capsys):
    with pytest.raises(SystemExit):
        cli._dispatch(words)
    assert "given twice" in capsys.readouterr().err
