"""Try your own test cases on a throwaway copy of the workspace."""

import argparse
import os
from statistics import fmean
from typing import NamedTuple, TypedDict

from assistant.cli.shared.output import add_json, listing, print_json, remark, say
from assistant.core.errors import UsageError
from assistant.daemon.client import Client
from assistant.features.evals.api import EvalsApi, PlannedCase, TrialResult

LOOP = "single loop"


class Series(NamedTuple):
    """One case, run several times in the same way."""

    case: str
    model: str | None
    loop: bool

    @property
    def variant(self) -> str:
        parts = [self.model, LOOP if self.loop else None]
        return ", ".join(filter(None, parts)) or "default"


class Score(TypedDict):
    variant: str
    runs: int
    passes: int
    pass_rate: float
    cost: float  # the mean of one run
    seconds: float  # likewise


class CaseScore(Score):
    case: str
    trials: list[TrialResult]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="the cases, in YAML")
    add("--case", action="append", metavar="NAME", help="only this one; may be repeated")
    add("--runs", type=int, metavar="N", help="of each case (default: the file's, or 1)")
    add(
        "--threshold",
        type=float,
        metavar="SHARE",
        help="that must pass (default: the file's, or 1)",
    )
    add("--model", action="append", metavar="PROVIDER/MODEL", help="repeat it to compare models")
    add("--against-loop", action="store_true", help="give each workflow's task to one agent too")
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    path = os.path.abspath(args.file)
    with Client() as client:
        plan = client.call(EvalsApi.plan, path=path)
        runs = plan["runs"] if args.runs is None else args.runs
        threshold = plan["threshold"] if args.threshold is None else args.threshold
        if runs < 1 or not 0 <= threshold <= 1:
            raise UsageError("--runs is 1 or more, and --threshold is from 0 to 1.")
        scores = [_run(client, path, series, runs) for series in _series(args, plan["cases"])]
    totals = _totals(scores)
    # The loop is there to compare with; it is not what the owner relies on.
    relied_on = [total for total in totals if LOOP not in total["variant"]]
    passed = all(total["pass_rate"] >= threshold for total in relied_on)
    if args.json:
        print_json({"passed": passed, "threshold": threshold, "variants": totals, "cases": scores})
    else:
        rows = [_table_row(score["case"], score) for score in scores]
        rows += [_table_row("(all)", total) for total in totals]
        listing(rows, ["case", "variant", "passed", "cost", "seconds"], False, "")
        say(f"\n{'Passed' if passed else 'Failed'}: the threshold is {threshold:.0%}.")
    return 0 if passed else 1


def _run(client: Client, path: str, series: Series, runs: int) -> CaseScore:
    trials = []
    for number in range(1, runs + 1):
        trial = client.call(EvalsApi.trial, path, series.case, series.model, series.loop)
        trials.append(trial)
        outcome = " ".join(trial["faults"]) or "passed"
        remark(f"* {series.case} ({series.variant}) {number}/{runs}: {outcome}")
    return CaseScore(case=series.case, **_score(series.variant, trials), trials=trials)


def _series(args: argparse.Namespace, cases: list[PlannedCase]) -> list[Series]:
    if unknown := set(args.case or ()) - {case["name"] for case in cases}:
        raise UsageError(f"{args.file} has no case {min(unknown)}.")
    chosen = [case for case in cases if not args.case or case["name"] in args.case]
    if args.against_loop:
        chosen = [case for case in chosen if case["workflow"]]
        if not chosen:
            raise UsageError("--against-loop needs a case with a `workflow`.")
    return [
        Series(case["name"], model, loop)
        for case in chosen
        for model in args.model or [None]
        for loop in ([False, True] if args.against_loop else [False])
    ]


def _totals(scores: list[CaseScore]) -> list[Score]:
    """For each variant, its score over all cases."""
    trials: dict[str, list[TrialResult]] = {}
    for score in scores:
        trials.setdefault(score["variant"], []).extend(score["trials"])
    return [_score(variant, trials[variant]) for variant in trials]


def _score(variant: str, trials: list[TrialResult]) -> Score:
    passes = sum(trial["passed"] for trial in trials)
    return Score(
        variant=variant,
        runs=len(trials),
        passes=passes,
        pass_rate=passes / len(trials),
        cost=fmean(trial["cost"] for trial in trials),
        seconds=fmean(trial["seconds"] for trial in trials),
    )


def _table_row(case: str, score: Score) -> dict[str, object]:
    return {
        "case": case,
        "variant": score["variant"],
        "passed": f"{score['passes']}/{score['runs']} ({score['pass_rate']:.0%})",
        "cost": score["cost"],
        "seconds": f"{score['seconds']:.1f}",
    }
