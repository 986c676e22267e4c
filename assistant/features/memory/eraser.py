"""Taking each sentence or clause that holds a phrase out of a text, a note or a stored event."""

import re
import unicodedata
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import regex

from assistant.core.authorship import BREAK, without_bullet
from assistant.core.errors import UsageError
from assistant.core.text import valid_unicode
from assistant.features.memory import forget_clauses, statements
from assistant.features.memory.forget_clauses import HIT
from assistant.features.memory.notes import MARKER, split_lines
from assistant.features.memory.word_forms import forms
from assistant.features.memory.words import UNSPACED

GONE = "[forgotten]"
MAX_SENTENCE = 300  # of a longer run of text, such as data, only the phrase itself goes
MAX_PHRASE = 2000
# The fields of stored JSON that hold free text. The rest are names and ids that must not change.
_FREE = frozenset(
    {"text", "attached", "quote", "note", "preview", "message", "reason", "change", "changes"}
    | {"input", "details", "parts", "unknown", "output", "value", "error", "instructions"}
    | {"thinking", "reasoning_content", "summary", "writes", "issues", "comment", "metadata"}
)
_BREAK = re.compile(rf"({BREAK}|\r)")
_CLAUSE_BREAK = re.compile(r"[,;]\s|\s(?:and|but)\s")
_INDENT = re.compile(rf"\ufeff?(?:{MARKER})?[ \t]*")
_BETWEEN_WORDS = re.compile(r"\s+|(?<=[^\W\d_])-(?=[^\W\d_])")
_GAP = r"(?:[*_`]*\s[\s*_`]*|[-_])"
_IN_A_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}]"


class Eraser:
    """Matches whole words in any of their forms, whatever their letter case, spacing or emphasis.

    Each of `values` is matched too, as it is written.
    """

    def __init__(self, phrase: str, values: Sequence[str] = ()) -> None:
        phrase = without_bullet(valid_unicode(phrase)).rstrip(".!。")
        if len(phrase.encode()) < 3 or not re.search(r"\w", phrase):
            raise UsageError("Give at least three letters of what to forget.")
        if len(phrase) > MAX_PHRASE:
            raise UsageError(f"Give at most {MAX_PHRASE:,} characters of what to forget.")
        self.phrase = unicodedata.normalize("NFC", phrase)
        wordings = [[forms(word) for word in _BETWEEN_WORDS.split(self.phrase)]]
        wordings += [[[word] for word in value.split()] for value in values]
        self._pattern = regex.compile("(?iV1)" + "|".join(map(_pattern, wordings)))
        # LIKE patterns that narrow a search. They are ASCII, whose letter case LIKE ignores.
        self.hints = [_hint(wording) for wording in wordings]
        self.hint = "%" if values else self.hints[0]

    def finds(self, text: str) -> bool:
        return bool(self._pattern.search(text))

    def sentences(self, text: str) -> list[str]:
        """What `text` would take out of each sentence, without the phrase."""
        if not self.finds(text):
            return []
        taken = []
        for sentence in filter(_is_short_hit, _BREAK.split(self._marked(text))):
            _, gone = forget_clauses.split(sentence, self.phrase)
            taken.append(", ".join(sentence[start:end] for start, end in gone).replace(HIT, " "))
        return taken

    def clauses(self, text: str) -> list[str]:
        """The parts of its sentences that hold the phrase, without the phrase."""
        if not self.finds(text):
            return []
        sentences = filter(_is_short_hit, _BREAK.split(self._marked(text)))
        clauses = (clause for sentence in sentences for clause in _CLAUSE_BREAK.split(sentence))
        return [clause.replace(HIT, " ") for clause in clauses if HIT in clause]

    def text(self, text: str) -> str:
        return self._without_hits(self._marked(text), GONE) if self.finds(text) else text

    def note(self, text: str) -> str:
        """A file with no sign of the gap: a line goes whole if nothing else was on it."""
        if not self.finds(text):
            return text
        return "".join(map(self._line, split_lines(self._marked(text))))

    def value(self, value: Any, free: bool = False) -> Any:
        """Decoded JSON. With `free`, every string in it is text."""
        if isinstance(value, dict):
            erased = {key: self.value(item, free or key in _FREE) for key, item in value.items()}
            if not free and "rules" in erased:  # half of a rule would allow something else
                erased["rules"] = [rule for rule in erased["rules"] if not self.finds(rule)]
            return erased
        if isinstance(value, list):
            return [self.value(item, free) for item in value]
        return self.text(value) if free and isinstance(value, str) else value

    def _marked(self, text: str) -> str:
        return self._pattern.sub(HIT, text.replace(HIT, ""))

    def _without_hits(self, text: str, gap: str) -> str:
        return "".join(
            self._rest(part, gap) if _is_short_hit(part) else part.replace(HIT, gap)
            for part in _BREAK.split(text)
        )

    def _rest(self, sentence: str, gap: str) -> str:
        parts, gone = forget_clauses.split(sentence, self.phrase)
        if not gap:
            return statements.without(sentence, parts, gone)
        if gone == parts:
            gone = [(0, len(sentence))]
        for start, end in reversed(gone):
            request = forget_clauses.request_to_forget(sentence[start:end])
            sentence = sentence[:start] + request + gap + sentence[end:]
        return sentence

    def _line(self, line: str) -> str:
        if HIT not in line:
            return line
        indent = _INDENT.match(line)
        start = indent[0] if indent else ""
        words = line[len(start) :].rstrip("\r\n")
        end = line[len(start) + len(words) :]
        rest = " ".join(self._without_hits(" ".join(words.split()), "").split())
        return start + rest + end if rest else ""


def _pattern(wording: list[list[str]]) -> str:
    """For words in a row, each given by its forms."""
    # The n of an escaped line end, as in JSON that a tool returned, is not part of a word.
    start = rf"(?<!{_IN_A_WORD}(?<!\\[nrt]))" if _is_spaced(wording[0][0][0]) else ""
    end = f"(?!{_IN_A_WORD})" if _is_spaced(wording[-1][0][-1]) else ""
    return start + _GAP.join(map(_any_spelling, wording)) + end


def _any_spelling(words: list[str]) -> str:
    spellings = {unicodedata.normalize(form, word) for word in words for form in ("NFC", "NFD")}
    pattern = "|".join(map(regex.escape, sorted(spellings)))
    return "(?:{})".format(re.sub("['’]", "['’]", pattern))


def _hint(wording: list[list[str]]) -> str:
    lower = ([form.lower() for form in word] for word in wording)
    stems = " ".join(commonprefix(word) for word in lower)  # noqa: RUF071 (they are not paths)
    return f"%{max(re.findall('[a-z0-9]+', stems), key=len, default='')}%"


def _is_spaced(letter: str) -> bool:
    return bool(regex.match(f"(?V1){_IN_A_WORD}", letter))


def _is_short_hit(sentence: str) -> bool:
    return HIT in sentence and len(sentence) < MAX_SENTENCE
