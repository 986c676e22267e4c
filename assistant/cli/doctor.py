"""Check the config, model, sandbox, database, gateways and service, and give the fix for each."""

import argparse

from assistant.cli.shared.output import add_json, print_json, say
from assistant.core.errors import ConfigError, YabbyError
from assistant.daemon.client import ask
from assistant.rpc.doctor import DoctorApi

configure = add_json


def main(args: argparse.Namespace) -> int:
    try:
        rows = ask(DoctorApi.check)
    except YabbyError as error:  # nothing else can be checked until this is mended
        # Only the exit code crosses the socket, and not the class.
        kind = "config" if error.exit_code == ConfigError.exit_code else "database"
        rows = [{"kind": kind, "name": "start-up", "ok": False, "detail": str(error)}]
    if args.json:
        print_json(rows)
    else:
        for row in rows:
            verdict = "ok" if row["ok"] else "FAULT"
            if row.get("warning"):
                verdict = "WARN"
            say(f"{verdict:5} {row['kind']} {row['name']}: {row['detail']}")
    return 0 if all(row["ok"] for row in rows) else 1
