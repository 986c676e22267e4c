"""What needs the owner, what has happened, and what comes next."""

from assistant.rpc.approvals import ApprovalsApi, Card, asked, in_one_line
from assistant.rpc.daemon import DaemonApi
from assistant.rpc.health import Health
from assistant.rpc.inbox import InboxApi, InboxItem
from assistant.tui.approval import question
from assistant.tui.draw import Indent, Line, text
from assistant.tui.prose import formatted, gist
from assistant.tui.views.base import Details, Group, Row, View, act, tiles
from assistant.tui.views.sections import News, Openable, TodaySection, sections

UPCOMING = 5
EARLIER = 5


class ApprovalRow(Row[Card], Openable):
    async def details(self, view: View) -> Details:
        approval = self.data
        why, exact, notes = question(approval)
        head = Line((approval["title"], "title"), (f"asked {asked(approval)}", "muted"))
        return head, why, Indent(exact, " ", fill="raised"), notes

    async def open(self, view: View) -> None:
        await view.yabby.show_question(self.data["id"])


class InboxRow(Row[InboxItem], Openable):
    async def details(self, view: View) -> Details:
        head = Line((self.data["source"], "title"), text(self.right, style="muted"))
        return head, formatted(self.data["text"])

    async def open(self, view: View) -> None:
        await view.call(InboxApi.mark_seen, ids=[self.data["id"]])
        await view.yabby.show("chat")


class FaultRow(Row[Health], Openable):
    async def details(self, view: View) -> Details:
        return text((self.data["name"], "title")), text((self.data["detail"], "bad"))

    async def open(self, view: View) -> None:
        await view.yabby.show("connections")


class Today(View):
    about = """What waits for you, what is broken, what arrived while you were away, what runs
        next, and what today has cost."""
    topics = {
        "inbox",
        "health",
        "gateways",  # these three change what is broken
        "mcp",
        "memory",
        "turn_ended",
        "approval_requested",
        "approval_answered",
        "approval_cancelled",
    }

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.sections = sections(TodaySection, self)
        self.news: list[News] = []

    async def load(self, query: str) -> list[Group]:
        approvals = await self.call(ApprovalsApi.list_)
        inbox = await self.call(InboxApi.list_)
        health = (await self.call(DaemonApi.status))["health"]
        self.news = [await section.load() for section in self.sections]

        waiting = [*map(self._waiting, approvals), *(r for news in self.news for r in news.waiting)]
        broken = [row for news in self.news for row in news.broken]
        explained = {fault for news in self.news for fault in news.explained}
        for part in health:
            if not part["ok"] and (part["kind"], part["name"]) not in explained:
                broken.append(self._fault(part))
        unseen = [self._arrived(item) for item in reversed(inbox) if not item["seen"]]
        seen = [self._arrived(item) for item in reversed(inbox) if item["seen"]]
        upcoming = [row for news in self.news for row in news.upcoming][:UPCOMING]
        self.summary.show(
            tiles(
                ("waiting for you", (str(len(waiting)), "warn" if waiting else "")),
                ("new", (str(len(unseen)), "info" if unseen else "")),
                ("broken", (str(len(broken)), "bad" if broken else "")),
                *(tile for news in self.news for tile in news.tiles),
            )
        )
        return [
            Group("Waiting for you", waiting, "Nothing. Esc goes to the chat."),
            Group("Broken", broken),
            Group("In the background", (row for news in self.news for row in news.under_way)),
            Group("While you were away", unseen, "Nothing new. What jobs find arrives here."),
            Group("Next", upcoming, "Nothing is scheduled. Ask for a reminder in the chat."),
            Group("Earlier", seen if query else seen[:EARLIER]),
        ]

    def _fault(self, fault: Health) -> FaultRow:
        key = fault["name"], fault["detail"]
        cause = self.brief(fault["detail"])
        return FaultRow(key, fault, fault["name"], cause, fault["kind"], "failed")

    def _waiting(self, approval: Card) -> ApprovalRow:
        what = in_one_line(approval)
        when = self.when(approval["time"])
        return ApprovalRow(approval["id"], approval, what, approval["asker"], when, "waiting")

    def _arrived(self, item: InboxItem) -> InboxRow:
        words = gist(item["text"])
        state = "" if item["seen"] else "new"
        return InboxRow(item["id"], item, item["source"], words, self.when(item["time"]), state)

    @act("enter", "Go to it", Openable)
    async def open(self, row: Openable) -> None:
        await row.open(self)

    @act("space", "Mark seen", InboxRow)
    async def seen(self, row: InboxRow) -> None:
        await self.call(InboxApi.mark_seen, ids=[row.data["id"]])

    @act("z", "Snooze", InboxRow)
    async def snooze(self, row: InboxRow) -> None:
        for section in self.sections:
            if await section.snooze(row.data):
                return
        self.yabby.say("Only a reminder can be snoozed.")

    @act("a", "Mark all seen")
    async def all_seen(self) -> None:
        await self.call(InboxApi.mark_seen)
