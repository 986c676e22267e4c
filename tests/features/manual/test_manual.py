import re

from tests.harness import calls


async def test_a_question_gets_the_few_lines_that_answer_it(yabby):
    for query, answer in [
        ("How do I use Telegram?", "yabby gateway add telegram"),
        ("change time zone", "timezone"),
        ("quiet hours", "quiet_hours: 22:00-07:00"),
        ("connect gmail", "yabby connect mail"),
        ("make a backup", "yabby backup"),
        ("forget a fact", "yabby memory forget"),
        ("persona for one chat route", "/route training agent=coach"),
        ("xyzzy", "Nothing matches"),
    ]:
        found = await yabby.run("Manual", query=query)
        assert answer in found
        assert len(found) < 2500


async def test_one_listed_call_tells_how_things_stand(yabby, model):
    yabby.configure(budget={"daily_usd": 3}, notifications={"quiet_hours": "22:00-07:00"})
    await yabby.run("Write", file_path="yesterday.txt", content="Old")
    yabby.skew += 86400
    await yabby.run("Write", file_path="today.txt", content="New")
    model.will(calls("Bash", command="echo waiting", sandbox=False))
    await yabby.say("Go", session="other")
    status = await yabby.run("Manual")
    assert b'"name":"Manual"' in model.requests[0].raw
    assert re.search(r"Today: \S+ of \$3.00\nThis month: .*\nLast 7 days: ", status)
    assert "notifications.quiet_hours: 22:00-07:00" in status
    assert "Broken: nothing" in status
    assert re.search(rf"- {yabby.approvals[0]['id']} .*echo waiting", status)
    assert "today.txt" in status
    assert "yesterday.txt" not in status


async def test_the_status_names_a_fault_and_no_secret(yabby):
    yabby.home.create()
    with yabby.home.env.open("a") as env:
        env.write("SHOP_TOKEN=quince-4417-marmalade\n")
    (yabby.home.jobs / "news.md").write_text("---\nevery: quince-4417-marmalade\n---\nNews")
    await yabby.call("jobs.list")
    status = await yabby.run("Manual")
    assert "Broken:\n- job news" in status
    assert "marmalade" not in status


async def test_the_status_names_the_standing_rules(yabby):
    yabby.configure(permissions={"allow": ["Read(~/**)"]})
    assert "allow ['Read(~/**)']" in await yabby.run("Manual")
