"""List, add and revoke the rules that allow, ask and deny."""

import argparse

from assistant.cli.shared.output import actions, add_json, listing, print_json, remark
from assistant.daemon.client import ask
from assistant.rpc.daemon import DaemonApi
from assistant.rpc.permissions import PermissionsApi


def configure(parser: argparse.ArgumentParser) -> None:
    action = actions(parser)
    add_json(action(list_))
    for own in map(action, (add, revoke)):
        own.add_argument("kind", choices=["allow", "ask", "deny", "preset"])
        own.add_argument("rule", help="such as 'Bash(git status:*)', or for a preset git")


def list_(args: argparse.Namespace) -> None:
    """List the rules."""
    policy = ask(PermissionsApi.show)
    if args.json:
        print_json(policy["rules"])
    else:
        rows = [
            {"kind": row["kind"], "rule": row["rule"], "only": row.get("only", "")}
            for row in policy["rules"]
        ]
        listing(rows, ["kind", "rule", "only"], False, "No rules: the defaults apply.")
    if policy["sandbox"]:
        remark(policy["sandbox"])


def add(args: argparse.Namespace) -> None:
    """Add a rule to config.yaml."""
    ask(PermissionsApi.add, kind=args.kind, rule=args.rule)
    for row in ask(DaemonApi.status)["health"]:
        if row["kind"] == "config":
            remark(row["detail"])


def revoke(args: argparse.Namespace) -> None:
    """Take a rule out of config.yaml."""
    ask(PermissionsApi.revoke, kind=args.kind, rule=args.rule)
