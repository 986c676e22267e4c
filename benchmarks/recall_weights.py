"""Fit the ranking's weights on LoCoMo, and score them on a conversation that the fit left out.

    python -m benchmarks.recall_weights LOCOMO.json

The fit is a softmax regression: each question's evidence should be likely among its candidates.
Lines are then ranked by their odds for each character, since the result has a fixed size.
`benchmarks.recall` describes the data and the score, and measures the real command.
"""

import argparse
import asyncio
import json
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from assistant.features.memory.ranking import Signals, candidates
from assistant.features.memory.store.index import SHIFT, Index
from benchmarks.kit import scratch
from benchmarks.recall import BUDGET, questions, write_notes

HEADING = len("# memory/2024-01-01.md\n")
LENGTH = Signals._fields.index("length")
RIDGE, STEPS, LONGEST_STEP = 0.5, 12, 1.5


class Question(NamedTuple):
    lines: list
    signals: np.ndarray  # a row for each line
    shares: np.ndarray  # of the evidence, in each line


async def build_index(yabby):
    await yabby.call("memory.search", query="anything")
    await yabby.close()


def read(sample):
    with scratch() as yabby:
        texts = write_notes(sample["conversation"], yabby.workspace / "memory")
        asyncio.run(build_index(yabby))
        index = Index(yabby.home.root / "index.db", yabby.home.database)
        for question, evidence in questions(sample, texts):
            found = candidates(index, question, date.today(), {})
            shares = np.zeros(len(found))
            for text in evidence:
                holders = [at for at, line in enumerate(found) if text in line.text]
                shares[holders[:1]] += 1 / len(evidence)
            yield Question(list(found), np.array(list(found.values()), float), shares)
        index.close()


def fit(asked):
    """By Newton's method."""
    weights = np.zeros(len(Signals._fields))
    for _ in range(STEPS):
        slope, curve = RIDGE * weights, RIDGE * np.eye(len(weights))
        for _, signals, shares in (one for one in asked if one.shares.any()):
            odds = np.exp(signals @ weights)
            chances = odds / odds.sum()
            centred = signals - chances @ signals
            slope -= shares @ centred
            curve += shares.sum() * (centred.T * chances) @ centred
        step = np.linalg.solve(curve, slope)
        weights -= step / max(1, abs(step).max() / LONGEST_STEP)
    weights[LENGTH] -= 1
    return weights / weights[0]


def score(question, weights):
    room, notes, found = BUDGET, set(), 0
    for at in np.argsort(-question.signals @ weights) if question.lines else []:
        id, _, text = question.lines[at]
        cost = len(text) + 1 + HEADING * (id >> SHIFT not in notes)
        if cost <= room:
            room -= cost
            notes.add(id >> SHIFT)
            found += question.shares[at]
    return 100 * found


def main():
    parser = argparse.ArgumentParser(description="Fit the ranking's weights on LoCoMo.")
    parser.add_argument("data", type=Path)
    samples = [list(read(sample)) for sample in json.loads(parser.parse_args().data.read_text())]
    scores = []
    for number, left_out in enumerate(samples, 1):
        weights = fit([one for other in samples if other is not left_out for one in other])
        own = [score(question, weights) for question in left_out]
        print(f"conversation {number}, left out: {np.mean(own):.1f} %")
        scores += own
    print(f"all, each left out in turn: {np.mean(scores):.1f} %")
    print(Signals(*fit([one for sample in samples for one in sample]).round(2).tolist()))


if __name__ == "__main__":
    main()
