"""Telling the model which preferences are in force."""

from assistant.features.settings.preferences import PREFERENCES
from assistant.runtime.plugin import Plugin
from assistant.runtime.runtime import Runtime


class SettingsPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def setup_facts(self) -> list[str]:
        from assistant.features.settings.proposal import shown

        values = (f"{key}: {shown(self.runtime.settings, key)}" for key in PREFERENCES)
        return [f"Preferences, which Settings changes: {'; '.join(values)}"]
