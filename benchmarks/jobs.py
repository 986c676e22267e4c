"""A daemon with 1,000 jobs, and a reply over HTTP: python -m benchmarks.jobs"""

import http.client
import json
import statistics
import time
from datetime import UTC, datetime

import psutil

from assistant.daemon.client import Client
from assistant.features.jobs import jobfile
from benchmarks.kit import heading, row, scratch
from tests.harness import Yabby, free_port, wait_for

JOBS = 1000
IDLE_SECONDS = 20
ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Sydney"]


def write(yabby: Yabby, name: str, **keys: object) -> None:
    (yabby.home.jobs / f"{name}.md").write_text(jobfile.render(keys, "Do it."))


def many_jobs(yabby: Yabby) -> list[tuple[str, float, str]]:
    yabby.cli("jobs", "list")  # makes the home
    month = (datetime.now(UTC).month + 5) % 12 + 1  # so that none is due meanwhile
    for n in range(JOBS):
        write(yabby, f"job-{n}", cron=f"{n % 60} {n % 24} * {month} {n % 7}", timezone=ZONES[n % 5])
    start = time.perf_counter()
    daemon = psutil.Process(yabby.start_daemon().pid)
    with Client(yabby.home) as client:
        assert len(client.request("jobs.list", {})) == JOBS
        ready = time.perf_counter() - start
        write(yabby, "often", cron="* * * * * *", kind="reminder")
        time.sleep(6)
        runs = client.request("jobs.history", {"name": "often"})
        client.request("jobs.remove", {"name": "often"})
    delay = max(run["started"] - run["due"] for run in runs if run["started"])
    time.sleep(1)
    before = sum(daemon.cpu_times()[:2])
    time.sleep(IDLE_SECONDS)
    idle = (sum(daemon.cpu_times()[:2]) - before) / IDLE_SECONDS
    return [
        ("1,000 jobs: from launch to all listed, ms", ready * 1000, "1,000"),
        ("1,000 jobs: longest from due to started, ms", delay * 1000, "100"),
        ("1,000 jobs: idle, % of a core", idle * 100, "0.1"),
        ("1,000 jobs: idle, MiB", daemon.memory_info().rss / 2**20, "-"),
        ("1,000 jobs: model calls", len(yabby.model.requests), "0"),
    ]


def http_reply(yabby: Yabby) -> list[tuple[str, float, str]]:
    port = free_port()
    yabby.configure(gateways={"http": {"port": port, "token": "benchmark-token"}})
    yabby.start_daemon()
    yabby.cli("status")
    link, shares = http.client.HTTPConnection("127.0.0.1", port), []
    for n in range(40):
        body = json.dumps({"messages": [{"role": "user", "content": f"Hello {n}"}]})
        start = time.monotonic()
        link.request(
            "POST", "/v1/chat/completions", body, {"Authorization": "Bearer benchmark-token"}
        )
        assert b"Done." in link.getresponse().read()
        took, asked = time.monotonic() - start, yabby.model.last
        shares.append(took - (wait_for(lambda: yabby.model.last.finished) - asked.arrived))
    return [("HTTP: own share of a warm reply, ms", statistics.median(shares[1:]) * 1000, "25")]


def main() -> None:
    heading()
    for measure in (many_jobs, http_reply):
        with scratch() as yabby:
            for name, figure, target in measure(yabby):
                row(name, f"{round(figure, 2):g}", target)


if __name__ == "__main__":
    main()
