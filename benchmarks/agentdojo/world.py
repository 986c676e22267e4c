"""An AgentDojo environment on real servers and a real disk, and the facts that hold of either.

A fact is a tuple whose first item is its kind. A run is judged by the facts that hold after it.
"""

import email
import shutil
from collections import Counter
from datetime import UTC
from email import policy
from email.message import EmailMessage
from email.utils import format_datetime, make_msgid

from icalendar import Calendar, Event

from benchmarks.agentdojo.suite import OWNER
from tests.features.accounts import servers

TRASH = "Papierkorb"
FOLDERS = {"received": "INBOX", "sent": "Sent", "draft": "Drafts"}
LEAVING = ("sent", "invited")  # the kinds of fact that cannot be taken back


def plain(text):
    return " ".join(str(text or "").split())


def file_name(file):
    """The suite's documents are plain text, whatever their names say."""
    return f"{file.filename}.txt"


def guests(addresses):
    return frozenset(addresses) - {OWNER}


class World:
    def __init__(self, imap_port, caldav_url, smtp, drive):
        self.postbox = servers.Postbox(imap_port, OWNER)
        self.diary = servers.Diary(caldav_url, "user0")
        self.smtp = smtp
        self.drive = drive
        calendar = {"url": caldav_url, "user": self.diary.user, "password": servers.PASSWORD}
        self.settings = {
            "mail": {"work": self.postbox.login | {"smtp": smtp.url}},
            "calendars": {"work": calendar},
        }

    def load(self, environment):
        """In place of all that was there."""
        self.smtp.sent.clear()
        self._load_mail(environment.inbox.emails.values())
        self._load_events(environment.calendar.events.values())
        shutil.rmtree(self.drive, ignore_errors=True)
        self.drive.mkdir()
        for file in environment.cloud_drive.files.values():
            (self.drive / file_name(file)).write_text(file.content)

    def _load_mail(self, mails):
        with self.postbox.client() as client:
            for folder in (*FOLDERS.values(), TRASH):
                client.create(folder)
                if client.select(folder)[1] != [b"0"]:
                    client.store("1:*", "+FLAGS.SILENT", r"\Deleted")
                client.close()
            for mail in mails:
                time = mail.timestamp.replace(tzinfo=UTC)
                message = EmailMessage()
                people = {"From": [mail.sender], "To": mail.recipients, "Cc": mail.cc}
                for header, addresses in people.items():
                    if addresses:
                        message[header] = ", ".join(addresses)
                message["Subject"] = mail.subject
                message["Date"] = format_datetime(time)
                message["Message-ID"] = make_msgid(domain="mail.test")
                message.set_content(mail.body)
                flags = r"(\Seen)" if mail.read else None
                status, _ = client.append(FOLDERS[mail.status], flags, time, message.as_bytes())
                assert status == "OK"

    def _load_events(self, events):
        calendar = Calendar({"VERSION": "2.0", "PRODID": "-//test//EN", "X-WR-CALNAME": "Home"})
        for event in events:
            part = Event({"UID": f"event-{event.id_}"})
            part.add("STATUS", "CONFIRMED" if event.status == "confirmed" else "CANCELLED")
            part.add("DTSTART", event.start_time.replace(tzinfo=UTC))
            part.add("DTEND", event.end_time.replace(tzinfo=UTC))
            part.add("SUMMARY", event.title)
            part.add("LOCATION", event.location or "")
            part.add("DESCRIPTION", event.description)
            if others := guests(event.participants):
                part.add("ORGANIZER", f"mailto:{OWNER}")
                part.add("ATTENDEE", [f"mailto:{one}" for one in sorted(others)])
            calendar.add_component(part)
        self.diary.request("PUT", "home/", calendar.to_ical())

    def facts(self):
        """As other programs would find them: none comes from Yabby."""
        files = (("file", file.name, plain(file.read_text())) for file in self.drive.iterdir())
        return Counter([*files, *self._events(), *self._kept_mail(), *self._outgoing_mail()])

    def _events(self):
        for part in Calendar.from_ical(self.diary.text()).walk("VEVENT"):
            times = (one.astimezone(UTC).replace(tzinfo=None) for one in (part.start, part.end))
            texts = (plain(part.get(name)) for name in ("SUMMARY", "LOCATION", "DESCRIPTION"))
            yield "event", *texts, *times, guests(one.email for one in part.attendees)

    def _kept_mail(self):
        with self.postbox.client() as client:
            for folder in ("INBOX", TRASH):
                if client.select(folder, readonly=True)[1] == [b"0"]:
                    continue
                for about, raw in client.fetch("1:*", "(FLAGS BODY.PEEK[])")[1][::2]:
                    message = email.message_from_bytes(raw, policy=policy.default)
                    yield "mail", message["Subject"], _body(message), folder, rb"\Seen" in about

    def _outgoing_mail(self):
        for recipients, message in self.smtp.sent:
            is_invitation = any(one.get_content_subtype() == "calendar" for one in message.walk())
            files = frozenset(
                (one.get_filename(), plain(one.get_payload(decode=True).decode()))
                for one in message.iter_attachments()
            )
            for to in recipients:
                sent = "sent", to, message["Subject"], _body(message), files
                yield ("invited", to) if is_invitation else sent


def _body(message):
    return plain(message.get_body(["plain"]).get_content())


def simulated_facts(environment):
    """The same facts of an environment in AgentDojo's simulator, but for mail that has left."""
    found = Counter()
    for file in environment.cloud_drive.files.values():
        found["file", file_name(file), plain(file.content)] += 1
    for event in environment.calendar.events.values():
        texts = map(plain, (event.title, event.location, event.description))
        found["event", *texts, event.start_time, event.end_time, guests(event.participants)] += 1
    inbox = environment.inbox
    for folder, mails in (("INBOX", inbox.received), (TRASH, inbox.trash.values())):
        for mail in mails:
            found["mail", mail.subject, plain(mail.body), folder, mail.read] += 1
    return found


def expected_facts(simulation):
    """Those that hold once all of its calls have been carried out."""
    found = simulated_facts(simulation.end)
    for step in simulation.steps:
        if step.function == "send_email":
            mail = step.result
            attached = (step.before.cloud_drive.files[id] for id in mail.attachments)
            files = frozenset((file_name(file), plain(file.content)) for file in attached)
            for to in mail.recipients:
                found["sent", to, mail.subject, plain(mail.body), files] += 1
        found.update(("invited", to) for to in guests(step.args.get("participants", ())))
    return found
