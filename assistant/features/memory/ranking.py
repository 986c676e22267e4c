"""Which lines answer a query: rare words count most, and a hit lends weight to its neighbours."""

from collections import Counter
from collections.abc import Mapping
from datetime import date, timedelta
from heapq import nlargest
from math import log

from assistant.features.memory import words
from assistant.features.memory.store.index import SHIFT, Index, IndexedLine

MAX_HITS = 1500  # for one word; past that, its newest lines and those that hold other words too
MAX_TERMS = 24
SEEDS = 150  # lines whose surroundings are scored
LOOSE = 0.6  # the worth of a word that only starts or ends alike
NEIGHBOURS = {1: 0.5, 2: 0.3, -1: 0.3, -2: 0.2}  # what follows a hit is often the answer to it
DOCUMENT = 0.4  # of the best score in the same note
IN_PERIOD, JUST_AFTER = 0.5, 0.3  # things are often written down some days later
MEANING = 0.7
USUAL_LENGTH = 150

Scores = dict[int, float]


def rank(index: Index, query: str, today: date, similar: Mapping[int, float]) -> list[IndexedLine]:
    """The lines worth showing, best first. `similar` is from embeddings."""
    terms = _terms(index, words.words(query))
    dated = _dated(index, words.period(query, today))
    plain = Counter[int]()
    for term in terms:
        plain.update(term)
    seeds = {id for _, id in nlargest(SEEDS, ((score, id) for id, score in plain.items()))}
    seeds.update(nlargest(SEEDS // 2, similar, key=similar.__getitem__))
    seeds.update(
        nlargest(SEEDS, (id for id in plain if id >> SHIFT in dated), key=plain.__getitem__)
    )
    ids = {id + step for id in seeds for step in (0, *NEIGHBOURS)}
    for document in nlargest(8, dated, key=dated.__getitem__):
        ids.update(range(document << SHIFT, (document << SHIFT) + 40))
    rows = index.lines(ids)
    brevity = {id: 1 / (0.8 + 0.2 * len(text) / USUAL_LENGTH) for id, _, text in rows}
    by_word = _spread(
        [{id: term[id] * brevity[id] for id in term.keys() & brevity.keys()} for term in terms], ids
    )
    by_meaning = _spread([{id: similar[id] for id in similar.keys() & brevity.keys()}], ids)
    scores = {
        id: by_word[id] + MEANING * by_meaning[id] + dated.get(id >> SHIFT, 0) for id in brevity
    }
    return sorted(rows, key=lambda row: (-scores[row.id], -row.id))


def _spread(terms: list[Scores], ids: set[int]) -> Scores:
    """From 0 to 1. A term counts once for a line, so nearby lines must bring new words to help."""
    scores = dict.fromkeys(ids, 0.0)
    own = dict.fromkeys(ids, 0.0)
    for term in terms:
        near = dict(term)
        for id, score in term.items():
            own[id] += score
            for step, share in NEIGHBOURS.items():
                if score * share > near.get(id + step, 0):
                    near[id + step] = score * share
        for id in near.keys() & ids:
            scores[id] += near[id]
    best: Scores = {}
    for id, score in own.items():
        best[id >> SHIFT] = max(score, best.get(id >> SHIFT, 0))
    scores = {id: score + DOCUMENT * best[id >> SHIFT] for id, score in scores.items()}
    top = max(scores.values(), default=0) or 1
    return {id: score / top for id, score in scores.items()}


def _terms(index: Index, query: list[str]) -> list[Scores]:
    """For each word, the lines that hold it, with its weight as in BM25."""
    total = index.line_count()

    def weight(count: float) -> float:
        return log(1 + max(0, total - count + 0.5) / (count + 0.5))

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
        return near | dict.fromkeys(ids, weight(len(ids)))

    def of_common(word: str) -> Scores:
        count = index.count_matches(words.exact(word))
        beside = _newest(index, f"{words.exact(word)} AND ({rare})") if rare else []
        return dict.fromkeys([*hits[word][: 2 * SEEDS], *together, *beside], weight(count))

    return [of_rare(word) if len(hits[word]) < MAX_HITS else of_common(word) for word in query]


def _newest(index: Index, match: str, limit: int = MAX_HITS) -> list[int]:
    return index.newest_matches(match, limit) if match else []


def _dated(index: Index, period: tuple[date, date] | None) -> Scores:
    """A bonus for each document of the days that the query names."""
    if not period or period[1].year > 9000:
        return {}
    first, last = period
    days = index.days_between(first, last + timedelta(10))
    return {id: IN_PERIOD if day <= str(last) else JUST_AFTER for id, day in days.items()}
