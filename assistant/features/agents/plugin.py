"""Subagents: their list in the prompt, answers that come late, and the results of tasks."""

from collections.abc import Iterable

from assistant.core import events as e
from assistant.core.messages import ToolCall
from assistant.features.agents import handoff
from assistant.features.agents.catalog import AgentCatalog
from assistant.features.agents.delegate import pass_on_late_answer
from assistant.features.agents.tools import resolve_agent
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin, ResolvedCall
from assistant.runtime.searchable import Searchable
from assistant.runtime.session import Session


class AgentsPlugin(Plugin):
    def __init__(self, agents: AgentCatalog) -> None:
        self.agents = agents

    def prompt_sections(self, session: Session) -> dict[str, str]:
        return {"subagents": self.agents.listing} if session.profile.offers("Agent") else {}

    async def redirect_call(self, session: Session, call: ToolCall) -> ResolvedCall | None:
        if call.name != "Agent" or session.profile.guest:
            return None
        return await resolve_agent(session, call)

    def searchable(self, session: Session) -> Iterable[Searchable]:
        if session.profile.offers("Agent"):
            for agent in self.agents.entries:
                if not agent.reason:
                    yield Searchable("Agent", agent.name, agent.description)

    def set_persona(self, session: Session, agent: str | None, model: str | None) -> bool:
        handoff.set_persona(session, agent, model)
        return True

    def instruction_texts(self) -> Iterable[str]:
        return (agent.body for agent in self.agents.entries)

    async def check(self) -> list[Health]:
        return [
            Health(kind="skill", name=agent.name, ok=True, detail=f"not in use: {agent.reason}")
            for agent in self.agents.fresh()
            if agent.reason
        ]

    def on_event_stored(self, session: Session, event: e.Fact, seq: int) -> None:
        match event:
            case e.TurnEnded() if session.stored_profile.kind == "subagent":
                pass_on_late_answer(session, event)
            case e.TurnEnded() if session.stored_profile.kind == "task":
                from assistant.features.agents.progress import Progress

                session.runtime.service(Progress).deliver(session, event, seq)
            case e.ToolFinished(outcome="awaiting"):
                pass_on_late_answer(session, event)
            case e.MessageReceived() | e.ToolStarted() | e.TurnPaused():
                if session.stored_profile.kind == "task":
                    session.runtime.changed("tasks")
