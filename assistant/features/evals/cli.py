"""Try your own test cases on a throwaway copy of the workspace."""

import argparse
import os
from statistics import fmean

from assistant.cli._output import add_json, listing, print_json, remark, say
from assistant.core.errors import UsageError
from assistant.daemon.client import Client
from assistant.daemon.protocol import Json

LOOP = "single loop"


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
    path, rows = os.path.abspath(args.file), []
    with Client() as client:
        plan = client.call("evals.plan", path=path)
        runs = plan["runs"] if args.runs is None else args.runs
        threshold = plan["threshold"] if args.threshold is None else args.threshold
        if runs < 1 or not 0 <= threshold <= 1:
            raise UsageError("--runs is 1 or more, and --threshold is from 0 to 1.")
        for case, model, loop in _series(args, plan["cases"]):
            variant = ", ".join(filter(None, [model, LOOP if loop else None])) or "default"
            trials = []
            for number in range(1, runs + 1):
                trial = client.call("evals.trial", path=path, case=case, model=model, loop=loop)
                trials.append(trial)
                said = " ".join(trial["faults"]) or "passed"
                remark(f"* {case} ({variant}) {number}/{runs}: {said}")
            rows.append({"case": case, "variant": variant, **_score(trials), "trials": trials})
    totals = [
        {"variant": name, **_score([t for r in rows if r["variant"] == name for t in r["trials"]])}
        for name in dict.fromkeys(row["variant"] for row in rows)
    ]
    # The loop is there to compare with; it is not what the owner relies on.
    passed = all(own["pass_rate"] >= threshold for own in totals if LOOP not in own["variant"])
    if args.json:
        found = {"passed": passed, "threshold": threshold, "variants": totals, "cases": rows}
        print_json(found)
    else:
        shown = [_shown(row) for row in [*rows, *({"case": "(all)"} | own for own in totals)]]
        listing(shown, ["case", "variant", "passed", "cost", "seconds"], False, "")
        say(f"\n{'Passed' if passed else 'Failed'}: the threshold is {threshold:.0%}.")
    return 0 if passed else 1


def _series(args: argparse.Namespace, cases: list[Json]) -> list[tuple[str, str | None, bool]]:
    if unknown := set(args.case or ()) - {case["name"] for case in cases}:
        raise UsageError(f"{args.file} has no case {min(unknown)}.")
    chosen = [case for case in cases if not args.case or case["name"] in args.case]
    if args.against_loop and not (chosen := [case for case in chosen if case["workflow"]]):
        raise UsageError("--against-loop needs a case with a `workflow`.")
    return [
        (case["name"], model, loop)
        for case in chosen
        for model in args.model or [None]
        for loop in ([False, True] if args.against_loop else [False])
    ]


def _score(trials: list[Json]) -> Json:
    """Cost and time are the means of one run."""
    passes = sum(trial["passed"] for trial in trials)
    means = {key: fmean(trial[key] for trial in trials) for key in ("cost", "seconds")}
    return {"runs": len(trials), "passes": passes, "pass_rate": passes / len(trials), **means}


def _shown(row: Json) -> Json:
    passed = f"{row['passes']}/{row['runs']} ({row['pass_rate']:.0%})"
    return row | {"passed": passed, "seconds": f"{row['seconds']:.1f}"}
