import pytest
from hypothesis import given, settings

from tests.fuzz.parsers import PARSERS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_is_read_soundly_or_refused_in_words(name, tmp_path):
    parser, folder = PARSERS[name], tmp_path.resolve()
    parser.check(parser.sample, folder)  # or all that follows would test only the refusal

    @settings(max_examples=60)
    @given(parser.texts())
    def check(text):
        parser.run(text, folder)

    check()


# Each once crashed, was misread or took minutes.
FOUND = [
    ("shell_command", "echo {\U0010ffff} {1..\U000e0067}"),
    ("rule", "Bash(*a*a*a*a*a*a*a*a*a*a*a*a*b)"),
    ("rule", "WebFetch(http://[)"),
    ("eval_file", 'cases: [{name: a, prompt: b, expect: {matches: "a{99999999999999}"}}]'),
    ("memory_note", "- Likes tea. <!-- so far -->\n"),
    ("memory_note", "\n" * 200_000),
    ("job", "---\nevery:\t1h\n---\nDo it."),
    ("job", f"---\ncron: *{' ' * 190_000}* * * *\n---\nDo it."),
    ("moment", "1 March 2027 9:30" + "9" * 100),
    ("json_in_a_reply", "[1e999]"),
    ("json_in_a_reply", "```" + " " * 10**6),
    ("tool_call", '{"a": 1e999}'),
    ("openclaw_config", "[" * 900 + "]" * 900),
    ("openclaw_config", "{agent: {workspace: '~no-one'}}"),
    ("openclaw_transcript", '{"message": {"role": "user", "content": [{"type": "text"}]}}'),
    ("openclaw_transcript", '{"timestamp": 1e30, "message": {"role": "user", "content": "a"}}'),
]


@pytest.mark.parametrize(("name", "text"), FOUND, ids=[name for name, _ in FOUND])
def test_what_fuzzing_has_found(name, text, tmp_path):
    PARSERS[name].run(text, tmp_path.resolve())
