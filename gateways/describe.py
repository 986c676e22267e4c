"""Words for what a chat shows that is not text, the same on every service."""

from collections.abc import Iterable


def place(latitude: object, longitude: object, *names: str | None) -> str:
    return f"[location: {', '.join([*filter(None, names), str(latitude), str(longitude)])}]"


def poll(question: str, options: Iterable[tuple[str, int | None]]) -> str:
    """Each option comes with its votes, if they are known."""
    lines = (f"- {text} (votes: {votes})" if votes else f"- {text}" for text, votes in options)
    return "\n".join([f"[poll: {question}]", *lines])


def contact(*details: str | None) -> str:
    return f"[contact: {', '.join(filter(None, details))}]"


def sticker(name: str) -> str:
    return f"[sticker: {name}]"


def lines(*texts: str | None) -> str:
    return "\n".join(filter(None, texts))
