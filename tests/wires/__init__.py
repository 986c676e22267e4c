"""The stand-in's Responses and Gemini wires. Each module has the same functions."""


def halves(text):
    """Split a payload in two, so that clients have to join deltas."""
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]
