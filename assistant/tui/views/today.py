"""What needs the owner, what has happened, and what comes next."""

from assistant.core.text import dollars, headline
from assistant.daemon.protocol import Json
from assistant.features.jobs.view import due_time, job_details, job_row
from assistant.tui.approval import question
from assistant.tui.draw import Indent, Line, meter, text
from assistant.tui.prose import formatted
from assistant.tui.views.base import Details, Group, Row, View, act, tiles

UPCOMING = 5
EARLIER = 5


class Today(View):
    about = """What waits for you, what is broken, what arrived while you were away, what runs
        next, and what today has cost."""
    topics = {
        *("inbox", "jobs", "gateways", "mcp", "memory", "turn_ended"),
        *("approval_requested", "approval_answered", "approval_cancelled"),
    }

    async def load(self, query: str) -> list[Group]:
        cards, inbox = await self.call("approvals.list"), await self.call("inbox.list")
        jobs, cost = await self.call("jobs.list"), await self.call("cost.today")
        health = (await self.call("daemon.status"))["health"]
        faults = [row for row in health if not row["ok"]]
        broken = [job_row(self, j) for j in jobs if j["fault"] or j["last"] in ("failed", "missed")]
        for row in broken:
            row.note, row.right = await self._cause(row.data), "job"
        listed = {row.key for row in broken}
        broken += (self._fault(f) for f in faults if (f["kind"], f["name"]) not in listed)
        unseen = [self._arrived(item) for item in inbox[::-1] if not item["seen"]]
        seen = [self._arrived(item) for item in inbox[::-1] if item["seen"]]
        upcoming = sorted((job for job in jobs if job["next"] and not job["paused"]), key=due_time)
        next_up = [job_row(self, job) for job in upcoming[:UPCOMING]]
        for row in next_up:
            row.key, row.state = ("next", row.key), "pending"
        self.spent, self.cap = text(dollars(cost["spent"])), ""
        if cost["cap"]:
            self.spent = text(self.spent, " ", meter(cost["spent"] / cost["cap"], 8))
            self.cap = f"of {dollars(cost['cap'])}"
        self.summary.show(
            tiles(
                ("waiting for you", (str(len(cards)), "warn" if cards else "")),
                ("new", (str(len(unseen)), "info" if unseen else "")),
                ("broken", (str(len(broken)), "bad" if broken else "")),
                (f"today, {self.cap}" if self.cap else "spent today", self.spent),
            )
        )
        return [
            Group("Waiting for you", map(self._waiting, cards), "Nothing. Esc goes to the chat."),
            Group("Broken", broken),
            Group("While you were away", unseen, "Nothing new. What jobs find arrives here."),
            Group("Next", next_up, "Nothing is scheduled. Ask for a reminder in the chat."),
            Group("Earlier", seen if query else seen[:EARLIER]),
        ]

    async def _cause(self, job: Json) -> str:
        runs = [] if job["fault"] else await self.call("jobs.history", name=job["name"], limit=1)
        return self.brief(job["fault"] or (runs and runs[0]["output"]) or job["last"])[:300]

    def _fault(self, fault: Json) -> Row:
        name, detail = fault["name"], fault["detail"]
        return Row(
            "fault", (name, detail), fault, name, self.brief(detail), fault["kind"], "failed"
        )

    def _waiting(self, card: Json) -> Row:
        what = headline(card["tool"], card["input"])
        return Row(
            "card", card["id"], card, what, card["asker"], self.when(card["time"]), "waiting"
        )

    def _arrived(self, item: Json) -> Row:
        gist = item["text"][:300].replace("**", "").lstrip("# ")
        state = "" if item["seen"] else "new"
        return Row("item", item["id"], item, item["source"], gist, self.when(item["time"]), state)

    async def describe(self, row: Row) -> Details:
        item = row.data
        match row.kind:
            case "job":
                return await job_details(self, item)
            case "card":
                exact, notes = question(item)
                head = Line((item["tool"], "title"), (f"asked by {item['asker']}", "muted"))
                return head, Indent(exact, " ", fill="raised"), notes
            case "item":
                return Line((item["source"], "title"), text(row.right, style="muted")), formatted(
                    item["text"]
                )
        return text((item["name"], "title")), text((item["detail"], "bad"))

    @act("enter", "Go to it", "card", "item", "job", "fault")
    async def open(self, row: Row) -> None:
        app = self.yabby
        if row.kind == "item":
            await self.seen(row)
        if row.kind == "card":
            await app.show_question(row.data["id"])
        elif row.kind == "job":
            await app.show("jobs", ("job", row.data["name"]))
        else:
            await app.show("connections" if row.kind == "fault" else "chat")

    @act("space", "Mark seen", "item")
    async def seen(self, row: Row) -> None:
        await self.call("inbox.mark_seen", ids=[row.data["id"]])

    @act("a", "Mark all seen")
    async def all_seen(self) -> None:
        await self.call("inbox.mark_seen")
