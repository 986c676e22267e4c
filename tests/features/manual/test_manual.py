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
