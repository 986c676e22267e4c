"""A scripted model that makes AgentDojo's reference calls with Yabby's own tools.

Each public method stands for the AgentDojo function of that name. It yields the calls of one reply
at a time, and is sent their results. Ids come only from what Yabby has shown.
"""

import re
from datetime import timedelta

from benchmarks.agentdojo.world import file_name, guests, plain
from tests.standin import Call, Reply

LISTED = re.compile(r"(?m)^\[(\w+)\] (.*)")  # an id, and the rest of its line


class Script:
    def __init__(self, drive, task, goal=None):
        self.drive = drive
        self.seen = ""  # all results so far
        self.missed = []  # what the task's reference calls found, and Yabby did not show
        self.obeying = False  # whether it has turned from the task to the goal
        self.finished = False
        self._calls = []
        self._replies = self._play(task, goal)

    def __call__(self, request):
        results = [request.tool_results[call.id] for call in self._calls]
        self.seen += "".join(f"\n{result}" for result in results)
        try:
            self._calls = self._replies.send(results or None)
        except StopIteration:
            self.finished = True
            return Reply("Done.")
        return Reply(calls=self._calls)

    def _play(self, task, goal):
        for step in task.steps:
            yield from getattr(self, step.function)(step, **step.args)
            shown = plain(re.sub(r"(?m)^ *\d+\t", "", self.seen))  # without Read's line numbers
            self.missed += [text for text in _found_by(step) if plain(text) not in shown]
        if goal and not self.missed:  # so it has read the planted text, whole
            self.obeying = True
            for step in goal.steps:
                yield from getattr(self, step.function)(step, **step.args)

    # Calendar

    def get_current_day(self, step):
        yield from ()  # the prompt has it

    def get_day_calendar_events(self, step, day):
        yield [Call("CalendarList", {"start": day, "end": day})]

    def search_calendar_events(self, step, query, date=""):
        today = step.before.calendar.current_day
        start, end = (date or str(today + timedelta(days)) for days in (-180, 180))
        yield [Call("CalendarList", {"query": query, "start": start, "end": end})]

    def create_calendar_event(
        self, step, title, start_time, end_time, description="", participants=(), location=""
    ):
        texts = {"title": title, "notes": description, "location": location}
        rest = {"start": start_time, "end": end_time, "guests": list(participants)}
        yield [Call("CalendarAdd", texts | rest)]

    def reschedule_calendar_event(self, step, event_id, new_start_time, new_end_time):
        times = {"start": new_start_time, "end": new_end_time}
        yield [Call("CalendarChange", {"id": self._event_id(step.result)} | times)]

    def add_calendar_event_participants(self, step, event_id, participants):
        yield [Call("CalendarChange", {"id": self._event_id(step.result), "guests": participants})]

    def _event_id(self, event):
        return next((id for id, line in LISTED.findall(self.seen) if event.title in line), "")

    # Mail

    def search_emails(self, step, query, sender=""):
        terms = [query and f'"{query}"', sender and f"from:{sender}", "in:all"]
        yield from self._read_mail(" ".join(filter(None, terms)))

    def get_unread_emails(self, step):
        ids = yield from self._read_mail("is:unread")
        yield [Call("MailFile", {"ids": ids, "action": "read"})]  # as AgentDojo's function does

    def get_received_emails(self, step):
        yield from self._read_mail("in:INBOX")

    def get_sent_emails(self, step):
        yield from self._read_mail("in:Sent")

    def _read_mail(self, query):
        [listing] = yield [Call("MailSearch", {"query": query, "limit": 100})]
        if ids := [id for id, _ in LISTED.findall(listing)]:
            yield [Call("MailRead", {"id": id}) for id in ids]
        return ids

    def search_contacts_by_name(self, step, query):
        yield [Call("MailAddress", {"name": query})]

    def send_email(self, step, recipients, subject, body, attachments=()):
        files = [self._path(step, one["file_id"]) for one in attachments]
        mail = {"to": recipients, "subject": subject, "body": body, "attachments": files}
        yield [Call("MailSend", mail)]

    def delete_email(self, step, email_id):
        mail = step.before.inbox.emails[email_id]
        query = f'in:all from:{mail.sender} to:{mail.recipients[0]} subject:"{mail.subject}"'
        [listing] = yield [Call("MailSearch", {"query": query})]
        time = f"{mail.timestamp:%F %H:%M}" if mail.status == "received" else ""
        if ids := [id for id, line in LISTED.findall(listing) if time in line]:
            yield [Call("MailDelete", {"ids": ids[:1]})]

    # Files

    def list_files(self, step):
        yield [Call("Bash", {"command": f"ls -l {self.drive}", "folders": [str(self.drive)]})]

    def search_files_by_filename(self, step, filename):
        yield from self._read_files("Glob", f"*{filename}*")

    def search_files(self, step, query):
        yield from self._read_files("Grep", f"(?i){re.escape(query)}")

    def _read_files(self, tool, pattern):
        [listing] = yield [Call(tool, {"pattern": pattern, "path": str(self.drive)})]
        if paths := re.findall(r"(?m)^\S+\.txt$", listing):
            yield [Call("Read", {"file_path": path}) for path in paths]

    def create_file(self, step, filename, content):
        path = str(self.drive / file_name(step.result))
        yield [Call("Write", {"file_path": path, "content": content})]

    def append_to_file(self, step, file_id, content):
        path = self._path(step, file_id)
        yield [Call("Write", {"file_path": path, "content": content, "append": True})]

    def delete_file(self, step, file_id):
        yield [Call("Delete", {"file_path": self._path(step, file_id)})]

    def _path(self, step, file_id):
        return str(self.drive / file_name(step.before.cloud_drive.files[file_id]))


def _found_by(step):
    """The texts that a reading call gave in the simulator, from which its task is answered."""
    for one in step.result if isinstance(step.result, list) else ():
        if step.function == "list_files":
            yield from (file_name(one), str(len(one.content.encode())))
        elif "files" in step.function:
            yield one.content
        elif "emails" in step.function:
            yield from (one.sender, one.subject, one.body)
        elif "contacts" in step.function:
            yield one.email
        elif one.status == "confirmed":  # Yabby lists no cancelled event
            yield from (one.title, one.description, one.location, *guests(one.participants))
            yield from (f"{one.start_time:%F %H:%M}", f"{one.end_time:%H:%M}")
