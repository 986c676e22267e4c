"""Which lines answer a query: rare words count most, and a hit lends weight to its neighbours."""

from collections import Counter
from collections.abc import Mapping
from datetime import date, timedelta
from heapq import nlargest
from math import log
from operator import mul
from typing import NamedTuple

from assistant.features.memory import cues, words
from assistant.features.memory.store.index import SHIFT, Index, IndexedLine

MAX_HITS = 1500  # for one word; past that, its newest lines and those that hold other words too
MAX_TERMS = 24
SEEDS = 150  # lines whose surroundings are scored
SURROUNDINGS = (-2, -1, 0, 1, 2)
LOOSE = 0.6  # the worth of a word that only starts or ends alike
RESPACED = 0.8  # and of one that is written apart, or joined to the next
# The share of a hit's worth that a line has at each distance. What follows is often the answer.
NEIGHBOURS = dict.fromkeys((-4, -3, -2, -1, 2, 3, 4), 0.45) | {1: 0.6}
JUST_AFTER = 0.6  # of a day in the period, since things are often written down some days later
USUAL_LENGTH = 150

Scores = dict[int, float]


class Signals(NamedTuple):
    """What speaks for or against a line. All but the length are from 0 to about 1."""

    words: float  # of the query, in it or near it
    note: float  # the best match in its note
    answer: float  # the match in a question just before it
    meaning: float  # by embeddings
    period: float  # it is from the days that the query names
    label: float  # the query names its speaker or heading: "Ada: ..."
    time: float  # the query asks when, and it tells a time
    specific: float  # it holds a name, a number or a quotation
    question: float  # it ends by asking
    length: float  # a logarithm; a long line takes the room of others


# From `python -m benchmarks.recall_weights`, which uses no embeddings and so leaves out `meaning`.
WEIGHTS = Signals(
    words=1,
    note=0.41,
    answer=0.35,
    meaning=0.5,
    period=0.86,
    label=0.4,
    time=0.35,
    specific=0.07,
    question=-0.09,
    length=-0.07,
)


def rank(index: Index, query: str, today: date, similar: Mapping[int, float]) -> list[IndexedLine]:
    """The lines worth showing, best first. `similar` is from embeddings."""
    found = candidates(index, query, today, similar)
    return sorted(found, key=lambda row: (-sum(map(mul, WEIGHTS, found[row])), -row.id))


def candidates(
    index: Index, query: str, today: date, similar: Mapping[int, float]
) -> dict[IndexedLine, Signals]:
    wanted = words.words(query)
    terms = _terms(index, wanted)
    dated = _dated(index, words.period(query, today))
    rows = index.lines(_worth_scoring(terms, similar, dated))
    brevity = {id: 1 / (0.8 + 0.2 * len(text) / USUAL_LENGTH) for id, _, text in rows}
    by_word = _Matches(
        [{id: term[id] * brevity[id] for id in term.keys() & brevity.keys()} for term in terms]
    )
    by_meaning = _Matches([{id: similar[id] for id in similar.keys() & brevity.keys()}])
    answers = {id + 1: by_word.own.get(id, 0) for id, _, text in rows if cues.has_question(text)}
    asks_when = cues.asks_when(query)
    named = set(wanted)

    def signals(id: int, text: str) -> Signals:
        note = id >> SHIFT
        label, said = cues.split_label(text)
        return Signals(
            words=by_word.near.get(id, 0),
            note=by_word.best.get(note, 0),
            answer=answers.get(id, 0),
            meaning=by_meaning.near.get(id, 0) + WEIGHTS.note * by_meaning.best.get(note, 0),
            period=dated.get(note, 0),
            label=not named.isdisjoint(label),
            time=asks_when and cues.tells_time(said),
            specific=cues.is_specific(said),
            question=cues.ends_in_question(said),
            length=log(len(text) + 20),  # a very short line still takes a heading
        )

    return {row: signals(row.id, row.text) for row in rows}


def _worth_scoring(terms: list[Scores], similar: Mapping[int, float], dated: Scores) -> set[int]:
    plain = Counter[int]()
    for term in terms:
        plain.update(term)
    seeds = {id for _, id in nlargest(SEEDS, ((score, id) for id, score in plain.items()))}
    seeds.update(nlargest(SEEDS // 2, similar, key=similar.__getitem__))
    seeds.update(
        nlargest(SEEDS, (id for id in plain if id >> SHIFT in dated), key=plain.__getitem__)
    )
    ids = {id + step for id in seeds for step in SURROUNDINGS}
    for document in nlargest(8, dated, key=dated.__getitem__):
        ids.update(range(document << SHIFT, (document << SHIFT) + 40))
    return ids


class _Matches:
    """From 0 to 1. A term counts once for a line, so nearby lines must bring new words to help."""

    def __init__(self, terms: list[Scores]) -> None:
        own, near = Counter[int](), Counter[int]()
        for term in terms:
            spread = dict(term)
            for id, score in term.items():
                for step, share in NEIGHBOURS.items():
                    if score * share > spread.get(id + step, 0):
                        spread[id + step] = score * share
            own.update(term)
            near.update(spread)
        top = max(near.values(), default=0) or 1
        self.own = {id: score / top for id, score in own.items()}  # by a line's own words
        self.near = {id: score / top for id, score in near.items()}  # with its neighbours'
        self.best: Scores = {}  # of `own`, by document
        for id, score in self.own.items():
            self.best[id >> SHIFT] = max(score, self.best.get(id >> SHIFT, 0))


def _terms(index: Index, query: list[str]) -> list[Scores]:
    """For each word, the lines that hold it, with its weight as in BM25."""
    total = index.line_count()

    def weight(count: float) -> float:
        return log(1 + max(0, total - count + 0.5) / (count + 0.5))

    respaced = words.respaced(query[:MAX_TERMS])
    hits = {word: _newest(index, words.exact(word)) for word in query}
    if len(query) > MAX_TERMS:  # the rarest that occur at all, wherever in the query they stand
        query = sorted(filter(hits.get, query), key=lambda word: len(hits[word]))[:MAX_TERMS]
    rare = " OR ".join(words.exact(word) for word in query if 0 < len(hits[word]) < MAX_HITS)
    common = [words.exact(word) for word in query if len(hits[word]) == MAX_HITS]
    together = _newest(index, " AND ".join(common), SEEDS) if len(common) > 1 else []

    def of_rare(word: str) -> Scores:
        ids = hits[word]
        alike = _newest(index, words.loose(word, missing=not ids))
        near = dict.fromkeys(alike if len(alike) < MAX_HITS else [], LOOSE * weight(len(alike)))
        apart = _newest(index, respaced.get(word, ""), SEEDS)
        near |= dict.fromkeys(apart, RESPACED * weight(len(apart) + len(ids)))
        return near | dict.fromkeys(ids, weight(len(ids)))

    def of_common(word: str) -> Scores:
        count = index.count_matches(words.exact(word))
        beside = _newest(index, f"{words.exact(word)} AND ({rare})") if rare else []
        return dict.fromkeys([*hits[word][: 2 * SEEDS], *together, *beside], weight(count))

    return [of_rare(word) if len(hits[word]) < MAX_HITS else of_common(word) for word in query]


def _newest(index: Index, match: str, limit: int = MAX_HITS) -> list[int]:
    return index.newest_matches(match, limit) if match else []


def _dated(index: Index, period: tuple[date, date] | None) -> Scores:
    """How well each document fits the days that the query names."""
    if not period or period[1].year > 9000:
        return {}
    first, last = period
    days = index.days_between(first, last + timedelta(10))
    return {id: 1 if day <= str(last) else JUST_AFTER for id, day in days.items()}
