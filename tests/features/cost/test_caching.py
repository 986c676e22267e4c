"""Cache lifetimes and keys: when they are asked for, what they cost, and servers that refuse."""

import pytest

from assistant.features.cost.spending import Spending
from tests.harness import MODEL, sse
from tests.providers.test_wires import OPENAI, OPENROUTER, choose, output, response
from tests.standin import Reply

MINUTE, HOUR = 60, 3600


async def chat(yabby, *pauses, session="main"):
    for pause in pauses:
        yabby.skew += pause
        ended = await yabby.say(f"Hello at {yabby.skew}", session=session)
        assert ended.status == "done"


def lifetimes(request):
    """Of the system prompt, and of the rest."""
    body = request.body
    (system,) = body.get("system") or body["messages"][0]["content"]
    return [marked["cache_control"].get("ttl", "5m") for marked in (system, body)]


@pytest.mark.parametrize("name", [MODEL, OPENROUTER])
async def test_a_chat_gets_the_hour_only_while_its_pauses_fit_in_one(yabby, model, name):
    choose(yabby, name)
    await chat(yabby, 0, 2 * MINUTE, 2 * HOUR)
    assert [lifetimes(request) for request in model.requests] == [["5m", "5m"]] * 3
    await chat(yabby, 20 * MINUTE, MINUTE)
    assert [lifetimes(request) for request in model.requests[3:]] == [["1h", "1h"]] * 2
    await chat(yabby, 3 * HOUR)
    assert lifetimes(model.last) == ["5m", "5m"]


async def test_a_frequent_job_keeps_only_its_system_prompt_for_the_hour(yabby, model):
    yabby.home.create()
    (yabby.home.jobs / "look.md").write_text("---\nwebhook: true\n---\nLook around.")
    await yabby.start()
    for _ in range(2):
        yabby.skew += 30 * MINUTE
        await yabby.call("jobs.run", name="look")
    assert [lifetimes(request) for request in model.requests] == [["5m", "5m"], ["1h", "5m"]]


async def test_openai_gets_twelve_hours_after_a_pause_that_needs_them(yabby, model):
    choose(yabby, OPENAI)
    await chat(yabby, 0, 20 * MINUTE, 2 * HOUR)
    asked = [request.body.get("prompt_cache_options") for request in model.requests]
    assert asked == [None, None, {"ttl": "12h"}]


@pytest.mark.parametrize(
    ("prices", "per_million"),
    [({}, 600 * 4 + 400 * 2.5), ({MODEL: {"input": 1, "output": 5, "cache_write": 1.25}}, 1700)],
)
async def test_writes_for_an_hour_cost_more(yabby, model, prices, per_million):
    yabby.configure(prices=prices)
    split = {"ephemeral_1h_input_tokens": 600, "ephemeral_5m_input_tokens": 400}
    usage = {"cache_creation_input_tokens": 1000, "cache_creation": split}
    start = {"type": "message_start", "message": {"usage": usage}}
    model.will(sse(start, {"type": "message_stop"}))
    assert (await yabby.say("One")).usage.cost == pytest.approx(per_million / 1e6)


async def test_writes_for_twelve_hours_count_towards_the_cap_at_their_price(yabby, model):
    choose(yabby, OPENAI)
    yabby.configure(budget={"daily_usd": 0.4})
    split = {"ttl_12h_tokens": 100_000, "ttl_30m_tokens": 0}
    details = {"cache_write_tokens": 100_000, "cache_write_tokens_details": split}
    usage = {"input_tokens": 100_000, "input_tokens_details": details}
    model.will(response(output({"type": "output_text", "text": "Hi"}), usage=usage))
    assert (await yabby.say("One")).usage.cost == pytest.approx(0.5)
    assert yabby.runtime.service(Spending).reached_caps()[0].spent == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("name", "complaint", "field"),
    [
        (MODEL, "system.0.cache_control.ephemeral.ttl: Extra inputs are not permitted", b'"ttl"'),
        (OPENROUTER, "Unrecognized key: cache_control", b"cache_control"),
        (OPENAI, "Unknown parameter: 'prompt_cache_options'.", b"prompt_cache_options"),
        ("mistral/any", "prompt_cache_key: Extra inputs are not permitted", b"prompt_cache_key"),
    ],
)
async def test_a_server_that_rejects_them_still_answers(yabby, model, name, complaint, field):
    choose(yabby, name)
    await chat(yabby, 0)
    model.will(Reply(complaint, status=400))
    await chat(yabby, 40 * MINUTE, MINUTE)
    assert [field in request.raw for request in model.requests[1:]] == [True, False, False]
    assert model.last.system == model.requests[0].system


async def test_xai_gets_one_key_for_a_conversation(yabby, model):
    choose(yabby, "xai/any")
    await chat(yabby, 0, MINUTE)
    first, second = (request.headers["x-grok-conv-id"] for request in model.requests)
    assert first == second
