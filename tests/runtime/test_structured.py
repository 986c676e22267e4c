import json

import pytest

from tests.features.workflows.kit import PASS, node, run
from tests.harness import says

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def test_run_prints_the_json_after_sending_a_bad_answer_back(yabby, model):
    model.will(says('{"n": "one"}'), says('Here:\n```json\n{"n": 1}\n```'))
    done = yabby.cli("run", "--json-schema", json.dumps(SCHEMA), "Count")
    assert json.loads(done.stdout) == {"n": 1}
    assert '"required": ["n"]' in model.requests[0].system
    assert "$.n" in str(model.last.messages[-1])


async def test_an_answer_that_never_fits_fails_the_turn(yabby, model):
    ended = await yabby.say("Count", options={"output_schema": SCHEMA})
    assert (ended.status, ended.output, len(model.requests)) == ("failed", None, 3)
    assert (await yabby.say("Hello")).text == "Done."


async def test_a_bad_schema_is_named_before_any_call(yabby, model):
    ended = await yabby.say("Count", options={"output_schema": {"type": "whole"}})
    assert "not a JSON schema" in ended.reason
    assert (ended.exit_code, model.requests) == (2, [])


NO = '{"passed": false, "issues": ["Too {long}, ] True"]}'
EXAMPLE = '{"passed": true, "issues": []}'


async def verdict_after(yabby, model, reply):
    model.will(says(reply), PASS)
    found = await run(yabby, node("check", "topic", rubric="Short.", tools=[]))
    return found["state"]["check"], len(model.requests)


@pytest.mark.parametrize(
    "reply",
    [
        f"```JSON\r\n{NO}\r\n```",
        f"```json\n{NO}",
        f'By [the rubric](x) and {{my}} reading of the 5" draft [1]: {NO} See [2] and {{that}}.',
        f"<think>Perhaps {EXAMPLE}, or [</think>{NO}",
        f'It says `{{"a": 1}}`.\n```json\n{NO}\n```\nSo: {NO}',
        NO.replace("false", '"false"'),
        NO.replace("false", '"False"'),
        NO.replace("false", "False").replace("]}", ",\n],}"),
        json.dumps(NO),
    ],
)
async def test_a_sloppy_verdict_with_one_reading_needs_no_second_call(yabby, model, reply):
    assert await verdict_after(yabby, model, reply) == (json.loads(NO), 1)


@pytest.mark.parametrize(
    "reply",
    [
        f"{NO}\nOnce it is fixed I would say:\n```json\n{EXAMPLE}\n```",
        f'{{"parts": [{NO}, {{"passed"',
        '{"passed": "partly"}',
        '{"passed": null}',
        '{"passed": false, "issues": "Long, dull."}',
    ],
)
async def test_a_verdict_in_doubt_is_asked_for_again(yabby, model, reply):
    assert await verdict_after(yabby, model, reply) == (json.loads(EXAMPLE), 2)


async def test_slips_are_mended_by_the_schema_and_text_stays_text(yabby, model):
    fields = {"n": {"type": "integer"}, "zip": {"type": "string"}, "kind": {"enum": ["bug"]}}
    schema = {"items": {"properties": fields | {"notes": {"type": "array"}}}}
    model.will(says('[{"n": "3", "zip": "12\n3", "kind": "Bug", "notes": null}, {"zip": "4"}]'))
    ended = await yabby.say("List", options={"output_schema": schema})
    assert ended.output == [{"n": 3, "zip": "12\n3", "kind": "bug"}, {"zip": "4"}]


@pytest.mark.parametrize(
    ("schema", "reply", "value"),
    [
        ({"enum": ["bug", "wish"]}, "**Bug**.", "bug"),
        ({"type": "array"}, '{"chapters": ["leaf"]}', ["leaf"]),
        ({"type": "array"}, '{"type": "array", "items": ["leaf"]}', ["leaf"]),
        ({"type": "array"}, '{"good": ["leaf"], "bad": ["dust"]}', None),
    ],
)
async def test_a_bare_choice_and_a_wrapped_list_are_understood(yabby, model, schema, reply, value):
    model.will(says(reply))
    assert (await yabby.say("Pick", options={"output_schema": schema})).output == value
