"""From text to what the index matches: the same words for a note and for a query."""

import re
import unicodedata
from calendar import monthrange
from datetime import date, timedelta
from functools import cache
from itertools import pairwise

import regex

MAX_WORDS = 120  # of a query
SHORTEST_STEM = 3  # letters
STEM = 5  # letters that two forms of a word share

# Scripts that put no space between words, or none before an ending. They match by letter pairs.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_UNSPACED = regex.compile(f"{UNSPACED}+")
_HAN = r"\p{Han}"  # one of these is often a word by itself
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+|\p{So}")
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\ufe0f]")
_LATIN = regex.compile(r"(?![a-z])\p{Latin}")
_SAME_LETTERS = str.maketrans("ةى", "هي")
# A word can end a compound ("Zahnarzt"), or follow an article or a preposition that Arabic and
# Hebrew join to it. So the tails of words are indexed too, behind a mark that sets them apart.
_TAIL = "0x"
_COMPOUND = re.compile(r"[^\W\d_]{8,40}")
_SPLITTABLE = re.compile(r"[^\W\d_]{6,24}")
_SEMITIC = re.compile(r"[א-תء-ي]{4,20}")
_JOINED = re.compile(r"^(?:[وفبك]?ال|لل|[ובלמשכ]?ה|[ובלوبل](?=....))(?=...)")

COMMON = frozenset(
    """a about after again all also am an and any are as at be been before being both but by can
    could d did do does doing done during each for from had has have having he her here hers him
    his how i if in into is it its just ll m many me might more most much my no not of on or
    other our out over re s she should so some such t than that the their them then there these
    they this those to too up us ve very was we were what when where which while who whom
    whose why will with would you your""".split()  # noqa: SIM905
)
# English forms that a stemmer cannot join.
_IRREGULAR = """become became, begin began begun, break broke broken, bring brought, build built,
    buy bought, catch caught, child children, choose chose chosen, come came,
    draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen,
    feel felt, fight fought, find found, fly flew flown, forget forgot forgotten, get got gotten,
    give gave given, go went gone goes, grow grew grown, hear heard, hold held, keep kept,
    know knew known, lead led, leave left, lend lent, lose lost, make made, man men, meet met,
    pay paid, person people, ride rode ridden, run ran, say said, see saw seen, sell sold,
    send sent, shoot shot, sing sang sung, sleep slept, speak spoke spoken, spend spent,
    steal stole stolen, swim swam, take took taken, teach taught, tell told, think thought,
    throw threw thrown, tooth teeth, wear wore worn, win won, woman women, write wrote written"""
_SYNONYMS = "child children kid kids, mother mom mum, father dad"


def _by_word(groups: str) -> dict[str, list[str]]:
    return {word: group.split() for group in groups.split(",") for word in group.split()}


IRREGULAR = _by_word(_IRREGULAR)
_FORMS = IRREGULAR | _by_word(_SYNONYMS)
_MONTHS = """january february march april may june july august september october november
    december""".split()  # noqa: SIM905
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS)
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_SPELT = rf"\b(?:{_DAY} (?:of )?)?({_MONTH})\b(?: {_DAY}\b)?(?:,? ?(\d{{4}})\b)?"


def fold(text: str) -> str:
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    plain = _LATIN.sub(lambda letter: _base_letter(letter[0]), bare)
    return unicodedata.normalize("NFC", plain).translate(_SAME_LETTERS)


@cache
def _base_letter(letter: str) -> str:
    """For ł, ø, æ and their like, which do not come apart. Their Unicode names tell."""
    named = re.search(
        r"(?:LETTER|LIGATURE|DOTLESS) ([A-Z]{1,2})(?: WITH|$)", unicodedata.name(letter, "")
    )
    return named[1].lower() if named else letter


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def indexed(text: str) -> str:
    """What is handed to SQLite, which splits at spaces and punctuation and stems English."""
    tails = []
    if not text.isascii():
        text = _UNSPACED.sub(lambda run: f" {' '.join([*run[0], *_pairs(run[0])])} ", fold(text))
        text = " ".join(_WORD.findall(text))
        tails = [w[at:] for w in _SEMITIC.findall(text) for at in (1, 2, 3) if len(w) - at > 2]
    tails += [word[at:] for word in _COMPOUND.findall(text) for at in range(3, len(word) - 3)]
    return f" {_TAIL}".join([text, *tails])


def words(query: str) -> list[str]:
    """The distinctive words of a query, each once."""
    text = _UNSPACED.sub(
        lambda run: f" {' '.join([*_pairs(run[0]), *regex.findall(_HAN, run[0])]) or run[0]} ",
        fold(query[:2000]),
    )
    found = list(dict.fromkeys(_WORD.findall(text)))
    return ([word for word in found if word not in COMMON] or found)[:MAX_WORDS]


def stems(text: str) -> set[str]:
    """How its distinctive words begin, for telling whether two texts say much the same."""
    pieces = set(text.split())  # `words` keeps only the first few of a long text
    return {word[:STEM] for piece in pieces for word in words(piece) if word not in COMMON}


def exact(word: str) -> str:
    """An FTS5 query for a word. Quoted, so that no word is taken for an operator."""
    return "({})".format(" OR ".join(f'"{form}"' for form in _FORMS.get(word, [word])))


def loose(word: str, missing: bool) -> str:
    """An FTS5 query for words that start or end alike, which stands in for a stemmer in any
    language. A short word resembles too many, unless it is `missing` itself. May be empty.
    """
    shortest = 5 if word.isascii() else 4
    forms = []
    if len(word) >= shortest:
        forms.append(word[: max(shortest, len(word) - 4)])
    # Even a short word changes its last letter, or gains one. English has its stemmer for that.
    if (missing or not word.isascii()) and SHORTEST_STEM <= len(word) <= shortest:
        forms.append(word[: max(SHORTEST_STEM, len(word) - 1)])
    if "א" <= word[0] <= "ي" and len(word) > 2:
        stem = _JOINED.sub("", word)
        forms += [stem, _TAIL + stem]
    elif len(word) >= (4 if missing else 6):
        forms += [word, _TAIL + word]
    return " OR ".join(f'"{form}"*' for form in forms) if word.isalpha() else ""


def respaced(query: list[str]) -> dict[str, str]:
    """An FTS5 query for each word as two ("road trip"), or joined to a neighbour ("icecream")."""
    forms: dict[str, list[str]] = {word: [] for word in query}
    for word in filter(_SPLITTABLE.fullmatch, query):
        halves = ((word[:at], word[at:]) for at in range(3, len(word) - 2))
        forms[word] += ('("{}" AND "{}")'.format(*two) for two in halves if COMMON.isdisjoint(two))
    for two in pairwise(query):
        if _SPLITTABLE.fullmatch(joined := "".join(two)):
            for word in two:
                forms[word].append(f'"{joined}"')
    return {word: " OR ".join(found) for word, found in forms.items()}


def period(query: str, today: date) -> tuple[date, date] | None:
    """The first and last day of a date that the query names."""
    text = query[:2000].lower()
    try:
        if found := re.search(r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b", text):
            return _span(int(found[1]), int(found[2]), found[3])
        for found in re.finditer(_SPELT, text):
            day = found[1] or found[3]
            year = found[4]
            month = [name[:3] for name in _MONTHS].index(found[2][:3]) + 1
            if day or year or text[: found.start()].endswith("in "):  # not "may I", nor Jan
                return _span(int(year or today.year - (month > today.month)), month, day)
    except ValueError:
        return None
    for name, first, last in (("yesterday", 1, 1), ("today", 0, 0), ("last week", 13, 1)):
        if re.search(rf"\b{name}\b", text):
            return today - timedelta(first), today - timedelta(last)
    return None


def _span(year: int, month: int, day: str | None) -> tuple[date, date]:
    first = date(year, month, int(day or 1))
    return first, first if day else first.replace(day=monthrange(year, month)[1])
