"""The first run: a model, a time zone and folders. Connections chooses a model later too."""

from functools import partial
from typing import TYPE_CHECKING

from assistant.rpc.setup import ProviderChoice, SavedModel, SetupApi
from assistant.tui.dialogs import Field, FormDialog, Option, Picker

if TYPE_CHECKING:
    from assistant.tui.app import YabbyApp

NEEDS_WORKSPACE = (
    "This key is not tied to one workspace, so it needs a workspace's id (wrkspc_...). "
    "Find it in the console under Settings, Workspaces, or go back and give a workspace's own key."
)


async def choose_model(app: "YabbyApp") -> None:
    """Nothing is saved until the model has answered."""
    choices = await app.link.call(SetupApi.choices)
    options = [Option(each, each["name"], each["about"]) for each in choices["providers"]]
    while provider := await app.ask(Picker("Choose a model", options, "Who provides it?")):
        fields = [*_fields(provider), Field("timezone", "Your time zone", choices["timezone"])]
        if saved := await _connect(app, provider, fields):
            app.say("The model answers, and is saved.")
            for warning in saved["warnings"]:
                app.say(f"{warning} `yabby doctor` checks it again.", "warning")
            app.refresh_status()
            await _offer_folders(app, choices["folders"])
            return


async def _connect(
    app: "YabbyApp", provider: ProviderChoice, fields: list[Field]
) -> SavedModel | None:
    """What `setup.save` gave, or None if the owner went back."""
    saved = SavedModel(model=None, warnings=[])

    async def save(**values: str) -> None:
        nonlocal saved
        saved = await app.link.call(SetupApi.save, provider["name"], **values)

    heading = f"Connect {provider['name']}"
    intro = f"Get a key at {provider['keys_at']}" if provider["keys_at"] else ""
    given = await app.ask(FormDialog(heading, fields, save, intro))
    while given and not saved["model"]:
        field = Field("workspace_id", "Workspace id")
        if not await app.ask(FormDialog(heading, [field], partial(save, **given), NEEDS_WORKSPACE)):
            return None
    return saved if given else None


async def confirm_zone(app: "YabbyApp") -> None:
    """For a first run that needs no other form, because a key is in the environment."""
    choices = await app.link.call(SetupApi.choices)
    fields = [Field("timezone", "Your time zone", choices["timezone"])]

    async def save(timezone: str) -> None:
        await app.link.call(SetupApi.save_zone, timezone)

    await app.ask(
        FormDialog("Welcome", fields, save, "Reminders and jobs will keep this zone's time.")
    )
    await _offer_folders(app, choices["folders"])


async def _offer_folders(app: "YabbyApp", folders: list[str]) -> None:
    if not folders:
        return
    options = [
        Option("", "Not now", "Yabby asks when it first needs one"),
        Option("change", "Let it read and change them", "with undo"),
        Option("read", "Let it only read them"),
    ]
    if answer := await app.ask(Picker(f"Share {', '.join(folders)}?", options)):
        await app.link.call(SetupApi.share, folders, writable=answer == "change")
        app.say(f"Shared {', '.join(folders)}.")


def _fields(provider: ProviderChoice) -> list[Field]:
    if provider["hosted"]:
        label = "API key (empty: the one that is set)" if provider["has_key"] else "API key"
        return [
            Field("api_key", label, secret=True),
            Field("base_url", "Server address (optional)", provider["base_url"]),
            Field("model", "Model", provider["model"]),
        ]
    return [
        Field("base_url", "Server address", provider["base_url"]),
        Field("api_key", "API key, if it needs one", secret=True),
        Field("model", "Model (empty: the server's first)"),
    ]
