"""Chats, jobs, workflows and approvals at once, on a daemon that is killed again and again.

The seed fixes the order of actions and faults; where each kill lands is up to the machine.
"""

import json
import random
import re
import resource
import sqlite3
import struct
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import psutil

from assistant.core.errors import UsageError, YabbyError
from assistant.daemon.client import Client
from assistant.daemon.protocol import dial, is_locked
from tests.harness import says, wait_for
from tests.standin import Call, Reply

CAP = 2  # dollars a day, once the model charges
CHATS = ["main", "a", "b", "c"]
WORKFLOW = """
graph: {goal: Soak, inputs: [tag]}
nodes:
  - {id: write, kind: worker, inputs: [tag], writes: [draft], tools: [], prompt: Write.}
  - {id: check, kind: human, inputs: [draft], writes: [approval], question: "Go on?"}
  - id: save
    kind: deterministic
    inputs: [tag]
    requires: [approval.passed]
    writes: [result]
    run: jq -r .tag >> scratch/effects
"""
ENDINGS = "select queue.id, events.body ->> 'status' from queue join events on events.id = outcome"
JOB = "---\nevery: 2s\n---\nDo task-job.\n"


class Soak:
    def __init__(self, yabby, seed):
        self.yabby, self.random, self.model_random = yabby, random.Random(seed), random.Random(seed)
        self.ids, self.figures, self.skew = count(), Counter(), 0.0
        self.unsent, self.messages, self.runs, self.reminders = [], {}, {}, []
        self.fate = random.Random(-seed)  # apart, so that timing cannot change which faults come
        self.stormy = True
        yabby.model.otherwise = self.reply
        yabby.configure(model="local/any")
        yabby.write("workflows/soak.yaml", WORKFLOW)
        yabby.write("scratch/effects", "\n")  # past the full disk's limit, so no line is cut
        yabby.home.create()
        (yabby.home.jobs / "monitor.md").write_text(JOB)
        self.clock = yabby.user_home / "clock"
        self.clock.write_bytes(struct.pack("d", 0))
        # With -P, `tests/gateways` does not hide the real `gateways` package.
        zygote = [sys.executable, "-P", str(Path(__file__).with_name("zygote.py"))]
        errors = (yabby.user_home / "errors").open("w")
        with errors:
            self.zygote = yabby.spawn(
                self.clock, command=zygote, stdin=subprocess.PIPE, stderr=errors
            )
        self.daemon = self.client = None

    def reply(self, request):
        """A command for each task not yet begun, then an answer. Every third command asks."""
        request.raw, messages = b"", request.messages  # a long soak must not keep them all
        self.yabby.model.requests.clear()
        if self.stormy and (luck := self.model_random.random()) < 0.1:
            self.figures["provider errors" if luck < 0.05 else "cut streams"] += 1
            return Reply("busy", status=503) if luck < 0.05 else says("Half", cut_after=2)
        recent = messages[-12:]
        asked = re.findall(r"task-\w+", str([m for m in recent if m["role"] == "user"]))
        begun = re.findall(r"task-\w+", str([m.get("tool_calls") for m in recent]))
        if not request.tools or not (open_ := [task for task in asked if task not in begun]):
            return says("Done.")
        id = f"call_{next(self.ids)}"
        command = f"echo {id} >> scratch/effects # {open_[0]}"
        asks = open_[0][-1] in "036"
        return Reply(calls=[Call("Bash", {"command": command, "sandbox": not asks}, id)])

    # The daemon's life

    def start(self):
        print(file=self.zygote.stdin, flush=True)
        self.daemon = psutil.Process(int(self.zygote.stdout.readline()))
        self.client = Client(self.yabby.home, wait_for(lambda: dial(self.yabby.home.daemon_socket)))

    def kill(self):
        self.client.close()
        self.daemon.kill()
        wait_for(lambda: not is_locked(self.yabby.home.runtime_lock))
        self.daemon = None

    def run(self, kills):
        try:
            for life in range(1, kills + 1):
                self.start()
                if life % 10 == 0:  # or on a slow machine no turn would ever reach its end
                    self.converse(self.random.choice(CHATS), f"Do task-{next(self.ids)}.")
                for _ in range(self.random.randint(1, 4)):
                    self.act()
                self.disturb()
                time.sleep(self.random.uniform(0, 0.25))
                self.kill()
                self.figures["kills"] += 1
            self.start()
            self.settle()
            checked = self.check()
            self.spend()
            return self.figures | checked
        finally:
            if self.daemon:
                self.kill()

    def act(self):
        tag, roll = f"{next(self.ids)}", self.random.random()
        if roll < 0.5:
            message = {"session": self.random.choice(CHATS), "text": f"Do task-{tag}.", "key": tag}
            self.unsent.append(("turn.send", message | {"steers": roll < 0.3}))
        elif roll < 0.6:
            run = {"source": "soak", "inputs": {"tag": f"run_{tag}"}, "key": tag}
            self.unsent.append(("workflows.start", run))
        elif roll < 0.65:
            due = datetime.fromtimestamp(time.time() + self.skew + 2, UTC).isoformat("T", "seconds")
            job = f"---\nat: {due}\nkind: reminder\n---\nreminder-{tag}.\n"
            (self.yabby.home.jobs / f"r{tag}.md").write_text(job)
            self.reminders.append(f"reminder-{tag}.")
        with suppress(YabbyError):  # not acknowledged: like a real sender, it tries again
            self.flush()
            self.answer()

    def flush(self):
        while self.unsent:
            method, params = self.unsent[0]
            accepted = self.client.request(method, params)
            if method == "turn.send":
                self.messages[accepted["item"]] = params["text"]
            else:
                self.runs[accepted["id"]] = params["inputs"]["tag"]
            del self.unsent[0]

    def answer(self):
        for card in self.client.request("approvals.list", {}):
            if not self.stormy or self.random.random() < 0.7:
                # A yes to a call of unknown outcome is the owner's own choice to repeat it.
                allow = self.random.random() < 0.8 and "cut off" not in card["reason"]
                with suppress(UsageError):  # it was withdrawn meanwhile
                    self.client.request("approvals.answer", {"id": card["id"], "allow": allow})
                    self.figures["approvals answered"] += 1

    def disturb(self):
        roll = self.fate.random()
        if roll < 0.08:
            self.figures["full disks"] += 1
            self.daemon.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
            self.act()
            time.sleep(0.1)
            self.daemon.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        elif roll < 0.11:
            self.figures["locked databases"] += 1
            with closing(sqlite3.connect(self.yabby.home.database, timeout=60)) as db:
                db.execute("begin immediate")
                time.sleep(2.5)  # longer than the daemon waits
        elif roll < 0.19:
            self.figures["clock jumps"] += 1
            self.jump(self.fate.choice([-3600, -30, 30, 600, 7200]))

    def jump(self, seconds):
        self.skew += seconds
        with self.clock.open("r+b") as file:
            file.write(struct.pack("d", self.skew))

    def settle(self):
        """Let everything that was accepted come to an end."""
        self.stormy = False
        self.flush()
        self.client.request("jobs.pause", {"name": "monitor"})
        self.kill()
        self.jump(2 * 86400)  # every reminder is due, even after the clock went back
        self.start()

        def quiet():
            self.answer()
            return not self.query(
                """select 1 from sessions where state != 'idle' union select 1 from queue
                where state in ('waiting', 'taken') union select 1 from job_runs where ended is null
                union select 1 from jobs where name != 'monitor' and next is not null"""
            )

        time.sleep(1)
        wait_for(quiet, timeout=120, interval=0.1)

    # What must hold afterwards

    def query(self, sql):
        with closing(sqlite3.connect(self.yabby.home.database, timeout=60)) as db:
            return db.execute(sql).fetchall()

    def events(self, kind):
        return [
            json.loads(b) for (b,) in self.query(f"select body from events where type = '{kind}'")
        ]

    def check(self):
        figures = Counter()
        assert self.query("pragma integrity_check") == [("ok",)]
        effects = Counter((self.yabby.workspace / "scratch/effects").read_text().split())
        assert max(effects.values()) == 1, effects.most_common(3)
        figures["effects, each once"] = len(effects)
        for done in self.events("tool_finished"):
            if done["call"]["id"].startswith("call_") and not done["result"]["is_error"]:
                assert done["call"]["id"] in effects
            if done["outcome"] in ("denied", "skipped"):
                assert done["call"]["id"] not in effects
            figures["calls reported as outcome unknown"] += done["outcome"] == "unknown"

        received = Counter(event["text"] for event in self.events("message_received"))
        statuses = dict(self.query(ENDINGS))
        for item, text in self.messages.items():
            assert received[text] == 1, text
            figures[f"messages whose turn ended {statuses[item]}"] += 1

        for id, tag in self.runs.items():
            result = self.client.request("workflows.result", {"id": id})
            assert result["status"] in ("completed", "blocked")
            assert result["status"] == "blocked" or tag in effects
            figures[f"workflow runs {result['status']}"] += 1

        inbox = [text for (text,) in self.query("select text from inbox")]
        for reminder in self.reminders:
            assert sum(reminder in text for text in inbox) == 1, reminder
        figures["reminders, each delivered once"] = len(self.reminders)
        due = self.query("select due from job_runs where job = 'monitor' and cause = 'schedule'")
        assert len(due) == len(set(due))

        for name in CHATS:
            assert self.converse(name, "Are you there?") == "done"
        return figures

    def converse(self, name, text):
        item = self.client.request("turn.send", {"session": name, "text": text})["item"]
        self.messages[item] = text
        ended = f"{ENDINGS} where queue.id = {item}"
        return wait_for(lambda: self.answer() or self.query(ended), timeout=120)[0][1]

    # Money

    def spend(self):
        """With a model that charges about eight cents a call."""
        prices = {"local/any": {"input": 40, "output": 40}}
        self.yabby.configure(prices=prices, budget={"daily_usd": CAP})
        self.jump(86400 * 1.5 - (time.time() + self.skew) % 86400)  # to noon, far from a new day
        self.fill_the_disk_during_a_call()
        self.spend_under_a_wrong_clock()
        self.fan_out()

    def spent_today(self):
        return self.client.request("cost.today", {})["spent"]

    def fill_the_disk_during_a_call(self):
        requests = []

        def reply(request):
            requests.append(request)
            self.daemon.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
            return says("Paid for.")

        self.yabby.model.otherwise = reply
        item = self.client.request("turn.send", {"session": "paid", "text": "Answer."})["item"]
        wait_for(lambda: requests)
        time.sleep(2.5)  # the disk stays full for longer than the turn waits between attempts
        self.yabby.model.otherwise = lambda request: requests.append(request) or says("Again.")
        self.daemon.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert wait_for(lambda: self.query(f"{ENDINGS} where queue.id = {item}"))[0][1] == "done"
        assert len(requests) == 1
        assert self.query("select count(*) from usage where session = 'paid'") == [(1,)]
        self.figures["full disks during a call"] += 1

    def spend_under_a_wrong_clock(self):
        before = self.spent_today()
        self.jump(365 * 86400)
        assert self.converse("ahead", "Answer.") == "done"
        self.jump(-365 * 86400)
        assert self.spent_today() == before > 0
        self.figures["clocks set back by a year"] += 1

    def fan_out(self):
        six = [Call("Agent", {"prompt": f"Part {n}."}) for n in range(6)]
        self.yabby.model.otherwise = lambda request: (
            says("Done.") if request.tool_results else Reply(calls=six, delay=0.02)
        )
        self.client.request("turn.send", {"session": "wide", "text": "Split it up."})
        busy = "select 1 from sessions where state = 'running'"
        ceiling = CAP
        for allow in (True, False):
            wait_for(
                lambda: self.client.request("approvals.list", {}) and not self.query(busy), 120
            )
            [card] = self.client.request("approvals.list", {})
            [(dearest,)] = self.query("select max(cost) from usage")
            assert ceiling <= self.spent_today() <= ceiling + dearest
            ceiling = self.spent_today() + CAP
            self.client.request("approvals.answer", {"id": card["id"], "allow": allow})
        wait_for(lambda: not self.query("select 1 from sessions where state != 'idle'"), 120)
        assert self.spent_today() + CAP == ceiling
        self.figures["fan-outs stopped by the cap"] += 1

    def growth(self, turns):
        """One daemon's (MiB, open files) after a third of the turns, and after them all."""
        self.stormy, samples = False, []
        self.start()
        try:
            for turn in range(1, turns + 1):
                assert self.converse(f"chat{turn // 10}", f"Do task-{turn}.") == "done"
                if turn in (turns // 3, turns):
                    files = []
                    for _ in range(8):  # a job may be running at any one instant
                        time.sleep(0.05)
                        files.append(self.daemon.num_fds())
                    samples.append((self.daemon.memory_info().rss / 2**20, min(files)))
            return samples
        finally:
            self.kill()
