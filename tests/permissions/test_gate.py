"""The gate by itself, with plain objects in place of a runtime and a session."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest

from assistant.config.settings import Settings
from assistant.context.workspace import Workspace
from assistant.core.conversation import Conversation
from assistant.core.events import Decision
from assistant.core.messages import ToolCall
from assistant.core.tools import Tool
from assistant.home import Home
from assistant.permissions.bindings import Bindings
from assistant.permissions.caller import GateState
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Writes
from assistant.permissions.pins import Pins
from assistant.permissions.secrets import Secrets
from assistant.store.database import Database
from assistant.store.decisions import Decisions
from assistant.store.events import Events
from assistant.store.journal import Journal

CONFIG = """
permissions:
  deny: ["Edit(denied.md)"]
  ask: ["Edit(asked.md)"]
  allow: ["Edit(~/allowed.md)"]
hooks:
  PreToolUse: [{hooks: [{type: command, command: guard}]}]
"""


@dataclass
class PlainLimits:
    mode: str | None = None
    grants: list[str] = field(default_factory=list)
    deny: list[str] = field(default_factory=list)
    only: list[str] = field(default_factory=list)
    has_agent: bool = False
    guest: bool = False
    job: str | None = None
    audience: str = "owner"

    def offers(self, tool):
        return True


class Guard:
    async def before_tool(self, call):
        if call.input["path"] == "guarded.md":
            return Decision("deny", "Not this one.", "hook:guard")
        return None


class PlainCaller:
    def __init__(self, environment, limits):
        self.id = 1
        self.runtime = environment
        self.profile = self.stored_profile = limits
        self.conversation = Conversation()
        self.lineage = [self]
        self.call_hooks = Guard()

    def context(self, call):
        return self.runtime.workspace


def save(path: str):
    raise AssertionError("The gate runs nothing.")


def needs(workspace, input):
    return [Writes(workspace.resolve(input["path"]))]


@pytest.fixture
def environment(user_home):
    home = Home()
    home.create()
    settings = Settings(home, CONFIG)
    db = Database(home.database)
    yield SimpleNamespace(
        settings=settings,
        workspace=Workspace(settings.workspace),
        secrets=Secrets(settings),
        plugins=[],
        gate_state=GateState(Bindings(home), Decisions(db, Events(db, Journal(db))), Pins()),
    )
    db.close()


@pytest.mark.parametrize(
    ("path", "mode", "verdict", "by"),
    [
        ("denied.md", "bypassPermissions", "deny", "rule:Edit(denied.md)"),
        ("guarded.md", "plan", "deny", "hook:guard"),
        ("asked.md", "plan", "deny", "mode:plan"),
        ("asked.md", None, "ask", "rule:Edit(asked.md)"),
        ("~/allowed.md", None, "allow", "rule:Edit(~/allowed.md)"),
        ("note.md", None, "allow", "default"),
        ("~/other.md", None, "ask", "default"),
    ],
)
async def test_each_step_answers_without_a_runtime(environment, path, mode, verdict, by):
    gate = Gate(PlainCaller(environment, PlainLimits(mode)))
    tool = Tool(save, effect="local", undo="recorded", needs=needs)
    decision = await gate.decide(tool, ToolCall("1", "save", {"path": path}))
    assert (decision.verdict, decision.by) == (verdict, by)
