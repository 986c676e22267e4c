"""TZ as people have it."""

import json
from zoneinfo import TZPATH

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_zone_in_config(yabby):
    del yabby.config["timezone"]
    yabby.configure()
    yabby.set_clock("2027-07-01T12:00Z")


@pytest.mark.parametrize(
    ("variable", "time"),
    [
        ("CST-8", "20:00"),
        ('"Europe/Berlin"', "14:00"),
        ("'Asia/Tokyo'", "21:00"),
        (":America/New_York", "08:00"),
        ("europe/berlin", "14:00"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "14:00"),
        ("<+0530>-5:30", "17:30"),
        (f":{TZPATH[0]}/Asia/Tokyo", "21:00"),
    ],
)
async def test_the_model_is_told_the_owners_time(yabby, model, monkeypatch, variable, time):
    monkeypatch.setenv("TZ", variable)
    assert (await yabby.say("Hello")).status == "done"
    assert time in str(model.last.messages)


async def test_tz_in_dotenv_counts(yabby, model):
    yabby.home.env.write_text("TZ=Asia/Tokyo\n")
    await yabby.say("Hello")
    assert "21:00" in str(model.last.messages)


@pytest.mark.parametrize("variable", ["Atlantis", "../etc", "/nowhere"])
def test_a_faulty_tz_is_named(yabby, monkeypatch, variable):
    monkeypatch.setenv("TZ", variable)
    assert f"TZ={variable}" in yabby.cli("run", "Hello", code=2).stderr
    [fault] = json.loads(yabby.cli("doctor", "--json", code=1).stdout)
    assert fault["kind"] == "config"
    assert f"TZ={variable}" in fault["detail"]
