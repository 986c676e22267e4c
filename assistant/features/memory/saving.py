"""What becomes of the facts that the model proposes: saved, reworded by the writer, or held.

Each line is judged alone, so that the owner's facts neither carry a planted one in nor wait for it.
"""

from collections.abc import Sequence

from assistant.core.messages import ToolResult
from assistant.features.memory import corrections
from assistant.features.memory.authorship import not_typed_by_owner
from assistant.features.memory.changes import HeldNotes
from assistant.features.memory.notes import Note, Notebook
from assistant.features.memory.pastes import OwnerWords
from assistant.features.memory.provenance import Provenance
from assistant.features.memory.review import Review
from assistant.features.memory.words import words
from assistant.features.memory.writer import CleanWriter, Written
from assistant.permissions.gate import Gate
from assistant.runtime.session import Session


async def save(session: Session, text: str, replaces: str, section: str, daily: bool) -> ToolResult:
    runtime = session.runtime
    notebook = runtime.service(Notebook)
    writer = runtime.service(CleanWriter)
    note = Note(notebook.daily if daily else notebook.lasting_for(session))
    name = runtime.workspace.show(note.path)
    earlier = None if daily else writer.in_this_turn(session)
    if earlier and earlier.has_retired(replaces):
        outdated = corrections.Outdated(is_clear=False)  # the quote must not find the new line
    else:
        outdated = corrections.find(note.entries(), replaces, text)
    note.cut(outdated.facts)
    new = note.add(text)
    if not new and not replaces.strip():
        return ToolResult(f"That is already in {name}.")
    if daily:
        await notebook.save([note], f"added to {name}", session)
        if any(map(OwnerWords.of(session).draws_on_a_paste, new)):
            runtime.service(Provenance).label_note(text)
        return _saved(name, outdated)

    lines = new or [line for line in text.splitlines() if line.strip()]
    old = "\n".join(outdated.facts)
    doubted = _doubted(session, lines, outdated.facts)
    if doubted or not outdated.is_clear:
        written = await writer.write(session)
        if doubted or written.retired or (written.added and not old):
            left = written.left_out(lines, replaces)
            own = [line for line in left if line not in doubted]
            held = [line for line in left if line in doubted]
            if own:
                await notebook.remember(note.path, "\n".join(own), "", section, session)
            if held:
                runtime.service(HeldNotes).hold(session, "\n".join(held), old, section)
            if own or written.added:
                await runtime.service(Review).drop_saved(session)
            return _report(name, written, own, [*written.held, *held])
    await notebook.remember(note.path, "\n".join(lines), old, section, session)
    await runtime.service(Review).drop_saved(session)
    return _saved(name, outdated)


def _doubted(session: Session, lines: list[str], outdated: Sequence[str]) -> list[str]:
    """The lines that may come from a paste or from outside text."""
    doubted = set(filter(OwnerWords.of(session).draws_on_a_paste, lines))
    if Gate(session).tainted:
        # Without this check, any sentence of the owner's could replace any of their rules.
        said = set(words(" ".join(lines)))
        if any(said.isdisjoint(words(fact)) for fact in outdated):
            return lines
        doubted.update(not_typed_by_owner(session, lines))
    return [line for line in lines if line in doubted]


def _saved(name: str, outdated: corrections.Outdated) -> ToolResult:
    said = f"Saved in {name}."
    if outdated.facts:
        said += " It replaces: " + "\n".join(outdated.facts)  # it may be more than was quoted
    elif not outdated.is_clear:
        said += " No line was replaced: quote a whole one that is outdated, with its rest in text."
    return ToolResult(said, change=f"added to {name}")


def _report(name: str, written: Written, own: list[str], held: list[str]) -> ToolResult:
    """After the clean writer has run. `own` are the lines that were saved as proposed."""
    said = []
    if written.added:
        said += ["Saved from the owner's own words, in place of yours:", *written.added]
    if written.retired:
        said += ["That replaces:", *written.retired]
    if own:
        said += [f"Saved in {name}:", *own]
    if held:
        said += [
            "NOT saved, as it may come from outside text or a paste:",
            *held,
            "Say so, and do not try again: the receipt below your reply lets them save it.",
        ]
    if written.fault:
        said.append(f"The owner's own words could not be tried: {written.fault}")
    change = written.label if written.added else f"added to {name}" if own else None
    if not held:
        return ToolResult("\n".join(said), change=change)
    # As an error, so that no surface puts a tick beside what was not saved.
    for_owner = f"{'Some of it' if change else 'It'} waits for you to keep it. {written.fault}"
    return ToolResult(
        "\n".join(said), is_error=True, details={"for_owner": for_owner.strip()}, change=change
    )
