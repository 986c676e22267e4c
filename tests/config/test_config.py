from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistant.config.document import load
from assistant.config.edit import extend_config, set_config
from assistant.config.schema import Config
from assistant.config.settings import Settings
from assistant.core import events as e
from assistant.core.errors import ConfigError, UsageError

pytestmark = pytest.mark.slow

COMMENTED = """\
# My settings
model: local/any  # the usual
providers:
  local:
    base_url: http://127.0.0.1:1/v1
    api_key: ${BOT_TOKEN}
permissions:
  allow:
    - Bash(ls)  # harmless
"""


def read(yabby, text):
    yabby.home.config.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Settings(yabby.home)


def test_an_unknown_key_warns_and_names_the_nearest(yabby):
    yabby.configure(max_step=3)
    daemon = yabby.start_daemon()
    assert "`max_step`; the nearest is `max_steps`" in daemon.stderr.readline()


@pytest.mark.parametrize(
    "text", ["permissions:\n  denny: [Bash]", "\npermisions: {}", "\nhook: {}"]
)
def test_a_misspelt_guard_is_an_error(yabby, text):
    with pytest.raises(
        ConfigError, match=r"config.yaml:2: .*nearest is `(deny|permissions|hooks)`"
    ):
        read(yabby, text)


async def test_a_running_daemon_keeps_its_last_good_settings(yabby):
    await yabby.start(daemon=True)
    yabby.home.config.write_text("model: a/b\n  oops: [\n")
    for _ in range(2):
        assert (await yabby.say("Hi")).text == "Done."
    [told] = yabby.events(e.Delivered)
    assert "config.yaml:2" in told.text
    yabby.configure(max_steps=7)
    assert (yabby.runtime.config.max_steps, yabby.runtime.config_error) == (7, None)


def test_a_run_on_older_settings_says_so(yabby):
    yabby.start_daemon()
    yabby.home.config.write_text("model: a/b\n  oops: [\n")
    assert "config.yaml:2" in yabby.cli("run", "Hi").stderr


@pytest.mark.parametrize("words", [["daemon"], ["run", "Hi"], ["config", "set", "max_steps", "5"]])
def test_nothing_runs_on_a_faulty_file_and_it_is_left_alone(yabby, model, words):
    yabby.home.config.write_text(faulty := "model: a/b\n  oops: [\n")
    assert "config.yaml:2" in yabby.cli(*words, code=2).stderr
    assert (yabby.home.config.read_text(), model.requests) == (faulty, [])


def test_comments_and_references_survive_a_change(yabby):
    yabby.home.env.write_text("BOT_TOKEN=plum-7731-otter\n")
    yabby.home.config.write_text(COMMENTED)
    yabby.cli("config", "set", "max_steps", "5")
    assert yabby.home.config.read_text() == f"{COMMENTED}max_steps: 5\n"
    extend_config(yabby.home, "permissions.allow", ["Bash(echo 'a: #b')"])
    assert Settings(yabby.home).config.permissions.allow == ["Bash(ls)", "Bash(echo 'a: #b')"]
    assert "# harmless" in yabby.home.config.read_text()


def test_a_change_finds_our_keys_in_any_spelling_but_a_name_only_in_its_own(yabby):
    yabby.home.config.write_text("Providers:\n  box-1:\n    Base-URL: http://127.0.0.1:1\n")
    yabby.cli("config", "set", "providers.box1.base_url", "http://127.0.0.1:2")
    yabby.cli("config", "set", "providers.box-1.base_url", "http://127.0.0.1:3")
    providers = Settings(yabby.home).config.providers
    assert {name: one.base_url[-1] for name, one in providers.items()} == {
        "box-1": "3",
        "box1": "2",
    }


def test_a_change_that_would_break_the_file_is_refused(yabby):
    before = yabby.home.config.read_text()
    for key, value in [("max_steps", "many"), ("modle", "a/b"), ("model.name", "x")]:
        with pytest.raises(UsageError):
            set_config(yabby.home, key, value)
    assert yabby.home.config.read_text() == before


def test_a_file_reads_the_same_however_it_was_saved_or_typed(yabby):
    clean = read(
        yabby, "max_steps: 5\ntimezone: Europe/Berlin\npermissions: {mode: dontAsk, deny: [Bash]}"
    )
    typed = '\ufeff\r\nMax-Steps: "5"\r\n\r\ntimezone: europe/berlin\r\nhooks:\r\npermissions:\r\n'
    assert read(yabby, f"{typed}  mode: dontask\r\n  deny: Bash\r\n").config == clean.config


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\nmax_steps: many", ":2: max_steps: Expected `int`, not 'many'"),
        ("model: claude", ":1: model: expected provider/model"),
        ("timezone: Mars/Olympus", "no time zone"),
        ("timezone: est", "America/New_York"),
        ("model: a/b\nmodel: c/d", ":2: `model` is given twice"),
        ("workspace: ${NOWHERE}", "NOWHERE is not set"),
        ("- a list", "expected lines of `key: value`"),
        ("a: " + "[" * 60 + "]" * 60, "nested deeper"),
        (b"\xef\xbb\xbf\n# caf\xe9", ":2: this is not readable text"),
    ],
    ids=range(9),
)
def test_a_fault_names_its_line_and_cause(yabby, text, said):
    with pytest.raises(ConfigError) as caught:
        read(yabby, text)
    assert said in str(caught.value)


def test_aliases_cannot_blow_a_file_up():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    for text in ("\n".join(["l0: &l0 x", *levels]), "a: &a [*a]", "a: &a {b: {<<: *a}}"):
        with pytest.raises(ConfigError, match="too large"):
            load(text, Any, "file")


def test_dotenv_as_people_write_it(yabby):
    yabby.home.env.write_bytes(b'\xef\xbb\xbfexport A="x y" # note\r\n\r\nB = 2\r\n')
    assert Settings(yabby.home).dotenv == {"A": "x y", "B": "2"}
    yabby.home.env.write_text("A=1\n\njust words\n")
    with pytest.raises(ConfigError, match=r"\.env:3"):
        Settings(yabby.home)


PIECES = [
    *Config.__struct_encode_fields__,
    *":-[]{},&*!|>'\"#\n\t<0a ",
    ": ",
    "\n  ",
    "<<: ",
    "*a",
    "&a ",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=25).map("".join))
def test_any_text_is_a_config_or_a_named_fault(text):
    try:
        assert isinstance(load(text, Config, "file")[0], Config)
    except ConfigError as error:
        assert str(error).startswith("file:")


async def test_commands_show_times_in_the_owners_zone(yabby):
    yabby.configure(timezone="america/vancouver")
    yabby.set_clock("2026-07-01T19:30Z")
    await yabby.say("Hello")
    yabby.runtime.notify_owner("The plants need water.", "reminder")
    await yabby.close()
    for words in (["inbox"], ["sessions", "list"], ["sessions", "show"]):
        assert "2026-07-01 12:30" in yabby.cli(*words).stdout
