"""From the first screen to a finished turn, and what set-up and `doctor` find on the way."""

import pytest

from assistant.builtin.methods.setup import OFFERED
from assistant.core.errors import UsageError
from tests.features.compaction.test_compaction import ollama  # noqa: F401 (a fixture)
from tests.harness import KEY, calls, says
from tests.standin import Reply
from tests.tui.window import running

pytestmark = pytest.mark.slow

# The wire that each entry of the menu speaks, and the path that its address ends in.
WIRES = {
    "anthropic": ("anthropic", ""),
    "openai": ("responses", "/v1"),
    "openrouter": ("openai", "/api/v1"),
    "gemini": ("gemini", "/v1beta"),
    "ollama": ("openai", "/v1"),
    "local": ("openai", "/v1"),
}
PING = calls("Ping", word="hello")


async def fill_in(window, provider, url):
    await window.shows("Choose a model")
    await window.send(provider)
    await window.shows(f"Connect {provider}")
    if OFFERED[provider].needs_key:
        await window.type([*KEY, "tab", *url, "enter"])
    else:
        await window.press("ctrl+u")
        await window.type([*url, "tab", "tab", *"tiny", "enter"])


async def model_row(yabby):
    return next(row for row in await yabby.call("doctor.check") if row["kind"] == "model")


@pytest.mark.parametrize("provider", OFFERED)
async def test_each_entry_of_the_menu_gets_to_a_turn_with_a_tool(yabby, model, provider):
    yabby.home.config.unlink()
    yabby.write("list.txt", "oat milk")
    model.only, path = WIRES[provider]
    model.will(PING, calls("Read", file_path="list.txt"), says("You need oat milk."))
    async with running(yabby) as window:
        await fill_in(window, provider, model.url + path)
        await window.tells("is saved")
        await window.send("What do I need?")
        await window.shows("You need oat milk.")
        assert window.told == ["The model answers, and is saved."]
    assert "oat milk" in model.results[0]
    trial, turn, _ = (request for request in model.requests if request.wire)
    assert trial.tools
    for limit in ("max_tokens", "max_output_tokens", "generationConfig"):
        assert trial.body.get(limit) == turn.body.get(limit)


async def test_a_key_that_needs_a_workspace_id_asks_for_it(yabby, model):
    def answer(request):
        if request.headers.get("anthropic-workspace-id") != "wrkspc_1":
            return Reply("anthropic-workspace-id is required for this key", status=400)
        return PING if b"Ping" in request.raw else says("Welcome.")

    yabby.home.config.unlink()
    model.otherwise = answer
    async with running(yabby) as window:
        await fill_in(window, "anthropic", model.url)
        await window.shows("Workspace id")
        await window.send("wrkspc_1")
        await window.tells("is saved")
        await window.send("Hello")
        await window.shows("Welcome.")


async def test_the_zone_is_confirmed_when_a_key_is_in_the_environment(yabby, model, monkeypatch):
    yabby.home.config.unlink()
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    async with running(yabby) as window:
        await window.shows("Your time zone", "Asia/Tokyo")
        await window.press("enter")
        await window.hides("Your time zone")
    assert yabby.runtime.config.timezone == "Asia/Tokyo"
    assert not (await yabby.call("app.settings"))["first_run"]


@pytest.mark.parametrize(
    ("refusal", "cure"),
    [
        (Reply("gemma:2b does not support tools", status=400), "Choose another model"),
        (Reply("This request requires more credits", status=402), "balance"),
    ],
)
async def test_a_refusal_comes_with_its_cure_and_nothing_is_saved(yabby, model, refusal, cure):
    yabby.configure(model="local/any")
    before = yabby.home.config.read_text()
    model.otherwise = lambda request: refusal if request.tools else says("OK")
    with pytest.raises(UsageError, match=cure):
        await yabby.call("setup.save", provider="local", model="other")
    assert yabby.home.config.read_text() == before
    row = await model_row(yabby)
    assert not row["ok"]
    assert cure in row["detail"]


async def test_a_model_that_ignores_the_tool_gets_a_warning(yabby):
    [warning] = (await yabby.call("setup.save", provider="local", model="any"))["warnings"]
    assert "did not call a tool" in warning
    assert (await model_row(yabby))["warning"]


async def test_ollamas_default_window_is_named_with_its_cure(yabby, model, ollama):  # noqa: F811
    model.otherwise = lambda request: PING
    given = {"provider": "ollama", "model": "llama3.1", "base_url": ollama}
    [warning] = (await yabby.call("setup.save", **given))["warnings"]
    assert "4,096 tokens" in warning
    assert "OLLAMA_CONTEXT_LENGTH" in warning
    row = await model_row(yabby)
    assert (row["ok"], row["detail"]) == (False, warning)


@pytest.mark.parametrize(("keys", "shared"), [([], []), (["down"], ["~/Documents", "~/Ablage"])])
async def test_the_usual_folders_that_exist_are_offered(yabby, model, monkeypatch, keys, shared):
    yabby.home.config.unlink()
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    for name in ("Documents", "Ablage", ".config"):
        (yabby.user_home / name).mkdir()
    names = 'XDG_DOWNLOAD_DIR="$HOME/Ablage"\nXDG_DESKTOP_DIR="$HOME/"\n'
    (yabby.user_home / ".config/user-dirs.dirs").write_text(names)
    async with running(yabby) as window:
        await window.shows("Your time zone")
        await window.press("enter")
        await window.shows("Share ~/Documents, ~/Ablage?", "Not now")
        await window.press(*keys, "enter")
        await window.hides("Not now")
        await window.until(lambda: bool(window.told) == bool(shared))
    assert yabby.runtime.config.permissions.writable == shared
