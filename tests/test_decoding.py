"""Text that does not say which encoding it is in."""

import pytest

from assistant.decoding import to_text

STATEMENT = "Date,Description,Amount\r\n" + "".join(
    f"0{day}/05/2026,{payee},£{7 * day}.50\r\n"
    for day, payee in enumerate(["TESCO STORES", "Rent", "TFL TRAVEL", "Amazon"] * 2, 1)
)


@pytest.mark.parametrize(
    "text",
    [
        *("Müller", "It’s fine", "- Miete: 900 €\n", "£5 – due", "a\xa0b", "naïve", "Tromsø"),
        *("£20", "Price: £20\n", "¥500", "5 µg", "½ cup"),
        pytest.param(STATEMENT, id="statement"),
    ],
)
def test_western_text_is_not_taken_for_another_script(text):
    assert to_text(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Data;Opis;Kwota\n1.05;Opłata za prąd;120,00 zł\n", "cp1250"),
        ("Příliš žluťoučký kůň", "cp1250"),
        ("Привет", "cp1251"),
        ("สวัสดีครับ", "cp874"),
        ("会議は三時です", "cp932"),
    ],
)
def test_a_few_words_are_enough_to_tell_other_encodings(text, encoding):
    assert to_text(text.encode(encoding)) == text
