import re
import time

import pytest

from tests.gateways.chats.helpers import inbox as told
from tests.harness import until

pytestmark = pytest.mark.slow


async def test_a_job_gets_what_came_before_the_daemon_but_not_while_paused(yabby, inbox, model):
    def arrives(subject, seconds):
        inbox.append(f"Subject: {subject}\r\n\r\nHi".encode(), began + seconds)

    async def ran(count):
        db = (await yabby.restart()).db
        await until(lambda: db.value("select count(*) from job_runs where ended") == count)

    began = time.time()
    arrives("Old", -100)
    arrives("Misdated", 10**7)
    await yabby.call("jobs.add", name="sort", text="Sort this.", keys={"mail": "home"})
    arrives("An invoice", 500)
    await ran(1)
    await yabby.call("jobs.pause", name="sort")
    await yabby.restart(daemon=False)
    arrives("Meanwhile", 600)
    yabby.skew = 1000
    await yabby.call("jobs.resume", name="sort")
    arrives("A parcel", 1500)
    await ran(2)
    first, second = model.requests
    assert (b"An invoice" in first.raw, b"A parcel" in second.raw) == (True, True)


async def test_a_mail_alert_needs_no_card_and_no_model(yabby, inbox, model):
    db = (await yabby.start(daemon=True)).db
    keys = {"kind": "reminder", "mail": "home", "match": "from:kim", "once": True}
    assert "Saved" in await yabby.run("Schedule", action="add", name="kim", text="Kim!", **keys)
    asked = len(model.requests)
    await until(lambda: db.get("mail:job:kim", {}).get("mailbox"))
    inbox.arrives("News")
    inbox.arrives("Re: terms", "```\nWe take it.", sender="Kim <kim@example.org>")
    await until(lambda: not (yabby.home.jobs / "kim.md").exists())
    [run] = await yabby.call("jobs.history", name="kim")
    about = "From: Kim <kim@example.org>\nSubject: Re: terms\nBegins: ``` We take it."
    assert run["output"] == f"Kim!\n\n```\n{about}\n```"
    assert len(model.requests) == asked
    await yabby.say("Answer her.")
    [id] = re.findall(r"the mail with the id (\w+)", model.last.raw.decode())
    assert id not in told(yabby)
    assert 'Drafted "Re: terms" to Kim' in await yabby.run("MailDraft", reply_to=id, body="Good")


async def test_waiting_for_an_answer_calls_no_model_for_other_mail_and_then_ends(
    yabby, inbox, model
):
    keys = {"mail": "home", "match": 'from:jörg "the offer" is:unread', "once": True, "keep": False}
    await yabby.call("jobs.add", name="answer", text="Tell me what he says.", keys=keys)
    db = (await yabby.restart()).db
    await until(lambda: db.get("mail:job:answer")["mailbox"])
    for number in range(21):  # more than are fetched at once
        inbox.arrives(f"News {number}", "About the offer")
    inbox.arrives("Lunch?", sender="Jörg <j@example.de>")
    inbox.arrives("Re: terms", "We take THE\noffer.", sender="Jörg <j@example.de>")
    inbox.arrives("Re: terms", "More on the offer", sender="Jörg <j@example.de>")
    await until(lambda: not (yabby.home.jobs / "answer.md").exists())
    [request] = model.requests
    assert b"We take" in request.raw
