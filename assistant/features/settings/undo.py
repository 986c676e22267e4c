"""Taking back a change of settings key by key, so that other edits of the file stay."""

from collections.abc import Sequence

from assistant.changes.kinds import Attempt, Kind, Left, Reversed, Step
from assistant.changes.record import Record
from assistant.config.edit import save_config
from assistant.config.settings import Settings
from assistant.core.errors import ConfigError, UsageError
from assistant.features.settings.preferences import Value
from assistant.features.settings.proposal import Proposal, with_values
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


class SettingStep(Step):
    key: str
    before: Value
    after: Value


class SettingChanges(Kind[SettingStep]):
    name = "settings"
    step_type = SettingStep

    def __init__(self, runtime: Runtime, record: Record) -> None:
        super().__init__(runtime)
        self.home = runtime.home
        self.reload = runtime.reload_settings
        self.record = record

    def apply(self, proposal: Proposal, session: Session) -> None:
        steps = [
            SettingStep(key, proposal.replaced[key], value)
            for key, value in proposal.values.items()
            if value != proposal.replaced[key]
        ]
        change = self.record.add(self.name, steps, proposal.summary(), session)
        try:
            save_config(proposal.after)
        except OSError:
            self.record.drop(change)
            raise
        self.reload()

    async def reverse(
        self, steps: Sequence[tuple[SettingStep, Attempt]]
    ) -> list[Reversed[SettingStep] | Left]:
        outcomes = [self._reverse(step) for step, _ in steps]
        self.reload()
        return outcomes

    def _reverse(self, step: SettingStep) -> Reversed[SettingStep] | Left:
        name = f"the setting {step.key}"
        try:
            restored, found = with_values(Settings(self.home), {step.key: step.before})
            if found[step.key] not in (step.after, step.before):
                return Left(name, "it has been changed since.")
            save_config(restored)
        except (ConfigError, UsageError, OSError) as error:
            return Left(name, str(error), temporary=True)
        return Reversed(SettingStep(step.key, step.after, step.before), name)
