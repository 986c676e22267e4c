import pytest

from tests.harness import calls
from tests.tui.window import running

pytestmark = pytest.mark.slow


async def test_a_new_name_costs_one_question_and_the_app_uses_it(yabby, model):
    yabby.write("IDENTITY.md", "- **Name:** Yabby\n")
    model.will(calls("Edit", file_path="IDENTITY.md", old_string="Yabby", new_string="Fröken Ur"))
    async with running(yabby) as window:
        await window.shows("Message Yabby")
        assert await yabby.say("From today you are Fröken Ur") is None
        await yabby.answer()
        assert yabby.approvals == []
        await window.shows("Message Fröken Ur")
