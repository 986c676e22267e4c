"""Skills: their list in the prompt, their slash commands, and what their scripts may reach."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from assistant.core import events as e
from assistant.core.errors import ToolError
from assistant.core.messages import ToolCall
from assistant.core.middleware import Middleware
from assistant.features.skills.catalog import SkillCatalog
from assistant.features.skills.tools import with_exact_name
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin, ResolvedCall, Stage
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.runtime.searchable import Searchable
from assistant.runtime.session import Session
from assistant.runtime.skills_in_use import SkillsInUse
from assistant.runtime.slash import Command


class SkillsPlugin(Plugin):
    def __init__(self, runtime: Runtime, skills: SkillCatalog, in_use: SkillsInUse) -> None:
        self.runtime = runtime
        self.skills = skills
        self.in_use = in_use

    def prompt_sections(self, session: Session) -> dict[str, str]:
        return {"skills": self.skills.listing} if session.profile.offers("Skill") else {}

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        turn = session.conversation.turn
        if turn and any(message.attached for message in turn.messages):
            from assistant.features.skills.dispatch import DirectCall

            yield Stage.SHORTCUT, DirectCall(session)

    async def redirect_call(self, session: Session, call: ToolCall) -> ResolvedCall | None:
        for member in session.lineage:
            self._refuse_if_off(member, call.name)
        if call.name != "Skill" or session.profile.guest:
            return None
        return await with_exact_name(session, call)

    async def resolve_unknown_tool(self, session: Session, call: ToolCall) -> ResolvedCall | None:
        """Skills that were written for other assistants use their names for our tools."""
        from assistant.features.skills.aliases import translate

        ours = translate(session, call)
        return await session.resolve(ours) if ours else None

    def searchable(self, session: Session) -> Iterable[Searchable]:
        if session.profile.offers("Skill"):
            for skill in self.skills.entries:
                if skill.for_model and not skill.reason:
                    yield Searchable("Skill", skill.name, skill.description)

    def slash_commands(self) -> Iterable[Command]:
        from assistant.features.skills.slash import for_skills

        return for_skills(self.runtime)

    def readable_folders(self) -> Iterable[Path]:
        return self.skills.readable()

    def instruction_texts(self) -> Iterable[str]:
        return (skill.body for skill in self.skills.entries if not skill.reason)

    def skill_instructions(self, skill: str) -> str:
        return self.skills.get(skill).instructions("", {})

    def agent_files(self) -> Iterable[Path]:
        return (file for one in self.skills.claude_plugins() for file in one.files("agents"))

    def setup_facts(self) -> Iterable[str]:
        return (f"skill {one.name}: {one.reason}" for one in self.skills.entries if one.reason)

    def skill_variables(self, skill: str) -> Mapping[str, str]:
        try:
            return self.skills.variables(self.skills.get(skill))
        except ToolError:
            return {}

    async def check(self) -> list[Health]:
        return [
            Health(kind="skill", name=skill.name, ok=True, detail=f"not in use: {skill.reason}")
            for skill in self.skills.fresh()
            if skill.reason
        ]

    def on_event_stored(self, session: Session, event: e.Fact, seq: int) -> None:
        """A slash command's skill is in use once a turn takes the message, not while that waits."""
        if isinstance(event, e.MessageReceived) and event.attached:
            found = self.skills.started_by(event)
            if found and not found[0].agent:
                self.in_use.use_skill(session, found[0].name)

    def _refuse_if_off(self, session: Session, tool: str) -> None:
        """A skill's `disallowed-tools` hold for the rest of its turn, in subagents too."""
        names = self.in_use.skills_in_use(session)
        for skill in self.skills.entries if names else ():
            off = [rule.partition("(")[0] for rule in skill.without]
            if skill.name in names and not Profile(without=off).offers(tool):
                raise ToolError(f"Denied: the skill {skill.name} switches {tool} off.")
