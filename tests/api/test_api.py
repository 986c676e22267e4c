import asyncio
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, field_validator

from assistant import Agent, AgentError, Middleware
from assistant.core import events as e
from assistant.core.errors import UsageError
from assistant.middleware import ChooseModel, HumanApproval, Redact, Summarise
from assistant.testing import ScriptedModel, calls
from tests import harness

pytestmark = pytest.mark.slow


def weather(city: str, unit: Literal["C", "F"] = "C") -> str:
    """Today's weather in a city.

    Args:
        city: its English name
    """
    return f"3 {unit} in {city}"


def last_result(model):
    return model.requests[-1].messages[-1].blocks[0]


async def test_a_function_becomes_a_tool_on_the_real_sdk(yabby, model):
    model.will(harness.calls("weather", city="Oslo"), harness.says("Yes."))
    result = await Agent(harness.MODEL, "Be brief.", [weather]).run("Do I need a coat in Oslo?")
    assert (result.text, result.steps, model.results) == ("Yes.", 2, ["3 C in Oslo"])
    assert result.usage.cost > 0
    assert model.last.system == "Be brief."
    [tool] = model.last.tools
    assert tool["description"] == "Today's weather in a city."
    assert tool["input_schema"]["required"] == ["city"]
    assert tool["input_schema"]["properties"]["city"]["description"] == "its English name"


async def test_stream_yields_text_as_it_arrives(yabby):
    events = [event async for event in Agent().stream("Hi")]
    assert [event.text for event in events if isinstance(event, e.TextDelta)] == ["Do", "ne."]
    assert isinstance(events[-1], e.TurnEnded)


def test_bad_arguments_and_exceptions_go_back_to_the_model():
    def broken() -> str:
        raise KeyError("nope")

    model = ScriptedModel(
        calls("weather", unit="K"), calls("broken"), calls("Bash", command="ls"), "Ok"
    )
    assert Agent(model, tools=[weather, broken]).run_sync("Go").text == "Ok"
    first, second, third = (request.messages[-1].blocks[0].text for request in model.requests[1:])
    assert "city: Field required" in first
    assert "KeyError" in second
    assert "Denied" in third


class Trip(BaseModel):
    days: int

    @field_validator("days")
    @classmethod
    def short(cls, days):
        assert days < 10, "too long"
        return days


def test_output_is_validated_and_retried():
    model = ScriptedModel('{"days": 30}', '{"days": 3}')
    assert Agent(model, output=Trip).run_sync("Plan").output == Trip(days=3)
    assert "too long" in model.requests[-1].messages[-1].text
    with pytest.raises(AgentError, match="does not fit"):
        Agent(lambda request: "Words.", output=Trip).run_sync("Plan")


def test_middleware_runs_at_six_points_with_the_first_outermost():
    seen = []

    class Trace(Middleware):
        def __init__(self, name):
            self.name = name

        def before_agent(self, turn):
            seen.append(f"{self.name}(")

        async def before_model(self, turn):
            seen.append(f"{self.name}<")

        async def wrap_model_call(self, request, handler):
            seen.append(f"{self.name}m")
            return await handler(request)

        async def after_model(self, turn, reply):
            seen.append(f"{self.name}>")

        async def wrap_tool_call(self, call, handler):
            seen.append(f"{self.name}t")
            return await handler(call)

        async def after_agent(self, turn):
            seen.append(f"{self.name})")

    model = ScriptedModel(calls("weather", city="Oslo"), "Cold.")
    Agent(model, tools=[weather], middleware=[Trace("a"), Trace("b")]).run_sync("Go")
    step = "a< b< am bm b> a>"
    assert " ".join(seen) == f"a( b( {step} at bt {step} b) a)"


def test_can_use_tool_decides_each_call():
    model = ScriptedModel([calls("weather", city="Oslo"), calls("weather", city="Rome")], "Ok")

    async def check(name, input):
        return input["city"] == "Oslo" or "Only Oslo."

    Agent(model, tools=[weather], can_use_tool=check).run_sync("Go")
    allowed, denied = model.requests[-1].messages[-1].blocks
    assert allowed.text == "3 C in Oslo"
    assert "Only Oslo." in denied.text


def test_max_steps_ends_a_run():
    result = Agent(
        lambda r: calls("weather", city=str(len(r.messages))), tools=[weather], max_steps=2
    ).run_sync("Go")
    assert (result.status, result.steps) == ("limit", 2)


@pytest.mark.parametrize(
    ("said", "runs"),
    [
        *((yes, True) for yes in (True, "allow", {"behavior": "allow"})),
        *((no, False) for no in (False, None, "deny", {"behavior": "deny"}, (False, "No."))),
    ],
    ids=repr,
)
def test_only_a_plain_yes_allows_a_call(said, runs):
    checks = (lambda call: call.input and said, lambda name, input, card: card and said)
    for check in checks:
        model = ScriptedModel(calls("weather", city="Oslo"), "Ok")
        Agent(model, tools=[weather], can_use_tool=check).run_sync("Go")
        assert ("3 C" in last_result(model).text) == runs


def test_hooks_may_be_plain_functions_that_take_what_they_need():
    seen = []

    class Plain(Middleware):
        def before_agent(self):
            seen.append("begin")

        def before_model(self, state, runtime):
            seen.append("ask")

        def wrap_model_call(self, request, handler):
            return handler(request).calls or "Replaced."

        def wrap_tool_call(self, call, handler):
            return handler().text.upper()

        def after_model(self, turn):
            seen.append("told")

        def after_agent(self, *args, **kwargs):
            seen.append(len(args))

    model = ScriptedModel(calls("weather", city="Oslo"), "Cold.")
    assert Agent(model, tools=[weather], middleware=[Plain]).run_sync("Go").text == "Replaced."
    assert last_result(model).text == "3 C IN OSLO"
    assert seen == ["begin", "ask", "told", "ask", "told", 1]


async def test_cancelling_a_run_reaches_through_a_plain_hook():
    class Plain(Middleware):
        def wrap_model_call(self, request, handler):
            return handler(request)

    states = []

    async def model(request):
        try:
            states.append("begun")
            await asyncio.sleep(60)
        finally:
            states.append("ended")

    run = asyncio.create_task(Agent(model, middleware=[Plain()]).run("Go"))
    await harness.until(lambda: states)
    run.cancel()
    await harness.until(lambda: run.done() and "ended" in states)


def test_mistakes_are_named():
    with pytest.raises(AgentError, match="reply is text"):
        Agent(lambda request: {"content": "Hi"}).run_sync("Go")
    with pytest.raises(UsageError, match="names wether"):
        Agent(tools=[weather], middleware=[HumanApproval("wether")])
    for tools, said in [
        ([Agent(), Agent()], "Two tools are called agent"),
        (["Raed"], "no built-in tool Raed"),
        ([partial(weather, "Oslo")], "Wrap it in one"),
        ([Agent(name="my poet")], "not 'my poet'"),
    ]:
        with pytest.raises(UsageError, match=said):
            Agent(tools=tools)
    with pytest.raises(UsageError, match="passes the limit"):
        Agent(ScriptedModel("Ok")).run_sync("word " * 50_000)


def test_models_come_back_from_tools_and_as_output_in_lists_too():
    def trips() -> list[Trip]:
        return [Trip(days=2)]

    model = ScriptedModel(calls("trips"), 'Here: [{"days": "2"}]')
    assert Agent(model, tools=[trips], output=list[Trip]).run_sync("Go").output == [Trip(days=2)]
    assert last_result(model).text == '[{"days":2}]'


def test_one_agent_serves_several_threads_and_any_of_them_can_resume():
    both = threading.Barrier(2, timeout=30)

    def model(request):
        if len(request.messages) > 1:
            return "Cold."
        both.wait()
        return calls("weather", city="Oslo")

    agent = Agent(model, tools=[weather], middleware=[HumanApproval()])
    with ThreadPoolExecutor(2) as pool:
        for waiting in list(pool.map(agent.run_sync, ["One", "Two"])):
            assert asyncio.run(agent.resume(waiting.session, allow=True)).text == "Cold."


async def test_the_usual_variables_are_all_the_setup(model, monkeypatch, user_home):
    monkeypatch.setenv("ANTHROPIC_API_KEY", harness.KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    assert (await Agent(model=harness.MODEL).run("Hi")).text == "Done."
    assert not list(user_home.iterdir())


async def test_a_durable_agent_waits_for_a_yes_that_a_later_one_gives(tmp_path):
    sent = []

    def send(to: str) -> None:
        sent.append(to)

    def agent(model):
        guard = [HumanApproval("send")]
        return Agent(model, tools=[send], middleware=guard, workspace=tmp_path / "w", session="s")

    (tmp_path / "w").mkdir()
    (tmp_path / "w/SOUL.md").write_text("Be kind.")
    first = await agent(ScriptedModel(calls("send", to="the office"))).run("Write to the office")
    assert (first.status, first.approvals[0]["tool"], sent) == ("waiting", "send", [])
    model = ScriptedModel("Sent.")
    assert (await agent(model).resume(allow=True)).text == "Sent."
    assert sent == ["the office"]
    assert "Write to the office" in model.requests[0].messages[0].text
    assert "Be kind." in model.requests[0].system


async def test_built_in_tools_pass_the_gate(tmp_path, user_home):
    writes = [calls("Write", file_path=path, content="x") for path in ("in.txt", "~/out.txt")]
    result = await Agent(ScriptedModel(writes), tools=["Write"], workspace=tmp_path / "w").run("Go")
    assert result.status == "waiting"
    assert [file.name for file in (tmp_path / "w").glob("*.*[td]")] == ["in.txt"]
    assert not (user_home / "out.txt").exists()


async def test_runs_overlap_and_start_afresh():
    async def echo(request):
        await asyncio.sleep(0.01)
        return f"{len(request.messages)} {request.messages[-1].text.split()[-1]}"

    agent = Agent(echo)
    results = await asyncio.gather(*(agent.run(word) for word in ("a", "b", "c")))
    assert [result.text for result in results] == ["1 a", "1 b", "1 c"]


def test_an_agent_is_another_agents_tool():
    poet = Agent(ScriptedModel("A short poem."), "Write poems.", name="poet")
    model = ScriptedModel(calls("poet", prompt="On rain"), "Here.")
    Agent(model, tools=[poet]).run_sync("Go")
    assert last_result(model).text == "A short poem."


def test_redact_hides_personal_data_from_the_model_but_not_from_tools():
    got = []

    def mail(to: str) -> str:
        got.append(to)
        return f"Sent to {to}"

    model = ScriptedModel(calls("mail", to="[email 1]"), "Wrote to [email 1].")
    agent = Agent(model, tools=[mail], middleware=[Redact()])
    result = agent.run_sync("Mail office@example.com my card 4111 1111 1111 1111, +47 22 33 44 55")
    assert (got, result.text) == (["office@example.com"], "Wrote to office@example.com.")
    assert not re.search("example.com|4111|22 33", str(model.requests))


async def test_summarise_keeps_a_long_session_small():
    sizes = []

    def model(request):
        if "Summarise the conversation" in request.messages[-1].text:
            return "We talked at length about plums, and nothing is left open."
        sizes.append(sum(len(message.text) for message in request.messages))
        return "plums " * 300

    agent = Agent(model, middleware=[Summarise(3000)], session="s")
    for number in range(20):
        await agent.run(f"Go on, part {number}.")
    assert max(sizes) < 3000 * 4 < 19 * len("plums " * 300)


async def test_the_model_can_be_chosen_for_each_call(yabby, model):
    await Agent(middleware=[ChooseModel(lambda request: "local/small")]).run("Hi")
    assert (model.last.wire, model.last.body["model"]) == ("openai", "small")


EXTENSION = '''
from assistant import Middleware

def shout(text: str) -> str:
    """Say it louder."""
    return text.upper()

class Sign(Middleware):
    async def wrap_tool_call(self, call, handler):
        result = await handler(call)
        result.text += "!"
        return result
'''


async def test_the_owners_tools_and_middleware_load_from_the_config(yabby):
    (yabby.home.root / "mine.py").write_text(EXTENSION)
    yabby.configure(extensions={"tools": ["mine.py:shout"], "middleware": ["mine.py:Sign"]})
    assert await yabby.run("shout", text="hi") is None
    await yabby.answer()
    assert yabby.model.results == ["HI!"]
    yabby.configure(extensions={"middleware": [f"{yabby.write('x.py', EXTENSION)}:Sign"]})
    assert "keep the file elsewhere" in (await yabby.say("Hi")).reason


def test_the_examples_in_the_docs_run(yabby, tmp_path):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    program = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert "coat in Oslo" in str(yabby.model.requests[0].messages)
