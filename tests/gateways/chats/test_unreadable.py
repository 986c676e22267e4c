"""No message of the owner's is acknowledged and then lost."""

from tests.gateways.chats.helpers import connect, heard, photo


def paragraph(text):
    return {"type": "paragraph", "text": text}


async def test_a_rich_message_is_flattened(yabby, model, telegram):
    """The shapes are those of the Bot API's RichBlock and RichText."""
    link = {"type": "url", "text": "the map", "url": "https://example.org/map"}
    item = {"label": "1.", "blocks": [paragraph("Tent")], "has_checkbox": True, "is_checked": True}
    telegram.files["7"] = photo("red")[1]
    blocks = [
        {"type": "heading", "size": 2, "text": "Trip"},
        paragraph(["See ", {"type": "bold", "text": link}, "."]),
        {"type": "list", "items": [item]},
        {"type": "table", "cells": [[{"text": "Oslo"}, {}, {"text": "41"}]]},
        {"type": "details", "summary": "More", "blocks": [{"type": "pre", "text": "ls"}]},
        {"type": "blockquote", "blocks": [paragraph("Go north")], "credit": "Ada"},
        {"type": "photo", "photo": [{"file_id": "7"}], "caption": {"text": "The fjord"}},
        {"type": "not_yet_invented", "text": "Still read"},
    ]
    await connect(yabby, telegram)
    await telegram.say(None, rich_message={"blocks": blocks})
    await telegram.wait("Done.")
    for words in (
        "## Trip",
        "See the map [link: https://example.org/map].",
        "1. [x] Tent",
        "| Oslo |  | 41 |",
        "More\\n```\\nls",
        "> Go north\\n> Ada",
        "The fjord",
        "photo.jpg",
        "Still read",
    ):
        assert words in heard(model)


async def test_a_direct_message_that_yields_nothing_is_answered(yabby, model, fake):
    await connect(yabby, fake)
    await fake.say("")
    await fake.wait("nothing that I can read")
    assert model.requests == []


async def test_telegrams_own_notices_are_not_answered(yabby, telegram):
    await connect(yabby, telegram)
    await telegram.say(None, pinned_message={"message_id": 1})
    await telegram.say("Hello")
    await telegram.wait("Done.")
    assert telegram.texts() == ["Done."]
