"""Mail as careless programs send it."""

import pytest

from assistant.context import mime


def read(raw):
    return mime.as_text(mime.parse(raw))


def two_parts(content_type, boundary):
    return (
        f"Content-Type: {content_type}\n\n--{boundary}\nContent-Type: text/plain\n\nRent is due\n"
        f"--{boundary}\nContent-Type: application/pdf; name=a.pdf\n\n%PDF\n--{boundary}--\n"
    ).encode()


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        (b"Subject: Herr M\xfcller\n\nHi", "Subject: Herr Müller"),
        ("Subject: Grüße\n\nHi".encode(), "Subject: Grüße"),
        ("Subject: Да\nContent-Type: text/plain; charset=koi8-r\n\n".encode("koi8-r"), ": Да"),
        (b"From: J\xfcrgen M\xfcller <j@example.de>\n\n", "Jürgen Müller <j@example.de>"),
        (b"Subject: =?utf-8?q?Gr=C3?=\n =?utf-8?q?=BC=C3=9Fe?= an Jo\n\n", ": Grüße an Jo"),
        (b"Subject: =?utf-8?b?R3LDvMOfZQ?=\n\n", "Subject: Grüße"),
        (b"Subject: =?iso-8859-1?q?f=FCr dich?=\n\n", "Subject: für dich"),
        (b"Subject: =?unknown-8bit?q?Gr=FC=DFe?=\n\n", "Subject: Grüße"),
        (b"From: =?utf-8?q?Lee=2C_Kim?= <k@example.org>\n\n", '"Lee, Kim" <k@example.org>'),
        (b"Subject: A\n\nGr\xfc\xdfe von Herrn M\xfcller", "Grüße von Herrn Müller"),
        (b"Content-Type: text/plain; charset=us-ascii\n\nM\xfcller", "Müller"),
        ("Content-Type: text/plain; charset=iso-8859-1\n\nMüller".encode(), "Müller"),
        (b'Content-Type: text/plain; charset="3Dlatin"\n\nGr\xfc\xdfe', "Grüße"),
        (b'Content-Type: text/html\n\n<meta charset="iso-8859-1"><p>M\xfcller', "Müller"),
        (b"Content-Type: text/plain charset=iso-8859-2\n\n\xa3\xf3d\xbc", "Łódź"),
        (b'Content-Type: text/html\n\n<meta charset="iso-8859-2"><p>\xa3\xf3d\xbc', "Łódź"),
        (b"Content-Type: text/plain; charset=utf-8\n\nHerr M\xfcller", "Herr Müller"),
        ("Subject: A\n\nGrüße, Zoë".encode() + b" \xa0", "Grüße, Zoë"),
        (b"Content-Transfer-Encoding: quoted-printable\r\rRent =\ris due", "Rent is due"),
        (b"To: Jo\r\r\nSubject: Hi\r\r\n\r\r\nRent", "To: Jo\nSubject: Hi\n\nRent"),
        (b"Content-Transfer-Encoding: BASE64 \n\nUmVudCBpcyBkdWU", "Rent is due"),
        (b'Content-Transfer-Encoding: "quoted-printable";\n\nRent =\nis due', "Rent is due"),
        (b"Content-Type: multipart/mixed\n\nRent is due", "Rent is due"),
        (b"Content-Type: multipart/mixed; boundary=gone\n\nRent is due", "Rent is due"),
        (b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nNever closed", "Never closed"),
        (b"Content-Type: text/plain; format=flowed; delsp=yes\n\nhttp://a.te \nst", "//a.test"),
        ("Subject: Grüße\r\n\r\nHi".encode("utf-8-sig"), "Subject: Grüße\n\nHi"),
        ("Subject: Grüße\r\n\r\nHi".encode("utf-16"), "Subject: Grüße\n\nHi"),
        ("Subject: Hi\r\nTo: Zoë\r\n\r\nHi".encode("utf-16-le"), "To: Zoë\nSubject: Hi"),
    ],
)
def test_its_text_arrives_whole(raw, shown):
    assert shown in read(raw)


@pytest.mark.parametrize(
    ("content_type", "boundary"),
    [
        ("multipart/mixed; boundary=----=_Part_1", "----=_Part_1"),
        ("Multipart/Mixed;\n\tBOUNDARY=a/b:c?d", "a/b:c?d"),
        ('multipart/mixed; boundary="b";; charset="us-ascii"', "b"),
        ('multipart/mixed\n boundary="b"', "b"),
        ('multipart/mixed; boundary="one\n two"', "one two"),
    ],
)
def test_its_parts_are_found(content_type, boundary):
    assert read(two_parts(content_type, boundary)) == "Attachment: a.pdf (4 bytes)\n\nRent is due"


@pytest.mark.parametrize(
    "parameter",
    [
        b"filename=Miete M\xe4rz.pdf",
        b'filename="=?utf-8?q?Miete_M=C3=A4rz.pdf?="',
        b"filename==?iso-8859-1?q?Miete_M=E4rz.pdf?=",
        b"filename*0*=utf-8''Miete%20M%C3; filename*1*=%A4rz.pdf",
    ],
)
def test_an_attachment_keeps_its_name(parameter):
    raw = b"Content-Type: application/pdf\nContent-Disposition: attachment; %s\n\n%%PDF" % parameter
    assert mime.attachments(mime.parse(raw)) == [("Miete_März.pdf", b"%PDF")]


def test_a_statement_keeps_its_columns_even_beside_a_plain_version():
    def statement(cells):
        return (
            read(
                b"Content-Type: multipart/alternative; boundary=b\n\n"
                b"--b\n\nPayee Paid out Paid in\nGym 50.00\n--b\nContent-Type: text/html\n\n"
                b"<table><tr><th>Payee<th>Paid out<th>Paid in<tr><td>Gym%s</table>\n--b--" % cells
            )
            .splitlines()[-1]
            .replace(" ", "")
        )

    assert statement(b"<td>50.00<td>") == "|Gym|50.00||"
    assert statement(b"<td><td>50.00") == "|Gym||50.00|"
