from assistant.tui.editing import as_input, as_text


async def test_a_mail_goes_out_as_the_owner_edited_it(yabby, inbox, smtp):
    await yabby.run("MailSend", to="a@home.example", subject="Lunch", body="At twelve?")
    [card] = yabby.approvals
    edited = as_text(card).replace("a@home", "b@home").replace("twelve", "one")
    await yabby.answer(input=as_input(card, edited.replace("Lunch", "Café")))
    [(recipients, message)] = smtp.sent
    assert (recipients, message["Subject"]) == (["b@home.example"], "Café")
    assert message.get_content().strip() == "At one?"
