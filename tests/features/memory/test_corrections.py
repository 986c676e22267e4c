"""A correction takes one step, however the model quotes what is outdated."""

import pytest

from tests.features.memory.test_writer import memory, waiting, writers_requests, writes
from tests.harness import calls

SAID = "my daughter turned 8, and I eat fish now"
NEWS = "My daughter is 8.\nI eat fish."
LONG = "I'm Marta, I'm vegetarian, my daughter is 7, and I live in Lisbon."


@pytest.mark.parametrize(
    "replaces",
    [
        "my daughter is 7\nI'm vegetarian",
        "- My daughter is 7.\n- I\u2019m vegetarian.",
        "I'm vegetarian, my daughter is 7",
        "daughter is 7; vegetarian",
        "daughter is 7 and vegetarian",
        "vegetarian ... 7",
    ],
)
async def test_quoted_facts_go_and_the_others_stay(yabby, model, replaces):
    yabby.write("MEMORY.md", f"- {LONG}\n- My bus is the 17.\n")
    model.will(calls("Remember", text=NEWS, replaces=replaces))
    await yabby.say(SAID)
    assert memory(yabby).splitlines() == [
        "- I'm Marta, and I live in Lisbon.",
        "- My bus is the 17.",
        "- My daughter is 8.",
        "- I eat fish.",
    ]
    assert not writers_requests(model)


@pytest.mark.parametrize("replaces", [LONG, "vegetarian, my daughter is 7"])
async def test_a_line_that_is_written_anew_stands_once(yabby, model, replaces):
    yabby.write("MEMORY.md", f"- {LONG}\n")
    anew = "I'm Marta, I eat fish, my daughter is 8, and I live in Lisbon."
    model.will(calls("Remember", text=anew, replaces=replaces))
    await yabby.say(SAID)
    assert memory(yabby) == f"- {anew}\n"


@pytest.mark.parametrize(
    ("line", "replaces"),
    [
        (LONG, LONG),
        (LONG, "Daughter: 7 years old"),
        ("Marta; vegetarian; daughter is 7; lives in Lisbon", "daughter is 7"),
        ("Marta lives in Lisbon as a vegetarian with a daughter of 7", "daughter of 7"),
        ("Ich bin Marta aus Lissabon, esse kein Fleisch, Tochter ist 7.", "Tochter ist 7"),
    ],
)
async def test_the_clean_writer_settles_what_the_quote_leaves_open(yabby, model, line, replaces):
    yabby.write("MEMORY.md", f"- {line}\n")
    anew = "Marta, in Lisbon, eats fish; her daughter is 8."
    model.will(
        calls("Remember", text=NEWS, replaces=replaces),
        writes((anew, 1)),
        calls("Remember", text="Eats fish", replaces="Is a vegetarian"),
    )
    await yabby.say(SAID)
    assert memory(yabby) == f"- {anew}\n"
    assert all(result.startswith("Saved") for result in model.results)
    assert await waiting(yabby) == []
    assert len(writers_requests(model)) == 1


async def test_a_fact_that_the_writer_left_out_is_saved_too(yabby, model):
    yabby.write("MEMORY.md", "- Marta; vegetarian; daughter is 7\n")
    anew = "Marta; vegetarian; daughter is 8"
    model.will(calls("Remember", text="I eat fish now", replaces="No meat"), writes((anew, 1)))
    await yabby.say(SAID)
    assert memory(yabby) == f"- {anew}\n- I eat fish now\n"
    assert "No line was replaced" not in model.results[-1]


async def test_a_correction_of_what_was_never_saved_is_saved_once(yabby, model):
    yabby.write("MEMORY.md", "- I like tea.\n")
    model.will(
        calls("Remember", text="Daughter is 8", replaces="Daughter is 7"),
        writes(("My daughter is 8.",)),
    )
    await yabby.say("My daughter turned 8")
    assert memory(yabby) == "- I like tea.\n- My daughter is 8.\n"
