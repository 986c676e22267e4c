"""The forms of a word that forgetting erases, and the likenesses that it only reports.

Erasing cannot be undone, so the forms are narrow: "car" gives "cars", but never "care".
"""

import re

from assistant.features.memory.words import COMMON, IRREGULAR, fold

# These only look like forms of a shorter word.
_NOT_INFLECTED = frozenset(
    """news means goods arms lens series species evening morning during herring earring pudding
    ceiling sterling wicked hundred""".split()  # noqa: SIM905
)
_RUSSIAN_ENDINGS = """а я у ю е о и ы ь й ой ей ом ем ов ев ам ям ах ях
    ами ями""".split()  # noqa: SIM905


def forms(word: str) -> list[str]:
    """The word itself first. One with a capital may be a name, and is not taken for a verb."""
    lower = word.lower()
    found: set[str] = set()
    if re.fullmatch("[а-яё]{3,}", lower):
        found = _russian_forms(lower)
    elif lower.isalpha() and len(lower) >= 3 and lower not in COMMON:
        found = _english_forms(lower, may_be_verb=word.islower())
    return [word, *sorted(found - COMMON - _NOT_INFLECTED - {lower})]


def _russian_forms(word: str) -> set[str]:
    stems = [word.removesuffix(ending) for ending in _RUSSIAN_ENDINGS]
    stem = min((stem for stem in stems if len(stem) >= 3), key=len)
    return {stem, *(stem + ending for ending in _RUSSIAN_ENDINGS)}


def _english_forms(word: str, may_be_verb: bool) -> set[str]:
    def inflected(base: str) -> set[str]:
        if may_be_verb:
            return {base, *_plurals(base), *_tenses(base), *IRREGULAR.get(base, [])}
        return {base, *_plurals(base)}

    found = inflected(word)
    if word not in _NOT_INFLECTED:
        stems = [word[:length] for length in range(len(word) - 4, len(word)) if length > 1]
        for base in (stem + end for stem in stems for end in ("", "e", "y", "f", "fe")):
            if len(base) >= 3 and base not in COMMON and word in inflected(base):
                found |= inflected(base)
    return found


def _plurals(base: str) -> set[str]:
    if re.search("(s|x|z|ch|sh)$", base):
        return {f"{base}es"}
    if re.search("[^aeiou]y$", base):
        return {f"{base[:-1]}ies"}
    if base.endswith("o"):
        return {f"{base}s", f"{base}es"}
    if re.search("(lf|ife|oaf)$", base):
        return {re.sub("fe?$", "ves", base)}
    return {f"{base}s"}


def _tenses(base: str) -> set[str]:
    if base.endswith("e"):
        return {f"{base}d", f"{base[:-1]}ing"}
    if re.search("[^aeiou]y$", base):
        return {f"{base[:-1]}ied", f"{base}ing"}
    if re.fullmatch("[^aeiou]*[aeiou][^aeiouwxy]", base):
        base += base[-1]
    return {f"{base}ed", f"{base}ing"}


class Likeness:
    """Finds a line with all the distinctive words of a phrase, in any order and with any ending."""

    def __init__(self, phrase: str) -> None:
        words = re.findall(r"\w+", fold(phrase))
        distinctive = [word for word in words if word not in COMMON] or words
        self._patterns = [re.compile(_alike(word)) for word in distinctive]

    def lines(self, text: str) -> list[str]:
        if not self._finds(text):
            return []
        return [line for line in text.splitlines() if self._finds(line)]

    def _finds(self, text: str) -> bool:
        folded = fold(text)
        return all(pattern.search(folded) for pattern in self._patterns)


def _alike(word: str) -> str:
    if word.isdigit():
        return r"(?<!\d){}(?!\d)".format(r"[ .-]?".join(word))
    if len(word) < 4:
        return rf"\b{word}\b" if word.isascii() else word
    stem = word[: max(4, len(word) - 2)]
    return stem if len(stem) > 4 else rf"\b{stem}"  # a long one may end a compound
