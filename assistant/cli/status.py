"""Say whether the daemon is ready (exit 0), and what is broken."""

import argparse
import json

from assistant.cli.shared.output import add_json, print_json, say
from assistant.daemon.client import Client, dial_daemon
from assistant.home import Home
from assistant.rpc.daemon import DaemonApi
from assistant.rpc.health import Health

configure = add_json


def main(args: argparse.Namespace) -> int:
    home = Home()
    if not (link := dial_daemon(home)):
        stopped = "The daemon is not running. `yabby` or `yabby daemon` starts it."
        health = _storage_health(home)
        if args.json:
            print(json.dumps({"daemon": False} | ({"health": health} if health else {})))
        else:
            print(stopped)
            _show(health)
        return 1
    with Client(home, link) as client:
        status = client.call(DaemonApi.status)
    if args.json:
        print_json(status)
        return 0
    say(f"Yabby {status['version']} is ready (process {status['pid']}).")
    say(f"model: {status['model'] or 'none'}\nworkspace: {status['workspace']}")
    say(f"waiting for you: {status['approvals']}")
    _show(status["health"])
    return 0


def _show(health: list[Health]) -> None:
    for row in health:
        say(f"{row['kind']} {row['name']}: {'' if row['ok'] else 'FAULT: '}{row['detail']}")


def _storage_health(home: Home) -> list[Health]:
    """What may be keeping the daemon from starting."""
    from assistant.store import faults

    if not home.database.exists():
        return []
    if sign := faults.find_damage(home.database):
        fault = faults.damaged(sign)
    elif faults.is_disk_full(home.root):
        fault = faults.DISK_FULL
    else:
        return []
    return [{"kind": "database", "name": home.database.name, "ok": False, "detail": str(fault)}]
