"""What the owner typed in config.yaml or .env takes effect, or is reported with its line."""

import re

import pytest

from assistant.config.edit import extend_config, set_config, set_secret
from assistant.config.settings import Settings
from assistant.core.errors import ConfigError

pytestmark = pytest.mark.slow

RULES = ["Read(**/*.pem)", "Read(**/*.key)"]
TYPED_RULES = [
    "deny: Read(**/*.pem), Read(**/*.key)",
    "deny: Read(**/*.pem) Read(**/*.key)",
    "deny: Read(**/*.pem); Read(**/*.key),",
    "deny:\n    - Read(**/*.pem), Read(**/*.key)",
    "deny:\n    Read(**/*.pem)\n    Read(**/*.key)",
    "deny:\n    -Read(**/*.pem)\n    -Read(**/*.key)",
    "deny:\n    • Read(**/*.pem)\n    • Read(**/*.key)",
    "deny:\n    - Read(**/*.pem)\n      - Read(**/*.key)",
    "deny: |\n    Read(**/*.pem)\n    Read(**/*.key)",
    "deny: [“Read(**/*.pem)”, ‘Read(**/*.key)’]",
    "deny: “Read(**/*.pem)”, “Read(**/*.key)”",
    "deny: “Read(**/*.pem), Read(**/*.key)”",
    "Deny: [Read(“**/*.pem”), 'Read(**/*.key)']  #keys",
]


def read(yabby, text):
    yabby.home.config.write_text(text)
    return Settings(yabby.home)


def append(yabby, text):
    yabby.home.config.write_text(yabby.home.config.read_text() + text)


@pytest.mark.parametrize("typed", TYPED_RULES)
def test_rules_hold_however_they_are_listed_and_survive_a_change(yabby, typed):
    assert read(yabby, f"permissions:\n  {typed}\nmax_steps: 4\n").config.permissions.deny == RULES
    extend_config(yabby.home, "permissions.deny", ["Bash"])
    config = Settings(yabby.home).config
    assert (config.permissions.deny, config.max_steps) == ([*RULES, "Bash"], 4)


async def test_rules_that_config_set_took_on_one_line_deny(yabby):
    yabby.write("a.key", "hidden")
    yabby.cli("config", "set", "permissions.deny", ", ".join(RULES))
    assert "hidden" not in await yabby.run("Read", file_path="a.key")


@pytest.mark.parametrize(
    "typed",
    [
        "~/My Files, ~/Notes",
        "~/My Files ~/Notes",
        "[“~/My Files”, $HOME/Notes]",
        "\n    ~/My\\ Files\n    ~/Notes",
    ],
)
def test_folders_are_shared_however_they_are_listed(yabby, typed):
    folders = read(yabby, f"permissions:\n  directories: {typed}").config.permissions.directories
    assert [name.replace(str(yabby.user_home), "~") for name in folders] == [
        "~/My Files",
        "~/Notes",
    ]


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("permissions:\ndeny:\n  - Bash", 2, "indentation"),
        ("web:\n  timeout: 5s\n  deny: [Bash]", 3, "indentation"),
        ("permissions:\n  secrets:\n    deny: [Bash]", 3, "indented"),
        ("budget:\ndaily_usd: 1", 2, "indentation"),
        ("rules:\n  - Bash(rm:*)", 1, "unknown key"),
        ("heartbeat:\n  paused:", 2, "true or false"),
        ("heartbeat:\n  pased: true", 2, "paused"),
        ("permissions:\n  deny: [Bash]\n  Deny: [Edit]", 3, "twice"),
        ("permissions:\n\tdeny: [Bash]", 2, "tabs"),
        ("permissions:\n  deny:\n    - Bash\n    - Raed(*.pem)", 4, "Did you mean Read"),
        ("permissions:\n  deny: sudo", 2, "Bash(sudo:*)"),
        ("permissions:\n  deny: Read(*.pem, Read(*.key)", 2, "bracket"),
        ("permissions:\n  deny: Read(*.pem|*.key)", 2, "one rule for each"),
        ("permissions:\n  deny: Read(.*\\.pem$)", 2, "regular expression"),
        ("permissions:\n  deny: Read($VAULT/**)", 2, "variable"),
        ("permissions:\n  ask: Bash(rm:*, sudo:*)", 2, "one rule for each"),
        ("permissions:\n  deny: WebFetch(a.example, b.example)", 2, "single domain"),
        ("permissions:\n  allow: Bash git status", 2, "is no rule"),
        ("permissions:\n  allow:\n    - Bash(echo a), Bash, Read(b)", 3, "of its own"),
        ("mcpServers: {github: {command: x}}\npermissions: {deny: mcp__githb}", 2, "mcp__github"),
        ("hooks:\n  BeforeTool:\n    - hooks: [{command: x}]", 2, "no event"),
        ("hooks:\n  PreToolUse:\n    - matcher: Bahs\n      hooks: [{command: x}]", 3, "Bash"),
        ("hooks:\n  PreToolUse:\n    - matcher: bash.*\n      hooks: [{command: x}]", 3, "never"),
        ("hooks:\n  Stop:\n    - hooks:\n      - command: echo #1", 4, "comment"),
        ("mcpServers:\n  a:\n    command: x\n    args: -y server", 4, "each argument"),
        ("providers:\n  a:\n    api_key: $NOWHERE", 3, "NOWHERE is not set"),
        ("providers:\n  a:\n    api_key: ${env:KEY}", 3, "${KEY}"),
        ("heartbeat:\n  every: 1M", 2, "months"),
    ],
)
def test_what_cannot_take_effect_is_an_error_with_its_line(yabby, text, line, said):
    with pytest.raises(ConfigError, match=rf"config.yaml:{line}: .*{re.escape(said)}"):
        read(yabby, text)


def test_a_variable_needs_no_braces_but_a_rule_or_a_password_keeps_its_dollar(yabby):
    yabby.home.env.write_text("PLUM=“otter”\nKEY=$PLUM\n")
    config = read(
        yabby,
        "providers: {a: {api_key: $KEY, headers: {A: Bearer $KEY, B: pa$$WORD}}}\n"
        "permissions: {deny: Bash(echo $KEY)}",
    ).config
    assert config.providers["a"].api_key == "otter"
    assert config.providers["a"].headers == {"A": "Bearer otter", "B": "pa$$WORD"}
    assert config.permissions.deny == ["Bash(echo $KEY)"]


def test_a_variable_with_two_values_is_an_error(yabby):
    yabby.home.env.write_text("KEY=old\n\nKEY=new\n")
    with pytest.raises(ConfigError, match=r"\.env:3: KEY is given twice"):
        Settings(yabby.home)


@pytest.mark.parametrize(
    "name", ["config.yml", "Config.yaml", "config.yaml.txt", "config (conflicted copy).yaml"]
)
def test_guards_in_a_file_that_is_not_read_are_an_error(yabby, name):
    stray = yabby.home.root / name
    if stray.exists():
        pytest.skip("this file system ignores letter case")
    stray.write_text("permissions:\n  deny: [Bash]\n")
    with pytest.raises(ConfigError, match=re.escape(name)):
        Settings(yabby.home)
    stray.write_text("max_steps: 3\n")
    assert name in Settings(yabby.home).idle()[0]
    yabby.home.config.unlink()
    with pytest.raises(ConfigError, match=re.escape(name)):
        Settings(yabby.home)


async def test_what_names_nothing_for_now_shows_in_the_status(yabby):
    (yabby.home.root / "config.yaml~").write_text("permissions: {deny: [Bash]}")
    yabby.configure(permissions={"directories": "~/Dokuments"}, budget={"jobs": {"bnis": 1}})
    rows = (await yabby.call("daemon.status"))["health"]
    cap, folder = (row["detail"] for row in rows if row["kind"] == "config")
    assert re.search(r"config.yaml:\d+.*no job bnis", cap)
    assert re.search(r"config.yaml:\d+.*no folder .*Dokuments", folder)


async def test_no_tool_runs_while_a_new_guard_cannot_be_read(yabby):
    yabby.write("a.key", "hidden")
    await yabby.start(daemon=True)
    good = yabby.home.config.read_text()
    append(yabby, "max_steps: many\n")
    assert "hidden" in await yabby.run("Read", file_path="a.key")
    yabby.home.config.write_text(f"{good}permissions:\ndeny: Read(*.key)\n")
    assert "config.yaml:" in await yabby.run("Read", file_path="a.key")
    yabby.home.config.write_text(good)
    assert "hidden" in await yabby.run("Read", file_path="a.key")


async def test_no_workspace_is_made_where_a_drive_is_missing(yabby):
    drive = yabby.user_home / "drive"
    drive.mkdir()
    yabby.configure(workspace="~/drive/yabby")
    assert "not mounted" in yabby.cli("run", "Hi", code=2).stderr
    assert not list(drive.iterdir())


def test_a_workspace_that_was_used_and_is_empty_now_is_not_filled(yabby):
    (drive := yabby.user_home / "drive").mkdir()
    (drive / "AGENTS.md").write_text("Be brief.")
    yabby.configure(workspace="~/drive")
    yabby.cli("run", "Hi")
    drive.rename(yabby.user_home / "away")
    drive.mkdir()
    assert "not mounted" in yabby.cli("run", "Hi", code=2).stderr
    assert not list(drive.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_read_and_kept(yabby, encoding):
    text = "# Zoë’s\r\npermissions:\r\n  deny:\r\n    - Read(~/Bücher/**)\r\n"
    yabby.home.config.write_bytes(text.encode(encoding))
    yabby.home.env.write_bytes("A=contraseña\r\n".encode(encoding))
    set_config(yabby.home, "max_steps", 5)
    set_secret(yabby.home, "B", "鍵")
    settings = Settings(yabby.home)
    assert settings.config.permissions.deny == ["Read(~/Bücher/**)"]
    assert settings.dotenv == {"A": "contraseña", "B": "鍵"}
    assert yabby.home.config.read_bytes() == f"{text}max_steps: 5\r\n".encode(encoding)


@pytest.mark.parametrize(
    "text",
    [
        "permissions:\n  block: Bash",
        "permissions:\n  read_only: true",
        "\ndisallowedTools: [Bash]",
        "\ndaily_budget: 1",
        "\nsandbox: {filesystem: {denyRead: [~/Taxes]}}",
        "permissions:\n  deny: Bash(git push, git reset)",
        "permissions:\n  deny: Read(secrets, private)",
        "permissions:\n  deny: Read(.env .secrets)",
        "permissions:\n  deny: Read(~Documents/**)",
        "permissions:\n  deny: Bash(rm：*)",
    ],
)
def test_a_guard_in_other_words_is_an_error(yabby, text):
    with pytest.raises(ConfigError, match=r"config\.yaml:2"):
        read(yabby, text)


def test_rules_that_claude_code_takes_load(yabby):
    allow = ["Bash(echo ${UNSET_NAME})"]
    deny = ["Bash(curl *|sh)", "ListMcpResourcesTool", "Read(~/Smith, John/**)"]
    text = f"permissions: {{allow: {allow}, deny: {deny}}}\nsandbox: {{enabled: true}}"
    permissions = read(yabby, text).config.permissions
    assert (permissions.allow, permissions.deny) == (allow, deny)


def test_a_guard_that_misses_a_folder_by_letter_case_is_an_error(yabby):
    (yabby.user_home / "Documents").mkdir()
    if (yabby.user_home / "documents").exists():
        pytest.skip("this file system ignores letter case")
    with pytest.raises(ConfigError, match=r"config.yaml:2: .*Did you mean `Documents`"):
        read(yabby, "permissions:\n  deny: [Read(~/documents/letter.txt)]")
    read(yabby, "permissions:\n  deny: [Read(~/Documents/later.txt), Read(~/Secret/**)]")


@pytest.mark.parametrize("typed", ["big", "local/bgi"])
def test_a_price_that_just_misses_the_model_is_reported(yabby, typed):
    text = "model: local/big\nprices:\n  NAME: {input: 1, output: 2}"
    [report] = read(yabby, text.replace("NAME", typed)).idle()
    assert re.search(r"config.yaml:3: .*Did you mean local/big", report)
    assert read(yabby, text.replace("NAME", "local/big")).idle() == []


def test_a_cap_takes_a_dollar_sign_and_says_where_it_belongs(yabby):
    assert read(yabby, "budget:\n  daily_usd: $0.50").config.budget.daily_usd == 0.5
    with pytest.raises(ConfigError, match=r"config.yaml:2: .*belongs under `budget`"):
        read(yabby, "budget:\ndaily_usd: 1")
