"""Choosing a model, a time zone and the first folders."""

from typing import Protocol, TypedDict

from assistant import rpc


class ProviderChoice(TypedDict):
    """A provider, with what its form starts with."""

    name: str
    about: str
    hosted: bool
    has_key: bool
    keys_at: str | None  # the page that issues keys
    model: str
    base_url: str


class SetupChoices(TypedDict):
    providers: list[ProviderChoice]
    timezone: str  # the likely one, or empty
    folders: list[str]  # the usual ones that exist, on a first run with none shared


class SavedModel(TypedDict):
    model: str | None  # its full name; None if the form must first ask for `workspace_id`
    warnings: list[str]


@rpc.group("setup")
class SetupApi(Protocol):
    async def choices(self) -> SetupChoices:
        """What the forms offer."""

    async def save(
        self,
        provider: str,
        model: str = "",
        api_key: str = "",
        base_url: str = "",
        timezone: str = "",
        workspace_id: str = "",
    ) -> SavedModel:
        """Try the model, and only then save it. What is left empty stays as config.yaml has it."""

    async def save_zone(self, timezone: str) -> None:
        """An empty one changes nothing."""

    async def share(self, folders: list[str], writable: bool) -> None:
        """Add them to those that are shared."""
