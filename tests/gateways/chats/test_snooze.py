import pytest

from tests.gateways.chats.helpers import connect, quiet
from tests.harness import until

pytestmark = pytest.mark.slow


async def remind(yabby, service, name, text):
    await yabby.call("jobs.add", name=name, text=text, keys={"kind": "reminder", "every": "1d"})
    await yabby.call("jobs.run", name=name)
    return await service.wait(text.strip("*"))


def snoozed(yabby):
    return [path.read_text() for path in yabby.home.jobs.glob("*-snoozed-*")]


async def test_a_reminders_button_snoozes_that_reminder(yabby, model, fake):
    await connect(yabby, fake)
    tea = await remind(yabby, fake, "tea", "Make tea")
    await remind(yabby, fake, "bins", "Bins out")
    await fake.press(tea, "1 hour")
    await until(lambda: snoozed(yabby))
    await quiet(yabby)
    yabby.skew += 3601
    await connect(yabby)
    await until(lambda: fake.texts().count("Make tea") == 2 or "Late" in fake.texts()[-1])
    assert fake.texts()[-1].endswith("Make tea") and not model.requests


async def test_without_buttons_a_reply_snoozes_the_reminder_that_it_quotes(yabby, linked):
    await connect(yabby, linked)
    tea = await remind(yabby, linked, "tea", "**Make tea**")
    await remind(yabby, linked, "bins", "Bins out")
    await linked.say("/snooze tomorrow", quoting=tea)
    await linked.wait("Snoozed until")
    [job] = snoozed(yabby)
    assert "Make tea" in job
