import pytest

from assistant.core.errors import UsageError
from assistant.tui.editing import as_input, as_text

REPLY = {
    "tool": "MailSend",
    "input": {"reply_to": "m1", "body": "Yes.\n\nTo: be clear, Friday.", "attachments": ["a.pdf"]},
    "preview": "From: me@example.org\nTo: kim@example.org\nSubject: Re: Lunch\n\nYes.\n\nCc: no",
}


def test_a_mail_is_edited_as_a_mail():
    text = as_text(REPLY)
    assert text.startswith(
        "To: kim@example.org\nCc: \nBcc: \nSubject: Re: Lunch\nAttachment: a.pdf"
    )
    assert as_input(REPLY, text) == REPLY["input"]
    edited = text.replace("Cc: \n", "cc: jo@example.org\n").replace("Attachment: a.pdf\n", "")
    assert as_input(REPLY, edited.replace("Yes", "No")) == {
        "reply_to": "m1",
        "cc": "jo@example.org",
        "body": "No.\n\nTo: be clear, Friday.",
        "attachments": [],
    }


@pytest.mark.parametrize(
    ("edited", "cause"), [("To: a@example.org\nHello", "empty line"), ("To:\n\nHello", "To line")]
)
def test_a_mail_that_is_unclear_is_not_sent(edited, cause):
    with pytest.raises(UsageError, match=cause):
        as_input(REPLY, edited)
