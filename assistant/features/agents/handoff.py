"""An agent in charge of a whole conversation: by `/agent`, or as the persona of a chat."""

from hashlib import sha256

from msgspec.structs import asdict, replace

from assistant.features.agents.catalog import AgentCatalog, profile_for
from assistant.permissions.places import PERSONA_MEMORY
from assistant.runtime.profile import Profile
from assistant.runtime.session import Session

# A persona's own text stands in for SOUL.md and IDENTITY.md.
_PERSONA_FILES = ["AGENTS.md", "USER.md", "TOOLS.md"]


def hand_over(session: Session, theirs: Profile) -> None:
    """Switch to a profile that was narrowed from `taken_back`, and note how to switch back."""
    before = asdict(taken_back(session.stored_profile))
    after = asdict(theirs)
    changed = {k: [before[k], after[k]] for k in before if before[k] != after[k] and k != "data"}
    session.update_profile(**after | {"data": theirs.data | {"handoff": changed}})


def take_back(session: Session) -> None:
    session.update_profile(**asdict(taken_back(session.stored_profile)))


def taken_back(profile: Profile) -> Profile:
    """What the owner changed meanwhile, with /mode or /model, stays."""
    changed = profile.data.get("handoff", {})
    old = {key: was for key, (was, given) in changed.items() if getattr(profile, key) == given}
    data = {k: v for k, v in profile.data.items() if k not in ("handoff", "agent", "persona")}
    return replace(profile, **old, data=data)


def set_persona(session: Session, name: str | None, model: str | None) -> None:
    """Follow the agent's file, and the owner's limits that it narrows, as they are now.

    While those stay the same, so does the session.
    """
    applied = session.stored_profile.data.get("persona")
    if not name:
        if applied:
            take_back(session)
        return
    catalog = session.runtime.service(AgentCatalog)
    catalog.fresh()
    agent = catalog.get(name)
    agent = replace(agent, model=model or agent.model)
    version = sha256(repr((agent, session.runtime.config.max_steps)).encode()).hexdigest()[:16]
    if version != applied:
        own = taken_back(session.stored_profile)
        theirs = profile_for(session.runtime, agent, own)
        if agent.keeps_memory:
            theirs.memory = f"{PERSONA_MEMORY}/{agent.name}.md"
        if own.files is None:
            theirs.files = [*_PERSONA_FILES, theirs.memory or "MEMORY.md"]
        theirs.data["persona"] = version
        hand_over(session, theirs)
