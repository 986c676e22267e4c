"""Files as people save them, and files past a limit."""

import pytest

from assistant.config.edit import set_config
from assistant.config.settings import Settings
from assistant.core.errors import ConfigError
from assistant.features.agents.catalog import AgentCatalog
from assistant.home import Home
from tests.fuzz.parsers import saved

pytestmark = pytest.mark.slow


def test_no_break_spaces_leave_no_guard_off(tmp_path):
    home = Home(tmp_path)
    saved(home.config, "permissions:\xa0\n\xa0\xa0deny:\n\xa0\xa0-\xa0Read(a\xa0b)\n")
    set_config(home, "permissions.mode", "plan")
    permissions = Settings(home).config.permissions
    assert (permissions.deny, permissions.mode) == (["Read(a\xa0b)"], "plan")


def test_a_config_with_tabs_between_its_columns_can_be_edited(tmp_path):
    home = Home(tmp_path)
    saved(home.config, "max_steps:\t5\t# few\n")
    set_config(home, "timezone", "UTC")
    assert Settings(home).config.max_steps == 5 and "# few" in home.config.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("budget:\n\tdaily_usd: 1", "not tabs"),
        ("```yaml\nmax_steps: 1\n```", "backticks"),
        ("budget: {daily_usd: nan}", "daily_usd"),
        ("permissions: {writable: [~Notes]}", "~/Notes"),
        ('workspace: "a\\0"', "NUL"),
        ("providers: &a {<<: {<<: *a}}", "40 levels"),
        ("heartbeat: {every: 9999999w}", "100 years"),
        (f"workspace: &a {'a' * 10**5}\nextensions: {{tools: [{'*a,' * 999}]}}", "aliases"),
        (f"a: [{'1,' * 300_000}]", "100,000 values"),
        ("".join(f"key{n}: 1\n" for n in range(999)), "unknown key"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_config_names_its_cause(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=cause):
        Settings(Home(tmp_path), text)


@pytest.mark.parametrize(
    ("line", "cause"), [("tools: Bash(git log", "not closed"), ("a: b\n" * 9000, "32,000")], ids=len
)
def test_a_faulty_agent_is_unavailable(tmp_path, line, cause):
    path = saved(tmp_path / "a.md", f"---\ndescription: A\n{line}\n---\nB")
    assert cause in AgentCatalog.parse(None, path).reason
